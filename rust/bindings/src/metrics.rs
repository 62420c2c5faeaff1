//! What the metrics without a mean need: the range of the rows, and a Euclidean embedding.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use qframe_core::data::{columns, sampling};
use qframe_core::metric::embedding;

use crate::arrays::{Rows, Table, Vector, to_matrix};
use crate::detach::detached;
use crate::job::Job;

#[pyfunction]
pub fn extremes(values: &Bound<PyAny>, n_threads: usize) -> PyResult<(Vector, Vector)> {
    let (py, rows) = (values.py(), Rows::borrow(values)?);
    let data = rows.data()?;
    let (min, max) = detached(py, n_threads, None, |ctx| columns::extremes(ctx, &data))?;
    Ok((Vector(min), Vector(max)))
}

#[pyfunction]
pub fn unit_vectors(problem: Job) -> PyResult<Table> {
    problem.run(embedding::unit_vectors).map(Table)
}

#[pyfunction]
pub fn landmarks(problem: Job, count: usize, seed: u64) -> PyResult<Vec<usize>> {
    problem.run(|ctx, data| embedding::landmarks(ctx, data, count, &mut sampling::rng(seed)))
}

#[pyfunction]
pub fn triangulate(
    problem: Job,
    landmarks: Vec<usize>,
    means: Vec<f64>,
    axes: PyReadonlyArray2<f64>,
) -> PyResult<Table> {
    let axes = to_matrix(&axes, landmarks.len())?;
    let points =
        problem.run(|ctx, data| embedding::triangulate(ctx, data, (&landmarks, &means), &axes))?;
    Ok(Table(points))
}
