//! The distinct rows of the data, or of a sample of it, ready to be measured against each other.

use std::cmp::Ordering;

use fearless_simd::dispatch;

use super::near::{FARTHEST, Near, settle};
use super::tree::{Bounds, LEAF, Tree};
use crate::data::checks;
use crate::kernels::{BoundedDistances, Normalization, Squares};
use crate::kmeans::coreset;
use crate::math::quantile::median;
use crate::math::squared_distance;
use crate::runtime::error::check_memory;
use crate::structure::sample::check_unchanged;
use crate::{Context, Data, Effort, Matrix, Result, Rng};

/// Points more than this many widths apart may be left out of a sum: their term is under 5e-6.
const REACH: f64 = 3.5;
/// How many points are measured against all the others to learn the scale of the data.
const PROBES: usize = 128;
/// With fewer points than this to a cluster, some clusters are likely to be a point or two.
const FEWEST_POINTS: usize = 6;

/// Weighted points, no two alike, that stand for the rows.
pub struct Field {
    pub points: Matrix,
    /// The weight that each point stands for. These add up to the data's.
    pub weights: Vec<f64>,
    /// The part of that weight which lies exactly on the point.
    pub own_weights: Vec<f64>,
    /// The weight of an ordinary row.
    pub row_weight: f64,
    /// The first row that each point is.
    pub rows: Vec<usize>,
    /// Each sampled row and its point.
    members: Vec<(usize, usize)>,
    data_rows: usize,
    spherical: bool,
    tree: Tree,
    scale: f64,
    heaviest: f64,
    shares: Vec<f32>,
}

/// Weighted sums over all rows, where `x = (distance / width)^2`.
#[derive(Debug, Clone, Copy)]
pub struct Sums {
    /// Of `exp(-x)` over the rows that lie elsewhere. Kept apart, so that it orders sparse points.
    pub others: f64,
    /// Of `exp(-x)`.
    pub total: f64,
    /// Of `x exp(-x)`.
    pub moment: f64,
}

impl Field {
    /// The sample size for `k` centres, or for finding them. Trees save less, and pairs cost more,
    /// in many dimensions.
    pub fn usual_size(dims: usize, k: Option<usize>, effort: Effort) -> usize {
        let (each, least, most) = match dims {
            ..=4 => (400, 3000, 10_000),
            5..=64 => (120, 2000, 6000),
            _ => (120, 1000, 3000),
        };
        let size = k.map_or(most, |k| (each * k).clamp(least, most).max(16 * k));
        match effort {
            Effort::Fast => size / 2,
            Effort::Balanced => size,
            Effort::Best => 3 * size,
        }
    }

    /// Samples about `size` rows, of which at least `least` differ if the data has that many.
    pub fn new(
        ctx: &Context,
        data: &Data,
        size: usize,
        least: usize,
        rng: &mut Rng,
    ) -> Result<Self> {
        let bytes = size.min(data.len()) as f64 * (400.0 + 16.0 * data.dims() as f64);
        check_memory("a sample of that size", bytes)?;
        let sample = coreset::sample(ctx, data, size, rng)?;
        let field = Self::of_sample(ctx, data, &sample)?;
        if field.len() >= least {
            return Ok(field);
        }
        let coreset::Coreset { mut rows, mut weights, .. } = sample;
        let mut missed = checks::distinct_rows(ctx, data, least)?;
        missed.retain(|row| rows.binary_search(row).is_err());
        weights.extend(missed.iter().map(|&row| data.weight(row)));
        rows.extend(missed);
        Self::of_sample(ctx, data, &coreset::Coreset::of_rows(data, rows, weights))
    }

