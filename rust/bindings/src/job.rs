//! Runs core code without the GIL, while listening for Ctrl-C and reporting progress.

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, OnceLock};
use std::thread::available_parallelism;

use numpy::PyReadonlyArray2;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use qframe_core::error::require;
use qframe_core::{Context, Data, Effort, Error, Matrix, Metric, Result};

use crate::arrays::to_matrix;
use crate::dataset::Dataset;

/// The parts of a Python `Problem` that native code reads.
#[derive(FromPyObject)]
pub struct Job<'py> {
    pub dataset: Bound<'py, Dataset>,
    n_threads: usize,
    progress: Bound<'py, PyAny>,
    metric: PyBackedStr,
    effort: PyBackedStr,
}

impl<'py> Job<'py> {
    pub fn py(&self) -> Python<'py> {
        self.dataset.py()
    }

    pub fn metric(&self) -> PyResult<Metric> {
        self.metric.parse().map_err(to_python)
    }

    pub fn effort(&self) -> PyResult<Effort> {
        self.effort.parse().map_err(to_python)
    }

    /// Copies centres that fit this job's data, at unit length if its rows are.
    pub fn centers(&self, centers: &PyReadonlyArray2<f64>) -> PyResult<Matrix> {
        let dataset = self.dataset.get();
        let mut centers = to_matrix(centers, dataset.shape.1)?;
        if dataset.is_spherical() {
            to_unit_length(&mut centers)?;
        }
        Ok(centers)
    }

    /// Runs `work`, which reads only dense rows.
    pub fn run<R: Send>(
        &self,
        work: impl FnOnce(&Context, &Data) -> Result<R> + Send,
    ) -> PyResult<R> {
        self.run_sparse_too(|ctx, data| {
            require(!data.is_sparse(), || "this needs dense input, but X is sparse".into())?;
            work(ctx, data)
        })
    }

    pub fn run_sparse_too<R: Send>(
        &self,
        work: impl FnOnce(&Context, &Data) -> Result<R> + Send,
    ) -> PyResult<R> {
        let progress = Some(self.progress.as_unbound());
        self.dataset.get().with_data(self.py(), |data| {
            detached(self.py(), self.n_threads, progress, |ctx| work(ctx, data))
        })
    }
}

/// Centres that already have unit length keep their bits, and so their rows.
fn to_unit_length(centers: &mut Matrix) -> PyResult<()> {
    for (index, center) in centers.rows_mut().enumerate() {
        let is_unit = (qframe_core::kernels::squared_norm(center) - 1.0).abs() < 1e-12;
        if !is_unit && !qframe_core::matrix::normalize(center) {
            let message = format!("centre {index} is all zeros, so it has no direction");
            return Err(PyValueError::new_err(message));
        }
    }
    Ok(())
}

pub fn detached<R: Send>(
    py: Python<'_>,
    threads: usize,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Context) -> Result<R> + Send,
) -> PyResult<R> {
    let interruption = OnceLock::new();
    let watcher = |fraction: f64| {
        let outcome = Python::attach(|py| {
            py.check_signals()?;
            progress.map_or(Ok(()), |progress| progress.call1(py, (fraction,)).map(drop))
        });
        outcome.map_err(|error| interruption.set(error)).is_ok()
    };
    let outcome = py
        .detach(|| catch_unwind(AssertUnwindSafe(|| work(&Context::new(threads, Some(&watcher))))));
    match (interruption.into_inner(), outcome) {
        (Some(error), _) => Err(error),
        (None, Ok(result)) => result.map_err(to_python),
        (None, Err(_)) => {
            Err(PyRuntimeError::new_err("internal error in qframe; please report it"))
        }
    }
}

pub fn to_python(error: Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// `QFRAME_NUM_THREADS`, else `OMP_NUM_THREADS`, else the cores available.
#[pyfunction]
pub fn default_threads() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| available_parallelism().map_or(1, usize::from));
    // OpenMP allows a list, with one entry for each level of nesting.
    let setting =
        |name| std::env::var(name).ok()?.split(',').next()?.trim().parse::<NonZero<usize>>().ok();
    setting("QFRAME_NUM_THREADS").or_else(|| setting("OMP_NUM_THREADS")).map_or(*CORES, usize::from)
}
