//! k-means: seeding, Lloyd's algorithm and the search for the optimum.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use qframe_core::data::sampling::rng;
use qframe_core::kmeans::lloyd::blocks::{self, Passes, Totals};
use qframe_core::kmeans::lloyd::{self as iteration, Stop, WorstRows};
use qframe_core::kmeans::plus_plus::{default_trials, plus_plus};
use qframe_core::kmeans::search;
use qframe_core::{Error, Matrix, Result, memory};

use crate::arrays::{Indices, Table, row_major};
use crate::detach::{call_back, detached};
use crate::job::Job;
use crate::partition::Partition;

#[pyfunction]
pub fn kmeans_plusplus(
    problem: Job,
    k: usize,
    trials: Option<usize>,
    seed: u64,
) -> PyResult<Indices> {
    let trials = trials.unwrap_or_else(|| default_trials(k));
    problem.run_sparse_too(|ctx, data| plus_plus(ctx, data, k, trials, &mut rng(seed))).map(Indices)
}

#[pyfunction]
pub fn lloyd(
    problem: Job,
    centers: PyReadonlyArray2<f64>,
    max_iter: usize,
    tol: f64,
    moved_share: f64,
) -> PyResult<(Partition, usize, bool)> {
    let (start, stop) = (problem.centers(&centers)?, Stop { max_iter, tol, moved_share });
    let fit = problem.run_sparse_too(|ctx, data| iteration::lloyd(ctx, data, start, stop))?;
    Ok((Partition::new(&problem, fit.partition), fit.iterations, fit.converged))
}

/// Returns the number of iterations, and whether they converged. `passes` keeps the result.
#[pyfunction]
pub fn lloyd_over_blocks(
    problem: Job,
    centers: PyReadonlyArray2<f64>,
    passes: Py<PyAny>,
    max_iter: usize,
    tol: f64,
    moved_share: f64,
) -> PyResult<(usize, bool)> {
    let (start, stop) = (problem.centers(&centers)?, Stop { max_iter, tol, moved_share });
    let passes = PythonPasses { passes, dims: start.dims() };
    // The work is in the passes, which have threads of their own.
    problem.dataset.get().with_data(problem.py(), |sample| {
        detached(problem.py(), 1, None, |ctx| {
            blocks::lloyd_over_blocks(ctx, sample, &passes, start, stop)
        })
    })
}

struct PythonPasses {
    passes: Py<PyAny>,
    dims: usize,
}

impl PythonPasses {
    fn call<R>(&self, body: impl FnOnce(&Bound<PyAny>) -> PyResult<R>) -> Result<R> {
        call_back(|py| body(self.passes.bind(py))).unwrap_or(Err(Error::Cancelled))
    }

    fn matrix(&self, points: &PyReadonlyArray2<f64>) -> PyResult<Matrix> {
        Ok(Matrix::new(memory::copy(row_major(points)?), self.dims))
    }
}

impl Passes for PythonPasses {
    fn totals(&self, centers: &Matrix) -> Result<Option<Totals>> {
        self.call(|passes| {
            let centers = Table(centers.clone());
            let found: Option<_> = passes.call_method1("totals", (centers,))?.extract()?;
            let Some((weights, errors, means, moved)) = found else { return Ok(None) };
            Ok(Some(Totals { weights, errors, means: self.matrix(&means)?, moved }))
        })
    }

    fn mean_variance(&self) -> Result<f64> {
        self.call(|passes| passes.call_method0("mean_variance")?.extract())
    }

    fn worst_rows(&self, count: usize) -> Result<WorstRows> {
        self.call(|passes| {
            let found = passes.call_method1("worst_rows", (count,))?;
            let (points, weights, labels) = found.extract()?;
            Ok(WorstRows { points: self.matrix(&points)?, weights, labels })
        })
    }
}

#[pyfunction]
pub fn means(
    problem: Job,
    labels: PyReadonlyArray1<i32>,
    centers: PyReadonlyArray2<f64>,
) -> PyResult<Table> {
    let mut centers = problem.centers(&centers)?;
    let labels = problem.labels(&labels, centers.len())?;
    problem
        .run_sparse_too(|ctx, data| iteration::move_to_means(ctx, data, &labels, &mut centers))?;
    Ok(Table(centers))
}

#[pyfunction]
pub fn search_centers(
    problem: Job,
    k: usize,
    start: Option<PyReadonlyArray2<f64>>,
    seed: u64,
) -> PyResult<Table> {
    let (start, effort) =
        (start.map(|start| problem.centers(&start)).transpose()?, problem.effort()?);
    problem.run(|ctx, data| search::search(ctx, data, k, start, effort, &mut rng(seed))).map(Table)
}
