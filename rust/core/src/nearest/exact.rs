//! The final choice among the centres that the fast kernels could not rule out.

use crate::kernels::Squares;
use crate::{Data, Matrix};

/// Rows go through a kernel this many at a time, so that its results stay in the L1 cache.
pub(crate) const BATCH: usize = 256;
/// 0, 1, 2 and so on, for giving a kernel a batch of consecutive rows.
pub(crate) static CONSECUTIVE: [u32; BATCH] = {
    let (mut offsets, mut at) = ([0; BATCH], 0);
    while at < BATCH {
        offsets[at] = at as u32;
        at += 1;
    }
    offsets
};

/// The exact answer for one row.
pub struct Nearest {
    /// The nearest centre; of several, the one with the lowest index.
    pub label: u32,
    pub tied: bool,
}

impl Nearest {
    /// The least of some `(centre, distance)` pairs.
    #[inline]
    pub fn among(distances: impl Iterator<Item = (usize, f64)>) -> Self {
        let (mut min, mut nearest) = (f64::INFINITY, Self { label: 0, tied: false });
        distances.for_each(|(center, distance)| {
            if distance < min {
                (min, nearest) = (distance, Self { label: center as u32, tied: false });
            } else if distance == min {
                nearest = Self { label: nearest.label.min(center as u32), tied: true };
            }
        });
        nearest
    }
}

/// Decides among `candidates` in `f64`.
pub fn decide(
    data: &Data,
    row: usize,
    centers: &Matrix,
    candidates: impl Iterator<Item = usize>,
) -> Nearest {
    Nearest::among(candidates.map(|c| (c, data.squared_distance(row, centers.row(c)))))
}

/// Labels rows by approximate `squares` to `k` centres, which are off by at most their slack
/// and the share `relative`. `exact(position, centre)` decides ambiguous rows. Returns whether any
/// row was tied.
pub(super) fn label_batch(
    (squares, relative): (&Squares, f32),
    k: usize,
    labels: &mut [u32],
    mut exact: impl FnMut(usize, usize) -> f64,
) -> bool {
    let (top_two, mut tied) = (squares.top_two(k), false);
    for (at, label) in labels.iter_mut().enumerate() {
        let upper = top_two.min[at].abs() * (1.0 + 2.0 * relative) + 2.5 * squares.slack[at];
        let limit = upper / (1.0 - relative);
        if top_two.second[at] > limit {
            *label = top_two.slot[at];
            continue;
        }
        let close = (0..k).filter(|&c| !limit.is_finite() || squares.to(c)[at] <= limit);
        let nearest = Nearest::among(close.map(|c| (c, exact(at, c))));
        (*label, tied) = (nearest.label, tied | nearest.tied);
    }
    tied
}
