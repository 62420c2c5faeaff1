//! k-medoids.

use pyo3::prelude::*;
use qframe_core::data::sampling::rng;
use qframe_core::kmedoids as medoids;
use qframe_core::kmedoids::Limits;

use crate::arrays::{Vector, from_indices};
use crate::job::Job;
use crate::partition::Partition;

/// The medoids' rows, their partition, the number of passes, and whether the search converged.
#[pyfunction]
fn kmedoids<'py>(
    problem: Job<'py>,
    centers: &Bound<PyAny>,
    max_iter: usize,
    kicks: Option<usize>,
    seed: u64,
) -> PyResult<(Vector<'py, i64>, Partition, usize, bool)> {
    problem.require_dense()?;
    let metric = problem.metric()?;
    let start = problem.centers_under(Some(&*metric), centers)?;
    let (rows, _) = problem.dataset.get().shape;
    let mut limits = Limits::new(problem.effort()?, rows, start.len(), max_iter);
    limits.kicks = kicks.unwrap_or(limits.kicks);
    let (rows, fit) = problem.run_under(Some(&*metric), |ctx, data| {
        medoids::kmedoids(ctx, data, &metric, start, limits, &mut rng(seed))
    })?;
    let partition = Partition::new(&problem, fit.partition);
    Ok((from_indices(problem.py(), rows), partition, fit.iterations, fit.converged))
}

#[pyfunction]
fn nearest_rows<'py>(problem: Job<'py>, centers: &Bound<PyAny>) -> PyResult<Vector<'py, i64>> {
    problem.require_dense()?;
    let metric = problem.metric()?;
    let centers = problem.centers_under(Some(&*metric), centers)?;
    let rows = problem.run_under(Some(&*metric), |ctx, data| {
        medoids::nearest_rows(ctx, data, &metric, centers)
    })?;
    Ok(from_indices(problem.py(), rows))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(kmedoids, module)?)?;
    module.add_function(wrap_pyfunction!(nearest_rows, module)?)
}
