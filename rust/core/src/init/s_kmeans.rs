//! S-K-Means (Xu, Tang, Shi and Zhang, 2016): centres at the minima of a Schrödinger potential.
//!
//! Rows are walked by rising potential, and one becomes a centre when no centre so far lies within
//! a threshold.

use std::f64::consts::SQRT_2;

use crate::density::{Field, Standing, affordable_strays, standings};
use crate::math::squared_distance;
use crate::nearest::{BATCH, nearest};
use crate::partition::Objective;
use crate::runtime::error::require;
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
    let radius = field.cluster_radius(ctx, k)?;
    let sigma = options.sigma.unwrap_or(SIGMA_PER_RADIUS * radius);
    let sums = field.sums(&ctx.part(0.2, 0.6), SQRT_2 * sigma)?;
    let potential = |point: usize| sums[point].moment / sums[point].total;

    let standings = standings(&ctx.part(0.6, 0.9), &field, &sums, radius)?;
    let mut queues = shortlists(&field, &standings, k, radius);
    for queue in &mut queues {
        queue.sort_by(|&a, &b| potential(a).total_cmp(&potential(b)));
    }
    let ladder = match options.threshold {
        Some(threshold) => (threshold, 1),
        None => (mean_distance(ctx, &field)?, RUNGS),
    };
    let votes = votes(&field, &standings, k, radius);
    let judges = field.as_data().with_weights(Some(&votes));
    let (mut centers, mut threshold) = best_walk(ctx, &judges, &queues, k, ladder)?;
    let strays = affordable_strays(ctx, &field, &standings, &centers)?;
    if !strays.is_empty() {
        (centers, threshold) = best_walk(ctx, &judges, &queues, k - strays.len(), ladder)?;
        add_decoys(&field, &queues[0], &strays, &mut centers);
    }
    let potential = field.for_every_row(ctx, |_, point| potential(point))?;
    Ok(Start { centers, potential, sigma, threshold })
}

/// The weights by which walks are compared. A lone row counts for less the farther out it is, or
/// its error would drown that of all the clusters.
fn votes(field: &Field, standings: &[Standing], k: usize, radius: f64) -> Vec<f64> {
    let all_count = field.has_tiny_clusters(k);
    let vote = |(weight, standing): (&f64, &Standing)| match standing.leads() || all_count {
        true => *weight,
        false => weight * (radius / standing.distance).powi(2).clamp(f64::MIN_POSITIVE, 1.0),
    };
    field.weights.iter().zip(standings).map(vote).collect()
}

/// The centres and the threshold of the walk with the least error, among the `rungs` largest
/// thresholds up to `most` at which `k` centres fit.
fn best_walk(
    ctx: &Context,
    judges: &Data,
    queues: &[Vec<usize>],
    k: usize,
    (most, rungs): (f64, usize),
) -> Result<(Matrix, f64)> {
    let mut best = (Matrix::zeros(0, judges.dims()), most);
    let mut least_error = None;
    for queue in queues {
        let walker = Walker { ctx, queue: judges.gather(queue.iter().copied()), k };
        let mut threshold = most.min(2.0 * SHRINK * walker.first_fit(most, 0.5)?.1);
        for _ in 0..rungs {
            let (centers, fitted) = walker.first_fit(threshold, SHRINK)?;
            let found = Partition::assign(ctx, judges, centers, Objective::Squares)?;
            let error = found.inertia();
            if least_error.is_none_or(|least| error < least) {
                (least_error, best) = (Some(error), (found.centers, fitted));
            }
            threshold = fitted * SHRINK;
        }
    }
    Ok(best)
}

/// Lloyd's algorithm gives a stray the centre nearest to it. Adding the nearest of the `dense`
/// points as that centre leaves the clusters with theirs.
fn add_decoys(field: &Field, dense: &[usize], strays: &[usize], centers: &mut Matrix) {
    for &stray in strays {
        let points = dense.iter().map(|&point| field.points.row(point));
        let unused = points.filter(|point| centers.rows().all(|center| center != *point));
        let gap = |point: &[f64]| squared_distance(point, field.points.row(stray));
        let nearest = unused.min_by(|a, b| gap(a).total_cmp(&gap(b)));
        centers.push(nearest.expect("at least k points are dense"));
    }
}

/// Lists of at least `k` points that may become centres: the dense ones, and those together with
/// the leaders of thin groups. Only a walk can tell whether these are small clusters or noise.
fn shortlists(field: &Field, standings: &[Standing], k: usize, radius: f64) -> Vec<Vec<usize>> {
    let count = (((1.0 - THIN_SHARE) * field.len() as f64) as usize).max(k);
    let (dense, mut thin): (Vec<usize>, Vec<usize>) =
        (0..field.len()).partition(|&point| standings[point].rank < count);
    // A thin group stays if a centre does about as much good there as by halving a cluster.
    let worthwhile = field.cluster_weight(k) * radius * radius / (4 * field.points.dims()) as f64;
    let is_cluster = |standing: &Standing| standing.leads() && standing.pull() > worthwhile;
    thin.retain(|&point| is_cluster(&standings[point]) || field.has_tiny_clusters(k));
    let both = (!thin.is_empty()).then(|| [&dense[..], &thin].concat());
    [dense].into_iter().chain(both).collect()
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
        let mut centers = self.queue.select([0]);
        for start in (1..self.queue.len()).step_by(BATCH) {
            let batch = self.queue.select(start..self.queue.len().min(start + BATCH));
            let (earlier, (labels, _)) =
                (centers.len(), nearest(self.ctx, &batch.as_data(), &centers)?);
            for (point, label) in batch.rows().zip(labels) {
                let is_clear = |c| squared_distance(point, centers.row(c)) >= threshold * threshold;
                if centers.len() < self.k
                    && is_clear(label as usize)
                    && (earlier..centers.len()).all(is_clear)
                {
                    centers.push(point);
                }
            }
            if centers.len() == self.k {
                break;
            }
        }
        Ok((centers.len() == self.k).then_some(centers))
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
