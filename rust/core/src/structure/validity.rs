//! Cluster validity scores, and the choice of k by the silhouette.
//!
//! Where clusters overlap and have no simple shape, as in most real data, valleys give only a lower
//! bound on their number. The silhouette chooses from there up.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::group::{Group, centers, mean};
use super::sample::NormalizedSample;
use super::shape::Shape;
use crate::data::sampling;
use crate::kmeans::search::search;
use crate::math::squared_distance;
use crate::partition::Objective;
use crate::{Context, Data, Effort, Matrix, Partition, Result, Rng};

/// Below this silhouette, clusters overlap.
const OVERLAP_SILHOUETTE: f64 = 0.35;
/// No test has power on this few rows, so they are split if the silhouette is strong.
const MAX_UNTESTABLE_ROWS: usize = 20;
const STRONG_SILHOUETTE: f64 = 0.7;
/// With enough rows a sweep goes at least to this k. It never goes more than this far past the k
/// that valleys gave.
const SWEEP_LENGTH: usize = 30;
/// Doubling k must gain 3.5%, about what the silhouette varies by between searches.
const K_PENALTY_EXPONENT: f64 = 0.05;
/// A sweep starts no higher than this k.
const MAX_FIRST_K: usize = 16;
/// Past its planned end, it stops after this many values of k in a row that score no better.
const PATIENCE: usize = 3;
/// Nor does it go on to clusters of fewer rows than this.
const MIN_CLUSTER_ROWS: usize = 10;
/// This many of the best values of k are fitted again with more effort, unless columns are many.
const REFITS: usize = 6;
const MAX_REFIT_DIMS: usize = 128;
const SCORED_ROWS: usize = 3000;

#[derive(Debug, Clone, Copy)]
pub struct ValidityScores {
    pub k: usize,
    pub silhouette: f64,
    pub calinski_harabasz: f64,
}

impl ValidityScores {
    /// The silhouette with a penalty on k, so that the simpler of two near equals wins.
    pub fn score(&self) -> f64 {
        self.silhouette * (self.k as f64).powf(-K_PENALTY_EXPONENT)
    }
}

pub struct Segmentation {
    pub groups: Vec<Group>,
    /// Every k that was tried, rising.
    pub tried: Vec<ValidityScores>,
}

/// One k of a sweep.
struct Fit {
    validity: ValidityScores,
    centers: Matrix,
}

fn best_fit(fits: &[Fit]) -> Option<&Fit> {
    fits.iter().max_by(|a, b| a.validity.score().total_cmp(&b.validity.score()))
}

/// Scores centres on a subsample of the groups' inliers.
pub struct Scorer {
    points: Matrix,
    weights: Vec<f64>,
}

impl Scorer {
    pub fn new(groups: &[Group], rng: &mut Rng) -> Self {
        let (mut points, mut weights) = (Matrix::zeros(0, groups[0].points.dims()), Vec::new());
        let total: usize = groups.iter().map(Group::len).sum();
        let stride = total.div_ceil(SCORED_ROWS);
        for group in groups {
            let mut rows = group.inliers();
            let (all, count) = (rows.len(), rows.len().div_ceil(stride).max(20));
            let (drawn, _) = rows.partial_shuffle(rng, count);
            for &row in &*drawn {
                points.push(group.points.row(row));
                weights.push(group.weights[row] * all as f64 / drawn.len() as f64);
            }
        }
        Self { points, weights }
    }

