//! A likelihood test for groups with too few rows to show a shallow valley.
//!
//! Such a group is split if a mixture of equal, round Gaussians explains it better than any single
//! cluster of a simple shape.

use std::f64::consts::TAU;

use super::cylinder::{CenterGraph, test_valleys};
use super::group::Group;
use super::shape::{PARAMETER_PENALTY, Shape};
use super::valley::MARGINAL_Z;
use crate::kmeans::plus_plus::plus_plus;
use crate::math::{squared_distance, squared_norm};
use crate::nearest::{Nearest, nearest};
use crate::{Context, Matrix, Result, Rng};

/// With more rows than this to a component, a valley would have been seen.
const MAX_ROWS: f64 = 1000.0;
/// A component needs this many rows.
const MIN_ROWS: f64 = 2.5;
const MAX_COMPONENTS: usize = 12;
/// Between two components, the density must fall to this share of that at the lighter one.
const MAX_DIP_RATIO: f64 = 0.95;
/// The search ends after this many counts of components in a row that score no better.
const PATIENCE: usize = 2;
const MAX_EM_STEPS: usize = 20;
/// Up to this many components are also tried as candidates for the valley test.
const MAX_VALLEY_TESTED: usize = 4;
/// Valleys this strong make them clusters, whatever their shapes.
const DECISIVE_Z: f64 = 4.0;
/// A group of so few rows is always fitted, since the quick checks say little about it.
const MAX_UNCHECKED_ROWS: f64 = 36.0;

struct Mixture {
    /// On the group's principal axes.
    means: Matrix,
    sizes: Vec<f64>,
    variance: f64,
    score: f64,
}

/// The clusters in `groups[index]`, and the log-likelihood by which they beat a single one, if any.
pub fn try_split(
    ctx: &Context,
    groups: &[Group],
    index: usize,
    rng: &mut Rng,
) -> Result<Option<(Vec<Group>, f64)>> {
    let whole = &groups[index];
    if whole.is_tiny() || whole.spread == 0.0 || whole.len() as f64 > 4.0 * MAX_ROWS {
        return Ok(None);
    }
    let is_small = whole.len() as f64 <= MAX_UNCHECKED_ROWS;
    let shape = Shape::of(ctx, &if is_small { whole.clone() } else { whole.without_outliers() })?;
    let is_checked = shape.rows > MAX_UNCHECKED_ROWS;
    if is_checked && !shape.is_platykurtic() {
        return Ok(None);
    }
    let single = shape.best_score();
    // Separate round clusters never add up to one round Gaussian.
    if (is_checked && single <= shape.round_score() + 1e-6) || !single.is_finite() {
        return Ok(None);
    }
    let projected = shape.axes.project(&whole.points);
    let (mut best, mut top) = (None, (1, f64::NEG_INFINITY));
    for count in 2..=MAX_COMPONENTS.min((shape.rows / MIN_ROWS) as usize) {
        let mixture = fit(ctx, &shape, count, rng)?;
        if mixture.score <= top.1 {
            if count >= top.0 + PATIENCE {
                break;
            }
            continue;
        }
        let (gain, rise) = (mixture.score - single, mixture.score - top.1);
        top = (count, mixture.score);
        let is_likelier = gain > 0.0 && mixture.is_separated(&shape, groups, index);
        if !is_likelier && count > MAX_VALLEY_TESTED {
            if gain + 2.0 * rise < 0.0 {
                break;
            }
            continue;
        }
        let parts = whole.split(&nearest(ctx, &projected.as_data(), &mixture.means)?.0);
        let graph = CenterGraph::of(ctx, &parts)?;
        let valleys = test_valleys(ctx, &parts, &graph, &graph.nearest_pairs())?;
        let weakest = valleys.iter().copied().reduce(f64::min).unwrap_or(0.0);
        if weakest >= DECISIVE_Z || (is_likelier && mixture.has_valleys(&valleys, groups.len())) {
            best = Some((parts, gain.max(0.0)));
        }
    }
    Ok(best)
}

/// Fits `count` components by expectation-maximization, from the better of a few starts.
fn fit(ctx: &Context, shape: &Shape, count: usize, rng: &mut Rng) -> Result<Mixture> {
    let data = shape.coordinates.as_data().with_weights(Some(&shape.weights));
    let mut start = || -> Result<Mixture> {
        let means = data.gather(plus_plus(ctx, &data, count, 4, rng)?);
        let variance = shape.total_variance() / shape.dims / count as f64;
        let sizes = vec![shape.rows / count as f64; means.len()];
        let start = Mixture { means, sizes, variance, score: f64::NEG_INFINITY };
        Ok((0..4).fold(start, |mixture, _| mixture.step(shape, true)))
    };
    let starts = (0..count.min(4) - 1).map(|_| start()).collect::<Result<Vec<_>>>()?;
    let tightest = starts.into_iter().min_by(|a, b| a.variance.total_cmp(&b.variance));
    let mut mixture = tightest.expect("a mixture has two components or more").step(shape, false);
    for _ in 0..MAX_EM_STEPS {
        let before = mixture.score;
        mixture = mixture.step(shape, false);
        if mixture.score - before < 0.1 + 1e-3 * shape.rows {
            break;
        }
    }
    Ok(mixture)
}

