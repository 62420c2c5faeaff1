//! The coordinates in which `f32` screening is done: centred on the data and of about unit size.

use fearless_simd::prelude::*;

use super::{TILE_ROWS, squared_distance, widen};
use crate::data::with_values;
use crate::{Data, Values};

const SAMPLE: usize = 15;

/// An origin and a power-of-two scale. A poor frame costs speed, never correctness.
pub struct Frame {
    dims: usize,
    /// Both origins are padded so that a whole vector can be read at any coordinate.
    origin: Vec<f64>,
    narrow_origin: Vec<f32>,
    scale: f64,
}

impl Frame {
    /// Takes medians of a few rows, so that no outlier drags the frame away from the rest.
    pub fn of(data: &Data) -> Self {
        let (count, dims) = (data.len().min(SAMPLE), data.dims());
        let sample = data.gather((0..count).map(|i| (2 * i + 1) * data.len() / (2 * count)));
        let mut origin = vec![0.0; dims + TILE_ROWS];
        // Centring sparse rows would fill them in.
        let centred = if data.is_sparse() { 0 } else { dims };
        let mut column = [0.0; SAMPLE];
        for (dim, coordinate) in origin[..centred].iter_mut().enumerate() {
            column.iter_mut().zip(sample.rows()).for_each(|(slot, row)| *slot = row[dim]);
            *coordinate = *column[..count].select_nth_unstable_by(count / 2, f64::total_cmp).1;
        }
        let squares = sample.rows().map(|row| squared_distance(row, &origin[..dims]));
        let mut squares: Vec<f64> = squares.filter(|&square| square > 0.0).collect();
        squares.sort_unstable_by(f64::total_cmp);
        let typical = squares.get(squares.len() * 3 / 4).copied().unwrap_or(1.0);
        let limit = if matches!(data.values(), Values::F32(_)) { 120 } else { 1000 };
        let exponent = ((-0.5 * typical.log2()).round() as i32).clamp(-limit, limit);
        let narrow_origin = origin.iter().map(|&value| value as f32).collect();
        Self { dims, origin, narrow_origin, scale: 2f64.powi(exponent) }
    }

    pub fn origin(&self) -> &[f64] {
        &self.origin[..self.dims]
    }

    /// Frame units per unit of the data.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// An upper bound in frame units on the distance whose square is `squared` in the data's.
    #[inline]
    pub fn length_above(&self, squared: f64) -> f32 {
        match squared {
            0.0 => 0.0,
            _ => ((squared.sqrt() * self.scale) as f32).next_up(),
        }
    }

    /// The coordinates of `point` in this frame.
    #[inline(always)]
    pub(super) fn project(&self, point: &[f64], output: &mut [f32]) {
        for ((slot, value), origin) in output.iter_mut().zip(point).zip(&self.origin) {
            *slot = ((value - origin) * self.scale) as f32;
        }
    }

    /// One vector of a row's coordinates, from `dim` on. Lanes past the end of the row, and all
    /// but the first four if `FEW`, hold rubbish: reading on is faster than masking.
    #[inline(always)]
    pub(super) fn load<S: Simd, const FEW: bool>(
        &self,
        simd: S,
        data: &Data,
        row: usize,
        dim: usize,
    ) -> S::f32s {
        let (width, half) = (S::f32s::LEN, S::f64s::LEN);
        let start = row * self.dims + dim;
        let (low, high) = match data.values() {
            Values::F32(all) if start + width <= all.len() => {
                let values = S::f32s::from_slice(simd, &all[start..start + width]);
                if data.row_scales().is_none() {
                    let origin = S::f32s::from_slice(simd, &self.narrow_origin[dim..dim + width]);
                    return (values - origin) * self.scale as f32;
                }
                values.widen()
            }
            Values::F64(all) if start + width <= all.len() => {
                let (low, high) = all[start..start + width].split_at(half);
                (S::f64s::from_slice(simd, low), S::f64s::from_slice(simd, high))
            }
            _ => return S::f32s::from_slice(simd, &self.load_last(data, row, dim)[..width]),
        };
        let row_scale = data.row_scale(row);
        let (origin_low, origin_high) = self.origin[dim..dim + width].split_at(half);
        let low = (low * row_scale - S::f64s::from_slice(simd, origin_low)) * self.scale;
        if FEW && half >= 4 {
            return low.narrow(S::f64s::splat(simd, 0.0));
        }
        low.narrow((high * row_scale - S::f64s::from_slice(simd, origin_high)) * self.scale)
    }

    /// [`Self::load`] where a whole vector would run past the end of the data.
    #[cold]
    fn load_last(&self, data: &Data, row: usize, dim: usize) -> [f32; TILE_ROWS] {
        let mut lanes = [0.0; TILE_ROWS];
        for (lane, dim) in lanes.iter_mut().zip(dim..self.dims) {
            let value = with_values!(data.values(), all => widen(all[row * self.dims + dim]));
            *lane = ((value * data.row_scale(row) - self.origin[dim]) * self.scale) as f32;
        }
        lanes
    }
}
