//! Lloyd's loop: update, reseed, assign and stop. It is the same wherever the rows are.

use super::sums::{Means, Sums};
use crate::{Context, Data, Error, Matrix, Result};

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

/// The rows that are farthest from their centres, the farthest first.
pub struct WorstRows {
    pub points: Matrix,
    pub weights: Vec<f64>,
    pub labels: Vec<u32>,
}

/// The rows, as far as the loop needs them.
pub(super) trait Source {
    /// Gives each row to its nearest centre, after the centres made these squared `moves`. Returns
    /// false if it declines, because the move gains too little.
    fn assign(&mut self, ctx: &Context, centers: &Matrix, moves: Option<&[f64]>) -> Result<bool>;

    /// The mean variance of the columns, without weights.
    fn mean_variance(&self, ctx: &Context) -> Result<f64>;

    /// Whether the last assignment is known to have changed no label.
    fn is_settled(&self) -> bool;

    /// The sums of the clusters, and the weight that changed cluster or else infinity.
    fn sums(&mut self, ctx: &Context, centers: &Matrix) -> Result<(Sums, f64)>;

    /// Gives up a row for each of the `empty` clusters, as long as any is off its centre.
    fn take_worst(&mut self, ctx: &Context, centers: &Matrix, empty: &[usize])
    -> Result<WorstRows>;

    /// Takes back `sums` once `means` are written, and may correct imprecise ones.
    fn keep(&mut self, _: &Context, _: Sums, _: &mut Means, _centers: &mut Matrix) -> Result<()> {
        Ok(())
    }
}

/// Returns the number of iterations, and whether they converged. `like` is only asked how rows are
/// stored and read.
pub(super) fn iterate(
    ctx: &Context,
    like: &Data,
    source: &mut impl Source,
    centers: &mut Matrix,
    stop: Stop,
) -> Result<(usize, bool)> {
    source.assign(ctx, centers, None)?;
    let settled_shift = if stop.tol > 0.0 { stop.tol * source.mean_variance(ctx)? } else { 0.0 };
    for iteration in 1..=stop.max_iter {
        if iteration > 1 && source.is_settled() {
            return Ok((iteration, true));
        }
        let (mut sums, mut moved) = source.sums(ctx, centers)?;
        let empty: Vec<usize> = (0..centers.len()).filter(|&c| sums.count(c) == 0).collect();
        if !empty.is_empty() {
            let worst = source.take_worst(ctx, centers, &empty)?;
            let rows = worst.points.as_data().with_weights(Some(&worst.weights));
            for (row, (&from, &to)) in worst.labels.iter().zip(&empty).enumerate() {
                sums.reseed(&rows, row, from as usize, to, like.is_sparse());
                moved = f64::INFINITY;
            }
        }
        let few_moved = moved / sums.weights().sum::<f64>() <= stop.moved_share;
        let mut means = sums.write_means(ctx, like, centers)?;
        source.keep(ctx, sums, &mut means, centers)?;
        let shift: f64 = means.moves.iter().sum();
        if !shift.is_finite() {
            return Err(Error::RowsChanged);
        }
        let declined = !source.assign(ctx, centers, Some(&means.moves))?;
        ctx.report(iteration, stop.max_iter)?;
        if declined || few_moved || shift <= settled_shift {
            return Ok((iteration, true));
        }
    }
    Ok((stop.max_iter, false))
}
