//! Runs core code without the GIL, while listening for Ctrl-C and reporting progress.

use std::any::Any;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, OnceLock};
use std::thread::available_parallelism;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use qframe_core::{Context, Error, Result};

pub fn detached<R: Send>(
    py: Python<'_>,
    threads: usize,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Context) -> Result<R> + Send,
) -> PyResult<R> {
    let interruption = OnceLock::new();
    let watcher = |fraction: f64| {
        // A daemon thread can outlive the interpreter, and then nobody is left to tell.
        let outcome = Python::try_attach(|py| {
            py.check_signals()?;
            progress.map_or(Ok(()), |progress| progress.call1(py, (fraction,)).map(drop))
        });
        outcome.is_none_or(|outcome| outcome.map_err(|error| interruption.set(error)).is_ok())
    };
    let outcome = py
        .detach(|| catch_unwind(AssertUnwindSafe(|| work(&Context::new(threads, Some(&watcher))))));
    match (interruption.into_inner(), outcome) {
        (Some(error), _) => Err(error),
        (None, Ok(result)) => result.map_err(to_python),
        (None, Err(panic)) => Err(internal_error(&*panic)),
    }
}

/// PyO3's own `PanicException` is no `Exception`, so it would pass a caller's handlers.
fn internal_error(panic: &(dyn Any + Send)) -> PyErr {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let cause = formatted.or(panic.downcast_ref().copied()).unwrap_or("no message");
    PyRuntimeError::new_err(format!("internal error in qframe ({cause}); please report it"))
}

pub fn to_python(error: Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

fn setting(name: &str) -> Option<usize> {
    // OpenMP allows a list, with one entry for each level of nesting.
    let value = std::env::var(name).ok()?;
    value.split(',').next()?.trim().parse::<NonZero<usize>>().ok().map(usize::from)
}

/// The process that loaded this module, and its `OMP_NUM_THREADS` at the time. Starting a local
/// Dask cluster later sets that to 1 for the workers to inherit, and leaves it so.
pub static AT_LOAD: LazyLock<(u32, Option<usize>)> =
    LazyLock::new(|| (std::process::id(), setting("OMP_NUM_THREADS")));

/// `QFRAME_NUM_THREADS`, else `OMP_NUM_THREADS`, else the cores available.
#[pyfunction]
pub fn default_threads() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| available_parallelism().map_or(1, usize::from));
    let (process, at_load) = *AT_LOAD;
    // A forked worker may have been given a setting of its own.
    let open_mp = || match setting("OMP_NUM_THREADS") {
        now if now == at_load || std::process::id() != process => now,
        _ => at_load,
    };
    setting("QFRAME_NUM_THREADS").or_else(open_mp).unwrap_or(*CORES)
}
