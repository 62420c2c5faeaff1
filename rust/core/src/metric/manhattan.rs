//! The sum of the absolute differences.

use fearless_simd::prelude::*;

use super::Metric;
use super::formula::{Formula, Kernels};

#[derive(Debug)]
pub struct Manhattan;

impl Metric for Manhattan {
    fn name(&self) -> &str {
        "manhattan"
    }

    fn kernels(&self) -> Option<&dyn Kernels> {
        Some(self)
    }

    fn triangle_factor(&self) -> Option<f32> {
        Some(1.0)
    }
}

impl Formula for Manhattan {
    #[inline(always)]
    fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum()
    }

    #[inline(always)]
    fn accumulate<S: Simd, V: SimdFloat<S>>(&self, sums: V, a: V, b: V) -> V {
        sums + (a - b).abs()
    }
}
