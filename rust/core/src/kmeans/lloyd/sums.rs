//! The running sum of each cluster, updated only for rows that moved.

use std::ops::Range;

use super::{Changes, Move};
use crate::math::normalize;
use crate::math::{squared_distance, squared_norm};
use crate::runtime::simd::vectorized;
use crate::{Context, Data, Matrix, Result, memory};

/// No more partial sums than this are ever held at once.
const MAX_SLICES: usize = 128;
/// Sums are redone once terms this many times larger than their result have passed through them.
const MAX_CANCELLATION: f64 = 1e6;

#[derive(Clone, Copy, Default)]
struct Tally {
    weight: f64,
    count: isize,
    changed: bool,
}

/// Sums, or changes to sums, for a range of clusters.
struct Totals {
    first: usize,
    sums: Matrix,
    tallies: Vec<Tally>,
}

impl Totals {
    fn new(clusters: Range<usize>, dims: usize) -> Self {
        let tallies = vec![Tally::default(); clusters.len()];
        Self { first: clusters.start, sums: Matrix::zeros(clusters.len(), dims), tallies }
    }

    /// Adds a row to a cluster (`sign` 1) or takes it away (-1), if the cluster is in range.
    #[inline(always)]
    fn book(&mut self, data: &Data, anchors: &Matrix, row: usize, cluster: usize, sign: isize) {
        let index = cluster.wrapping_sub(self.first);
        if let Some(tally) = self.tallies.get_mut(index) {
            let weight = data.weight(row) * sign as f64;
            *tally =
                Tally { weight: tally.weight + weight, count: tally.count + sign, changed: true };
            data.add_row(row, weight, anchors.row(cluster), self.sums.row_mut(index));
        }
    }
}

/// The greatest weight that a cluster has had, and the greatest length of its sum.
#[derive(Clone, Copy, Default)]
struct Peak {
    weight: f64,
    length: f64,
}

impl Peak {
    fn raise(&mut self, weight: f64, sum: &[f64]) -> Self {
        *self = Self {
            weight: self.weight.max(weight),
            length: self.length.max(squared_norm(sum).sqrt()),
        };
        *self
    }
}

pub struct Means {
    /// The squared distance that each centre moved.
    pub moves: Vec<f64>,
    /// False if a far or heavy row left so much rounding behind that the rows must be summed again.
    pub precise: bool,
}

pub struct Sums {
    /// Each cluster's rows are summed as offsets from here, so that neither data far from zero nor
    /// a far cluster costs precision.
    anchors: Matrix,
    totals: Totals,
    peaks: Vec<Peak>,
}

impl Sums {
    /// Sums every row under its label.
    pub fn new(
        ctx: &Context,
        data: &Data,
        labels: &[u32],
        shard_rows: usize,
        centers: &Matrix,
    ) -> Result<Self> {
        let anchors = if data.is_sparse() {
            Matrix::zeros(centers.len(), centers.dims())
        } else {
            centers.clone()
        };
        let totals = Totals::new(0..anchors.len(), anchors.dims());
        let mut sums = Self { peaks: vec![Peak::default(); anchors.len()], anchors, totals };
        sums.add_up(ctx, data, labels, shard_rows, None)?;
        Ok(sums)
    }

    /// From the means that a pass has found. A cluster without `errors` lies on its centre, from
    /// which rounding in its mean must not move it.
    pub fn of_means(means: Matrix, weights: &[f64], errors: &[f64]) -> Self {
        let mut totals = Totals::new(0..means.len(), means.dims());
        for ((tally, &weight), &error) in totals.tallies.iter_mut().zip(weights).zip(errors) {
            // The rows were not counted. If reseeding takes them all, the weight shows it.
            let count = if weight > 0.0 { isize::MAX } else { 0 };
            *tally = Tally { weight, count, changed: error > 0.0 };
        }
        Self { peaks: vec![Peak::default(); means.len()], anchors: means, totals }
    }

    pub fn count(&self, cluster: usize) -> isize {
        self.totals.tallies[cluster].count
    }

    pub fn weights(&self) -> impl Iterator<Item = f64> {
        self.totals.tallies.iter().map(|tally| tally.weight)
    }

    /// Moves a row to a cluster that is empty. The anchors of `sparse` rows stay at zero.
    pub fn reseed(&mut self, data: &Data, row: usize, from: usize, to: usize, sparse: bool) {
        self.peaks[from].raise(self.totals.tallies[from].weight, self.totals.sums.row(from));
        self.totals.book(data, &self.anchors, row, from, -1);
        if !sparse {
            data.copy_row(row, self.anchors.row_mut(to));
        }
        self.totals.sums.row_mut(to).fill(0.0);
        (self.totals.tallies[to], self.peaks[to]) = Default::default();
        self.totals.book(data, &self.anchors, row, to, 1);
    }

