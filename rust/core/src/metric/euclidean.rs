//! The straight-line distance.

use fearless_simd::{f32x16, f64x8, prelude::*};

use super::blocks::{self, ValuesMut, with_output};
use super::formula::{Formula, Kernels};
use super::{Metric, products};
use crate::math::squared_distance;
use crate::nearest::SparseDistances;
use crate::{Context, Data, Matrix, Result};

#[derive(Debug)]
pub struct Euclidean;

impl Metric for Euclidean {
    fn name(&self) -> &str {
        "euclidean"
    }

    fn kernels(&self) -> Option<&dyn Kernels> {
        Some(self)
    }

    fn triangle_factor(&self) -> Option<f32> {
        Some(1.0)
    }

    fn of_square(&self) -> Option<fn(f64) -> f64> {
        Some(f64::sqrt)
    }

    fn all_distances(&self, ctx: &Context, data: &Data, to: &Matrix, out: ValuesMut) -> Result<()> {
        by_squares(self, f64::sqrt, ctx, data, to, out)
    }
}

impl Formula for Euclidean {
    #[inline(always)]
    fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        squared_distance(a, b).sqrt()
    }

    #[inline(always)]
    fn accumulate<S: Simd, V: SimdFloat<S>>(&self, sums: V, a: V, b: V) -> V {
        (a - b).mul_add(a - b, sums)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, sums: f64x8<S>) -> f64x8<S> {
        sums.sqrt()
    }

    #[inline(always)]
    fn finish_f32<S: Simd>(&self, _simd: S, sums: f32x16<S>) -> f32x16<S> {
        sums.sqrt()
    }
}

/// [`Metric::all_distances`] for a metric that is `of_square` of the squared Euclidean distance.
pub fn by_squares(
    metric: &impl Metric,
    of_square: impl Fn(f64) -> f64 + Sync,
    ctx: &Context,
    data: &Data,
    centers: &Matrix,
    output: ValuesMut,
) -> Result<()> {
    if let Some(of_square) = metric.of_square().filter(|_| data.is_sparse()) {
        let distances = SparseDistances::new(ctx, data, centers)?;
        with_output!(output => distances.all_distances(ctx, output, of_square))
    } else if products::is_faster(data, centers.len()) {
        with_output!(output => products::all_squares(ctx, data, centers, output, of_square))
    } else {
        blocks::all_distances(metric, ctx, data, centers, output)
    }
}