    fn of_sample(ctx: &Context, data: &Data, sample: &coreset::Coreset) -> Result<Self> {
        check_unchanged(sample.points.values())?;
        let spherical = data.is_spherical();
        let compare = |&a: &usize, &b: &usize| {
            compare_rows(sample.points.row(a), sample.points.row(b), spherical)
        };
        let mut sorted: Vec<usize> = (0..sample.rows.len()).collect();
        sorted.sort_by(compare);
        let copies: Vec<&[usize]> = sorted.chunk_by(|a, b| compare(a, b).is_eq()).collect();
        let distinct = sample.points.select(copies.iter().map(|copies| copies[0]));
        let mut order: Vec<usize> = (0..copies.len()).collect();
        let tree = Tree::new(ctx, &distinct, &mut order)?;

        let (mut weights, mut own_weights, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        let mut members = Vec::new();
        for (point, copies) in order.iter().map(|&at| copies[at]).enumerate() {
            let (first, row) = (sample.weights[copies[0]], sample.rows[copies[0]]);
            let further: f64 = copies[1..].iter().map(|&copy| sample.weights[copy]).sum();
            weights.push(first + further);
            own_weights.push(data.weight(row) + further);
            rows.push(row);
            members.extend(copies.iter().map(|&copy| (sample.rows[copy], point)));
        }
        let points = distinct.select(order);
        let heaviest = weights.iter().copied().fold(0.0, f64::max);
        Ok(Self {
            scale: Normalization::of(&points.as_data()).scale(),
            shares: weights.iter().map(|weight| (weight / heaviest) as f32).collect(),
            row_weight: median(rows.iter().map(|&row| (data.weight(row), 1.0))),
            data_rows: data.len(),
            points,
            weights,
            own_weights,
            rows,
            members,
            spherical,
            tree,
            heaviest,
        })
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn is_empty(&self) -> bool {
        self.points.is_empty()
    }

    pub fn as_data(&self) -> Data<'_> {
        self.points.as_data().with_weights(Some(&self.weights)).with_spherical(self.spherical)
    }

    /// `value` of each row of the data and its point, or NaN for a row outside the sample.
    pub fn for_every_row(
        &self,
        ctx: &Context,
        value: impl Fn(usize, usize) -> f64,
    ) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.data_rows];
        ctx.fill_rows(&mut values, 1, 2, |_, values| values.fill(f64::NAN))?;
        self.members.iter().for_each(|&(row, point)| values[row] = value(row, point));
        Ok(values)
    }

    /// The kernel sums at every point.
    pub fn sums(&self, ctx: &Context, width: f64) -> Result<Vec<Sums>> {
        let all: Vec<usize> = (0..self.len()).collect();
        self.visit(ctx, &all, REACH * width, &[], |point, near| self.sums_at(point, near, width))
    }

    pub fn sums_at(&self, point: usize, near: &Near, width: f64) -> Sums {
        let (others, moment) = near.kernel_sums(width);
        Sums { others, total: others + self.own_weights[point], moment }
    }

    /// What `task` makes of a few evenly spread points, each seen against all the others.
    pub fn probe<R: Send>(
        &self,
        ctx: &Context,
        task: impl Fn(usize, &Near) -> R + Sync,
    ) -> Result<Vec<R>> {
        let count = PROBES.min(self.len());
        let probes: Vec<usize> =
            (0..count).map(|nth| (2 * nth + 1) * self.len() / (2 * count)).collect();
        self.visit(&ctx.quiet(), &probes, f64::INFINITY, &[], task)
    }

    /// The median distance from a point to its `nth` nearest neighbour. It is positive.
    pub fn typical_radius(&self, ctx: &Context, nth: usize) -> Result<f64> {
        let radii = self.probe(ctx, |_, near| near.radius(nth.max(1)))?;
        Ok(median(radii.into_iter().map(|radius| (radius, 1.0)))
            .max(f64::from(f32::MIN_POSITIVE).sqrt() / self.scale))
    }

    /// Whether `k` clusters have so few points each that a lone one is no outlier.
    pub fn has_tiny_clusters(&self, k: usize) -> bool {
        self.len() < FEWEST_POINTS * k
    }

    /// The weight of an average one of `k` clusters.
    pub fn cluster_weight(&self, k: usize) -> f64 {
        self.weights.iter().sum::<f64>() / k as f64
    }

    /// The typical radius that holds half of an average one of `k` clusters.
    pub fn cluster_radius(&self, ctx: &Context, k: usize) -> Result<f64> {
        self.typical_radius(ctx, self.len() / (2 * k))
    }

    /// What `task` makes of each of `targets` and the points near it: all within `reach`, and some
    /// beyond. `ranks` is empty or has a number for each point. Targets are best listed in order.
    pub(super) fn visit<R: Send>(
        &self,
        ctx: &Context,
        targets: &[usize],
        reach: f64,
        ranks: &[f32],
        task: impl Fn(usize, &Near) -> R + Sync,
    ) -> Result<Vec<R>> {
        let cost = targets.len() * BoundedDistances::row_cost(self.points.dims(), self.len());
        let blocks = ctx.map(targets.chunks(LEAF), cost, |block| {
            self.visit_block(ctx, block, reach, ranks, &task)
        })?;
        ctx.report(1, 1)?;
        Ok(blocks.into_iter().flatten().collect())
    }

    fn visit_block<R>(
        &self,
        ctx: &Context,
        block: &[usize],
        reach: f64,
        ranks: &[f32],
        task: &impl Fn(usize, &Near) -> R,
    ) -> Vec<R> {
        let sources = self.tree.within(&Bounds::of(&self.points, block.iter().copied()), reach);
        // A frame of the block's own keeps `f32` accurate however far it is from the rest.
        let targets = self.points.select(block.iter().copied());
        let (normalization, level) = (Normalization::of(&targets.as_data()), ctx.level());
        let mut found = Squares::default();
        BoundedDistances::new(level, &normalization, &targets).squares(
            &self.as_data(),
            0,
            &sources,
            &mut found,
        );

        let gather = |values: &[f32]| {
            let mut picked = vec![0.0; if values.is_empty() { 0 } else { found.slack.len() }];
            picked.iter_mut().zip(&sources).for_each(|(slot, &at)| *slot = values[at as usize]);
            picked
        };
        let (weights, ranks) = (&gather(&self.shares), &gather(ranks));
        let (scale, heaviest, complete) = (self.scale, self.heaviest, sources.len() == self.len());
        let factor = (scale / normalization.scale()).powi(2) as f32;
        let mut squares = vec![0.0; found.slack.len()];
        let visit = |(slot, &point): (usize, &usize)| {
            let exact = |at: usize| {
                let other = sources.get(at).map_or(point, |&other| other as usize);
                let square = squared_distance(targets.row(slot), self.points.row(other));
                ((square * scale * scale) as f32).min(FARTHEST)
            };
            let screened = (found.to(slot), &found.slack[..], factor);
            dispatch!(level, simd => settle(simd, screened, &exact, &mut squares));
            squares[sources.len()..].fill(f32::INFINITY);
            squares[sources.partition_point(|&other| (other as usize) < point)] = f32::INFINITY;
            let squares = &squares;
            task(point, &Near { level, squares, scale, weights, heaviest, ranks, complete })
        };
        block.iter().enumerate().map(visit).collect()
    }
}

/// Directions are rounded first: a row and its multiple need not normalize to the same last bits.
fn compare_rows(a: &[f64], b: &[f64], spherical: bool) -> Ordering {
    let key = |&value: &f64| if spherical { f64::from(value as f32) } else { value };
    a.iter().map(key).partial_cmp(b.iter().map(key)).unwrap_or(Ordering::Equal)
}
