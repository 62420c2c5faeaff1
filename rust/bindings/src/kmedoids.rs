//! k-medoids.

use pyo3::prelude::*;
use qframe_core::data::sampling::rng;
use qframe_core::kmedoids as medoids;
use qframe_core::kmedoids::Limits;

use crate::arrays::Indices;
use crate::job::Job;
use crate::partition::Partition;

/// The medoids' rows, their partition, the number of passes, and whether the search converged.
#[pyfunction]
pub fn kmedoids(
    problem: Job,
    centers: &Bound<PyAny>,
    max_iter: usize,
    kicks: Option<usize>,
    seed: u64,
) -> PyResult<(Indices, Partition, usize, bool)> {
    problem.require_dense()?;
    let metric = problem.metric()?;
    let start = problem.centers_under(Some(&*metric), centers)?;
    let mut limits = Limits::new(problem.effort()?, problem.shape().0, start.len(), max_iter);
    limits.kicks = kicks.unwrap_or(limits.kicks);
    let (rows, fit) = problem.run_under(Some(&*metric), |ctx, data| {
        medoids::kmedoids(ctx, data, &metric, start, limits, &mut rng(seed))
    })?;
    let partition = Partition::new(&problem, fit.partition);
    Ok((Indices(rows), partition, fit.iterations, fit.converged))
}

#[pyfunction]
pub fn nearest_rows(problem: Job, centers: &Bound<PyAny>) -> PyResult<Indices> {
    problem.require_dense()?;
    let metric = problem.metric()?;
    let centers = problem.centers_under(Some(&*metric), centers)?;
    let rows = problem.run_under(Some(&*metric), |ctx, data| {
        medoids::nearest_rows(ctx, data, &metric, centers)
    })?;
    Ok(Indices(rows))
}
