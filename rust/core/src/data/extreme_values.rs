//! Finds the bulk of a column: its cells without a few that lie far from all the rest.
//!
//! Cells are sorted into shells around a pivot inside the bulk. Any gap wide enough to count falls
//! between two shells, so the outcome depends neither on the pivot nor on how the rows were split.

use crate::data::sampling::locate;
use crate::runtime::context::chunks;
use crate::{Context, Data, Matrix, Result};

/// A cell that is left out is at least this many times as far from the bulk's mean as any within.
pub const GAP: f64 = 20.0;
/// The greatest share of the weight that is left out: one row in twenty, with room for rounding.
const MOST_LEFT_OUT: f64 = 0.05 + 1e-9;
/// The bulk's cells off the pivot outweigh those left out this many times. Otherwise a column of
/// mostly zeros could lose its amounts to one that happens to be tiny.
const LEAST_VARIED: f64 = 4.0;
/// No cell is put more standard deviations out than this, so that scaled rows stay in range.
const FARTHEST: f64 = 1e100;
/// A shell spans a factor of 2³ in distance, which is less than `(GAP - 1) / 2`.
const OCTAVES: usize = 3;
const RANKS: usize = 2 * (2 + 2048 / OCTAVES);

/// The cells of one column on one side of its pivot, and at about one distance from it.
#[derive(Clone, Copy, Debug)]
pub struct Shell {
    pub column: usize,
    /// Twice the level of distance, plus one below the pivot. Zero is the pivot itself.
    pub rank: usize,
    pub weight: f64,
    pub mean: f64,
    pub variance: f64,
    pub least: f64,
    pub greatest: f64,
}

impl Shell {
    fn absorb(&mut self, other: &Self) {
        let (weight, gap) = (self.weight + other.weight, other.mean - self.mean);
        let (own, share) = (self.weight / weight, other.weight / weight);
        self.variance = own * self.variance + share * other.variance + own * share * gap * gap;
        self.mean += share * gap;
        self.weight = weight;
        self.least = self.least.min(other.least);
        self.greatest = self.greatest.max(other.greatest);
    }

    /// How far its nearer and its farther end are from `point`.
    fn ends_from(&self, point: f64) -> (f64, f64) {
        let (low, high) = ((self.least - point).abs(), (self.greatest - point).abs());
        (low.min(high), low.max(high))
    }
}

/// One row from each of `count` runs of equal weight, so a heavy row may come several times.
pub fn probe(ctx: &Context, data: &Data, count: usize) -> Result<Matrix> {
    // An irrational step within the runs keeps periodic rows from lining up with them.
    let share = |nth: usize| (nth as f64 + (nth as f64 * 0.618_033_988_75).fract()) / count as f64;
    let Some(weights) = data.weights() else {
        return Ok(data.gather((0..count).map(|nth| (share(nth) * data.len() as f64) as usize)));
    };
    let totals = ctx.map_rows(data.len(), 1, |rows| weights[rows].iter().sum::<f64>())?;
    let (parts, total): (Vec<_>, f64) = (chunks(data.len(), 1).collect(), totals.iter().sum());
    Ok(data.gather((0..count).map(|nth| {
        let (part, rest) = locate(totals.iter().copied(), share(nth) * total);
        parts[part].start + locate(weights[parts[part].clone()].iter().copied(), rest).0
    })))
}

/// The shells around some `(column, pivot)` pairs, in dense rows of positive weight.
pub fn shells(ctx: &Context, data: &Data, pivots: &[(usize, f64)]) -> Result<Vec<Shell>> {
    // Short enough that a run's rows are still in the cache for the next column.
    const RUN: usize = 8192;
    let starts = (0..data.len()).step_by(RUN);
    let tasks = starts.flat_map(|start| pivots.iter().map(move |&pivot| (start, pivot)));
    let parts = ctx.map(tasks, 4 * data.len() * pivots.len(), |(start, (column, pivot))| {
        let rows = start..data.len().min(start + RUN);
        let cells = rows.map(|row| (data.entry(row, column), data.weight(row)));
        sort_into_shells(cells, column, pivot)
    })?;
    Ok(merge(parts.concat()))
}

fn sort_into_shells(
    cells: impl Iterator<Item = (f64, f64)>,
    column: usize,
    pivot: f64,
) -> Vec<Shell> {
    // Each shell comes with the sums of its cells' offsets from its first, and of their squares.
    let (mut slots, mut found) = ([u16::MAX; RANKS], Vec::new());
    for (value, weight) in cells {
        let exponent = ((value - pivot).abs().to_bits() >> 52) as usize;
        let level = usize::from(value != pivot) + exponent / OCTAVES;
        let rank = 2 * level + usize::from(value < pivot);
        if slots[rank] == u16::MAX {
            slots[rank] = found.len() as u16;
            let (mean, least, greatest) = (value, value, value);
            let empty = Shell { column, rank, weight: 0.0, mean, variance: 0.0, least, greatest };
            found.push((empty, 0.0, 0.0));
        }
        let (shell, sum, squares) = &mut found[usize::from(slots[rank])];
        let offset = value - shell.mean;
        *sum += weight * offset;
        *squares += weight * offset * offset;
        shell.weight += weight;
        shell.least = shell.least.min(value);
        shell.greatest = shell.greatest.max(value);
    }
    let finish = |(shell, sum, squares): (Shell, f64, f64)| {
        let offset = sum / shell.weight;
        let variance = (squares / shell.weight - offset * offset).max(0.0);
        Shell { mean: shell.mean + offset, variance, ..shell }
    };
    found.into_iter().map(finish).collect()
}

/// Joins the shells that different rows gave for the same pivots, by column and from the inside out.
pub fn merge(mut shells: Vec<Shell>) -> Vec<Shell> {
    shells.sort_by_key(|shell| (shell.column, shell.rank));
    shells.dedup_by(|next, held| {
        let same = (next.column, next.rank) == (held.column, held.rank);
        if same {
            held.absorb(next);
        }
        same
    });
    shells
}

/// From merged shells, the bulk of each column that has cells to leave out.
pub fn bulks(shells: &[Shell]) -> Vec<Shell> {
    shells.chunk_by(|a, b| a.column == b.column).filter_map(bulk).collect()
}

/// Takes the innermost gap, so that far cells of several magnitudes all go.
fn bulk(shells: &[Shell]) -> Option<Shell> {
    let weight = |shells: &[Shell]| shells.iter().map(|shell| shell.weight).sum::<f64>();
    let (total, mut kept) = (weight(shells), shells[0]);
    let tied = if kept.rank == 0 { kept.weight } else { 0.0 };
    for split in 1..shells.len() {
        let outer = &shells[split..];
        let (spread, reach) = (kept.variance.sqrt(), kept.ends_from(kept.mean).1);
        let few = (MOST_LEFT_OUT * total).min((kept.weight - tied) / LEAST_VARIED);
        let varies = spread > 2.0 * f64::EPSILON * kept.mean.abs();
        let is_apart = |(near, far)| near >= GAP * reach && far <= FARTHEST * spread;
        if varies
            && weight(outer) <= few
            && outer.iter().map(|shell| shell.ends_from(kept.mean)).all(is_apart)
        {
            return Some(kept);
        }
        kept.absorb(&shells[split]);
    }
    None
}
