//! Places on the Earth as unit vectors, whose chords rank as their great-circle distances do.

use fearless_simd::{f32x16, prelude::*};

/// The mean radius of the Earth.
pub const EARTH_RADIUS_KM: f64 = 6371.0088;

/// The point of the unit sphere at a latitude and a longitude in degrees.
pub fn unit_vector(place: &[f64]) -> [f64; 3] {
    let (height, radius) = place[0].to_radians().sin_cos();
    let (sine, cosine) = place[1].to_radians().sin_cos();
    [radius * cosine, radius * sine, height]
}

/// The length of the arc over a chord of the unit sphere, from the chord's square.
#[inline]
pub fn kilometres(square: f64) -> f64 {
    2.0 * EARTH_RADIUS_KM * (square.sqrt() / 2.0).min(1.0).asin()
}

/// The arcsine of values from 0 to 1, to the precision of an `f32`.
#[inline(always)]
pub fn arcsines<S: Simd>(simd: S, sines: f32x16<S>) -> f32x16<S> {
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
