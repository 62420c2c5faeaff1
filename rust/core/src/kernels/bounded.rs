//! `f32` distances from rows to centres, with a bound on their rounding error.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::normalization::{MAX_SQUARED_NORM, Normalization};
use super::tile::{BLOCK, MAX_DIRECT_DIMS, Tile};
use crate::runtime::simd::{TILE_ROWS, vectorized};
use crate::{Data, Matrix, memory};

const ROUNDOFF: f32 = f32::EPSILON / 2.0;
/// Unused slots hold a point that is farther from every row in range than any centre in range.
const PADDING: f32 = 1e17;

/// A computed square `s` for a row of squared length `n` is within `absolute * n + relative * s`
/// of the truth. A centre's length is at most the row's plus their distance, so it drops out,
/// and one far centre does not blur the others.
#[derive(Debug, Clone, Copy)]
pub struct Rounding {
    absolute: f32,
    pub relative: f32,
}

impl Rounding {
    /// For sums of squared differences. Rounding the coordinates gives `4u|x|D`, which is at most
    /// `2u(e|x|^2 + D^2/e)` for any `e`; here `e = 2^-8`, and the result is doubled.
    fn direct(dims: usize) -> Self {
        Self { absolute: ROUNDOFF / 64.0, relative: (1024 + dims) as f32 * ROUNDOFF }
    }

    /// For `|x|^2 + |c|^2 - 2x.c`. No partial sum passes `(|x| + |c|)^2 <= 6|x|^2 + 3D^2`, and
    /// `|x|^2` has an error of its own.
    fn expanded(dims: usize) -> Self {
        let unit = (dims + 8) as f32 * ROUNDOFF;
        Self { absolute: 7.0 * unit, relative: 3.0 * unit }
    }

    /// For points that were each moved by up to `share` of their length. That changes `D` by
    /// `share * (2|x| + D)`, and so its square by about `share * (2|x|^2 + 4D^2)`.
    pub(super) fn displaced(share: f32, in_range: bool) -> Self {
        Self { absolute: if in_range { 2.1 * share } else { f32::INFINITY }, relative: 4.2 * share }
    }

    /// The part of the error that depends on the row alone; infinite if it is out of range.
    #[inline(always)]
    pub(super) fn slacks<S: Simd>(self, simd: S, norms: S::f32s) -> S::f32s {
        let known = (norms + 1e-18) * self.absolute;
        norms.simd_lt(MAX_SQUARED_NORM).select(known, S::f32s::splat(simd, f32::INFINITY))
    }

    /// A lower bound on the true distance.
    #[inline(always)]
    pub(super) fn below<S: Simd, V: SimdFloat<S, Element = f32>>(self, square: V, slack: V) -> V {
        let min = square * (1.0 - self.relative) - slack;
        min.simd_gt(0.0).select(min, V::splat(square.token(), 0.0)).sqrt()
    }

    /// An upper bound on the true distance.
    #[inline(always)]
    pub(super) fn above<S: Simd, V: SimdFloat<S, Element = f32>>(self, square: V, slack: V) -> V {
        let max = (square.abs() * (1.0 + 2.0 * self.relative) + slack * 1.5).sqrt();
        max.simd_ge(0.0).select(max, V::splat(square.token(), f32::INFINITY))
    }
}

/// Centres packed for `f32` distances, in groups of consecutive slots.
pub struct BoundedDistances<'a> {
    level: Level,
    normalization: &'a Normalization,
    dims: usize,
    blocks: Vec<[f32; BLOCK]>,
    slots: usize,
    group_size: usize,
    rounding: Rounding,
}

/// The result of [`BoundedDistances::scan`] for each of its rows, in normalized units.
#[derive(Default)]
pub struct Scan {
    /// The slot of the centre that is nearest in `f32`.
    pub slot: Vec<u32>,
    /// An upper bound on the distance to that centre.
    pub upper: Vec<f32>,
    /// A lower bound for the other centres of its group.
    pub next: Vec<f32>,
    /// A lower bound for all the other centres scanned. Above `upper`, it proves `slot` right.
    pub rest: Vec<f32>,
    lower: Vec<f32>,
    stride: usize,
}

