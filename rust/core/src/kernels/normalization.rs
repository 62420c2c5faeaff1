//! The coordinates of the `f32` kernels: centred on the data and of about unit size.

use fearless_simd::prelude::*;

use crate::data::with_values;
use crate::runtime::simd::{TILE_ROWS, prefetch};
use crate::{Data, Values, memory};

/// Larger squared lengths could overflow `f32`. Such points are out of range, and get no bounds.
pub(super) const MAX_SQUARED_NORM: f32 = 1e30;
const SAMPLE_ROWS: usize = 9;

/// An origin and a power-of-two scale. A poor choice costs speed, never correctness.
pub struct Normalization {
    dims: usize,
    origin: Vec<f64>,
    /// Minus the scaled origin, padded so that a whole vector can be read at any coordinate.
    shift: Vec<f64>,
    scale: f64,
}

impl Normalization {
    /// Takes medians of medians of a few rows, so that no outlier drags the origin away.
    pub fn of(data: &Data) -> Self {
        let (dims, rows) = (data.dims(), 0..SAMPLE_ROWS);
        let rows = rows.map(|i| (2 * i + 1) * data.len() / (2 * SAMPLE_ROWS));
        // Centring sparse rows would fill them in.
        let mut origin = memory::zeros(dims);
        if !data.is_sparse() {
            let sample = data.gather(rows.clone());
            let sample: [_; SAMPLE_ROWS] = std::array::from_fn(|i| sample.row(i));
            let middle = |a: f64, b: f64, c: f64| a.min(b).max(a.max(b).min(c));
            for (dim, median) in origin.iter_mut().enumerate() {
                let third =
                    |i: usize| middle(sample[i][dim], sample[i + 3][dim], sample[i + 6][dim]);
                *median = middle(third(0), third(1), third(2));
            }
        }
        let squares = rows.map(|row| data.squared_distance_given(row, &origin, 0.0));
        let mut squares: Vec<f64> = squares.filter(|&square| square > 0.0).collect();
        squares.sort_unstable_by(f64::total_cmp);
        let typical = squares.get(squares.len() * 3 / 4).copied().unwrap_or(1.0);
        let limit = if matches!(data.values(), Values::F32(_)) { 120 } else { 1000 };
        let exponent = ((-0.5 * typical.log2()).round() as i32).clamp(-limit, limit);
        let scale = 2f64.powi(exponent);
        let shift =
            memory::collect(origin.iter().map(|value| -value * scale).chain([0.0; TILE_ROWS]));
        Self { dims, origin, shift, scale }
    }

    /// The data's own coordinates.
    pub fn unit(dims: usize) -> Self {
        let (origin, shift) = (memory::zeros(dims), memory::zeros(dims + TILE_ROWS));
        Self { dims, origin, shift, scale: 1.0 }
    }

    pub fn origin(&self) -> &[f64] {
        &self.origin
    }

    /// Normalized units per unit of the data.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Whether every point in range has coordinates smaller than `limit`.
    pub fn stays_below(&self, limit: f64) -> bool {
        let radius = 2.0 * f64::from(MAX_SQUARED_NORM).sqrt() / self.scale;
        self.origin.iter().all(|coordinate| coordinate.abs() + radius < limit)
    }

    /// An upper bound in normalized units, from a squared distance in the data's.
    #[inline]
    pub fn length_above(&self, squared: f64) -> f32 {
        match squared {
            0.0 => 0.0,
            _ => ((squared.sqrt() * self.scale) as f32).next_up().max(f32::MIN_POSITIVE),
        }
    }

    /// The normalized coordinates of `point`.
    #[inline(always)]
    pub(super) fn project(&self, point: &[f64], output: &mut [f32]) {
        for ((slot, value), origin) in output.iter_mut().zip(point).zip(&self.origin) {
            *slot = ((value - origin) * self.scale) as f32;
        }
    }

