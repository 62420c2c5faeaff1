//! k-means: seeding, Lloyd's algorithm and the search for the optimum.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use qframe_core::data::sampling::rng;
use qframe_core::kmeans::lloyd::{self as iteration, Stop};
use qframe_core::kmeans::plus_plus::{default_trials, plus_plus};
use qframe_core::kmeans::search;

use crate::arrays::{Table, Vector, from_indices, from_matrix, to_labels};
use crate::job::Job;
use crate::partition::Partition;

#[pyfunction]
fn kmeans_plusplus(
    problem: Job<'_>,
    k: usize,
    trials: Option<usize>,
    seed: u64,
) -> PyResult<Vector<'_, i64>> {
    let trials = trials.unwrap_or_else(|| default_trials(k));
    let rows =
        problem.run_sparse_too(|ctx, data| plus_plus(ctx, data, k, trials, &mut rng(seed)))?;
    Ok(from_indices(problem.py(), rows))
}

#[pyfunction]
fn lloyd(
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

#[pyfunction]
fn means<'py>(
    problem: Job<'py>,
    labels: PyReadonlyArray1<i32>,
    centers: PyReadonlyArray2<f64>,
) -> PyResult<Table<'py>> {
    let mut centers = problem.centers(&centers)?;
    let labels = to_labels(&labels, problem.dataset.get().shape.0, centers.len())?;
    problem
        .run_sparse_too(|ctx, data| iteration::move_to_means(ctx, data, &labels, &mut centers))?;
    from_matrix(problem.py(), centers)
}

#[pyfunction]
fn search_centers<'py>(
    problem: Job<'py>,
    k: usize,
    start: Option<PyReadonlyArray2<f64>>,
    seed: u64,
) -> PyResult<Table<'py>> {
    let (start, effort) =
        (start.map(|start| problem.centers(&start)).transpose()?, problem.effort()?);
    let centers =
        problem.run(|ctx, data| search::search(ctx, data, k, start, effort, &mut rng(seed)))?;
    from_matrix(problem.py(), centers)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(kmeans_plusplus, module)?)?;
    module.add_function(wrap_pyfunction!(lloyd, module)?)?;
    module.add_function(wrap_pyfunction!(means, module)?)?;
    module.add_function(wrap_pyfunction!(search_centers, module)?)
}