impl Scan {
    /// The positions among the first `rows` where rounding leaves the nearest centre in doubt.
    #[inline(always)]
    pub fn ambiguous_rows(&self, rows: usize) -> Vec<usize> {
        let doubts =
            || self.rest[..rows].iter().zip(&self.upper).map(|(rest, upper)| rest <= upper);
        // There are seldom any, and this test vectorizes.
        if !doubts().fold(false, |any, doubt| any | doubt) {
            return Vec::new();
        }
        doubts().enumerate().filter_map(|(at, doubt)| doubt.then_some(at)).collect()
    }

    /// The groups that may hold the nearest centre of the row at `at`.
    pub fn candidate_groups(&self, at: usize, groups: usize) -> impl Iterator<Item = usize> {
        (0..groups).filter(move |&group| self.lower(group)[at] <= self.upper[at])
    }

    /// Lower bounds for all the centres in the `nth` group scanned.
    #[inline]
    pub fn lower(&self, nth: usize) -> &[f32] {
        &self.lower[nth * self.stride..][..self.stride]
    }
}

/// Approximate squared distances from some rows to every centre, padded to whole tiles.
#[derive(Default)]
pub struct Squares {
    values: Vec<f32>,
    /// Each square `s` is within `slack + relative * s` of the truth, in normalized units. Where
    /// the slack is infinite, the squares mean nothing.
    pub slack: Vec<f32>,
}

/// Each row's two least squares, and the slot of the least.
pub struct TopTwo {
    pub slot: Vec<u32>,
    pub min: Vec<f32>,
    pub second: Vec<f32>,
}

impl Squares {
    pub(super) fn reset(&mut self, rows: usize, slots: usize) {
        self.slack.resize(rows.next_multiple_of(TILE_ROWS), 0.0);
        memory::grow(&mut self.values, self.slack.len() * slots, 0.0);
    }

    #[inline(always)]
    pub(super) fn to_mut(&mut self, slot: usize) -> &mut [f32] {
        &mut self.values[slot * self.slack.len()..][..self.slack.len()]
    }

    /// Looks at the first `slots` centres.
    pub fn top_two(&self, slots: usize) -> TopTwo {
        let (far, slot) = (vec![f32::MAX; self.slack.len()], vec![0; self.slack.len()]);
        let mut top_two = TopTwo { min: far.clone(), second: far, slot };
        vectorized(
            #[inline(always)]
            || {
                for center in 0..slots {
                    let rows =
                        top_two.min.iter_mut().zip(&mut top_two.second).zip(&mut top_two.slot);
                    for (((min, second), slot), &square) in rows.zip(self.to(center)) {
                        let better = square < *min;
                        *second = second.min(if better { *min } else { square });
                        (*min, *slot) =
                            if better { (square, center as u32) } else { (*min, *slot) };
                    }
                }
            },
        );
        top_two
    }

    /// The squared distances from the row at `at`, slot by slot.
    #[inline]
    pub fn from(&self, at: usize) -> impl Iterator<Item = f32> {
        self.values[at..].iter().step_by(self.slack.len()).copied()
    }

    /// The squared distances to the centre in `slot`.
    #[inline]
    pub fn to(&self, slot: usize) -> &[f32] {
        &self.values[slot * self.slack.len()..][..self.slack.len()]
    }
}

impl<'a> BoundedDistances<'a> {
    /// Group sizes must be a multiple of this.
    pub const GROUP_STEP: usize = BLOCK;

    /// Packs `centers` in their own order, as one group.
    pub fn new(level: Level, normalization: &'a Normalization, centers: &Matrix) -> Self {
        Self::grouped(level, normalization, centers, 0..centers.len(), centers.len())
    }

