//! A borrowed view of the rows to cluster.
//!
//! The float width is a run-time tag, not a type parameter, so every algorithm is written and
//! compiled once. Only the kernels match on it.

use std::ops::Range;

use crate::runtime::simd;
use crate::{Matrix, math, memory};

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
    on_disk: bool,
    /// For CSR rows, where each row's values start, and the column of each value.
    sparse: Option<(&'a [usize], &'a [i32])>,
}

impl<'a> Data<'a> {
    pub fn new(values: Values<'a>, dims: usize) -> Self {
        let rows = with_values!(values, all => all.len()) / dims;
        Self {
            values,
            rows,
            dims,
            weights: None,
            row_scales: None,
            spherical: false,
            on_disk: false,
            sparse: None,
        }
    }

    /// CSR rows, whose columns must be in range and rise within each row. Only k-means, its
    /// seeding, and the Euclidean and cosine metrics accept them.
    pub fn csr(values: Values<'a>, starts: &'a [usize], columns: &'a [i32], dims: usize) -> Self {
        Self { rows: starts.len() - 1, sparse: Some((starts, columns)), ..Self::new(values, dims) }
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }

    /// Where the given rows' values are stored.
    #[inline(always)]
    pub(crate) fn span(&self, rows: Range<usize>) -> Range<usize> {
        match self.sparse {
            None => rows.start * self.dims..rows.end * self.dims,
            Some((starts, _)) => starts[rows.start]..starts[rows.end],
        }
    }

    /// One value of a dense row, as it is stored.
    #[inline(always)]
    pub(crate) fn entry(&self, row: usize, column: usize) -> f64 {
        with_values!(self.values, all => math::widen(all[row * self.dims + column]))
    }

    /// Calls `visit` with the column and value of each stored entry of a row.
    #[inline(always)]
    pub fn for_each_entry(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        let (scale, span) = (self.row_scale(row), self.span(row..row + 1));
        with_values!(self.values, all => {
            let values = all[span.clone()].iter().map(|&value| math::widen(value) * scale);
            match self.sparse {
                None => values.enumerate().for_each(|(column, value)| visit(column, value)),
                Some((_, columns)) => values.zip(&columns[span]).for_each(|(value, &column)| visit(column as usize, value)),
            }
        })
    }

    pub fn with_weights(self, weights: Option<&'a [f64]>) -> Self {
        assert!(weights.is_none_or(|weights| weights.len() == self.rows));
        Self { weights, ..self }
    }

    /// Reads each row times its entry of [`super::checks::inverse_norms`], which puts it on the
    /// unit sphere without a copy. This is all that the cosine metric needs.
    pub fn with_unit_rows(self, inverse_norms: &'a [f64]) -> Self {
        assert_eq!(inverse_norms.len(), self.rows);
        Self { row_scales: Some(inverse_norms), spherical: true, ..self }
    }

    /// Says whether centres are kept at unit length. Samples of spherical data must pass it on.
    pub fn with_spherical(self, spherical: bool) -> Self {
        Self { spherical, ..self }
    }

    /// Says that the values are mapped from a file, and so may be larger than the memory.
    pub fn with_on_disk(self, on_disk: bool) -> Self {
        Self { on_disk, ..self }
    }

    /// The bytes that an algorithm may spend on going faster: 1.9 times the data or 64 a row,
    /// whichever is more, within 64 MiB and 1 GiB. Data on disk allows 64 MiB.
    pub fn memory_budget(&self) -> usize {
        let max = if self.on_disk { 64 << 20 } else { 1 << 30 };
        (self.bytes() / 10 * 19).max(64 * self.rows).clamp(64 << 20, max)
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
        self.sparse.map_or(2 + self.dims / 3, |(_, columns)| 4 + 2 * columns.len() / self.rows)
    }

    /// Starts fetching the part of a row at `dim`. The row need not exist.
    #[inline(always)]
    pub(crate) fn prefetch(&self, row: usize, dim: usize) {
        with_values!(self.values, all => simd::prefetch(all.as_ptr().wrapping_add(row * self.dims + dim)))
    }

