//! Passes over the rows under any metric, a block at a time.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::Metric;
use super::formula::{CENTER_LANES, Kernels, Panels, ROWS};
use crate::{Context, Data, Matrix, Output, Result, memory};

/// Rows are measured this many at a time, so that each panel of centres is fetched once for all.
const BATCH: usize = 4 * ROWS;
/// A block of this many pairs makes the fixed cost of a callback negligible.
const CALLBACK_PAIRS: usize = 1 << 16;
/// Limits a callback's block of long rows to about this many values.
const CALLBACK_VALUES: usize = 1 << 20;

/// Room for distances, in either float width.
pub enum ValuesMut<'a> {
    F32(&'a mut [f32]),
    F64(&'a mut [f64]),
}

/// Evaluates `$body` with `$output` bound to its slice.
macro_rules! with_output {
    ($output:ident => $body:expr) => {
        match $output {
            ValuesMut::F32($output) => $body,
            ValuesMut::F64($output) => $body,
        }
    };
}
pub(super) use with_output;

/// How many rows to give a callback at once, when they are measured against `points` others.
pub(super) fn callback_rows(data: &Data, points: usize) -> usize {
    (CALLBACK_PAIRS / points).min(CALLBACK_VALUES / data.dims()).max(BATCH)
}

/// Centres that are ready to be measured against.
struct CenterDistances<'a, M: ?Sized> {
    metric: &'a M,
    level: Level,
    data: &'a Data<'a>,
    centers: &'a Matrix,
    packed: Option<(&'a dyn Kernels, Panels)>,
    batch: usize,
    row_cost: usize,
}

impl<'a, M: Metric + ?Sized> CenterDistances<'a, M> {
    fn new(metric: &'a M, ctx: &Context, data: &'a Data<'a>, centers: &'a Matrix) -> Self {
        let (k, kernels) = (centers.len(), metric.kernels());
        let row_cost = kernels.map_or(k * metric.pair_cost(data), |own| own.row_cost(data, k));
        let batch = if metric.is_callback() { callback_rows(data, k) } else { BATCH };
        let packed = kernels.map(|kernels| (kernels, kernels.pack(centers)));
        Self { metric, level: ctx.level(), data, centers, packed, batch, row_cost }
    }

    /// Writes values that rank as the distances do, for as many rows from `first` as fill `output`.
    fn ranks(&self, first: usize, scratch: &mut Vec<f64>, output: &mut [f64]) -> Result<()> {
        let rows = first..first + output.len() / self.centers.len();
        let Some((kernels, panels)) = &self.packed else {
            return self.metric.distances(self.data, &Vec::from_iter(rows), self.centers, output);
        };
        kernels.ranks(self.level, self.data, rows, panels, scratch, output);
        Ok(())
    }

    fn write_all<T: Output>(&self, ctx: &Context, output: &mut [T]) -> Result<()> {
        let (k, batch) = (self.centers.len(), self.batch);
        let outcomes = ctx.fill_rows(output, k, self.row_cost, |rows, output| {
            let (mut points, mut wide, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
            for (first, output) in rows.step_by(batch).zip(output.chunks_mut(batch * k)) {
                T::fill(output, &mut wide, |output| {
                    outcome = self.ranks(first, &mut points, output);
                    self.packed.iter().for_each(|(kernels, _)| kernels.ranks_to_distances(output));
                });
                outcome.clone()?;
            }
            Ok(())
        })?;
        outcomes.into_iter().collect()
    }
}

/// Each row's nearest centre, and whether any row was exactly between two.
pub fn nearest(
    metric: &dyn Metric,
    ctx: &Context,
    data: &Data,
    centers: &Matrix,
) -> Result<(Vec<u32>, bool)> {
    if metric.of_square().is_some() {
        return crate::nearest::nearest(ctx, data, centers);
    }
    let distances = CenterDistances::new(metric, ctx, data, centers);
    let (k, batch, mut labels) = (centers.len(), distances.batch, memory::zeros(data.len()));
    let ties = ctx.fill_rows(&mut labels, 1, distances.row_cost, |rows, labels| {
        let (mut ranks, mut points) = (memory::zeros(batch.min(rows.len()) * k), Vec::new());
        let mut tied = false;
        for (first, labels) in rows.step_by(batch).zip(labels.chunks_mut(batch)) {
            distances.ranks(first, &mut points, &mut ranks[..labels.len() * k])?;
            tied |= dispatch!(ctx.level(), simd => argmin(simd, &ranks, k, labels));
        }
        Ok(tied)
    })?;
    Ok((labels, ties.into_iter().try_fold(false, |any, tied: Result<_>| Ok(any | tied?))?))
}

/// The default of [`Metric::all_distances`].
pub(super) fn all_distances(
    metric: &(impl Metric + ?Sized),
    ctx: &Context,
    data: &Data,
    centers: &Matrix,
    output: ValuesMut,
) -> Result<()> {
    let distances = CenterDistances::new(metric, ctx, data, centers);
    with_output!(output => distances.write_all(ctx, output))
}

/// Writes the index of the first minimum in each row of `k` values. Returns whether any was tied.
#[simd]
fn argmin<S: Simd>(simd: S, values: &[f64], k: usize, labels: &mut [u32]) -> bool {
    let mut tied = false;
    for (row, label) in values.chunks_exact(k).zip(labels) {
        let (blocks, rest) = row.as_chunks::<CENTER_LANES>();
        let mut lows = f64x8::splat(simd, rest.iter().fold(f64::INFINITY, |a, &b| a.min(b)));
        for block in blocks {
            lows = lows.min(f64x8::load_array_ref(simd, block));
        }
        let min = lows.reduce_min();
        // A row of NaN has no minimum, and still gets a label in range.
        let (mut count, mut first) = (0u64, k as u64 - 1);
        for (center, &value) in row.iter().enumerate() {
            count += u64::from(value == min);
            first = first.min(if value == min { center as u64 } else { u64::MAX });
        }
        *label = first as u32;
        tied |= count > 1;
    }
    tied
}
