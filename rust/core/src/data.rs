//! A borrowed view of the rows to cluster.
//!
//! The float width is a run-time tag, not a type parameter, so every algorithm is written and
//! compiled once. Only the kernels look behind it.

use crate::{Matrix, kernels};

/// Row-major values in either float width.
#[derive(Debug, Clone, Copy)]
pub enum Values<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

/// Evaluates `$body` with `$slice` bound to the values in their own width.
macro_rules! with_values {
    ($values:expr, $slice:ident => $body:expr) => {
        match $values {
            $crate::Values::F32($slice) => $body,
            $crate::Values::F64($slice) => $body,
        }
    };
}
pub(crate) use with_values;

/// Finite rows with positive weights.
#[derive(Debug, Clone, Copy)]
pub struct Data<'a> {
    values: Values<'a>,
    rows: usize,
    dims: usize,
    weights: Option<&'a [f64]>,
    row_scales: Option<&'a [f64]>,
    spherical: bool,
}

impl<'a> Data<'a> {
    pub fn new(values: Values<'a>, dims: usize) -> Self {
        let rows = with_values!(values, all => all.len()) / dims;
        Self { values, rows, dims, weights: None, row_scales: None, spherical: false }
    }

    pub fn with_weights(self, weights: Option<&'a [f64]>) -> Self {
        assert!(weights.is_none_or(|weights| weights.len() == self.rows));
        Self { weights, ..self }
    }

    /// Reads each row times its entry of [`crate::survey::inverse_norms`], which puts it on the
    /// unit sphere without a copy. This is all that the cosine metric needs.
    pub fn with_unit_rows(self, inverse_norms: &'a [f64]) -> Self {
        assert_eq!(inverse_norms.len(), self.rows);
        Self { row_scales: Some(inverse_norms), spherical: true, ..self }
    }

    /// Says whether centres are kept at unit length. Samples of spherical data must pass it on.
    pub fn with_spherical(self, spherical: bool) -> Self {
        Self { spherical, ..self }
    }

    pub fn is_spherical(&self) -> bool {
        self.spherical
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    #[inline]
    pub fn dims(&self) -> usize {
        self.dims
    }

    /// The stored values, before any row scale.
    #[inline]
    pub fn values(&self) -> Values<'a> {
        self.values
    }

    pub fn bytes(&self) -> usize {
        with_values!(self.values, all => size_of_val(all))
    }

    pub fn weights(&self) -> Option<&'a [f64]> {
        self.weights
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    #[inline]
    pub(crate) fn row_scales(&self) -> Option<&'a [f64]> {
        self.row_scales
    }

    #[inline]
    pub(crate) fn row_scale(&self, row: usize) -> f64 {
        self.row_scales.map_or(1.0, |scales| scales[row])
    }

    /// Roughly the nanoseconds that it takes to read one row and do a little with it.
    pub fn row_cost(&self) -> usize {
        2 + self.dims / 3
    }

    #[inline(always)]
    pub fn copy_row(&self, row: usize, output: &mut [f64]) {
        let scale = self.row_scale(row);
        with_values!(self.values, all => {
            for (slot, &value) in output.iter_mut().zip(&all[row * self.dims..][..self.dims]) {
                *slot = kernels::widen(value) * scale;
            }
        })
    }

    /// Copies the given rows, in the given order.
    pub fn gather(&self, rows: impl IntoIterator<Item = usize>) -> Matrix {
        let mut values = Vec::new();
        for row in rows {
            let start = values.len();
            values.resize(start + self.dims, 0.0);
            self.copy_row(row, &mut values[start..]);
        }
        Matrix::new(values, self.dims)
    }

    /// The squared Euclidean distance from a row to `point`, in `f64`.
    ///
    /// This defines "nearest" for the whole crate: faster kernels only rule centres out.
    #[inline(always)]
    pub fn squared_distance(&self, row: usize, point: &[f64]) -> f64 {
        let scale = self.row_scale(row);
        with_values!(self.values, all => {
            kernels::scaled_squared_distance(&all[row * self.dims..][..self.dims], scale, point)
        })
    }

    /// Adds `factor * (row - origin)` to `sum`.
    #[inline(always)]
    pub fn add_row(&self, row: usize, factor: f64, origin: &[f64], sum: &mut [f64]) {
        let scale = self.row_scale(row);
        with_values!(self.values, all => {
            let values = &all[row * self.dims..][..self.dims];
            for ((slot, &value), &offset) in sum.iter_mut().zip(values).zip(origin) {
                *slot += factor * (kernels::widen(value) * scale - offset);
            }
        })
    }
}
