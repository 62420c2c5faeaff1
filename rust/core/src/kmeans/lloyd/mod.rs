//! Exact Lloyd iterations: the labels of the naive `f64` loop, without most of its work.
//!
//! [`iteration`] has the loop, and this file serves it rows in memory: a [`Strategy`] keeps
//! distance bounds that prove most labels unchanged, and [`Sums`] follows the rows that moved.

pub mod blocks;
mod elkan;
mod groups;
mod iteration;
mod plain;
mod sums;

use self::elkan::Elkan;
use self::groups::Groups;
use self::iteration::{Source, iterate};
pub use self::iteration::{Stop, WorstRows};
use self::plain::Plain;
use self::sums::{Means, Sums};
use crate::data::columns;
use crate::kernels::{BoundedDistances, Normalization, QuantizedRows};
use crate::math::squared_distance;
use crate::partition::{Objective, worst_rows};
use crate::runtime::context::chunk_rows;
use crate::{Context, Data, Matrix, Partition, Result, memory};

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
        // The rows must be quantized first, which few passes with few centres do not repay.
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
    /// How far each centre moved since the last pass, in normalized units; `None` on the first.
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
    Ok(run(ctx, data, start, stop)?.0)
}

/// [`lloyd`] as a step of a search: it counts its cost and reports no progress.
pub fn attempt(ctx: &Context, data: &Data, start: Matrix, stop: Stop) -> Result<Attempt> {
    let (fit, cost) = run(&ctx.quiet(), data, start, stop)?;
    Ok(Attempt { partition: fit.partition, cost })
}

fn run(ctx: &Context, data: &Data, mut centers: Matrix, stop: Stop) -> Result<(Fit, usize)> {
    let plan = Plan::choose(data, centers.len(), stop.max_iter);
    let mut engine = Engine::new(data, &centers, plan);
    let (iterations, converged) = iterate(ctx, data, &mut engine, &mut centers, stop)?;
    let tied = engine.changes.iter().any(|shard| shard.tied);
    let Engine { labels, total_cost, .. } = engine;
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
    labels: Vec<u32>,
    changes: Vec<Changes>,
    sums: Option<Sums>,
    shard_rows: usize,
    /// The cost of the last pass, as a guess at the next one's.
    cost: usize,
    total_cost: usize,
}

impl<'a> Engine<'a> {
    fn new(data: &'a Data<'a>, centers: &Matrix, plan: Plan) -> Self {
        let row_cost = BoundedDistances::row_cost(data.dims(), centers.len());
        // Most passes skip most rows, and a shard must leave enough of them to fill tiles.
        let shard_rows = chunk_rows(data.len(), (row_cost / 16).max(data.row_cost()));
        let strategy: Box<dyn Strategy> = match plan {
            Plan::Groups(count) => Box::new(Groups::new(centers, count)),
            Plan::Elkan => Box::new(Elkan::default()),
            Plan::Plain => Box::new(Plain),
        };
        Self {
            data,
            normalization: Normalization::of(data),
            strategy,
            labels: memory::zeros(data.len()),
            changes: Vec::new(),
            sums: None,
            shard_rows,
            cost: data.len() * row_cost,
            total_cost: 0,
        }
    }
}

impl Source for Engine<'_> {
    fn assign(&mut self, ctx: &Context, centers: &Matrix, moves: Option<&[f64]>) -> Result<bool> {
        let length = |&square: &f64| self.normalization.length_above(square).min(f32::MAX);
        let drift: Option<Vec<f32>> = moves.map(|moves| moves.iter().map(length).collect());
        let pass = Pass {
            data: self.data,
            normalization: &self.normalization,
            centers,
            drift: drift.as_deref(),
            shard_rows: self.shard_rows,
            cost: self.cost,
        };
        self.changes = self.strategy.assign(ctx, &pass, &mut self.labels)?;
        self.cost = self.changes.iter().map(|shard| shard.cost).sum();
        self.total_cost += self.cost + 2000 + centers.len() * (60 + 3 * self.data.dims());
        Ok(true)
    }

    fn mean_variance(&self, ctx: &Context) -> Result<f64> {
        let (_, variances) = columns::moments(ctx, &self.data.with_weights(None))?;
        Ok(variances.iter().sum::<f64>() / self.data.dims() as f64)
    }

    fn is_settled(&self) -> bool {
        self.changes.iter().all(|shard| shard.moves.is_empty())
    }

    fn sums(&mut self, ctx: &Context, centers: &Matrix) -> Result<(Sums, f64)> {
        let (data, labels, shard_rows) = (self.data, &self.labels, self.shard_rows);
        let Some(mut sums) = self.sums.take() else {
            return Ok((Sums::new(ctx, data, labels, shard_rows, centers)?, f64::INFINITY));
        };
        let moved = sums.add_up(ctx, data, labels, shard_rows, Some(&self.changes))?;
        Ok((sums, moved))
    }

    fn take_worst(
        &mut self,
        ctx: &Context,
        centers: &Matrix,
        empty: &[usize],
    ) -> Result<WorstRows> {
        let rows = worst_rows(ctx, self.data, (centers, &self.labels, None), empty.len())?;
        let worst = WorstRows {
            points: self.data.gather(rows.iter().copied()),
            weights: rows.iter().map(|&row| self.data.weight(row)).collect(),
            labels: rows.iter().map(|&row| self.labels[row]).collect(),
        };
        for (&row, &cluster) in rows.iter().zip(empty) {
            self.labels[row] = cluster as u32;
            self.strategy.forget(row / self.shard_rows, row % self.shard_rows);
        }
        Ok(worst)
    }

    fn keep(
        &mut self,
        ctx: &Context,
        sums: Sums,
        means: &mut Means,
        centers: &mut Matrix,
    ) -> Result<()> {
        if means.precise {
            self.sums = Some(sums);
            return Ok(());
        }
        let rough = centers.clone();
        move_to_means(ctx, self.data, &self.labels, centers)?;
        for (square, (old, new)) in means.moves.iter_mut().zip(rough.rows().zip(centers.rows())) {
            *square = (square.sqrt() + squared_distance(old, new).sqrt()).powi(2);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
