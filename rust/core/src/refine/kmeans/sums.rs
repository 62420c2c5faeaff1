//! The running sum of each cluster, updated only for rows that moved.

use std::ops::Range;

use super::Changes;
use crate::kernels::vectorized;
use crate::matrix::normalize;
use crate::{Context, Data, Matrix, Result};

/// No more partial sums than this are ever held at once.
const MOST_SLICES: usize = 128;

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
    fn book(&mut self, data: &Data, origin: &[f64], row: usize, cluster: usize, sign: isize) {
        let index = cluster.wrapping_sub(self.first);
        if let Some(tally) = self.tallies.get_mut(index) {
            let weight = data.weight(row) * sign as f64;
            *tally =
                Tally { weight: tally.weight + weight, count: tally.count + sign, changed: true };
            data.add_row(row, weight, origin, self.sums.row_mut(index));
        }
    }
}

pub struct Sums {
    /// Rows are summed as offsets from here, so that data far from zero loses no precision.
    origin: Vec<f64>,
    totals: Totals,
}

impl Sums {
    pub fn new(k: usize, origin: &[f64]) -> Self {
        Self { origin: origin.to_vec(), totals: Totals::new(0..k, origin.len()) }
    }

    pub fn count(&self, cluster: usize) -> isize {
        self.totals.tallies[cluster].count
    }

    pub fn weight(&self, cluster: usize) -> f64 {
        self.totals.tallies[cluster].weight
    }

    pub fn total_weight(&self) -> f64 {
        self.totals.tallies.iter().map(|tally| tally.weight).sum()
    }

    pub fn transfer(&mut self, data: &Data, row: usize, from: usize, to: usize) {
        self.totals.book(data, &self.origin, row, from, -1);
        self.totals.book(data, &self.origin, row, to, 1);
    }

    /// Books the moves in `changes`, or every row if there are none to go by. Returns the weight
    /// booked.
    ///
    /// Work is cut into slices of rows, each with sums of its own. Where those would outweigh the
    /// rows, it is cut into bands of clusters instead.
    pub fn follow(
        &mut self,
        ctx: &Context,
        data: &Data,
        labels: &[u32],
        shard_rows: usize,
        changes: Option<&[Changes]>,
    ) -> Result<f64> {
        let (k, dims, origin) = (self.totals.tallies.len(), data.dims(), &self.origin[..]);
        let shards = labels.len().div_ceil(shard_rows);
        let booked =
            changes.map_or(labels.len(), |all| all.iter().map(|c| 2 * c.moves.len()).sum());
        let cost = booked * (3 + dims / 2);
        let tasks = (cost / 20_000).clamp(1, MOST_SLICES).next_power_of_two();
        let slices = (booked / (32 * k)).next_power_of_two().min(tasks).min(shards);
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
                                part.book(data, origin, row, label as usize, 1);
                            }
                            continue;
                        };
                        for change in &changes[shard].moves {
                            let row = base + change.offset as usize;
                            part.book(data, origin, row, change.from as usize, -1);
                            part.book(data, origin, row, labels[row] as usize, 1);
                            weight += data.weight(row);
                        }
                    }
                },
            );
            (if part.first == 0 { weight } else { 0.0 }, part)
        })?;
        parts.iter().for_each(|(_, part)| self.merge(part));
        Ok(changes.map_or(f64::INFINITY, |_| parts.iter().map(|(weight, _)| weight).sum()))
    }

    fn merge(&mut self, part: &Totals) {
        for (index, change) in part.tallies.iter().enumerate().filter(|(_, tally)| tally.changed) {
            let tally = &mut self.totals.tallies[part.first + index];
            let sum = self.totals.sums.row_mut(part.first + index);
            let (weight, count) = (tally.weight + change.weight, tally.count + change.count);
            *tally = Tally { weight, count, changed: true };
            sum.iter_mut().zip(part.sums.row(index)).for_each(|(sum, change)| *sum += change);
            if count == 0 {
                // Clears the rounding that the departed rows left behind.
                tally.weight = 0.0;
                sum.fill(0.0);
            }
        }
    }

    /// Writes the cluster's mean if its rows changed since the last call and it has one.
    pub fn take_new_mean(&mut self, cluster: usize, spherical: bool, mean: &mut [f64]) -> bool {
        let tally = &mut self.totals.tallies[cluster];
        if !std::mem::take(&mut tally.changed) || tally.count == 0 || tally.weight <= 0.0 {
            return false;
        }
        let sums = self.totals.sums.row(cluster);
        for ((slot, sum), origin) in mean.iter_mut().zip(sums).zip(&self.origin) {
            *slot = origin + sum / tally.weight;
        }
        !spherical || normalize(mean)
    }
}
