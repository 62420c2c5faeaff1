//! Runs core code without the GIL, and lets it call back: for Ctrl-C, progress, metrics and passes.

use std::cell::RefCell;
use std::sync::LazyLock;

use pyo3::prelude::*;
use qframe_core::{Context, Error, Result, memory};

use crate::errors::to_python;

thread_local! {
    /// What a callback raised, kept while the core returns. Only the calling thread calls back.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

pub fn detached<R: Send>(
    py: Python<'_>,
    threads: usize,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Context) -> Result<R> + Send,
) -> PyResult<R> {
    let watcher = |fraction: f64| {
        let outcome = call_back(|py| {
            py.check_signals()?;
            progress.map_or(Ok(()), |progress| progress.call1(py, (fraction,)).map(drop))
        });
        outcome.is_none_or(|outcome| outcome.is_ok())
    };
    let outcome = py.detach(|| memory::catch(|| work(&Context::new(threads, Some(&watcher))))?);
    RAISED.take().map_or_else(|| outcome.map_err(to_python), Err)
}

/// Calls Python from within [`detached`], which will raise any exception. After one, no further
/// call is made. Returns `None` on a daemon thread that has outlived the interpreter.
pub fn call_back<R>(call: impl FnOnce(Python) -> PyResult<R>) -> Option<Result<R>> {
    if RAISED.with_borrow(Option::is_some) {
        return Some(Err(Error::Cancelled));
    }
    Some(Python::try_attach(call)?.map_err(|error| {
        RAISED.set(Some(error));
        Error::Cancelled
    }))
}

/// An environment variable. A miss in `os.environ` takes a third as long as predicting a row.
#[pyfunction]
pub fn getenv(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// How many cores this process may use, as of the first call.
#[pyfunction]
pub fn available_cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}