impl Mixture {
    /// One EM step, with each row wholly in its nearest component if `hard`. The score is that of
    /// the parameters before the step.
    fn step(self, shape: &Shape, hard: bool) -> Self {
        let count = self.means.len();
        let mut sums = Matrix::zeros(count, self.means.dims());
        let (mut sizes, mut shares) = (vec![0.0; count], vec![0.0; count]);
        let mut likelihood = 0.0;
        for (point, &weight) in shape.coordinates.rows().zip(&shape.weights) {
            let squares = shares.iter_mut().zip(self.means.rows());
            squares.for_each(|(square, mean)| *square = squared_distance(point, mean));
            let own = Nearest::among(shares.iter().copied().enumerate()).label as usize;
            let min = shares[own];
            for (component, share) in shares.iter_mut().enumerate() {
                let excess = 0.5 * (*share - min) / self.variance;
                let is_out = hard || excess > 8.0;
                *share = match component == own {
                    true => self.sizes[own],
                    false if is_out => 0.0,
                    false => self.sizes[component] * (-excess).exp(),
                };
            }
            let total: f64 = shares.iter().sum();
            if !hard {
                likelihood += weight * ((total / shape.rows).ln() - 0.5 * min / self.variance);
            }
            for (component, share) in shares.iter().enumerate().filter(|(_, share)| **share > 0.0) {
                let part = weight * share / total;
                sizes[component] += part;
                sums.row_mut(component).iter_mut().zip(point).for_each(|(sum, v)| *sum += part * v);
            }
        }
        let rest = shape.residual / self.variance + shape.dims * (TAU * self.variance).ln();
        // This small-sample correction keeps a few rows from getting a component each.
        let correction = shape.rows / (shape.rows - 2.0 * count as f64).max(1.0);
        let penalty =
            (count - 1) as f64 * (PARAMETER_PENALTY * shape.dims + correction * shape.rows.ln());
        let score = likelihood - 0.5 * shape.rows * rest - penalty;
        let mut within = shape.total_variance();
        for (mean, size) in sums.rows_mut().zip(&mut sizes) {
            *size = size.max(1e-9);
            mean.iter_mut().for_each(|value| *value /= *size);
            within -= *size / shape.rows * squared_norm(mean);
        }
        let variance = within.max(1e-12 * shape.total_variance()) / shape.dims;
        Self { means: sums, sizes, variance, score }
    }

    /// Whether the data shows some sign of the valleys that the mixture predicts. Light components
    /// need stronger ones, since they may only be fitting the tail of a heavy component. The more
    /// groups there are, the likelier that is to happen in one of them.
    fn has_valleys(&self, valleys: &[f64], groups: usize) -> bool {
        let min_z = MARGINAL_Z.min(0.35 * (groups - 1) as f64);
        let heaviest = self.sizes.iter().copied().fold(0.0, f64::max);
        let is_even = self.sizes.iter().all(|&size| size >= 0.6 * heaviest);
        let mean = valleys.iter().sum::<f64>() / valleys.len() as f64;
        mean >= 0.08 * heaviest.sqrt() && (is_even || valleys.iter().all(|&valley| valley >= min_z))
    }

    /// Whether each component is a cluster: large enough, and separated by a dip from the others
    /// and from the other groups, whose edges this group may include.
    fn is_separated(&self, shape: &Shape, groups: &[Group], index: usize) -> bool {
        let allowed_sizes = (0.2 * shape.rows / self.sizes.len() as f64).max(MIN_ROWS)..MAX_ROWS;
        let (mut centers, mut sizes) = (shape.axes.lift(&self.means), self.sizes.clone());
        for (_, group) in groups.iter().enumerate().filter(|&(other, _)| other != index) {
            centers.push(&group.center);
            sizes.push(group.weight() / groups[index].weight() * shape.rows);
        }
        (0..self.sizes.len()).all(|a| {
            let is_clear = |b: usize| {
                let square = squared_distance(centers.row(a), centers.row(b)) / self.variance;
                let density = |at: f64| {
                    sizes[a] * (-0.5 * square * at * at).exp()
                        + sizes[b] * (-0.5 * square * (1.0 - at).powi(2)).exp()
                };
                let dip = MAX_DIP_RATIO * density(0.0).min(density(1.0));
                (1..10).any(|step| density(f64::from(step) / 10.0) < dip)
            };
            allowed_sizes.contains(&sizes[a]) && (a + 1..sizes.len()).all(is_clear)
        })
    }
}
