//! Columns of rounded values: ratings, counts and flags.
//!
//! Jittering each value by up to one step keeps the gaps between levels from looking like valleys.

use rand::RngExt;

use crate::{Context, Matrix, Result, Rng};

/// Up to this many distinct rows, each repeated, are treated as point masses.
pub const MAX_POINT_MASSES: usize = 32;
/// A column with few ties among this many rows is not rounded.
const TIE_CHECK_ROWS: usize = 256;
/// In standard deviations of its column: the step of a flag that is set in half the rows.
const MAX_STEP: f64 = 2.0;

pub struct RoundedColumn {
    pub dim: usize,
    /// Seeds the jitter, so that a column and its duplicate get the same.
    pub hash: u64,
    step: f64,
    /// The factor that brings the step down to `MAX_STEP`, or else 1. Jitter over a wider step,
    /// such as that of a rare flag, would dominate all other columns.
    pub scale: f64,
}

impl RoundedColumn {
    /// The rounded columns of `points`, of whose rows `distinct` differ.
    pub fn find(ctx: &Context, points: &Matrix, distinct: usize) -> Result<Vec<Self>> {
        let (dims, cost) = (points.dims(), points.dims() * 10 * TIE_CHECK_ROWS);
        let found = ctx.map(0..dims, cost, |dim| Self::of_column(points, dim, distinct))?;
        Ok(found.into_iter().flatten().collect())
    }

    fn of_column(points: &Matrix, dim: usize, distinct: usize) -> Option<Self> {
        let column = || points.rows().map(|row| row[dim]);
        let levels = |stride: usize| {
            let mut values: Vec<f64> = points.rows().step_by(stride).map(|row| row[dim]).collect();
            let count = values.len();
            values.sort_unstable_by(f64::total_cmp);
            values.dedup();
            (20 * values.len() < 19 * count, values)
        };
        levels(points.len().div_ceil(TIE_CHECK_ROWS)).0.then_some(())?;
        let (_, levels) = levels(1);
        let mut gaps: Vec<f64> = levels.windows(2).map(|pair| pair[1] - pair[0]).collect();
        gaps.sort_unstable_by(f64::total_cmp);
        // Where subnormals are flushed to zero, two different values can be zero apart.
        let step = *gaps.get(gaps.len().checked_sub(1)? / 2).filter(|&&step| step > 0.0)?;
        let is_regular = (levels.len() > 2 || distinct >= 8) && step < 1.5 * gaps[0];
        // Ties that copies of whole rows explain say nothing about rounding.
        let is_rounded = if distinct <= MAX_POINT_MASSES {
            is_regular && (levels.len() < distinct || points.dims() == 1)
        } else {
            is_regular || 3 * levels.len() <= distinct
        };
        is_rounded.then(|| {
            let count = points.len() as f64;
            let steps = column().map(|value| ((value - levels[0]) / step).round());
            let hash = steps.fold(1, hash_value);
            let mean = column().sum::<f64>() / count;
            let variance = column().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
            let scale = (MAX_STEP * variance.sqrt() / step).clamp(1e-3, 1.0);
            Self { dim, hash, step, scale }
        })
    }

    /// Triangular noise, which interpolates linearly between levels. Uniform noise would leave dips
    /// where two levels meet.
    pub fn jitter(&self, rng: &mut Rng) -> f64 {
        (rng.random::<f64>() - rng.random::<f64>()) * self.step
    }
}

/// Folds a value into a hash. Adding zero makes the two zeros one.
pub fn hash_value(hash: u64, value: f64) -> u64 {
    (hash ^ (value + 0.0).to_bits()).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29)
}
