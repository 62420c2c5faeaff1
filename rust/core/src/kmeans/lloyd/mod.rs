//! Exact Lloyd iterations: the labels of the naive `f64` loop, without most of its work.
//!
//! This is the driver. A [`Strategy`] keeps distance bounds that prove most labels unchanged, and
//! [`Sums`] follows the rows that moved.

mod elkan;
mod groups;
mod plain;
mod sums;

use self::elkan::Elkan;
use self::groups::Groups;
use self::plain::Plain;
use self::sums::{Means, Sums};
use crate::data::columns;
use crate::kernels::{BoundedDistances, Normalization, QuantizedRows};
use crate::math::squared_distance;
use crate::partition::{Objective, worst_rows};
use crate::runtime::context::chunk_rows;
use crate::{Context, Data, Matrix, Partition, Result};

/// When to stop. Iterations also end as soon as no label changes.
#[derive(Debug, Clone, Copy)]
pub struct Stop {
    pub max_iter: usize,
    /// Stop when the centres' squared moves sum to at most this times the mean column variance.
    pub tol: f64,
    /// Stop when at most this share of the total weight changes cluster.
    pub moved_share: f64,
}

impl Stop {
    /// Runs until no label changes, for at most `max_iter` iterations.
    pub fn after(max_iter: usize) -> Self {
        Self { max_iter, tol: 0.0, moved_share: 0.0 }
    }
}

#[derive(Debug, Clone)]
pub struct Fit {
    /// Every row is with its nearest centre.
    pub partition: Partition,
    pub iterations: usize,
    pub converged: bool,
}

/// One try within a search that has a budget.
pub struct Attempt {
    pub partition: Partition,
    /// Roughly the nanoseconds of one core that it took. It is counted, not timed, so it repeats.
    pub cost: usize,
}

/// Which bounds to keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Plan {
    /// One bound a row for each of at most this many groups of centres.
    Groups(usize),
    /// One bound a row for every centre.
    Elkan,
    /// None at all.
    Plain,
}

impl Plan {
    /// The memory that the plan keeps between passes.
    fn bytes(self, data: &Data, k: usize) -> usize {
        data.len()
            * match self {
                Self::Groups(groups) => 4 + 4 * groups,
                Self::Elkan => 4 + 2 * k + QuantizedRows::bytes_per_row(data.dims()),
                Self::Plain => 0,
            }
    }

    /// The plan that suits this shape and fits [`Data::memory_budget`]. One group's 8 bytes a row
    /// are never refused.
    fn choose(data: &Data, k: usize, max_iter: usize) -> Self {
        let (dims, budget) = (data.dims(), data.memory_budget());
        if data.is_sparse() {
            return Self::Plain;
        }
        // Choosing pairs one by one pays when a row is slow to fetch, or has much work to skip.
        // The rows must be coded first, which few passes with few centres do not repay.
        if QuantizedRows::suit(dims)
            && k.saturating_mul(max_iter) >= 60
            && (dims >= 256 || k * dims >= 10_000)
            && Self::Elkan.bytes(data, k) <= budget
        {
            return Self::Elkan;
        }
        // A group must hold enough work to repay gathering a row for it.
        let useful = if k < 150 { 1 } else { k / 48 };
        let affordable = (budget / (4 * data.len())).saturating_sub(1);
        Self::Groups(useful.min(affordable).clamp(1, 32))
    }
}

/// A row that changed cluster, by its offset in its shard.
#[derive(Clone, Copy)]
struct Move {
    offset: u32,
    from: u32,
}

/// What one shard's pass found.
#[derive(Default)]
struct Changes {
    /// Not recorded on the first pass, when every row is new.
    moves: Vec<Move>,
    tied: bool,
    /// Roughly the nanoseconds that the pass took.
    cost: usize,
}

/// What a strategy needs to know about one pass.
struct Pass<'a> {
    data: &'a Data<'a>,
    normalization: &'a Normalization,
    centers: &'a Matrix,
    /// How far each centre moved since the last pass, in frame units; `None` on the first.
    drift: Option<&'a [f32]>,
    shard_rows: usize,
    cost: usize,
}

/// A way to bring the labels up to date after the centres moved.
trait Strategy {
    /// Sets every label to the nearest centre. Returns the changes of each shard of rows.
    fn assign(&mut self, ctx: &Context, pass: &Pass, labels: &mut [u32]) -> Result<Vec<Changes>>;

    /// Drops what is known about a row whose label was set from outside.
    fn forget(&mut self, shard: usize, offset: usize);
}

/// Runs Lloyd's algorithm from `start`.
pub fn lloyd(ctx: &Context, data: &Data, start: Matrix, stop: Stop) -> Result<Fit> {
    Ok(iterate(ctx, data, start, stop)?.0)
}

/// [`lloyd`] as a step of a search: it counts its cost and reports no progress.
pub fn attempt(ctx: &Context, data: &Data, start: Matrix, stop: Stop) -> Result<Attempt> {
    let (fit, cost) = iterate(&ctx.quiet(), data, start, stop)?;
    Ok(Attempt { partition: fit.partition, cost })
}

