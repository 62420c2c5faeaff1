//! Lloyd's algorithm on rows that are elsewhere, and are known only through passes over them.

use super::iteration::{Source, Stop, WorstRows, iterate};
use super::sums::Sums;
use crate::{Context, Data, Matrix, Result};

/// What all rows add up to when each is given to its nearest centre.
pub struct Totals {
    pub weights: Vec<f64>,
    pub errors: Vec<f64>,
    pub means: Matrix,
    /// The weight that changed cluster, or infinity if that is not known.
    pub moved: f64,
}

/// Passes over all blocks of rows.
pub trait Passes {
    /// The totals of `centers`, or `None` if they gain too little on the last to repay a pass.
    fn totals(&self, centers: &Matrix) -> Result<Option<Totals>>;

    /// The mean variance of the columns, without weights. The first pass has been made.
    fn mean_variance(&self) -> Result<f64>;

    /// Up to `count` different rows, by their distances to the centres of the last pass.
    fn worst_rows(&self, count: usize) -> Result<WorstRows>;
}

/// Returns the number of iterations, and whether they converged. The result is the centres of the
/// last pass. `sample` is some of the rows.
pub fn lloyd_over_blocks(
    ctx: &Context,
    sample: &Data,
    passes: &dyn Passes,
    mut start: Matrix,
    stop: Stop,
) -> Result<(usize, bool)> {
    iterate(ctx, sample, &mut Blocks { passes, totals: None }, &mut start, stop)
}

struct Blocks<'a> {
    passes: &'a dyn Passes,
    totals: Option<Totals>,
}

impl Source for Blocks<'_> {
    fn assign(&mut self, _: &Context, centers: &Matrix, _: Option<&[f64]>) -> Result<bool> {
        self.totals = self.passes.totals(centers)?;
        Ok(self.totals.is_some())
    }

    fn mean_variance(&self, _: &Context) -> Result<f64> {
        self.passes.mean_variance()
    }

    fn is_settled(&self) -> bool {
        false
    }

    fn sums(&mut self, _: &Context, _: &Matrix) -> Result<(Sums, f64)> {
        let totals = self.totals.take().expect("the first pass is never declined");
        Ok((Sums::of_means(totals.means, &totals.weights, &totals.errors), totals.moved))
    }

    fn take_worst(&mut self, _: &Context, _: &Matrix, empty: &[usize]) -> Result<WorstRows> {
        self.passes.worst_rows(empty.len())
    }
}