    /// Packs `centers` in the given order, `group_size` to a group.
    pub fn grouped(
        level: Level,
        normalization: &'a Normalization,
        centers: &Matrix,
        mut order: impl Iterator<Item = usize>,
        group_size: usize,
    ) -> Self {
        let dims = centers.dims();
        let direct = dims <= MAX_DIRECT_DIMS;
        let slots = centers.len().next_multiple_of(BLOCK);
        let block_len = dims + usize::from(!direct);
        let mut blocks = memory::zeros::<[f32; BLOCK]>(slots / BLOCK * block_len);
        let mut rounding = if direct { Rounding::direct(dims) } else { Rounding::expanded(dims) };
        let mut point = memory::zeros(dims);
        for slot in 0..slots {
            let length = if let Some(center) = order.next() {
                let center = centers.row(center);
                vectorized(
                    #[inline(always)]
                    || normalization.project(center, &mut point),
                );
                let length = crate::math::squared_distance(center, normalization.origin());
                let length = (length * normalization.scale() * normalization.scale()) as f32;
                if length >= MAX_SQUARED_NORM || length.is_nan() {
                    rounding.absolute = f32::INFINITY;
                }
                length
            } else {
                point.fill(0.0);
                point[0] = PADDING;
                PADDING * PADDING
            };
            let block = &mut blocks[slot / BLOCK * block_len..][..block_len];
            block[0][slot % BLOCK] = length;
            for (packed, &coordinate) in block[usize::from(!direct)..].iter_mut().zip(&point) {
                packed[slot % BLOCK] = if direct { coordinate } else { -2.0 * coordinate };
            }
        }
        let group_size = group_size.next_multiple_of(BLOCK);
        // A scan overwrites the low bits of each square with its slot.
        rounding.relative += (group_size.next_power_of_two() + 2) as f32 * f32::EPSILON;
        Self { level, normalization, dims, blocks, slots, group_size, rounding }
    }

    pub fn groups(&self) -> usize {
        self.slots.div_ceil(self.group_size)
    }

    /// The slots in `group` that are used when there are `centers` centres.
    pub fn slots_of(&self, group: usize, centers: usize) -> Range<usize> {
        group * self.group_size..centers.min((group + 1) * self.group_size)
    }

    pub fn rounding(&self) -> Rounding {
        self.rounding
    }

    /// Roughly the nanoseconds that measuring one row against `centers` centres takes.
    pub fn row_cost(dims: usize, centers: usize) -> usize {
        4 + dims / 4 + centers * (dims + 4) / 50
    }

    /// Looks for the nearest centre among `groups` for each row `base + offset`.
    pub fn scan(
        &self,
        data: &Data,
        base: usize,
        offsets: &[u32],
        groups: Range<usize>,
        output: &mut Scan,
    ) {
        let stride = offsets.len().next_multiple_of(TILE_ROWS);
        output.stride = stride;
        memory::grow(&mut output.slot, stride, 0);
        for column in [&mut output.upper, &mut output.next, &mut output.rest] {
            memory::grow(column, stride, 0.0);
        }
        memory::grow(&mut output.lower, stride * groups.len(), 0.0);
        let rows = (data, base, offsets);
        dispatch!(self.level, simd => match self.dims <= MAX_DIRECT_DIMS {
            true => scan::<_, true>(simd, self, rows, groups, output),
            false => scan::<_, false>(simd, self, rows, groups, output),
        })
    }

    /// Measures each row `base + offset` against every centre.
    pub fn squares(&self, data: &Data, base: usize, offsets: &[u32], output: &mut Squares) {
        output.reset(offsets.len(), self.slots);
        let rows = (data, base, offsets);
        dispatch!(self.level, simd => match self.dims <= MAX_DIRECT_DIMS {
            true => squares::<_, true>(simd, self, rows, output),
            false => squares::<_, false>(simd, self, rows, output),
        })
    }

    /// The packed blocks that hold `slots`.
    #[inline(always)]
    fn blocks<const DIRECT: bool>(
        &self,
        slots: Range<usize>,
    ) -> impl Iterator<Item = &[[f32; BLOCK]]> {
        let len = self.dims + usize::from(!DIRECT);
        let blocks = slots.start / BLOCK..slots.end.min(self.slots) / BLOCK;
        blocks.map(move |block| &self.blocks[block * len..][..len])
    }
}

type RowList<'a> = (&'a Data<'a>, usize, &'a [u32]);

/// Tagged squares are compared as integers. A tagged zero is a subnormal float, so a float minimum
/// would drop its tag in a process that flushes subnormals. Only the order among negative squares
/// differs, and a row with two of those is ambiguous anyway.
#[inline(always)]
fn ordinal<S: Simd>(tagged: S::f32s) -> S::i32s {
    tagged.bitcast()
}