fn iterate(ctx: &Context, data: &Data, start: Matrix, stop: Stop) -> Result<(Fit, usize)> {
    let plan = Plan::choose(data, start.len(), stop.max_iter);
    let settled_shift = if stop.tol > 0.0 {
        let (_, variances) = columns::moments(ctx, &data.with_weights(None))?;
        stop.tol * variances.iter().sum::<f64>() / data.dims() as f64
    } else {
        0.0
    };
    let mut engine = Engine::new(data, start, plan);
    let (mut iterations, mut converged) = (0, false);
    let mut changes = engine.assign(ctx)?;
    while !converged && iterations < stop.max_iter {
        iterations += 1;
        if iterations > 1 && changes.iter().all(|shard| shard.moves.is_empty()) {
            converged = true;
            break;
        }
        let (moved_share, shift) = engine.update(ctx, &changes)?;
        converged = shift <= settled_shift || moved_share <= stop.moved_share;
        changes = engine.assign(ctx)?;
        ctx.report(iterations, stop.max_iter)?;
    }
    let tied = changes.iter().any(|shard| shard.tied);
    let Engine { centers, labels, total_cost, .. } = engine;
    let cost = total_cost + 3 * (data.len() + 50) * data.row_cost();
    let partition = Partition::measure(ctx, data, centers, labels, Objective::Squares)?;
    let partition = Partition { tied, ..partition }.fill_empty(ctx, data)?;
    Ok((Fit { partition, iterations, converged }, cost))
}

/// Moves each of `centers` that has rows under `labels` to their weighted mean. Returns the weight
/// of each cluster.
pub fn move_to_means(
    ctx: &Context,
    data: &Data,
    labels: &[u32],
    centers: &mut Matrix,
) -> Result<Vec<f64>> {
    let shard_rows = chunk_rows(data.len(), data.row_cost());
    let mut weights = Vec::new();
    // Each round gains sixteen digits on a centre that was far from its rows.
    for _ in 0..20 {
        let mut sums = Sums::new(ctx, data, labels, shard_rows, centers)?;
        weights = sums.weights().collect();
        if sums.write_means(ctx, data, centers)?.precise {
            break;
        }
    }
    Ok(weights)
}

struct Engine<'a> {
    data: &'a Data<'a>,
    normalization: Normalization,
    strategy: Box<dyn Strategy>,
    centers: Matrix,
    labels: Vec<u32>,
    sums: Option<Sums>,
    drift: Option<Vec<f32>>,
    shard_rows: usize,
    /// The cost of the last pass, as a guess at the next one's.
    cost: usize,
    total_cost: usize,
}

impl<'a> Engine<'a> {
    fn new(data: &'a Data<'a>, centers: Matrix, plan: Plan) -> Self {
        let row_cost = BoundedDistances::row_cost(data.dims(), centers.len());
        // Most passes skip most rows, and a shard must leave enough of them to fill tiles.
        let shard_rows = chunk_rows(data.len(), (row_cost / 16).max(data.row_cost()));
        let strategy: Box<dyn Strategy> = match plan {
            Plan::Groups(count) => Box::new(Groups::new(&centers, count)),
            Plan::Elkan => Box::new(Elkan::default()),
            Plan::Plain => Box::new(Plain),
        };
        Self {
            data,
            normalization: Normalization::of(data),
            strategy,
            centers,
            labels: vec![0; data.len()],
            sums: None,
            drift: None,
            shard_rows,
            cost: data.len() * row_cost,
            total_cost: 0,
        }
    }

    fn assign(&mut self, ctx: &Context) -> Result<Vec<Changes>> {
        let pass = Pass {
            data: self.data,
            normalization: &self.normalization,
            centers: &self.centers,
            drift: self.drift.as_deref(),
            shard_rows: self.shard_rows,
            cost: self.cost,
        };
        let changes = self.strategy.assign(ctx, &pass, &mut self.labels)?;
        self.cost = changes.iter().map(|shard| shard.cost).sum();
        self.total_cost += self.cost + 2000 + self.centers.len() * (60 + 3 * self.data.dims());
        Ok(changes)
    }

    /// Moves each centre to the mean of its rows. Returns the share of the weight that changed
    /// cluster, and the sum of the centres' squared moves.
    fn update(&mut self, ctx: &Context, changes: &[Changes]) -> Result<(f64, f64)> {
        let (data, k) = (self.data, self.centers.len());
        let (labels, shard_rows) = (&self.labels, self.shard_rows);
        let (mut sums, mut moved) = match self.sums.take() {
            None => (Sums::new(ctx, data, labels, shard_rows, &self.centers)?, f64::INFINITY),
            Some(mut sums) => {
                let moved = sums.follow(ctx, data, labels, shard_rows, changes)?;
                (sums, moved)
            }
        };

        let empty: Vec<usize> = (0..k).filter(|&cluster| sums.count(cluster) == 0).collect();
        if !empty.is_empty() {
            let clustering = (&self.centers, &self.labels[..], Objective::Squares);
            for (cluster, row) in empty.iter().zip(worst_rows(ctx, data, clustering, empty.len())?)
            {
                sums.reseed(data, row, self.labels[row] as usize, *cluster);
                self.labels[row] = *cluster as u32;
                self.strategy.forget(row / self.shard_rows, row % self.shard_rows);
                moved = f64::INFINITY;
            }
        }

        let moved_share = moved / sums.weights().sum::<f64>();
        let Means { mut moves, precise } = sums.write_means(ctx, data, &mut self.centers)?;
        if precise {
            self.sums = Some(sums);
        } else {
            let rough = self.centers.clone();
            move_to_means(ctx, data, &self.labels, &mut self.centers)?;
            for (square, (old, new)) in moves.iter_mut().zip(rough.rows().zip(self.centers.rows()))
            {
                *square = (square.sqrt() + squared_distance(old, new).sqrt()).powi(2);
            }
        }
        self.drift = Some(
            moves
                .iter()
                .map(|&square| self.normalization.length_above(square).min(f32::MAX))
                .collect(),
        );
        Ok((moved_share, moves.iter().sum()))
    }
}

#[cfg(test)]
mod tests;
