//! The classic indices of a clustering, and the segmentation that they favour.
//!
//! Where clusters overlap and are of no simple shape, as in most real data, valleys give only a
//! lower bound on their number. The silhouette chooses from there up.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::group::{Group, centers, mean};
use super::sample::Sample;
use super::shape::Shape;
use crate::data::sampling;
use crate::kmeans::search::search;
use crate::math::squared_distance;
use crate::partition::Objective;
use crate::{Context, Data, Effort, Matrix, Partition, Result, Rng};

/// Below this silhouette, clusters overlap.
const OVERLAPPING: f64 = 0.35;
/// No test has power on this few rows, so they are split if the silhouette is strong.
const TOO_FEW: usize = 20;
const STRONG: f64 = 0.7;
/// A sweep of many rows goes at least to this k, and never more than this many past its start.
const SWEEP: usize = 30;
/// Twice the clusters must gain 3.5%, about what the silhouette varies by between searches.
const TILT: f64 = 0.05;
/// A sweep starts no higher than this k.
const HANDY: usize = 16;
/// Past its usual end, it stops after this many in a row that score no better.
const PATIENCE: usize = 3;
/// Nor does it go on to clusters of fewer rows than this.
const FEWEST_ROWS: usize = 10;
/// This many of the best are searched again with care, unless rows are long.
const FINALISTS: usize = 6;
const MOST_CAREFUL_DIMS: usize = 128;
const JUDGED_ROWS: usize = 3000;

#[derive(Debug, Clone, Copy)]
pub struct Indices {
    pub k: usize,
    pub silhouette: f64,
    pub calinski_harabasz: f64,
}

impl Indices {
    /// The silhouette, tilted so that of two nearly equal segmentations the simpler wins.
    pub fn score(&self) -> f64 {
        self.silhouette * (self.k as f64).powf(-TILT)
    }
}

pub struct Segmentation {
    pub groups: Vec<Group>,
    /// Every k that was tried, rising.
    pub tried: Vec<Indices>,
}

/// One k of a sweep.
struct Rung {
    indices: Indices,
    centers: Matrix,
}

fn leader(rungs: &[Rung]) -> Option<&Rung> {
    rungs.iter().max_by(|a, b| a.indices.score().total_cmp(&b.indices.score()))
}

/// Scores centres on some rows of the groups, outliers left out.
pub struct Judge {
    points: Matrix,
    weights: Vec<f64>,
}

