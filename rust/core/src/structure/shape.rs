//! How well one cluster of a simple shape explains a group: an ellipsoid with light or heavy tails,
//! or a box. Scores are log-likelihoods less a penalty for each parameter.

use std::f64::consts::{PI, TAU};

use super::bounding_box::positive_ranges;
use super::group::Group;
use crate::data::axes::Axes;
use crate::math::{dot, squared_distance, squared_norm};
use crate::{Context, Matrix, Result};

/// The most axes that get a length of their own.
const MAX_AXES: usize = 8;
/// Less than this share of the variance is rounding.
const MIN_VARIANCE_SHARE: f64 = 1e-12;
/// The penalty for a parameter: a little above Akaike's 1, since directions are searched for too.
pub const PARAMETER_PENALTY: f64 = 1.25;

/// A group seen along its principal axes.
pub struct Shape {
    pub axes: Axes,
    pub coordinates: Matrix,
    /// Each row's squared distance from the span of the axes.
    residuals: Vec<f64>,
    /// Scaled to add up to `rows`.
    pub weights: Vec<f64>,
    /// The effective number of rows.
    pub rows: f64,
    /// The number of independent directions in which the rows vary.
    pub dims: f64,
    pub variances: Vec<f64>,
    /// The mean of `residuals`.
    pub residual: f64,
    ranges: Vec<f64>,
}

impl Shape {
    pub fn of(ctx: &Context, group: &Group) -> Result<Self> {
        Self::within(ctx, group, f64::INFINITY)
    }

    /// The shape of a group that is known to span at most `max_dims` dimensions.
    fn within(ctx: &Context, group: &Group, max_dims: f64) -> Result<Self> {
        let ranges = positive_ranges(&group.points);
        let axes = Axes::of(ctx, &group.points, &group.weights, ranges.len().clamp(1, MAX_AXES))?;
        let coordinates = axes.project(&group.points);
        let unit = group.weight() / group.weights.iter().map(|weight| weight * weight).sum::<f64>();
        let weights: Vec<f64> = group.weights.iter().map(|weight| weight * unit).collect();
        let rows = weights.iter().sum::<f64>();
        let residual = |(point, along): (&[f64], &[f64])| {
            (squared_distance(point, &axes.origin) - squared_norm(along)).max(0.0)
        };
        let residuals: Vec<_> = group.points.rows().zip(coordinates.rows()).map(residual).collect();
        let average = |value: &dyn Fn(usize) -> f64| {
            weights.iter().enumerate().map(|(row, weight)| weight * value(row)).sum::<f64>() / rows
        };
        let variance = |axis: usize| average(&|row| coordinates.row(row)[axis].powi(2));
        let mut variances: Vec<f64> = (0..coordinates.dims()).map(variance).collect();
        let (residual, mut dims) =
            (average(&|row| residuals[row]), max_dims.min(ranges.len() as f64));
        // A column that repeats or sums others adds no dimension, and no volume for a density to fill.
        let floor = MIN_VARIANCE_SHARE * (variances.iter().sum::<f64>() + residual);
        let spanned = variances.iter().take_while(|&&variance| variance > floor).count();
        if residual <= floor && spanned + 1 < group.len() {
            dims = dims.min(spanned as f64);
        }
        variances.truncate((dims as usize).max(1));
        Ok(Self { axes, coordinates, residuals, weights, rows, dims, variances, residual, ranges })
    }

    pub fn total_variance(&self) -> f64 {
        self.variances.iter().sum::<f64>() + self.residual
    }

    /// The score of a round Gaussian.
    pub fn round_score(&self) -> f64 {
        -0.5 * self.rows * self.dims * ((TAU * self.total_variance() / self.dims).ln() + 1.0)
    }

    /// The score of the best simple shape.
    pub fn best_score(&self) -> f64 {
        // With hardly more rows than axes, an ellipsoid would pass through them all.
        let max_long = self.dims.min((self.rows / 5.0).max(2.0));
        let ellipsoids = (0..=self.variances.len()).filter(|&long| (long as f64) < max_long);
        let gaussians = ellipsoids.map(|long| (self.gaussian_score(long), long));
        let Some((gaussian, long)) = gaussians.max_by(|a, b| a.0.total_cmp(&b.0)) else {
            return f64::INFINITY;
        };
        let tails = |long| self.gaussian_score(long) + self.gain_from_tails(long);
        let mut rotated = positive_ranges(&self.coordinates);
        rotated.truncate(self.variances.len());
        let rotation_penalty = PARAMETER_PENALTY * self.dims * (self.dims - 1.0) / 2.0;
        let boxes = [(&self.ranges, 0.0), (&rotated, rotation_penalty)].into_iter();
        boxes
            .filter(|(sides, _)| sides.len() as f64 == self.dims)
            .map(|(sides, penalty)| self.box_score(sides) - penalty)
            .chain([tails(long), tails(0)])
            .fold(gaussian, f64::max)
    }

    /// The variance of each direction other than the first `long` axes.
    fn short_variance(&self, long: usize) -> f64 {
        (self.variances[long..].iter().sum::<f64>() + self.residual) / (self.dims - long as f64)
    }