    /// Books the moves in `changes`, or else every row. Returns the weight that moved.
    ///
    /// Work is cut into slices of rows, each with sums of its own. Where those would outweigh the
    /// rows, it is cut into bands of clusters instead.
    pub fn add_up(
        &mut self,
        ctx: &Context,
        data: &Data,
        labels: &[u32],
        shard_rows: usize,
        changes: Option<&[Changes]>,
    ) -> Result<f64> {
        let (k, dims, anchors) = (self.anchors.len(), data.dims(), &self.anchors);
        let shards = labels.len().div_ceil(shard_rows);
        let booked =
            changes.map_or(labels.len(), |all| all.iter().map(|c| 2 * c.moves.len()).sum());
        let cost = booked * (1 + 3 * data.row_cost() / 2);
        // Short tasks also keep Ctrl-C quick on data too large for memory.
        let max_tasks = MAX_SLICES.max(cost / 100_000_000);
        let tasks = (cost / 20_000).clamp(1, max_tasks).next_power_of_two();
        let slices = (cost / (16 * k * (dims + 6))).next_power_of_two().min(tasks).min(shards);
        let band = k.div_ceil(if dims >= 32 { tasks / slices } else { 1 });

        let slice_shards =
            (0..slices).map(|slice| slice * shards / slices..(slice + 1) * shards / slices);
        let jobs = slice_shards.flat_map(|shards| {
            (0..k).step_by(band).map(move |first| (shards.clone(), first..k.min(first + band)))
        });
        let parts = ctx.map(jobs, cost, |(shards, clusters)| {
            let (mut part, mut weight) = (Totals::new(clusters, dims), 0.0);
            vectorized(
                #[inline(always)]
                || {
                    for shard in shards {
                        let base = shard * shard_rows;
                        let Some(changes) = changes else {
                            for (row, &label) in (base..base + shard_rows).zip(&labels[base..]) {
                                part.book(data, anchors, row, label as usize, 1);
                            }
                            continue;
                        };
                        let row_of = |change: &Move| base + change.offset as usize;
                        for (row, change) in data.fetching(&changes[shard].moves, row_of) {
                            part.book(data, anchors, row, change.from as usize, -1);
                            part.book(data, anchors, row, labels[row] as usize, 1);
                            weight += data.weight(row);
                        }
                    }
                },
            );
            (if part.first == 0 { weight } else { 0.0 }, part)
        })?;
        parts.iter().for_each(|(_, part)| self.merge(part));
        Ok(parts.iter().map(|(weight, _)| weight).sum())
    }

    fn merge(&mut self, part: &Totals) {
        for (index, change) in part.tallies.iter().enumerate().filter(|(_, tally)| tally.changed) {
            let tally = &mut self.totals.tallies[part.first + index];
            let (weight, count) = (tally.weight + change.weight, tally.count + change.count);
            *tally = Tally { weight, count, changed: true };
            let sum = self.totals.sums.row_mut(part.first + index);
            sum.iter_mut().zip(part.sums.row(index)).for_each(|(sum, change)| *sum += change);
        }
    }

    /// Moves the centre of each cluster that has changed to its mean.
    pub fn write_means(
        &mut self,
        ctx: &Context,
        data: &Data,
        centers: &mut Matrix,
    ) -> Result<Means> {
        let (dims, Totals { sums, tallies, .. }) = (data.dims(), &mut self.totals);
        let band = (4096 / dims).max(1);
        let cost = 2 * dims * tallies.iter().filter(|tally| tally.changed).count();
        let states = tallies.chunks_mut(band).zip(self.peaks.chunks_mut(band));
        let bands = centers.values_mut().chunks_mut(band * dims).zip(states).enumerate();
        let parts = ctx.map(bands, cost, |(index, (centers, (tallies, peaks)))| {
            let mut part = Means { moves: vec![0.0; tallies.len()], precise: true };
            let mut mean = memory::zeros(dims);
            for (nth, center) in centers.chunks_exact_mut(dims).enumerate() {
                let (tally, cluster) = (&mut tallies[nth], index * band + nth);
                if !std::mem::take(&mut tally.changed) || tally.count == 0 {
                    continue;
                }
                let peak = peaks[nth].raise(tally.weight, sums.row(cluster));
                if tally.weight * MAX_CANCELLATION < peak.weight {
                    part.precise = false;
                    continue;
                }
                let terms = sums.row(cluster).iter().zip(self.anchors.row(cluster));
                vectorized(
                    #[inline(always)]
                    || {
                        mean.iter_mut()
                            .zip(terms)
                            .for_each(|(slot, (sum, anchor))| *slot = anchor + sum / tally.weight);
                    },
                );
                part.precise &=
                    peak.length / tally.weight <= MAX_CANCELLATION * squared_norm(&mean).sqrt();
                // A NaN is let through, for the loop to report.
                if !data.is_spherical() || normalize(&mut mean) || squared_norm(&mean).is_nan() {
                    part.moves[nth] = squared_distance(center, &mean);
                    center.copy_from_slice(&mean);
                }
            }
            part
        })?;
        let precise = parts.iter().all(|part| part.precise);
        Ok(Means { moves: parts.into_iter().flat_map(|part| part.moves).collect(), precise })
    }
}
