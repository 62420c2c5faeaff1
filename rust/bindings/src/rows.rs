//! Choosing, copying and rescaling a problem's rows.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qframe_core::data::{checks, columns, sampling, selection};
use qframe_core::kmeans::coreset;

use crate::arrays::{Table, Vector, from_indices, from_matrix, row_major, to_labels, to_matrix};
use crate::job::Job;

/// The centres as native code will use them: in range, and at unit length if the rows are.
#[pyfunction]
fn checked_centers<'py>(problem: Job<'py>, centers: PyReadonlyArray2<f64>) -> PyResult<Table<'py>> {
    from_matrix(problem.py(), problem.centers(&centers)?)
}

#[pyfunction]
fn distinct_rows(problem: Job, enough: usize) -> PyResult<Vec<usize>> {
    problem.run_sparse_too(|ctx, data| checks::distinct_rows(ctx, data, enough))
}

#[pyfunction]
fn take_rows<'py>(problem: Job<'py>, rows: PyReadonlyArray1<i64>) -> PyResult<Table<'py>> {
    let rows: Vec<usize> = row_major(&rows)?.iter().map(|&row| row as usize).collect();
    let count = problem.dataset.get().shape.0;
    if rows.iter().any(|&row| row >= count) {
        return Err(PyValueError::new_err(format!("row indices must be from 0 to {}", count - 1)));
    }
    from_matrix(
        problem.py(),
        problem.run_sparse_too(|ctx, data| selection::take(ctx, data, &rows))?,
    )
}

/// For each label in turn, the `count` rows of that label that are nearest to its point.
#[pyfunction]
fn central_rows<'py>(
    problem: Job<'py>,
    points: PyReadonlyArray2<f64>,
    labels: PyReadonlyArray1<i32>,
    count: usize,
) -> PyResult<Vector<'py, i64>> {
    let (rows, dims) = problem.dataset.get().shape;
    let points = to_matrix(&points, dims)?;
    let labels = to_labels(&labels, rows, points.len())?;
    let central =
        problem.run(|ctx, data| selection::central_rows(ctx, data, &points, &labels, count))?;
    Ok(from_indices(problem.py(), central))
}

#[pyfunction]
fn draw_rows(problem: Job<'_>, count: usize, seed: u64) -> PyResult<Vector<'_, i64>> {
    let rows = problem.run_sparse_too(|ctx, data| {
        sampling::draw_rows(ctx, data, count, &mut sampling::rng(seed))
    })?;
    Ok(from_indices(problem.py(), rows))
}

#[pyfunction]
fn moments(problem: Job<'_>) -> PyResult<(Vector<'_, f64>, Vector<'_, f64>)> {
    let (means, variances) = problem.run_sparse_too(columns::moments)?;
    Ok((PyArray1::from_vec(problem.py(), means), PyArray1::from_vec(problem.py(), variances)))
}

/// Writes `(row - shift) / scale` for every row into `output`.
#[pyfunction]
fn rescale(
    problem: Job,
    shift: Vec<f64>,
    scale: Vec<f64>,
    output: Bound<PyArray2<f64>>,
) -> PyResult<()> {
    let (rows, dims) = problem.dataset.get().shape;
    // `as_slice_mut` alone would also accept Fortran order.
    if output.shape() != [rows, dims]
        || !output.is_c_contiguous()
        || [shift.len(), scale.len()] != [dims; 2]
    {
        let message =
            format!("expected {dims} shifts and scales, and a C-ordered {rows} by {dims} output");
        return Err(PyValueError::new_err(message));
    }
    let mut output = output.try_readwrite()?;
    let output = output.as_slice_mut()?;
    problem.run(|ctx, data| columns::rescale(ctx, data, &shift, &scale, output))
}

#[pyfunction]
fn summarize(
    problem: Job<'_>,
    size: usize,
    condense: bool,
    seed: u64,
) -> PyResult<(Table<'_>, Vector<'_, f64>, Vector<'_, i64>)> {
    let (py, method) = (problem.py(), if condense { coreset::condense } else { coreset::sample });
    let summary = problem.run(|ctx, data| method(ctx, data, size, &mut sampling::rng(seed)))?;
    let weights = PyArray1::from_vec(py, summary.weights);
    Ok((from_matrix(py, summary.points)?, weights, from_indices(py, summary.rows)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(central_rows, module)?)?;
    module.add_function(wrap_pyfunction!(checked_centers, module)?)?;
    module.add_function(wrap_pyfunction!(distinct_rows, module)?)?;
    module.add_function(wrap_pyfunction!(take_rows, module)?)?;
    module.add_function(wrap_pyfunction!(draw_rows, module)?)?;
    module.add_function(wrap_pyfunction!(moments, module)?)?;
    module.add_function(wrap_pyfunction!(rescale, module)?)?;
    module.add_function(wrap_pyfunction!(summarize, module)?)
}
