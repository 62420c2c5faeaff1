//! Conversions between NumPy arrays and the core's types.

use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qframe_core::{Data, Matrix, Values};

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;
pub type Table<'py> = Bound<'py, PyArray2<f64>>;

/// A borrowed array of rows in either float width.
pub enum Rows<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
}

impl<'py> Rows<'py> {
    pub fn borrow(array: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(match array.cast::<PyArray2<f32>>() {
            Ok(narrow) => Self::F32(narrow.try_readonly()?),
            Err(_) => Self::F64(array.cast::<PyArray2<f64>>()?.try_readonly()?),
        })
    }

    pub fn data(&self) -> PyResult<Data<'_>> {
        Ok(match self {
            Self::F32(array) => Data::new(Values::F32(row_major(array)?), array.shape()[1]),
            Self::F64(array) => Data::new(Values::F64(row_major(array)?), array.shape()[1]),
        })
    }
}

/// `as_slice` alone would also accept Fortran order.
fn row_major<'a, T: Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<&'a [T]> {
    if !array.is_c_contiguous() || !array.data().is_aligned() || array.is_empty() {
        return Err(PyValueError::new_err("expected a non-empty, aligned, C-ordered array"));
    }
    Ok(array.as_slice()?)
}

/// Copies finite points that have `dims` coordinates.
pub fn to_matrix(array: &PyReadonlyArray2<f64>, dims: usize) -> PyResult<Matrix> {
    let (values, columns) = (row_major(array)?, array.shape()[1]);
    if columns != dims {
        let message = format!("the centres have {columns} columns, but the data has {dims}");
        return Err(PyValueError::new_err(message));
    }
    if !values.iter().all(|value| value.abs() <= qframe_core::survey::LARGEST * 10.0) {
        return Err(PyValueError::new_err(
            "the centres must be finite, and in the range of the data",
        ));
    }
    Ok(Matrix::new(values.to_vec(), dims))
}

/// Copies one label below `k` for each of `rows` rows.
pub fn to_labels(array: &PyReadonlyArray1<i32>, rows: usize, k: usize) -> PyResult<Vec<u32>> {
    let labels: Vec<u32> = array.as_array().iter().map(|&label| label as u32).collect();
    if labels.len() != rows || labels.iter().any(|&label| label as usize >= k) {
        let message = format!("expected {rows} labels from 0 to {}", k - 1);
        return Err(PyValueError::new_err(message));
    }
    Ok(labels)
}

pub fn from_matrix(py: Python<'_>, matrix: Matrix) -> PyResult<Table<'_>> {
    let shape = [matrix.len(), matrix.dims()];
    PyArray1::from_vec(py, matrix.into_values()).reshape(shape)
}

pub fn from_labels(py: Python<'_>, labels: Vec<u32>) -> Vector<'_, i32> {
    PyArray1::from_vec(py, labels.into_iter().map(|label| label as i32).collect())
}

pub fn from_indices(py: Python<'_>, indices: Vec<usize>) -> Vector<'_, i64> {
    PyArray1::from_vec(py, indices.into_iter().map(|index| index as i64).collect())
}
