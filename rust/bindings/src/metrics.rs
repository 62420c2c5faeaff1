//! What the metrics without a mean need: the range of the rows, and a Euclidean embedding.

use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use qframe_core::data::{columns, sampling};
use qframe_core::metric::embedding;

use crate::arrays::{Rows, Table, Vector, from_matrix, to_matrix};
use crate::detach::detached;
use crate::job::Job;

#[pyfunction]
fn extremes<'py>(
    values: &Bound<'py, PyAny>,
    n_threads: usize,
) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
    let (py, rows) = (values.py(), Rows::borrow(values)?);
    let data = rows.data()?;
    let (min, max) = detached(py, n_threads, None, |ctx| columns::extremes(ctx, &data))?;
    Ok((PyArray1::from_vec(py, min), PyArray1::from_vec(py, max)))
}

#[pyfunction]
fn unit_vectors(problem: Job<'_>) -> PyResult<Table<'_>> {
    from_matrix(problem.py(), problem.run(embedding::unit_vectors)?)
}

#[pyfunction]
fn landmarks(problem: Job, count: usize, seed: u64) -> PyResult<Vec<usize>> {
    problem.run(|ctx, data| embedding::landmarks(ctx, data, count, &mut sampling::rng(seed)))
}

#[pyfunction]
fn triangulate<'py>(
    problem: Job<'py>,
    landmarks: Vec<usize>,
    means: Vec<f64>,
    axes: PyReadonlyArray2<f64>,
) -> PyResult<Table<'py>> {
    let axes = to_matrix(&axes, landmarks.len())?;
    let points =
        problem.run(|ctx, data| embedding::triangulate(ctx, data, (&landmarks, &means), &axes))?;
    from_matrix(problem.py(), points)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(extremes, module)?)?;
    module.add_function(wrap_pyfunction!(unit_vectors, module)?)?;
    module.add_function(wrap_pyfunction!(landmarks, module)?)?;
    module.add_function(wrap_pyfunction!(triangulate, module)?)
}
