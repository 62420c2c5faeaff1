//! The search for the best `k` centres, at a cost that suits the effort.

use rand::RngExt;

use crate::data::sampling;
use crate::data::sampling::draw_rows;
use crate::kmeans::breathing::{Breaths, breathe};
use crate::kmeans::coreset::{condense, sample};
use crate::kmeans::lloyd::{Attempt, Stop};
use crate::kmeans::plus_plus::{default_trials, plus_plus};
use crate::kmeans::population::{evolve, polish};
use crate::{Context, Data, Effort, Matrix, Result, Rng};

/// Many rough descents find better optima than a few exact ones in the same time.
const ROUGHLY: Stop = Stop { max_iter: 50, tol: 0.0, moved_share: 0.015 };
/// Centres from fewer rows each than this gain noticeably from Hartigan's moves.
const FEW_ROWS_A_CLUSTER: usize = 2000;

/// Near-optimal centres, found from `start` or else from k-means++. Large data is searched in
/// summary, so follow this with Lloyd's algorithm on all rows.
pub fn search(
    ctx: &Context,
    data: &Data,
    k: usize,
    start: Option<Matrix>,
    effort: Effort,
    rng: &mut Rng,
) -> Result<Matrix> {
    // Budgets are in units of about one brute-force iteration over all rows.
    let iteration = data.len() * (50 + k + k * data.dims() / 256) + 10_000;
    // The boundary of a cluster takes more points to trace in more dimensions.
    let traced = k * (30 + 10 * data.dims().min(7));
    let (budget, size, most_founders) = match effort {
        Effort::Fast => (iteration / 2, (14 * k).max(2000), 1),
        Effort::Balanced => (60 * iteration, traced.max(1000), 6),
        Effort::Best => (600 * iteration, (4 * traced).max(40_000), 16),
    };
    // Clumps cost a search for each row, which is too much for a quantizer's many centres.
    let summarize = if effort == Effort::Fast && k > 256 { sample } else { condense };
    let summary = (data.len() > 2 * size).then(|| summarize(ctx, data, size, rng)).transpose()?;
    let data = &summary.as_ref().map_or(*data, |summary| summary.as_data());
    if most_founders == 1 {
        return Ok(descend(ctx, data, k, start, budget, rng)?.partition.centers);
    }

    let share = budget * 2 / 5 / if effort == Effort::Best { 8 } else { 1 };
    let found = |starts: Vec<Option<Matrix>>, rng: &mut Rng| -> Result<Vec<Attempt>> {
        let seeded: Vec<_> = starts.into_iter().map(|start| (start, rng.random())).collect();
        let founders = ctx.map(seeded, budget, |(start, seed)| {
            let rough =
                descend(&ctx.part(0.0, 0.5), data, k, start, share, &mut sampling::rng(seed))?;
            if data.len() >= FEW_ROWS_A_CLUSTER * k {
                return Ok(rough);
            }
            let fine = polish(ctx, data, rough.partition.centers, ROUGHLY)?;
            Ok(Attempt { cost: rough.cost + fine.cost, ..fine })
        })?;
        founders.into_iter().collect()
    };
    let spent = |founders: &[Attempt]| founders.iter().map(|founder| founder.cost).sum::<usize>();
    let mut founders = found(vec![start, None], rng)?;
    let errors = [0, 1].map(|nth| founders[nth].partition.inertia());
    // Two descents that end within a hundredth of one cluster's error have found the same optimum.
    let agreed = (errors[0] - errors[1]).abs() * k as f64 <= 0.01 * errors[0];
    let budget = if agreed && effort < Effort::Best { 0 } else { budget };
    let affordable_pairs = budget.saturating_sub(spent(&founders)) / 2 / spent(&founders);
    founders.extend(found(vec![None; (2 * affordable_pairs).min(most_founders - 2)], rng)?);
    let left = budget.saturating_sub(spent(&founders));
    let members = founders.into_iter().map(|founder| founder.partition).collect();
    Ok(evolve(&ctx.part(0.5, 1.0), data, members, ROUGHLY, left, rng)?.centers)
}

fn descend(
    ctx: &Context,
    data: &Data,
    k: usize,
    start: Option<Matrix>,
    budget: usize,
    rng: &mut Rng,
) -> Result<Attempt> {
    let start = start.map_or_else(|| seed(&ctx.part(0.0, 0.2), data, k, rng), Ok)?;
    let depth = (k / 3).clamp(3, 8).max(k / 10);
    breathe(&ctx.part(0.2, 1.0), data, start, Breaths { depth, stop: ROUGHLY, budget }, rng)
}

/// k-means++ reads its rows once for every centre, so it gets a sample.
fn seed(ctx: &Context, data: &Data, k: usize, rng: &mut Rng) -> Result<Matrix> {
    let size = (8 * k).max(3000);
    let few = (data.len() > 2 * size).then(|| sample(ctx, data, size, rng)).transpose()?;
    let rows = &few.as_ref().map_or(*data, |few| few.as_data());
    let mut centers = rows.gather(plus_plus(ctx, rows, k, default_trials(k), rng)?);
    // If the rows ran out, Lloyd's algorithm will move these repeats to where they are needed.
    let repeats = data.gather(draw_rows(ctx, data, k - centers.len(), rng)?);
    repeats.rows().cycle().take(k - centers.len()).for_each(|row| centers.push(row));
    Ok(centers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::blobs;

    /// Another thread can write into the rows after they were checked.
    #[test]
    fn rows_that_turn_nan_end_every_search() {
        let (ctx, rng) = (Context::new(1, None), &mut sampling::rng(0));
        for (len, dims, step) in [(300, 2, 1), (300, 9, 50), (300, 256, 999), (2500, 3, 7)] {
            let mut rows = blobs(rng, len, dims, 4, 5.0);
            let start = rows.select(0..5);
            rows.values_mut().iter_mut().step_by(step).for_each(|value| *value = f64::NAN);
            let data = rows.as_data();
            assert!(search(&ctx, &data, 5, None, Effort::Balanced, rng).is_ok());
            let unlimited = Breaths { depth: 3, stop: ROUGHLY, budget: usize::MAX };
            assert!(breathe(&ctx, &data, start, unlimited, rng).is_ok());
        }
    }
}
