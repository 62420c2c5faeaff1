//! Kilometres between places given as latitude and longitude in degrees.
//!
//! Places are measured as unit vectors, whose chords rank as their great-circle distances do.

use fearless_simd::{f32x16, prelude::*};

use super::Metric;
use super::euclidean::Euclidean;
use super::formula::{Formula, Kernels};
use crate::math::squared_distance;
use crate::runtime::error::require;
use crate::{Data, Result};

/// The mean radius of the Earth.
const EARTH_RADIUS_KM: f64 = 6371.0088;

#[derive(Debug)]
pub struct Haversine;

impl Metric for Haversine {
    fn name(&self) -> &str {
        "haversine"
    }

    fn kernels(&self) -> Option<&dyn Kernels> {
        Some(self)
    }

    fn triangle_factor(&self) -> Option<f32> {
        Some(1.0)
    }

    fn pair_cost(&self, _data: &Data) -> usize {
        50
    }

    fn check_shape(&self, data: &Data) -> Result<()> {
        require(data.dims() == 2, || {
            format!("rows of {} columns do not fit the metric", data.dims())
        })
    }
}

impl Formula for Haversine {
    #[inline(always)]
    fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        kilometres(squared_distance(&a[..3], &b[..3]))
    }

    #[inline(always)]
    fn accumulate<S: Simd, V: SimdFloat<S>>(&self, sums: V, a: V, b: V) -> V {
        Euclidean.accumulate(sums, a, b)
    }

    fn ranks_to_distances(&self, squares: &mut [f64]) {
        squares.iter_mut().for_each(|value| *value = kilometres(*value));
    }

    #[inline(always)]
    fn finish_f32<S: Simd>(&self, simd: S, sums: f32x16<S>) -> f32x16<S> {
        arcsines(simd, sums.sqrt() * 0.5) * 2.0
    }

    fn is_scalable(&self) -> bool {
        false
    }

    fn point_dims(&self, _data: &Data) -> usize {
        3
    }

    #[inline(always)]
    fn copy_point(&self, data: &Data, row: usize, point: &mut [f64]) {
        // With all bounds checked first, each sine and its cosine compile to one call.
        let (point, latitude, longitude) =
            (&mut point[..3], data.entry(row, 0), data.entry(row, 1));
        let (height, radius) = latitude.to_radians().sin_cos();
        let (sine, cosine) = longitude.to_radians().sin_cos();
        (point[0], point[1], point[2]) = (radius * cosine, radius * sine, height);
    }

    fn row_cost(&self, _data: &Data, k: usize) -> usize {
        40 + 10 * k
    }

    fn line_cost(&self, _data: &Data) -> usize {
        8
    }
}

/// The length of the arc over a chord of the unit sphere, from the chord's square.
#[inline]
fn kilometres(square: f64) -> f64 {
    2.0 * EARTH_RADIUS_KM * (square.sqrt() / 2.0).min(1.0).asin()
}

/// The arcsine of values from 0 to 1, to the precision of an `f32`.
#[inline(always)]
fn arcsines<S: Simd>(simd: S, sines: f32x16<S>) -> f32x16<S> {
    // The Maclaurin series, highest power first. It is only needed up to one half.
    const SERIES: [f32; 9] = [
        6435.0 / 557_056.0,
        143.0 / 10240.0,
        231.0 / 13312.0,
        63.0 / 2816.0,
        35.0 / 1152.0,
        5.0 / 112.0,
        3.0 / 40.0,
        1.0 / 6.0,
        1.0,
    ];
    let large = sines.simd_gt(0.5);
    let mut small = sines;
    if large.any_true() {
        small = large.select((sines * -0.5 + 0.5).max(0.0).sqrt(), sines);
    }
    let (square, mut sum) = (small * small, f32x16::splat(simd, 0.0));
    for coefficient in SERIES {
        sum = sum.mul_add(square, coefficient);
    }
    let angles = sum * small;
    large.select(angles * -2.0 + std::f32::consts::FRAC_PI_2, angles)
}