    /// One vector of a row's coordinates, from `dim` on. Lanes past the end of the row hold the
    /// next row's values: reading on is faster than masking.
    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S, data: &Data, row: usize, dim: usize) -> S::f32s {
        let start = row * self.dims + dim;
        if start + S::f32s::LEN > data.len() * self.dims {
            return S::f32s::from_slice(simd, &self.load_last(data, row, dim)[..S::f32s::LEN]);
        }
        let row_scale = data.row_scales().map(|scales| scales[row]);
        self.affine(simd, dim).read(data.values(), start, row_scale, S::f32s::LEN)
    }

    /// Writes a row's coordinates, padded with zeros to whole vectors, and prefetches the next.
    #[inline(always)]
    pub(super) fn copy_row<S: Simd>(&self, simd: S, data: &Data, row: usize, output: &mut [f32]) {
        let (start, row_scale) = (row * self.dims, data.row_scales().map(|scales| scales[row]));
        let used = &mut output[..self.dims.next_multiple_of(S::f32s::LEN)];
        match (data.values(), row_scale) {
            _ if start + used.len() > data.len() * self.dims => {
                for (nth, part) in used.chunks_exact_mut(S::f32s::LEN).enumerate() {
                    self.load(simd, data, row, nth * S::f32s::LEN).store_slice(part);
                }
            }
            (Values::F32(all), None) => self.copy(simd, Values::F32(&all[start..]), None, used),
            (Values::F32(all), Some(scale)) => {
                self.copy(simd, Values::F32(&all[start..]), Some(scale), used)
            }
            (Values::F64(all), _) => self.copy(simd, Values::F64(&all[start..]), row_scale, used),
        }
        used[self.dims..].fill(0.0);
    }

    #[inline(always)]
    fn copy<S: Simd>(&self, simd: S, values: Values, row_scale: Option<f64>, output: &mut [f32]) {
        let width = S::f32s::LEN;
        for (nth, part) in output.chunks_exact_mut(width).enumerate() {
            let dim = nth * width;
            with_values!(values, all => prefetch(all.as_ptr().wrapping_add(self.dims + dim)));
            self.affine(simd, dim).read(values, dim, row_scale, width).store_slice(part);
        }
    }

    /// The map for one vector of coordinates, from `dim` on.
    #[inline(always)]
    pub(super) fn affine<S: Simd>(&self, simd: S, dim: usize) -> Affine<S> {
        let (low, high) = self.shift[dim..][..S::f32s::LEN].split_at(S::f64s::LEN);
        let shift = [S::f64s::from_slice(simd, low), S::f64s::from_slice(simd, high)];
        Affine { scale: self.scale, shift, narrow_shift: shift[0].narrow(shift[1]) }
    }

    /// [`Self::load`] where a whole vector would run past the end of the data.
    #[cold]
    fn load_last(&self, data: &Data, row: usize, dim: usize) -> [f32; TILE_ROWS] {
        let mut lanes = [0.0; TILE_ROWS];
        for (lane, dim) in lanes.iter_mut().zip(dim..self.dims) {
            let value = data.entry(row, dim);
            *lane = ((value * data.row_scale(row) - self.origin[dim]) * self.scale) as f32;
        }
        lanes
    }
}

/// The scale is a power of two, so scaling before the subtraction rounds nothing.
pub(super) struct Affine<S: Simd> {
    scale: f64,
    shift: [S::f64s; 2],
    narrow_shift: S::f32s,
}

impl<S: Simd> Affine<S> {
    /// The coordinates of the values from `start` on, of which the first `used` are wanted.
    #[inline(always)]
    pub fn read(
        &self,
        values: Values,
        start: usize,
        row_scale: Option<f64>,
        used: usize,
    ) -> S::f32s {
        let (simd, width, half) = (self.narrow_shift.token(), S::f32s::LEN, S::f64s::LEN);
        let (mut low, mut high) = match values {
            Values::F32(all) => {
                let values = S::f32s::from_slice(simd, &all[start..start + width]);
                if row_scale.is_none() {
                    return values.mul_add(self.scale as f32, self.narrow_shift);
                }
                values.widen()
            }
            Values::F64(all) => {
                let (low, high) = all[start..start + width].split_at(half);
                (S::f64s::from_slice(simd, low), S::f64s::from_slice(simd, high))
            }
        };
        if let Some(row_scale) = row_scale {
            (low, high) = (low * row_scale, high * row_scale);
        }
        let low = low.mul_add(self.scale, self.shift[0]);
        low.narrow(if used <= half { low } else { high.mul_add(self.scale, self.shift[1]) })
    }
}