    /// The score of a Gaussian with `long` axes of their own, as in probabilistic PCA.
    fn gaussian_score(&self, long: usize) -> f64 {
        let count = long as f64;
        let log_volume = self.variances[..long].iter().map(|variance| variance.ln()).sum::<f64>()
            + (self.dims - count) * self.short_variance(long).ln();
        let parameters = count * self.dims - count * (count + 1.0) / 2.0;
        let penalty = PARAMETER_PENALTY * parameters + 0.5 * count * self.rows.ln();
        -0.5 * self.rows * (log_volume + self.dims * (TAU.ln() + 1.0)) - penalty
    }

    /// What that score gains if the density falls as `exp(-r^(2 power))`, for the best power.
    fn gain_from_tails(&self, long: usize) -> f64 {
        let (short, half) = (self.short_variance(long), self.dims / 2.0);
        let square = |(along, residual): (&[f64], &f64)| {
            let variance = |axis: usize| if axis < long { self.variances[axis] } else { short };
            let terms =
                along.iter().enumerate().map(|(axis, value)| value * value / variance(axis));
            (terms.sum::<f64>() + residual / short) / self.dims
        };
        let mut powers: Vec<f64> =
            self.coordinates.rows().zip(&self.residuals).map(|row| square(row).powi(8)).collect();
        let mut best = f64::NEG_INFINITY;
        for power in (-6..=3).rev().map(|exponent| 2f64.powi(exponent)) {
            let mean = dot(&powers, &self.weights) / self.rows;
            let order = half / power;
            let log_density = libm::lgamma(half) + power.ln()
                - libm::lgamma(order)
                - half * (PI * self.dims).ln()
                + order * ((order / mean).ln() - 1.0);
            best = best.max(log_density + half * (TAU.ln() + 1.0));
            powers.iter_mut().for_each(|value| *value = value.sqrt());
        }
        self.rows * best - 0.5 * self.rows.ln()
    }

    fn box_score(&self, sides: &[f64]) -> f64 {
        // Each side falls short of the truth by about two parts in the number of rows.
        -self.rows * sides.iter().map(|side| side.ln()).sum::<f64>()
            - 2.0 * PARAMETER_PENALTY * self.dims
    }

    /// Whether the kurtosis along a leading axis is below a Gaussian's, or rows are too few to
    /// tell. It always is for similar clusters side by side, and this is far cheaper than fitting
    /// them.
    pub fn is_platykurtic(&self) -> bool {
        (0..self.variances.len().min(2)).any(|axis| {
            let terms = self.coordinates.rows().zip(&self.weights);
            let fourth: f64 = terms.map(|(along, weight)| weight * along[axis].powi(4)).sum();
            let kurtosis = fourth / self.rows / self.variances[axis].powi(2);
            let is_long = self.variances[axis] > 0.4 * self.variances[0];
            is_long && kurtosis < 2.7 + 2.0 / self.rows.sqrt()
        })
    }

    /// Whether the rows are significantly more skewed than `skewness`. Simple shapes are symmetric.
    ///
    /// Each third moment of the leading axes is divided by its own standard error, which keeps the
    /// test valid under heavy tails.
    pub fn is_skewed(&self, skewness: f64) -> bool {
        const MIN_Z: f64 = 4.0;
        let floor = MIN_VARIANCE_SHARE * self.total_variance();
        let count = self.variances.iter().take(4).take_while(|&&variance| variance > floor).count();
        let scales: Vec<f64> =
            self.variances.iter().map(|variance| variance.sqrt().recip()).collect();
        let pairs = (0..count).flat_map(|i| (i..count).map(move |j| (i, j)));
        pairs.flat_map(|(i, j)| (j..count).map(move |l| [i, j, l])).any(|[i, j, l]| {
            let (mut sum, mut variance) = (0.0, 0.0);
            for (along, weight) in self.coordinates.rows().zip(&self.weights) {
                let [x, y, z] = [i, j, l].map(|axis| along[axis] * scales[axis]);
                // The other terms allow for the centre having been fitted.
                let fitted = |is_pair: bool, third: f64| if is_pair { third } else { 0.0 };
                let term = x * y * z - fitted(i == j, z) - fitted(j == l, x) - fitted(i == l, y);
                sum += weight * term;
                variance += (weight * term).powi(2);
            }
            sum.abs() > (MIN_Z * variance.sqrt()).max(skewness * self.rows)
        })
    }
}

/// By how much two groups score higher as two clusters of simple shapes than as one.
pub fn split_gain(ctx: &Context, a: &Group, b: &Group) -> Result<f64> {
    let (a, b) = (a.without_outliers(), b.without_outliers());
    let mut both = a.clone();
    both.absorb(vec![b.clone()]);
    let one = Shape::of(ctx, &both)?;
    let mut two = -PARAMETER_PENALTY * (one.dims + 2.0);
    for part in [a, b] {
        let (shape, share) = (Shape::within(ctx, &part, one.dims)?, part.weight() / both.weight());
        two += share * one.rows * (shape.best_score() / shape.rows + share.ln());
    }
    Ok(two - one.best_score())
}
