//! Fitness: one pass over the active points scores a set of centres and gives it a Lloyd step.

use std::ops::Range;

use super::templates::Templates;
use crate::data::checks::check_unchanged;
use crate::data::fit_center;
use crate::kernels::{BoundedDistances, Normalization, Scan};
use crate::math::{squared_distance, squared_norm};
use crate::nearest::{BATCH, CONSECUTIVE, decide};
use crate::runtime::simd::vectorized;
use crate::{Context, Data, Matrix, Result};

/// How many sets of centres have their labels in memory at once.
const MAX_LABELLINGS: usize = 6;

/// What one pass finds for one cluster.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    weight: f64,
    pub error: f64,
    /// About how much the error would rise without this centre, in arbitrary units.
    pub utility: f64,
    /// The largest error of one active point, and that point.
    pub worst_point: (f64, usize),
}

/// Centres after their Lloyd step.
#[derive(Clone)]
pub struct Solution {
    pub centers: Matrix,
    /// The squared error over all rows of the clusters that the centres are the means of.
    pub sse: f64,
    pub clusters: Vec<Totals>,
}

pub struct Fitness<'a> {
    pub templates: Templates<'a>,
    /// How many distances from points to centres it has measured.
    pub distances: u64,
    normalization: Normalization,
    labels: Vec<u32>,
}

impl<'a> Fitness<'a> {
    pub fn new(templates: Templates<'a>) -> Self {
        let normalization = Normalization::of(&templates.active());
        Self { templates, distances: 0, normalization, labels: Vec::new() }
    }

    /// Scores and steps each set of centres.
    pub fn step<'m>(
        &mut self,
        ctx: &Context,
        sets: impl Iterator<Item = &'m Matrix>,
    ) -> Result<Vec<Solution>> {
        let (mut solutions, mut labels) = (Vec::new(), std::mem::take(&mut self.labels));
        for sets in sets.collect::<Vec<_>>().chunks(MAX_LABELLINGS) {
            let (data, k) = (self.templates.active(), sets[0].len());
            let cost =
                data.len() * (BoundedDistances::row_cost(data.dims(), k) + 2 * data.row_cost());
            let slices = (cost / 500_000).min(data.len() / (64 * k)).clamp(1, 32);
            let slice = data.len().div_ceil(slices);
            labels.resize(sets.len() * data.len(), 0);
            let tasks = sets.iter().zip(labels.chunks_mut(data.len())).flat_map(|(&set, all)| {
                all.chunks_mut(slice).enumerate().map(move |(nth, part)| (set, nth * slice, part))
            });
            let mut parts = ctx.map(tasks, sets.len() * cost, |(centers, first, labels)| {
                self.pass(ctx, centers, first..first + labels.len(), labels)
            })?;
            let parts = parts.chunks_mut(data.len().div_ceil(slice));
            for (set, parts) in sets.iter().zip(parts) {
                solutions.push(update_centers(&data, set, parts)?);
            }
            self.distances += (labels.len() * k) as u64;
            self.templates.observe(ctx, &labels)?;
        }
        self.labels = labels;
        Ok(solutions)
    }

    /// Labels `points`. Returns each cluster's totals, and its points' offsets from its centre.
    fn pass(
        &self,
        ctx: &Context,
        centers: &Matrix,
        points: Range<usize>,
        labels: &mut [u32],
    ) -> (Vec<Totals>, Matrix) {
        let (data, k) = (self.templates.active(), centers.len());
        let (kernel, mut scan) =
            (BoundedDistances::new(ctx.level(), &self.normalization, centers), Scan::default());
        let (mut clusters, mut sums) = (vec![Totals::default(); k], Matrix::zeros(k, data.dims()));
        for (base, labels) in points.step_by(BATCH).zip(labels.chunks_mut(BATCH)) {
            if ctx.check().is_err() {
                break;
            }
            kernel.scan(&data, base, &CONSECUTIVE[..labels.len()], 0..1, &mut scan);
            vectorized(
                #[inline(always)]
                || {
                    for (at, label) in labels.iter_mut().enumerate() {
                        let (point, own, next) = (base + at, scan.upper[at], scan.next[at]);
                        *label = match next > own {
                            true => scan.slot[at],
                            false => decide(&data, point, centers, 0..k).label,
                        };
                        let (index, weight) = (*label as usize, data.weight(point));
                        let error = weight * data.squared_distance(point, centers.row(index));
                        data.add_row(point, weight, centers.row(index), sums.row_mut(index));
                        let cluster = &mut clusters[index];
                        cluster.weight += weight;
                        cluster.error += error + self.templates.scatter(point);
                        cluster.utility += weight * f64::from((next * next - own * own).max(0.0));
                        if error > cluster.worst_point.0 {
                            cluster.worst_point = (error, point);
                        }
                    }
                },
            );
        }
        (clusters, sums)
    }
}

/// Adds up the slices of one pass, and moves the centres to their means.
fn update_centers(
    data: &Data,
    start: &Matrix,
    parts: &mut [(Vec<Totals>, Matrix)],
) -> Result<Solution> {
    let (mut clusters, mut centers) = (std::mem::take(&mut parts[0].0), parts[0].1.clone());
    for (more, sums) in &parts[1..] {
        centers.values_mut().iter_mut().zip(sums.values()).for_each(|(sum, more)| *sum += more);
        for (cluster, more) in clusters.iter_mut().zip(more) {
            cluster.weight += more.weight;
            cluster.error += more.error;
            cluster.utility += more.utility;
            if more.worst_point.0 > cluster.worst_point.0 {
                cluster.worst_point = more.worst_point;
            }
        }
    }
    for ((cluster, center), old) in clusters.iter_mut().zip(centers.rows_mut()).zip(start.rows()) {
        let share = if cluster.weight > 0.0 { cluster.weight.recip() } else { 0.0 };
        center.iter_mut().zip(old).for_each(|(sum, old)| *sum = old + *sum * share);
        check_unchanged(center)?;
        let mut saved = squared_distance(center, old);
        if data.is_spherical() {
            saved -= (1.0 - squared_norm(center).sqrt()).powi(2);
        }
        fit_center(data, center, old);
        cluster.error = (cluster.error - cluster.weight * saved).max(0.0);
    }
    Ok(Solution { centers, sse: clusters.iter().map(|cluster| cluster.error).sum(), clusters })
}
