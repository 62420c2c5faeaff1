//! Measures of a finished clustering.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use qframe_core::data::sampling;
use qframe_core::quality;

use crate::arrays::{Vector, to_labels};
use crate::job::Job;

#[pyfunction]
fn silhouette(
    problem: Job,
    labels: PyReadonlyArray1<i32>,
    k: usize,
    size: usize,
    seed: u64,
) -> PyResult<f64> {
    let (labels, metric) =
        (to_labels(&labels, problem.dataset.get().shape.0, k)?, problem.metric()?);
    problem.require_dense()?;
    problem.run_under(Some(&*metric), |ctx, data| {
        quality::silhouette(ctx, data, (&labels, k), &*metric, size, &mut sampling::rng(seed))
    })
}

/// From `size` to about twice as many rows, with some of every cluster, and the weight that each
/// stands for.
#[pyfunction]
fn draw_members<'py>(
    problem: Job<'py>,
    labels: PyReadonlyArray1<i32>,
    k: usize,
    size: usize,
    seed: u64,
) -> PyResult<(Vector<'py, i64>, Vector<'py, f64>)> {
    let labels = to_labels(&labels, problem.dataset.get().shape.0, k)?;
    let per_cluster = quality::MIN_PER_CLUSTER.min(size as f64 / k as f64);
    let members = problem.run_sparse_too(|ctx, data| {
        quality::draw_members(ctx, data, (&labels, k), size, per_cluster, &mut sampling::rng(seed))
    })?;
    Ok((
        PyArray1::from_iter(problem.py(), members.iter().map(|member| member.row as i64)),
        PyArray1::from_iter(problem.py(), members.iter().map(|member| member.weight)),
    ))
}

/// For each cluster: the weighted sums of the distances to its centre and of their squares, and
/// its row nearest to the centre, or -1.
#[pyfunction]
fn spreads<'py>(
    problem: Job<'py>,
    centers: &Bound<PyAny>,
    labels: PyReadonlyArray1<i32>,
) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>, Vector<'py, i64>)> {
    let (py, metric) = (problem.py(), problem.metric()?);
    let centers = problem.centers_under(Some(&*metric), centers)?;
    let labels = to_labels(&labels, problem.dataset.get().shape.0, centers.len())?;
    let spreads = problem.run_under(Some(&*metric), |ctx, data| {
        quality::spreads(ctx, data, &centers, &labels, &*metric)
    })?;
    Ok((
        PyArray1::from_iter(py, spreads.iter().map(|spread| spread.distances)),
        PyArray1::from_iter(py, spreads.iter().map(|spread| spread.squares)),
        PyArray1::from_iter(
            py,
            spreads.iter().map(|s| s.nearest.map_or(-1, |(_, row)| row as i64)),
        ),
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(draw_members, module)?)?;
    module.add_function(wrap_pyfunction!(silhouette, module)?)?;
    module.add_function(wrap_pyfunction!(spreads, module)?)
}