    fn as_data(&self) -> Data<'_> {
        self.points.as_data().with_weights(Some(&self.weights))
    }

    /// The best k-means segmentation of the sample, unless the `groups` describe it well. They do
    /// not if they overlap, and are either skewed or `is_doubtful`.
    pub fn segment(
        &self,
        ctx: &Context,
        sample: &NormalizedSample,
        groups: &[Group],
        is_doubtful: bool,
        rng: &mut Rng,
    ) -> Result<Option<Segmentation>> {
        let (all, data, inner) = (&sample.all, self.as_data(), ctx.quiet());
        let ValidityScores { k, silhouette, .. } = self.validity(&inner, centers(groups))?;
        let is_untestable = k == 1 && (4..=MAX_UNTESTABLE_ROWS).contains(&all.len());
        let is_unclear = is_untestable
            || (silhouette < OVERLAP_SILHOUETTE
                && (is_doubtful || are_skewed(&inner, groups)?)
                && (k > 1 || self.has_dependent_columns(&inner, rng)?));
        if !is_unclear {
            return Ok(None);
        }
        let (valley_k, rows) = (k.max(2), data.len());
        let planned = if is_untestable { rows / 3 } else { (rows / 2).isqrt() };
        let last = planned.max(rows / MIN_CLUSTER_ROWS).min(valley_k + SWEEP_LENGTH);
        let ends = [planned.min(SWEEP_LENGTH), last].map(|k| k.max(valley_k).min(rows));
        let fits = self.sweep(ctx, sample, valley_k, ends, rng)?;
        let passes = |fit: &&Fit| !is_untestable || fit.validity.silhouette >= STRONG_SILHOUETTE;
        let Some(best) = best_fit(&fits).filter(passes) else { return Ok(None) };
        let groups = all.split(&sample.label(&inner, &best.centers)?);
        Ok(Some(Segmentation { groups, tried: fits.iter().map(|fit| fit.validity).collect() }))
    }

    /// Segmentations for rising k: up to `planned`, and on to `last` while they improve. All are
    /// fitted quickly, and the best again with more effort.
    fn sweep(
        &self,
        ctx: &Context,
        sample: &NormalizedSample,
        valley_k: usize,
        [planned, last]: [usize; 2],
        rng: &mut Rng,
    ) -> Result<Vec<Fit>> {
        let (data, inner, seed) = (self.as_data(), ctx.quiet(), rng.random::<u64>());
        let fit_each = |counts: Vec<usize>, effort| -> Result<Vec<Fit>> {
            let cost = 20 * counts.len() * data.len() * data.row_cost();
            let fits = ctx.map(counts, cost, |k| {
                let centers =
                    search(&inner, &data, k, None, effort, &mut sampling::rng(seed ^ k as u64))?;
                // Rounded values may have too few levels for this many clusters.
                let is_filled = !sample.is_rounded
                    || BTreeSet::from_iter(sample.label(&inner, &centers)?).len() == k;
                let validity = self.validity(&inner, centers.clone())?;
                Ok((is_filled && validity.k == k).then_some(Fit { validity, centers }))
            })?;
            fits.into_iter().map_while(Result::transpose).collect()
        };
        // Dozens of valleys may only mean that the data is discrete, so small k are tried too.
        let (mut fits, mut next, mut end) = (Vec::new(), valley_k.min(MAX_FIRST_K), planned);
        while next <= end.min(last) {
            let counts = (next..=end.min(last)).filter(|&k| k <= SWEEP_LENGTH || k >= valley_k);
            fits.extend(fit_each(counts.collect(), Effort::Fast)?);
            (next, end) = (end + 1, best_fit(&fits).map_or(0, |best| best.validity.k + PATIENCE));
        }
        ctx.report(1, 2)?;
        if data.dims() <= MAX_REFIT_DIMS {
            fits.sort_by(|a, b| b.validity.score().total_cmp(&a.validity.score()));
            let best_ks = fits.iter().take(REFITS).map(|fit| fit.validity.k).collect();
            let refits = fit_each(best_ks, Effort::Balanced)?;
            fits.splice(..refits.len(), refits);
            fits.sort_by_key(|fit| fit.validity.k);
        }
        Ok(fits)
    }

    /// A permutation test: whether a few centres explain clearly more of the rows than they do once
    /// each column is shuffled. Counts and similar columns are skewed without any structure.
    fn has_dependent_columns(&self, ctx: &Context, rng: &mut Rng) -> Result<bool> {
        const CENTERS: usize = 6;
        const MIN_SCORE_RATIO: f64 = 1.25;
        let (mut shuffled, mut order) = (self.points.clone(), Vec::from_iter(0..self.points.len()));
        for dim in 0..shuffled.dims() {
            ctx.check()?;
            order.shuffle(rng);
            for (point, &from) in shuffled.rows_mut().zip(&order) {
                point[dim] = self.points.row(from)[dim];
            }
        }
        let mut index = |points: &Matrix| {
            let data = points.as_data();
            let centers = search(ctx, &data, CENTERS.min(data.len()), None, Effort::Fast, rng)?;
            Ok(calinski_harabasz(&Partition::assign(ctx, &data, centers, Objective::Squares)?))
        };
        Ok(index(&self.points)? > MIN_SCORE_RATIO * index(&shuffled)?)
    }

    /// The silhouette here takes the root mean square distance to a cluster's rows for the mean
    /// distance. That follows from the centre and the variance, so the cost is linear in the rows.
    pub fn validity(&self, ctx: &Context, centers: Matrix) -> Result<ValidityScores> {
        let (data, k) = (self.as_data(), centers.len());
        if k == 1 {
            return Ok(ValidityScores { k, silhouette: 0.0, calinski_harabasz: f64::NAN });
        }
        let partition = Partition::assign(ctx, &data, centers, Objective::Squares)?;
        let calinski_harabasz = calinski_harabasz(&partition);
        let Partition { centers, labels, sizes, errors, .. } = partition;
        let variance = |(error, size): (&f64, &f64)| if *size > 0.0 { error / size } else { 0.0 };
        let variances: Vec<f64> = errors.iter().zip(&sizes).map(variance).collect();
        let mut counts = vec![0; k];
        labels.iter().for_each(|&label| counts[label as usize] += 1);
        let sums = ctx.map_rows(data.len(), k * data.row_cost(), |rows| {
            let width = |row: usize| {
                let (point, own) = (self.points.row(row), labels[row] as usize);
                let square = |c: usize| squared_distance(point, centers.row(c)) + variances[c];
                let next = (0..k).filter(|&c| c != own).map(square).fold(f64::INFINITY, f64::min);
                let (own, next) = (square(own).sqrt(), next.sqrt());
                data.weight(row) * (next - own) / next.max(own).max(f64::MIN_POSITIVE)
            };
            // By convention, a row alone in its cluster scores zero.
            rows.filter(|&row| counts[labels[row] as usize] > 1).map(width).sum::<f64>()
        })?;
        let silhouette = sums.iter().sum::<f64>() / sizes.iter().sum::<f64>();
        Ok(ValidityScores { k, silhouette, calinski_harabasz })
    }
}