#[simd]
fn scan<S: Simd, const DIRECT: bool>(
    simd: S,
    kernel: &BoundedDistances,
    rows: RowList,
    groups: Range<usize>,
    output: &mut Scan,
) {
    let (data, base, offsets) = rows;
    let (width, rounding) = (S::f32s::LEN, kernel.rounding);
    let slot_bits = kernel.group_size.next_power_of_two() as u32 - 1;
    let value_bits = S::u32s::splat(simd, !slot_bits);
    let far = [S::f32s::splat(simd, f32::MAX); 2];
    let mut tile = Tile::<S, DIRECT>::new(simd, kernel.dims);
    for index in 0..offsets.len().div_ceil(2 * width) {
        tile.load(data, kernel.normalization, base, &offsets[2 * index * width..]);
        let slack = [rounding.slacks(simd, tile.norms[0]), rounding.slacks(simd, tile.norms[1])];
        let (mut top, mut next, mut rest) = (far, far, far);
        let mut top_start = [S::u32s::splat(simd, (groups.start * kernel.group_size) as u32); 2];
        for (nth, group) in groups.clone().enumerate() {
            let start = group * kernel.group_size;
            let (mut best, mut second) = (far, far);
            let mut slot = 0;
            for block in kernel.blocks::<DIRECT>(start..start + kernel.group_size) {
                for squares in tile.squares(block) {
                    for half in 0..2 {
                        // With the slot in the low bits, the minimum also gives its position.
                        let tagged =
                            S::f32s::from_bits(squares[half].to_bits() & value_bits | slot);
                        second[half] = second[half].min(best[half].max(tagged));
                        best[half] = ordinal::<S>(best[half]).min(ordinal::<S>(tagged)).bitcast();
                    }
                    slot += 1;
                }
            }
            for half in 0..2 {
                let at = nth * output.stride + (2 * index + half) * width;
                let lower = rounding.below(best[half], slack[half]);
                lower.store_slice(&mut output.lower[at..at + width]);
                let better = ordinal::<S>(best[half]).simd_lt(ordinal::<S>(top[half]));
                rest[half] = rest[half].min(second[half]).min(top[half].max(best[half]));
                next[half] = better.select(second[half], next[half]);
                top[half] = better.select(best[half], top[half]);
                top_start[half] =
                    better.select(S::u32s::splat(simd, start as u32), top_start[half]);
            }
        }
        for half in 0..2 {
            let lanes = (2 * index + half) * width..(2 * index + half + 1) * width;
            // Out of range the tag is meaningless, and must not name an unused slot.
            let tag = top[half].to_bits() & slot_bits;
            let tag = slack[half].simd_lt(f32::MAX).select(tag, S::u32s::splat(simd, 0));
            (top_start[half] + tag).store_slice(&mut output.slot[lanes.clone()]);
            rounding.above(top[half], slack[half]).store_slice(&mut output.upper[lanes.clone()]);
            let next = rounding.below(next[half], slack[half]);
            next.store_slice(&mut output.next[lanes.clone()]);
            let rest =
                if groups.len() > 1 { rounding.below(rest[half], slack[half]) } else { next };
            rest.store_slice(&mut output.rest[lanes]);
        }
    }
}

#[simd]
fn squares<S: Simd, const DIRECT: bool>(
    simd: S,
    kernel: &BoundedDistances,
    rows: RowList,
    output: &mut Squares,
) {
    let (data, base, offsets) = rows;
    let (width, stride) = (S::f32s::LEN, output.slack.len());
    let mut tile = Tile::<S, DIRECT>::new(simd, kernel.dims);
    for index in 0..offsets.len().div_ceil(2 * width) {
        tile.load(data, kernel.normalization, base, &offsets[2 * index * width..]);
        let mut at = 2 * index * width;
        for half in 0..2 {
            let slack = kernel.rounding.slacks(simd, tile.norms[half]);
            slack.store_slice(&mut output.slack[at + half * width..][..width]);
        }
        for block in kernel.blocks::<DIRECT>(0..kernel.slots) {
            for squares in tile.squares(block) {
                let (low, high) = output.values[at..at + 2 * width].split_at_mut(width);
                squares[0].store_slice(low);
                squares[1].store_slice(high);
                at += stride;
            }
        }
    }
}
