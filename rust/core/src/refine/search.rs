//! The search for the best `k` centres, at a cost that suits the effort.

use super::breathing::{Breaths, breathe};
use super::kmeans::Stop;
use crate::init::plus_plus::{default_trials, plus_plus};
use crate::{Context, Data, Effort, Matrix, Result, Rng, summary};

/// Near-optimal centres, found from `start` or else from k-means++. Large data is searched in
/// summary, so follow this with Lloyd's algorithm on all rows.
pub fn search(
    ctx: &Context,
    data: &Data,
    k: usize,
    start: Option<Matrix>,
    _effort: Effort,
    rng: &mut Rng,
) -> Result<Matrix> {
    let size = (100 * k).max(16_000);
    let summary =
        (data.len() > 2 * size).then(|| summary::condense(ctx, data, size, rng)).transpose()?;
    let data = &summary.as_ref().map_or(*data, |summary| summary.as_data());
    let start = match start {
        Some(start) => start,
        None => data.gather(plus_plus(&ctx.part(0.0, 0.2), data, k, default_trials(k), rng)?),
    };
    let stop = Stop { moved_share: 2e-3, ..Stop::after(50) };
    let breaths = Breaths { depth: 5, gain: 1e-4, stop };
    Ok(breathe(&ctx.part(0.2, 1.0), data, start, breaths, rng)?.partition.centers)
}
