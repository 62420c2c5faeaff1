//! Breathing k-means (Fritzke, 2020): add centres where the error is highest, run Lloyd, remove the
//! least useful, run Lloyd, and repeat while the error falls.

use rand::RngExt;

use super::lloyd::{Attempt, Stop, attempt};
use crate::kernels::{BoundedDistances, Normalization, Scan};
use crate::kmeans::ward::merge_cost;
use crate::math::squared_distance;
use crate::nearest::{BATCH, CONSECUTIVE};
use crate::{Context, Data, Matrix, Partition, Result, Rng, memory};

/// A breath (adding centres, then removing as many) fails if it gains no more than this share.
const MIN_GAIN: f64 = 1e-4;

/// How a search spends its time.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// How many centres the first breath adds. Each failed breath makes the next one shallower.
    pub depth: usize,
    /// When each of the inner Lloyd runs stops.
    pub stop: Stop,
    /// No breath begins once this many nanoseconds of work are counted.
    pub budget: usize,
}

/// Searches from `start`. The result is never worse than Lloyd's from there.
pub fn breathe(
    ctx: &Context,
    data: &Data,
    start: Matrix,
    options: Options,
    rng: &mut Rng,
) -> Result<Attempt> {
    let k = start.len();
    let mut best = attempt(ctx, data, start, options.stop)?;
    let mut cost = best.cost;
    let max_depth = if k > 1 { options.depth.min(k).min(data.len().saturating_sub(k)) } else { 0 };
    let (mut depth, mut current) = (max_depth, best.partition.clone());
    while depth > 0 && cost < options.budget && !is_well_separated(ctx, &best.partition)? {
        ctx.report(max_depth - depth, max_depth)?;
        let grown = attempt(ctx, data, breathe_in(&current, depth, rng), options.stop)?;
        let fit = attempt(ctx, data, breathe_out(ctx, data, &grown.partition, k)?, options.stop)?;
        cost += grown.cost + fit.cost + data.len() * BoundedDistances::row_cost(data.dims(), k);
        let gain = 1.0 - fit.partition.inertia() / best.partition.inertia();
        if gain <= MIN_GAIN || gain.is_nan() {
            depth -= depth.div_ceil(4);
        }
        current = fit.partition.clone();
        if gain > 0.0 {
            best = fit;
        }
    }
    Ok(Attempt { cost, ..best })
}

/// Whether no centre is worth moving to another cluster: the cheapest merge would cost well over
/// all the error that a split could save.
fn is_well_separated(ctx: &Context, partition: &Partition) -> Result<bool> {
    let Partition { centers, sizes, errors, .. } = partition;
    // The margin is there because a removed centre's rows can go to several neighbours, which
    // costs less than merging it with one.
    let limit = 2.5 * errors.iter().fold(0.0, |max: f64, &error| max.max(error));
    for a in 1..centers.len() {
        ctx.check()?;
        if (0..a).any(|b| merge_cost(centers, sizes, a, b) < limit) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Splits the `count` clusters with the most error, each along a random direction.
fn breathe_in(partition: &Partition, count: usize, rng: &mut Rng) -> Matrix {
    let mut centers = partition.centers.clone();
    let mut order: Vec<usize> = (0..centers.len()).collect();
    order.sort_by(|&a, &b| partition.errors[b].total_cmp(&partition.errors[a]));
    for &cluster in order[..count].iter() {
        let variance = partition.errors[cluster] / partition.sizes[cluster] / centers.dims() as f64;
        let step = if variance > 0.0 { 0.1 * variance.sqrt() } else { 0.0 };
        let mut twin = memory::copy(centers.row(cluster));
        for (coordinate, other) in centers.row_mut(cluster).iter_mut().zip(&mut twin) {
            let offset = step * rng.random_range(-1.0..1.0);
            (*coordinate, *other) = (*coordinate - offset, *other + offset);
        }
        centers.push(&twin);
    }
    centers
}

/// Keeps the `k` most useful centres. Two close centres each look useless because of the other,
/// so removing one protects its nearest neighbour.
fn breathe_out(ctx: &Context, data: &Data, partition: &Partition, k: usize) -> Result<Matrix> {
    let centers = &partition.centers;
    let utility = utilities(ctx, data, centers)?;
    let mut kept: Vec<usize> = (0..centers.len()).collect();
    kept.sort_by(|&a, &b| utility[a].total_cmp(&utility[b]));
    let mut protected = vec![false; centers.len()];
    while kept.len() > k {
        let removed = kept.remove(kept.iter().position(|&c| !protected[c]).unwrap_or(0));
        let gaps =
            kept.iter().map(|&c| (squared_distance(centers.row(c), centers.row(removed)), c));
        if let Some((_, neighbour)) = gaps.min_by(|a, b| a.0.total_cmp(&b.0)) {
            protected[neighbour] = true;
        }
    }
    kept.sort_unstable();
    Ok(centers.select(kept))
}

/// About how much the squared error would rise without each centre, if its rows went to their
/// second nearest.
pub fn utilities(ctx: &Context, data: &Data, centers: &Matrix) -> Result<Vec<f64>> {
    let normalization = Normalization::of(data);
    let kernel = BoundedDistances::new(ctx.level(), &normalization, centers);
    let row_cost = BoundedDistances::row_cost(data.dims(), centers.len());
    let parts = ctx.map_rows(data.len(), row_cost, |rows| {
        let (mut scan, mut utility) = (Scan::default(), vec![0.0; centers.len()]);
        for base in rows.clone().step_by(BATCH) {
            let count = BATCH.min(rows.end - base);
            kernel.scan(data, base, &CONSECUTIVE[..count], 0..1, &mut scan);
            for at in 0..count {
                let (own, next) = (f64::from(scan.upper[at]), f64::from(scan.next[at]));
                utility[scan.slot[at] as usize] +=
                    data.weight(base + at) * (next * next - own * own).max(0.0);
            }
        }
        utility
    })?;
    let scale = normalization.scale();
    let total = |c: usize| parts.iter().map(|part| part[c]).sum::<f64>() / scale / scale;
    Ok((0..centers.len()).map(total).collect())
}
