//! The search for the best `k` centres, at a cost that suits the effort.

use rand::RngExt;

use super::breathing::{Breaths, breathe};
use super::kmeans::{Attempt, Stop};
use super::population::{evolve, polish};
use crate::init::plus_plus::{default_trials, plus_plus};
use crate::sampling::{self, draw_rows};
use crate::summary::condense;
use crate::{Context, Data, Effort, Matrix, Result, Rng};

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
    // The budget is in units of one brute-force iteration over all rows, as a plain k-means does it.
    let iteration = (data.len() * (20 + k + k * data.dims() / 256)) + 10_000;
    let (budget, points_a_cluster, least_points) = match effort {
        Effort::Fast => (iteration, 40, 4_000),
        Effort::Balanced => {
            (60 * iteration, 100, 1000)
        }
        Effort::Best => (600 * iteration, 400, 40_000),
    };
    let size = (points_a_cluster * k).max(least_points);
    let summary = (data.len() > 2 * size).then(|| condense(ctx, data, size, rng)).transpose()?;
    let data = &summary.as_ref().map_or(*data, |summary| summary.as_data());

    let stop = Stop {
        moved_share: crate::tune("MS", 0.015),
        ..Stop::after(crate::tune("MI", 50.0) as usize)
    };
    let thorough = effort > Effort::Fast && data.len() < FEW_ROWS_A_CLUSTER * k;
    let descend = |ctx: &Context, start: Option<Matrix>, budget: usize, rng: &mut Rng| {
        let start = start.map_or_else(|| seed(&ctx.part(0.0, 0.2), data, k, rng), Ok)?;
        let breaths = Breaths {
            depth: (k / 3).clamp(3, 8).max(k / 10),
            gain: crate::tune("GA", 1e-4),
            stop,
            budget,
        };
        let fit = breathe(&ctx.part(0.2, 1.0), data, start, breaths, rng)?;
        if !thorough {
            return Ok(fit);
        }
        let polished = polish(ctx, data, fit.partition.centers, stop)?;
        Ok(Attempt { cost: fit.cost + polished.cost, ..polished })
    };
    if effort == Effort::Fast {
        return Ok(descend(ctx, start, budget, rng)?.partition.centers);
    }
    let share = (budget as f64 / crate::tune("SH", 2.5)) as usize
        / if effort == Effort::Best { 8 } else { 1 };
    let found = |starts: Vec<Option<Matrix>>, rng: &mut Rng| -> Result<Vec<Attempt>> {
        let seeded: Vec<_> = starts.into_iter().map(|start| (start, rng.random())).collect();
        let descend = |(start, seed)| descend(&ctx.quiet(), start, share, &mut sampling::rng(seed));
        ctx.map(seeded, iteration, descend)?.into_iter().collect()
    };
    let mut founders = found(vec![start, None], rng)?;
    let errors = [0, 1].map(|nth| founders[nth].partition.inertia());
    // Two searches that end within a hundredth of one cluster's error have found the same optimum.
    let agreed = (errors[0] - errors[1]).abs() * k as f64 <= 0.01 * errors[0];
    let mut spent = founders[0].cost + founders[1].cost;
    let left = if agreed && effort < Effort::Best { 0 } else { budget.saturating_sub(spent) };
    ctx.report(1, 4)?;
    founders.extend(found(
        vec![
            None;
            2 * (left / 2 / spent).min(if effort == Effort::Best {
                7
            } else {
                crate::tune("PS", 2.0) as usize
            })
        ],
        rng,
    )?);
    spent = founders.iter().map(|fit| fit.cost).sum();
    if std::env::var("DBG").is_ok() {
        eprintln!("cost {}", spent);
    }
    let members = founders.into_iter().map(|fit| fit.partition).collect();
    Ok(evolve(
        &ctx.part(0.5, 1.0),
        data,
        members,
        stop,
        left.min(budget.saturating_sub(spent)),
        rng,
    )?
    .centers)
}

/// k-means++ reads its rows once for every centre, so with many centres it gets a sample.
fn seed(ctx: &Context, data: &Data, k: usize, rng: &mut Rng) -> Result<Matrix> {
    let size = (crate::tune("SS", 16.0) as usize * k).max(crate::tune("SM", 3000.0) as usize);
    let sample = (data.len() > 2 * size)
        .then(|| crate::summary::sample(ctx, data, size, rng))
        .transpose()?;
    let rows = &sample.as_ref().map_or(*data, |sample| sample.as_data());
    let mut centers = rows.gather(plus_plus(ctx, rows, k, default_trials(k), rng)?);
    // If the rows ran out, Lloyd's algorithm will move these repeats to where they are needed.
    let repeats = data.gather(draw_rows(ctx, data, k - centers.len(), rng)?);
    repeats.rows().cycle().take(k - centers.len()).for_each(|row| centers.push(row));
    Ok(centers)
}