impl Judge {
    pub fn new(groups: &[Group], rng: &mut Rng) -> Self {
        let (mut points, mut weights) = (Matrix::zeros(0, groups[0].points.dims()), Vec::new());
        let total: usize = groups.iter().map(Group::len).sum();
        let stride = total.div_ceil(JUDGED_ROWS);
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

    /// The best k-means segmentation of the sample, if the `groups` are no clear account of it: they
    /// overlap, and either are lopsided or are in doubt for a reason of the caller's.
    pub fn segment(
        &self,
        ctx: &Context,
        sample: &Sample,
        groups: &[Group],
        is_doubtful: bool,
        rng: &mut Rng,
    ) -> Result<Option<Segmentation>> {
        let (all, data, inner) = (&sample.all, self.as_data(), ctx.quiet());
        let Indices { k, silhouette, .. } = self.indices(&inner, centers(groups))?;
        let is_untestable = k == 1 && (4..=TOO_FEW).contains(&all.len());
        let is_unclear = is_untestable
            || (silhouette < OVERLAPPING
                && (is_doubtful || are_lopsided(&inner, groups)?)
                && (k > 1 || self.has_dependent_columns(&inner, rng)?));
        if !is_unclear {
            return Ok(None);
        }
        let (found, rows) = (k.max(2), data.len());
        let usual = if is_untestable { rows / 3 } else { (rows / 2).isqrt() };
        let [usual, most] = [usual.min(SWEEP), usual.max(rows / FEWEST_ROWS).min(found + SWEEP)]
            .map(|k| k.max(found).min(rows));
        let rungs = self.sweep(ctx, sample, found, [usual, most], rng)?;
        let Some(best) =
            leader(&rungs).filter(|best| !is_untestable || best.indices.silhouette >= STRONG)
        else {
            return Ok(None);
        };
        let groups = all.split(&sample.label(&inner, &best.centers)?);
        Ok(Some(Segmentation { groups, tried: rungs.iter().map(|rung| rung.indices).collect() }))
    }

    /// Segmentations for rising k, where valleys gave `found`: up to `usual`, and on to `last` while
    /// they improve. All are searched roughly, and the likeliest again with care.
    fn sweep(
        &self,
        ctx: &Context,
        sample: &Sample,
        found: usize,
        [usual, last]: [usize; 2],
        rng: &mut Rng,
    ) -> Result<Vec<Rung>> {
        let (data, inner, seed) = (self.as_data(), ctx.quiet(), rng.random::<u64>());
        let climb = |counts: Vec<usize>, effort| -> Result<Vec<Rung>> {
            let cost = 20 * counts.len() * data.len() * data.row_cost();
            let rungs = ctx.map(counts, cost, |k| {
                let centers =
                    search(&inner, &data, k, None, effort, &mut sampling::rng(seed ^ k as u64))?;
                // Rounded values may have too few levels for this many clusters.
                let is_filled = !sample.is_rounded()
                    || BTreeSet::from_iter(sample.label(&inner, &centers)?).len() == k;
                let indices = self.indices(&inner, centers.clone())?;
                Ok((is_filled && indices.k == k).then_some(Rung { indices, centers }))
            })?;
            rungs.into_iter().map_while(Result::transpose).collect()
        };
        // Dozens of valleys may only mean that the data is grainy, so handy counts are tried too.
        let (mut rungs, mut next, mut end) = (Vec::new(), found.min(HANDY), usual);
        while next <= end.min(last) {
            let counts = (next..=end.min(last)).filter(|&k| k <= SWEEP || k >= found);
            rungs.extend(climb(counts.collect(), Effort::Fast)?);
            (next, end) = (end + 1, leader(&rungs).map_or(0, |best| best.indices.k + PATIENCE));
        }
        ctx.report(1, 2)?;
        if data.dims() <= MOST_CAREFUL_DIMS {
            rungs.sort_by(|a, b| b.indices.score().total_cmp(&a.indices.score()));
            let finalists = rungs.iter().take(FINALISTS).map(|rung| rung.indices.k).collect();
            let careful = climb(finalists, Effort::Balanced)?;
            rungs.splice(..careful.len(), careful);
            rungs.sort_by_key(|rung| rung.indices.k);
        }
        Ok(rungs)
    }

    /// Whether a few centres explain clearly more of the rows than they do once each column is
    /// shuffled on its own. Counts and other skewed columns are lopsided without any structure.
    fn has_dependent_columns(&self, ctx: &Context, rng: &mut Rng) -> Result<bool> {
        const CENTERS: usize = 6;
        const CLEARLY: f64 = 1.25;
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
        Ok(index(&self.points)? > CLEARLY * index(&shuffled)?)
    }

    /// The silhouette here takes the root mean square distance to a cluster's rows for the mean
    /// distance. That follows from the centre and the variance, so the cost is linear in the rows.
    pub fn indices(&self, ctx: &Context, centers: Matrix) -> Result<Indices> {
        let (data, k) = (self.as_data(), centers.len());
        if k == 1 {
            return Ok(Indices { k, silhouette: 0.0, calinski_harabasz: f64::NAN });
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
        Ok(Indices { k, silhouette, calinski_harabasz })
    }
}

/// The ratio of the variance between clusters to that within them.
fn calinski_harabasz(partition: &Partition) -> f64 {
    let Partition { centers, sizes, .. } = partition;
    let ((middle, total), k) =
        (mean(centers, sizes.iter().copied().enumerate()), sizes.len() as f64);
    let offsets = centers.rows().map(|center| squared_distance(center, &middle));
    let between: f64 = offsets.zip(sizes).map(|(square, size)| square * size).sum();
    between / (k - 1.0) * (total - k) / partition.inertia()
}

/// Whether a fair share of the weight is in groups that are not of a simple, symmetric shape.
fn are_lopsided(ctx: &Context, groups: &[Group]) -> Result<bool> {
    let cost = groups.iter().map(|group| 100 * group.len() * group.as_data().row_cost()).sum();
    let weights = ctx.map(groups, cost, |group| {
        // Among clusters, each is tilted a little by its borders and by rows that are not its own.
        let (rows, skewness) = match groups.len() {
            1 => (group.inliers(), 0.15),
            _ => (group.within(group.gaussian_edge()), 0.3),
        };
        let is_lopsided = Shape::of(ctx, &group.select(&rows))?.is_lopsided(skewness);
        Ok(if is_lopsided { group.weight() } else { 0.0 })
    })?;
    let total: f64 = groups.iter().map(Group::weight).sum();
    Ok(weights.into_iter().sum::<Result<f64>>()? > total / 3.0)
}
