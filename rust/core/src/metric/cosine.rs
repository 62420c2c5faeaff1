//! One minus the cosine, which between unit vectors is half the squared Euclidean distance.

use fearless_simd::{f64x8, prelude::*};

use super::blocks::{ValuesMut, with_output};
use super::euclidean::{Euclidean, by_squares};
use super::formula::{Formula, Kernels};
use super::{Metric, products};
use crate::math::squared_distance;
use crate::{Context, Data, Matrix, Result, Values};

#[derive(Debug)]
pub struct Cosine;

impl Metric for Cosine {
    fn name(&self) -> &str {
        "cosine"
    }

    fn kernels(&self) -> Option<&dyn Kernels> {
        Some(self)
    }

    fn triangle_factor(&self) -> Option<f32> {
        // Only the square roots of these distances obey the triangle inequality.
        Some(2.0)
    }

    fn of_square(&self) -> Option<fn(f64) -> f64> {
        Some(half)
    }

    fn needs_unit_rows(&self) -> bool {
        true
    }

    fn all_distances(&self, ctx: &Context, data: &Data, to: &Matrix, out: ValuesMut) -> Result<()> {
        let is_dense_f32 = !data.is_sparse() && matches!(data.values(), Values::F32(_));
        if is_dense_f32 && products::is_faster(data, to.len()) {
            return with_output!(out => products::f32_cosines(ctx, data, to, out));
        }
        by_squares(self, half, ctx, data, to, out)
    }
}

impl Formula for Cosine {
    #[inline(always)]
    fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        half(squared_distance(a, b))
    }

    #[inline(always)]
    fn accumulate<S: Simd, V: SimdFloat<S>>(&self, sums: V, a: V, b: V) -> V {
        Euclidean.accumulate(sums, a, b)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, sums: f64x8<S>) -> f64x8<S> {
        sums * 0.5
    }

    fn separation(&self, distance: f64) -> f64 {
        distance.sqrt()
    }
}

#[inline(always)]
fn half(square: f64) -> f64 {
    square / 2.0
}
