//! Greedy k-means++ (Arthur and Vassilvitskii, 2007).
//!
//! Each step draws a few candidates with chances in proportion to their squared distance from the
//! centres so far, scores them all in one pass, and keeps the one that lowers the error most.

use std::ops::Range;

use rand::RngExt;

use crate::data::sampling::{draw_rows, locate};
use crate::kernels::bounds::{Selection, look_up, select_at_most};
use crate::kernels::{
    BoundedDistances, Normalization, QuantizedDistances, QuantizedRows, SparseBoundedDistances,
    Squares,
};
use crate::math::{squared_distance, squared_norm};
use crate::nearest::BATCH;
use crate::runtime::context::chunks;
use crate::runtime::simd::{Level, TILE_ROWS, vectorized};
use crate::{Context, Data, Matrix, Result, Rng, memory};

/// The candidates that may improve on a row are kept as bits of a `u32`.
const MAX_TRIALS: usize = 32;

/// The usual number of candidates for each step.
pub fn default_trials(k: usize) -> usize {
    2 + (k as f64).ln() as usize
}

/// The rows chosen as centres: `k` of them, or fewer once every row sits on one.
pub fn plus_plus(
    ctx: &Context,
    data: &Data,
    k: usize,
    trials: usize,
    rng: &mut Rng,
) -> Result<Vec<usize>> {
    let trials = trials.clamp(1, MAX_TRIALS);
    let normalization = Normalization::of(data);
    let row_cost = if data.is_sparse() {
        data.row_cost()
    } else {
        BoundedDistances::row_cost(data.dims(), trials)
    };
    let mut chosen = draw_rows(ctx, data, 1, rng)?;
    let mut centers = data.gather(chosen.iter().copied());
    let cost = data.len() * row_cost;
    let quantize = k > 4
        && !data.is_sparse()
        && QuantizedRows::suit(data.dims())
        && QuantizedRows::bytes_per_row(data.dims()) * data.len() <= data.memory_budget();
    let start = |rows: Range<usize>| {
        let quantized = if quantize {
            QuantizedRows::encode(ctx.level(), &normalization, data, rows.clone())
        } else {
            QuantizedRows::default()
        };
        Shard::new(data, &normalization, rows, quantized, centers.row(0))
    };
    let mut shards = ctx.map(chunks(data.len(), row_cost), cost, start)?;

    while chosen.len() < k {
        ctx.report(chosen.len(), k)?;
        let total: f64 = shards.iter().map(|shard| shard.total).sum();
        if total == 0.0 {
            break;
        }
        let rows: Vec<usize> =
            (0..trials).map(|_| draw(&shards, total * rng.random::<f64>())).collect();
        let candidates = data.gather(rows.iter().copied());
        let level = ctx.level();
        let kernel = if quantize {
            let quantized = QuantizedRows::of_centers(level, &normalization, &candidates);
            Kernel::Quantized(QuantizedDistances::new(level, &quantized))
        } else if data.is_sparse() {
            Kernel::Sparse(SparseBoundedDistances::new(ctx, &candidates, normalization.scale())?)
        } else {
            Kernel::Dense(BoundedDistances::new(level, &normalization, &candidates))
        };
        // Pruning must cost less than the rows that it can save.
        let safe = match centers.values().len() * trials < cost {
            true => safe_squares(ctx, &normalization, &centers, &candidates)?,
            false => vec![0.0; centers.len()],
        };
        let step = Step { level, kernel, trials, safe };
        let gains = ctx.map(&mut shards, cost / 2, |shard| shard.score(data, &step))?;
        let gain = |trial: usize| gains.iter().map(|gains| gains[trial]).sum::<f64>();
        let best = (0..trials).max_by(|&a, &b| gain(a).total_cmp(&gain(b))).unwrap_or(0);

        let choice = (best, chosen.len() as u32, candidates.row(best));
        let cost = data.len() / 2 + 4 * cost / chosen.len();
        ctx.map(&mut shards, cost, |shard| shard.accept(level, data, &normalization, choice))?;
        chosen.push(rows[best]);
        centers.push(candidates.row(best));
    }
    Ok(chosen)
}

/// For each centre, the squared radius in normalized units inside which no candidate can take a
/// row from it: half the way to the nearest candidate, by the triangle inequality.
fn safe_squares(
    ctx: &Context,
    normalization: &Normalization,
    centers: &Matrix,
    candidates: &Matrix,
) -> Result<Vec<f32>> {
    let mut safe = vec![0.0; centers.len()];
    let cost = candidates.len() * candidates.as_data().row_cost();
    ctx.fill_rows(&mut safe, 1, cost, |rows, safe| {
        for (center, slot) in rows.zip(safe) {
            let gaps = candidates.rows().map(|other| squared_distance(centers.row(center), other));
            *slot = normalized(normalization, 0.2499 * gaps.fold(f64::INFINITY, f64::min));
        }
    })?;
    Ok(safe)
}

