//! Choosing, copying and rescaling a problem's rows.

use std::num::NonZero;

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qframe_core::data::{axes, checks, columns, sampling, selection};
use qframe_core::kmeans::coreset as coresets;
use qframe_core::math::Moments;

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
fn systematic_sample(problem: Job<'_>, count: u16) -> PyResult<Table<'_>> {
    let rows = problem.run(|ctx, data| sampling::systematic_sample(ctx, data, count.into()))?;
    from_matrix(problem.py(), rows)
}

#[pyfunction]
fn moments(problem: Job<'_>) -> PyResult<(Vector<'_, f64>, Vector<'_, f64>)> {
    let (means, variances) = problem.run_sparse_too(columns::moments)?;
    Ok((PyArray1::from_vec(problem.py(), means), PyArray1::from_vec(problem.py(), variances)))
}

/// The weight, column means and column variances of all rows, from those of their parts.
#[pyfunction]
fn merge_moments<'py>(
    py: Python<'py>,
    parts: Vec<(f64, PyReadonlyArray1<f64>, PyReadonlyArray1<f64>)>,
) -> PyResult<(f64, Vector<'py, f64>, Vector<'py, f64>)> {
    let total: f64 = parts.iter().map(|part| part.0).sum();
    let dims = parts.first().map_or(0, |part| part.1.len());
    if total <= 0.0 || parts.iter().any(|part| [part.1.len(), part.2.len()] != [dims; 2]) {
        return Err(PyValueError::new_err("expected parts with equal columns and some weight"));
    }
    let columns = parts.iter().map(|&(weight, ref means, ref variances)| {
        let column = |(&mean, variance)| Moments { weight, mean, scatter: weight * variance };
        means.as_array().iter().zip(variances.as_array()).map(column).collect()
    });
    let (means, variances) = Moments::merge_columns(dims, columns.collect());
    Ok((total, PyArray1::from_vec(py, means), PyArray1::from_vec(py, variances)))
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
fn coreset(
    problem: Job<'_>,
    size: usize,
    condense: bool,
    seed: u64,
) -> PyResult<(Table<'_>, Vector<'_, f64>, Vector<'_, i64>)> {
    let (py, method) = (problem.py(), if condense { coresets::condense } else { coresets::sample });
    let coreset = problem.run(|ctx, data| method(ctx, data, size, &mut sampling::rng(seed)))?;
    let weights = PyArray1::from_vec(py, coreset.weights);
    Ok((from_matrix(py, coreset.points)?, weights, from_indices(py, coreset.rows)))
}

/// The weights and rows of a sampled [`coreset`], which may be sparse.
#[pyfunction]
fn coreset_rows(
    problem: Job<'_>,
    size: usize,
    seed: u64,
) -> PyResult<(Vector<'_, f64>, Vector<'_, i64>)> {
    let (rows, weights) = problem.run_sparse_too(|ctx, data| {
        coresets::sample_rows(ctx, data, size, &mut sampling::rng(seed))
    })?;
    Ok((PyArray1::from_vec(problem.py(), weights), from_indices(problem.py(), rows)))
}

/// Dense coordinates of a few sparse rows, on `count` leading axes.
#[pyfunction]
fn principal_coordinates(problem: Job<'_>, count: NonZero<u8>, seed: u64) -> PyResult<Table<'_>> {
    let (count, rng) = (count.get().into(), &mut sampling::rng(seed));
    let points =
        problem.run_sparse_too(|ctx, data| axes::sparse_coordinates(ctx, data, count, rng))?;
    from_matrix(problem.py(), points)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(central_rows, module)?)?;
    module.add_function(wrap_pyfunction!(checked_centers, module)?)?;
    module.add_function(wrap_pyfunction!(distinct_rows, module)?)?;
    module.add_function(wrap_pyfunction!(take_rows, module)?)?;
    module.add_function(wrap_pyfunction!(draw_rows, module)?)?;
    module.add_function(wrap_pyfunction!(moments, module)?)?;
    module.add_function(wrap_pyfunction!(rescale, module)?)?;
    module.add_function(wrap_pyfunction!(merge_moments, module)?)?;
    module.add_function(wrap_pyfunction!(systematic_sample, module)?)?;
    module.add_function(wrap_pyfunction!(principal_coordinates, module)?)?;
    module.add_function(wrap_pyfunction!(coreset_rows, module)?)?;
    module.add_function(wrap_pyfunction!(coreset, module)?)
}
