//! Sums of differences between a few rows and a panel of points that lie one to a lane.
//!
//! Nothing is expanded into products, so no offset in the data can cost precision.

use fearless_simd::prelude::*;

/// How many rows are measured against a panel at once.
pub const ROWS: usize = 8;

/// One coordinate of every point of a panel, on a cache line of its own.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Line<A>(pub A);

/// Each row's sums of squared, or else absolute, differences. Columns are added in order.
#[inline(always)]
pub fn differences<S: Simd, V: SimdFloat<S>, const SQUARED: bool>(
    simd: S,
    panel: &[Line<V::Array>],
    rows: [&[V::Element]; ROWS],
) -> [V; ROWS] {
    let mut sums = [V::splat(simd, V::Element::default()); ROWS];
    // As many rows at a time as keep eight registers of sums busy.
    let step = (S::f32s::LEN / 2).min(ROWS);
    for first in (0..ROWS / step).map(|group| group * step) {
        let mut group = [&rows[0][..panel.len()]; ROWS];
        let mut partial = [V::splat(simd, V::Element::default()); ROWS];
        for at in 0..step {
            group[at] = &rows[first + at][..panel.len()];
        }
        for (dim, line) in panel.iter().enumerate() {
            let points = V::load_array_ref(simd, &line.0);
            for at in 0..step {
                let gap = points - group[at][dim];
                partial[at] =
                    if SQUARED { gap.mul_add(gap, partial[at]) } else { partial[at] + gap.abs() };
            }
        }
        sums[first..first + step].copy_from_slice(&partial[..step]);
    }
    sums
}