    /// Each item with its row, while the rows of the next few are being fetched.
    #[inline(always)]
    pub(crate) fn fetching<'i, T>(
        &self,
        items: &'i [T],
        row_of: impl Fn(&T) -> usize,
    ) -> impl Iterator<Item = (usize, &'i T)> {
        const AHEAD: usize = 12;
        items.iter().take(AHEAD).for_each(|item| self.prefetch_row(row_of(item)));
        items.iter().enumerate().map(move |(nth, item)| {
            items.get(nth + AHEAD).into_iter().for_each(|later| self.prefetch_row(row_of(later)));
            (row_of(item), item)
        })
    }

    /// Only the first cache lines: the hardware prefetcher follows the rest of the row.
    #[inline(always)]
    fn prefetch_row(&self, row: usize) {
        with_values!(self.values, all => {
            let values = &all[self.span(row..row + 1)];
            let (start, bytes) = (values.as_ptr().cast::<u8>(), size_of_val(values).min(256));
            (0..bytes).step_by(64).for_each(|at| simd::prefetch(start.wrapping_add(at)));
            simd::prefetch(start.wrapping_add(bytes).wrapping_sub(1));
        })
    }

    #[inline(always)]
    pub fn copy_row(&self, row: usize, output: &mut [f64]) {
        if self.is_sparse() {
            output.fill(0.0);
            return self.for_each_entry(row, |column, value| output[column] = value);
        }
        let scale = self.row_scale(row);
        with_values!(self.values, all => {
            for (slot, &value) in output.iter_mut().zip(&all[row * self.dims..][..self.dims]) {
                *slot = math::widen(value) * scale;
            }
        })
    }

    /// Copies the given rows, in the given order.
    pub fn gather(&self, rows: impl IntoIterator<Item = usize>) -> Matrix {
        let rows = rows.into_iter();
        let mut values = memory::with_capacity(rows.size_hint().0.saturating_mul(self.dims));
        for row in rows {
            let start = values.len();
            memory::grow(&mut values, start + self.dims, 0.0);
            self.copy_row(row, &mut values[start..]);
        }
        Matrix::new(values, self.dims)
    }

    /// The squared Euclidean distance from a row to `point`, in `f64`.
    ///
    /// This defines "nearest" for the whole crate: faster kernels only rule centres out.
    #[inline(always)]
    pub fn squared_distance(&self, row: usize, point: &[f64]) -> f64 {
        if self.is_sparse() {
            return self.dense_squared_distance(row, point);
        }
        let scale = self.row_scale(row);
        with_values!(self.values, all => {
            math::scaled_squared_distance(&all[row * self.dims..][..self.dims], scale, point)
        })
    }

    /// The same, given the point's squared length, which spares a sparse row the other columns.
    #[inline(always)]
    pub fn squared_distance_given(&self, row: usize, point: &[f64], norm: f64) -> f64 {
        if !self.is_sparse() {
            return self.squared_distance(row, point);
        }
        let mut square = norm;
        self.for_each_entry(row, |column, value| square += value * (value - 2.0 * point[column]));
        // Cancellation ruins this sum when the row is very near the point.
        if square >= 1e-5 * norm { square } else { self.dense_squared_distance(row, point) }
    }

    #[cold]
    fn dense_squared_distance(&self, row: usize, point: &[f64]) -> f64 {
        math::squared_distance(self.gather([row]).values(), point)
    }

    /// Adds `factor * (row - origin)` to `sum`. For sparse rows `origin` must be zero.
    #[inline(always)]
    pub fn add_row(&self, row: usize, factor: f64, origin: &[f64], sum: &mut [f64]) {
        if self.is_sparse() {
            return self.for_each_entry(row, |column, value| sum[column] += factor * value);
        }
        let scale = self.row_scale(row);
        with_values!(self.values, all => {
            let values = &all[row * self.dims..][..self.dims];
            for ((slot, &value), &offset) in sum.iter_mut().zip(values).zip(origin) {
                *slot += factor * (math::widen(value) * scale - offset);
            }
        })
    }
}

impl Matrix {
    /// These rows as unweighted data to cluster.
    pub fn as_data(&self) -> Data<'_> {
        Data::new(Values::F64(self.values()), self.dims())
    }
}

/// Scales `center` to unit length if `data` is spherical. Opposite directions can cancel, and then
/// `fallback` is as good a centre as any.
pub fn fit_center(data: &Data, center: &mut [f64], fallback: &[f64]) {
    if data.is_spherical() && !math::normalize(center) {
        center.copy_from_slice(fallback);
    }
}