#[inline(always)]
fn normalized(normalization: &Normalization, square: f64) -> f32 {
    ((square * normalization.scale() * normalization.scale()) as f32).min(f32::MAX)
}

fn draw(shards: &[Shard], target: f64) -> usize {
    let (index, target) = locate(shards.iter().map(|shard| shard.total), target);
    let shard = &shards[index];
    let (block, target) = locate(shard.block_totals.iter().copied(), target);
    let masses = shard.masses[block * BLOCK..].iter().take(BLOCK).copied();
    shard.rows.start + block * BLOCK + locate(masses, target).0
}

/// Masses are totalled in blocks, so that a draw or an update touches few of them.
const BLOCK: usize = 64;

/// The candidates, packed for whichever form of the rows the shards hold.
enum Kernel<'a> {
    Dense(BoundedDistances<'a>),
    Quantized(QuantizedDistances),
    Sparse(SparseBoundedDistances),
}

struct Step<'a> {
    level: Level,
    kernel: Kernel<'a>,
    trials: usize,
    safe: Vec<f32>,
}

struct Shard {
    rows: Range<usize>,
    quantized: QuantizedRows,
    labels: Vec<u32>,
    /// Weight times the exact squared distance to the nearest centre.
    masses: Vec<f64>,
    block_totals: Vec<f64>,
    total: f64,
    /// The same squared distances in normalized units, padded to whole tiles.
    squares: Vec<f32>,
    /// The rows that were scored in this step, and for each the candidates that may be nearer.
    scored: Selection,
    nearer: Vec<u32>,
}

impl Shard {
    fn new(
        data: &Data,
        normalization: &Normalization,
        rows: Range<usize>,
        quantized: QuantizedRows,
        center: &[f64],
    ) -> Self {
        let norm = squared_norm(center);
        let mut squares = memory::filled(-1.0, rows.len().next_multiple_of(TILE_ROWS));
        let mass = |(row, slot): (usize, &mut f32)| {
            let square = data.squared_distance_given(row, center, norm);
            *slot = normalized(normalization, square);
            data.weight(row) * square
        };
        let masses = memory::collect(rows.clone().zip(&mut squares).map(mass));
        let block_totals: Vec<f64> = masses.chunks(BLOCK).map(block_total).collect();
        Self {
            labels: memory::zeros(rows.len()),
            total: block_totals.iter().sum(),
            rows,
            quantized,
            masses,
            block_totals,
            squares,
            scored: Selection::default(),
            nearer: Vec::new(),
        }
    }

    /// How much each candidate would lower this shard's error, in normalized units.
    fn score(&mut self, data: &Data, step: &Step) -> Vec<f64> {
        let mut safe = memory::zeros(self.squares.len());
        look_up(step.level, &step.safe, &self.labels, &mut safe);
        select_at_most(step.level, &safe, &self.squares, &mut self.scored);
        let scored = self.scored.offsets();
        self.nearer.clear();
        memory::grow(&mut self.nearer, scored.len().next_multiple_of(TILE_ROWS), 0);

        let mut gains = vec![0.0; step.trials];
        let mut found = Squares::default();
        let (mut current, mut weights) = ([0.0; BATCH], [0.0; BATCH]);
        for (offsets, nearer) in scored.chunks(BATCH).zip(self.nearer.chunks_mut(BATCH)) {
            let relative = match &step.kernel {
                Kernel::Dense(kernel) => {
                    kernel.squares(data, self.rows.start, offsets, &mut found);
                    kernel.rounding().relative
                }
                Kernel::Quantized(kernel) => {
                    kernel.squares(&self.quantized, offsets, &mut found);
                    kernel.rounding().relative
                }
                Kernel::Sparse(kernel) => {
                    kernel.squares(data, self.rows.start, offsets, &mut found);
                    0.0
                }
            };
            let keep = 1.0 - relative;
            // Relative weights fit an `f32` whatever their unit.
            let unit = data.weight(self.rows.start);
            weights[offsets.len()..].fill(0.0);
            match data.weights() {
                None => weights[..offsets.len()].fill(1.0),
                Some(all) => weights.iter_mut().zip(offsets).for_each(|(weight, &offset)| {
                    *weight = (all[self.rows.start + offset as usize] / unit).min(1e30) as f32;
                }),
            }
            look_up(step.level, &self.squares, offsets, &mut current);
            vectorized(
                #[inline(always)]
                || {
                    for (trial, gain) in gains.iter_mut().enumerate() {
                        let mut saved = [0.0; BATCH];
                        let known = current.iter().zip(&weights).zip(&found.slack);
                        let rows = found
                            .to(trial)
                            .iter()
                            .zip(known)
                            .zip(nearer.iter_mut().zip(&mut saved));
                        for ((&square, ((&current, &weight), &slack)), (nearer, saved)) in rows {
                            let ruled_out = square * keep - slack > current;
                            *nearer |= u32::from(!ruled_out) << trial;
                            *saved =
                                if square < current { weight * (current - square) } else { 0.0 };
                        }
                        *gain += unit * f64::from(halving_sum(&mut saved));
                    }
                },
            );
        }
        gains
    }