/// The ratio of the variance between clusters to that within them.
fn calinski_harabasz(partition: &Partition) -> f64 {
    let Partition { centers, sizes, .. } = partition;
    let k = sizes.len() as f64;
    let (overall_mean, total) = mean(centers, sizes.iter().copied().enumerate());
    let offsets = centers.rows().map(|center| squared_distance(center, &overall_mean));
    let between: f64 = offsets.zip(sizes).map(|(square, size)| square * size).sum();
    between / (k - 1.0) * (total - k) / partition.inertia()
}

/// Whether over a third of the weight is in skewed groups.
fn are_skewed(ctx: &Context, groups: &[Group]) -> Result<bool> {
    let cost = 100 * groups.iter().map(Group::pass_cost).sum::<usize>();
    let weights = ctx.map(groups, cost, |group| {
        // Among several clusters, borders and neighbours' rows skew each one a little.
        let (rows, skewness) = match groups.len() {
            1 => (group.inliers(), 0.15),
            _ => (group.within(group.gaussian_limit()), 0.3),
        };
        let is_skewed = Shape::of(ctx, &group.select(&rows))?.is_skewed(skewness);
        Ok(if is_skewed { group.weight() } else { 0.0 })
    })?;
    let total: f64 = groups.iter().map(Group::weight).sum();
    Ok(weights.into_iter().sum::<Result<f64>>()? > total / 3.0)
}
