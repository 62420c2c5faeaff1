//! S-K-Means (Xu, Tang, Shi and Zhang, 2016): centres at the minima of a Schrödinger potential.
//!
//! Rows are walked by rising potential, and one becomes a centre when no centre so far lies within
//! a threshold.

use std::f64::consts::SQRT_2;

use crate::density::{Field, Sums, standings};
use crate::error::require;
use crate::partition::Objective;
use crate::{Context, Data, Matrix, Partition, Result, Rng};

/// `sigma` as a share of the radius that holds half of an average cluster.
const SIGMA_PER_RADIUS: f64 = 0.7;
/// This share of the points, the thinnest, is passed over: a row far from all others has the
/// lowest potential there is.
const THIN_SHARE: f64 = 0.25;
/// Thresholds are tried in steps of this ratio, and this many that fit are compared by their
/// error: the very largest tends to push the last centres out to the rims of their clusters.
const SHRINK: f64 = 0.9;
const RUNGS: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    pub sigma: Option<f64>,
    /// Used as it is if `k` centres fit.
    pub threshold: Option<f64>,
    pub sample_size: usize,
}

pub struct Start {
    pub centers: Matrix,
    /// For each row; NaN outside the sample.
    pub potential: Vec<f64>,
    pub sigma: f64,
    pub threshold: f64,
}

/// `k` rows, which all differ. The data must have that many.
pub fn s_kmeans(
    ctx: &Context,
    data: &Data,
    k: usize,
    options: Options,
    rng: &mut Rng,
) -> Result<Start> {
    let field = Field::new(&ctx.part(0.0, 0.2), data, options.sample_size, k, rng)?;
    require((1..=field.len()).contains(&k), || format!("X does not have {k} distinct rows"))?;
    let radius = field.typical_radius(ctx, field.len() / (2 * k))?;
    let sigma = options.sigma.unwrap_or(SIGMA_PER_RADIUS * radius);
    let sums = field.sums(&ctx.part(0.2, 0.6), SQRT_2 * sigma)?;
    let potential = |point: usize| sums[point].moment / sums[point].total;

    let most = options.threshold.map_or_else(|| mean_distance(ctx, &field), Ok)?;
    let rungs = if options.threshold.is_some() { 1 } else { RUNGS };
    let mut walks = Vec::new();
    for mut queue in shortlists(&ctx.part(0.6, 0.9), &field, &sums, k, radius)? {
        queue.sort_by(|&a, &b| potential(a).total_cmp(&potential(b)));
        let walker = Walker { ctx, queue: field.points.select(queue), k };
        let mut threshold = most.min(2.0 * SHRINK * walker.first_fit(most, 0.5)?.1);
        for _ in 0..rungs {
            let (centers, fitted) = walker.first_fit(threshold, SHRINK)?;
            let found = Partition::assign(ctx, &field.as_data(), centers, Objective::Squares)?;
            walks.push((found.inertia(), found.centers, fitted));
            threshold = fitted * SHRINK;
        }
    }
    let best = walks.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
    let (_, centers, threshold) = best.expect("there is at least one walk");
    let potential = field.for_every_row(|_, point| potential(point));
    Ok(Start { centers, potential, sigma, threshold })
}

/// Lists of at least `k` points that may become centres: the dense ones, and those together with
/// the leaders of thin groups. Only a walk can tell whether these are small clusters or noise.
fn shortlists(
    ctx: &Context,
    field: &Field,
    sums: &[Sums],
    k: usize,
    radius: f64,
) -> Result<Vec<Vec<usize>>> {
    let standings = standings(ctx, field, sums, radius)?;
    let count = (((1.0 - THIN_SHARE) * field.len() as f64) as usize).max(k);
    let (dense, mut thin): (Vec<usize>, Vec<usize>) =
        (0..field.len()).partition(|&point| standings[point].rank < count);
    // A thin group stays if a centre does about as much good there as by halving a cluster.
    let cluster_weight = field.weights.iter().sum::<f64>() / k as f64;
    let worthwhile = cluster_weight * radius * radius / (4 * field.points.dims()) as f64;
    thin.retain(|&point| standings[point].leads && standings[point].pull > worthwhile);
    let both = (!thin.is_empty()).then(|| [&dense[..], &thin].concat());
    Ok([dense].into_iter().chain(both).collect())
}

/// The mean distance between two rows, from the probes' distances to all the rest.
fn mean_distance(ctx: &Context, field: &Field) -> Result<f64> {
    let probes = field.probe(ctx, |point, near| (field.weights[point], near.total_distance()))?;
    let total: f64 = field.weights.iter().sum();
    let probed: f64 = probes.iter().map(|probe| probe.0).sum();
    Ok(probes.iter().map(|(weight, distance)| weight / probed * (distance / total)).sum())
}

struct Walker<'a> {
    ctx: &'a Context<'a>,
    /// The eligible points by rising potential.
    queue: Matrix,
    k: usize,
}

impl Walker<'_> {
    /// The first `k` points that keep `threshold` apart, if there are that many.
    fn walk(&self, threshold: f64) -> Result<Option<Matrix>> {
        let (queue, mut chosen) = (self.queue.as_data(), Vec::new());
        let mut left: Vec<usize> = (0..queue.len()).collect();
        while let Some((&first, rest)) = left.split_first() {
            chosen.push(first);
            if chosen.len() == self.k {
                return Ok(Some(self.queue.select(chosen)));
            }
            let is_clear = |&point: &usize| {
                queue.squared_distance(point, self.queue.row(first)) >= threshold * threshold
            };
            let parts = self.ctx.map_rows(rest.len(), queue.row_cost(), |part| {
                rest[part].iter().copied().filter(is_clear).collect::<Vec<_>>()
            })?;
            left = parts.concat();
        }
        Ok(None)
    }

    /// Shrinks `threshold` by `ratio` until `k` centres fit. At zero, any do.
    fn first_fit(&self, mut threshold: f64, ratio: f64) -> Result<(Matrix, f64)> {
        loop {
            if let Some(centers) = self.walk(threshold)? {
                return Ok((centers, threshold));
            }
            threshold *= ratio;
        }
    }
}