    /// Makes the candidate `trial` the centre `label`.
    fn accept(
        &mut self,
        level: Level,
        data: &Data,
        normalization: &Normalization,
        choice: (usize, u32, &[f64]),
    ) {
        let (trial, label, point) = choice;
        let (mut stale, norm) = (Vec::new(), squared_norm(point));
        let taken = self.scored.narrowed(level, &self.nearer, 1 << trial);
        for (row, &at) in data.fetching(taken, |&at| self.rows.start + at as usize) {
            let (at, square) = (at as usize, data.squared_distance_given(row, point, norm));
            let mass = data.weight(row) * square;
            if mass < self.masses[at] {
                (self.masses[at], self.labels[at]) = (mass, label);
                self.squares[at] = normalized(normalization, square);
                if stale.last() != Some(&(at / BLOCK)) {
                    stale.push(at / BLOCK);
                }
            }
        }
        // Summed again: subtracting an outlier's huge mass would leave its rounding error.
        for block in stale {
            let masses = &self.masses[block * BLOCK..];
            self.block_totals[block] = block_total(&masses[..masses.len().min(BLOCK)]);
        }
        self.total = self.block_totals.iter().sum();
    }
}

fn block_total(masses: &[f64]) -> f64 {
    let (parts, rest) = masses.as_chunks::<8>();
    let mut sums = [0.0; 8];
    parts.iter().for_each(|part| sums.iter_mut().zip(part).for_each(|(sum, mass)| *sum += mass));
    halving_sum(&mut sums) + rest.iter().sum::<f64>()
}

/// Sums a power-of-two number of values by folding them in half, which vectorizes.
#[inline(always)]
fn halving_sum<T: Copy + std::ops::AddAssign, const N: usize>(values: &mut [T; N]) -> T {
    let mut len = N;
    while len > 1 {
        len /= 2;
        let (low, high) = values.split_at_mut(len);
        low.iter_mut().zip(high).for_each(|(low, high)| *low += *high);
    }
    values[0]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::sampling;
    use crate::testing::{blobs, cases};

    /// The textbook loop on the same random numbers. With one trial, rounding affects no choice.
    fn naive(data: &Data, k: usize, rng: &mut crate::Rng) -> Vec<usize> {
        let mut chosen = draw_rows(&Context::new(1, None), data, 1, rng).unwrap();
        while chosen.len() < k {
            let centers = data.gather(chosen.iter().copied());
            let nearest = |row| {
                centers.rows().map(|c| data.squared_distance(row, c)).fold(f64::MAX, f64::min)
            };
            let masses: Vec<f64> =
                (0..data.len()).map(|row| data.weight(row) * nearest(row)).collect();
            let target = masses.iter().sum::<f64>() * rng.random::<f64>();
            chosen.push(locate(masses.into_iter(), target).0);
        }
        chosen
    }

    proptest! {
        #![proptest_config(cases(40))]

        #[test]
        fn pruning_and_f32_kernels_change_no_draw(
            seed: u64,
            rows in 30usize..600,
            dims in prop::sample::select(vec![1, 3, 20, 70]),
            side in prop::sample::select(vec![1.0, 30.0, 1e7]),
        ) {
            let rows = blobs(&mut sampling::rng(seed), rows, dims, 6, side);
            let weights: Vec<f64> = (0..rows.len()).map(|row| 1.0 + (row % 7) as f64).collect();
            let data = rows.as_data().with_weights(Some(&weights));
            let chosen = plus_plus(&Context::new(1, None), &data, 15, 1, &mut sampling::rng(seed));
            prop_assert_eq!(chosen.unwrap(), naive(&data, 15, &mut sampling::rng(seed)));
        }
    }
}
