//! Vector arithmetic on distance bounds. Every update rounds away from the truth, so a bound
//! stays a bound however often it is moved.

use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*, u16x32, u32x16};
use fearless_simd_macros::simd;

use super::{Rounding, Squares};
use crate::memory;
use crate::runtime::simd::TILE_ROWS;

const GROW: f32 = 1.0 + 2.0 * f32::EPSILON;
const SHRINK: f32 = 1.0 - 2.0 * f32::EPSILON;

/// A list of row offsets that vectors can be written into without a length check for each lane.
#[derive(Default)]
pub struct Selection {
    offsets: Vec<u32>,
    len: usize,
}

impl Selection {
    pub fn offsets(&self) -> &[u32] {
        &self.offsets[..self.len]
    }

    /// Keeps the rows whose `flags`, which are padded to whole tiles, have `bit` set.
    pub fn narrowed(&mut self, level: Level, flags: &[u32], bit: u32) -> &[u32] {
        dispatch!(level, simd => narrow(simd, self, flags, bit));
        self.offsets()
    }

    /// Empties the list and makes room for `rows` rows.
    fn reset(&mut self, rows: usize) {
        memory::grow(&mut self.offsets, rows + TILE_ROWS, 0);
        self.len = 0;
    }

    /// Appends `first + lane` for each lane that is set.
    #[inline(always)]
    fn push_from<S: Simd>(&mut self, simd: S, first: usize, mask: S::mask32s) {
        self.push::<S>(S::u32s::from_fn(simd, |lane| lane as u32) + first as u32, mask);
    }

    #[inline(always)]
    fn push<S: Simd>(&mut self, offsets: S::u32s, mask: S::mask32s) {
        offsets.compress(mask).store_slice(&mut self.offsets[self.len..][..S::u32s::LEN]);
        self.len += mask.to_bitmask().count_ones() as usize;
    }
}

#[simd]
fn narrow<S: Simd>(simd: S, selection: &mut Selection, flags: &[u32], bit: u32) {
    let (width, len) = (S::u32s::LEN, std::mem::take(&mut selection.len));
    let lanes = S::u32s::from_fn(simd, |lane| lane as u32);
    for first in (0..len).step_by(width) {
        let flagged = (S::u32s::from_slice(simd, &flags[first..][..width]) & bit).simd_eq(bit);
        let offsets = S::u32s::from_slice(simd, &selection.offsets[first..][..width]);
        selection.push::<S>(offsets, flagged & lanes.simd_lt((len - first) as u32));
    }
}

/// Each row's entry of `table`, picked by its label.
pub fn look_up(level: Level, table: &[f32], labels: &[u32], output: &mut [f32]) {
    let done = dispatch!(level, simd => look_up_in_registers(simd, table, labels, output));
    let last = table.len() - 1;
    for (slot, &label) in output[done..].iter_mut().zip(&labels[done..]) {
        *slot = table[last.min(label as usize)];
    }
}

/// A short table is shuffled instead of gathered from, where vectors are wide enough for that to
/// pay. Returns the number of labels done.
#[simd]
fn look_up_in_registers<S: Simd>(
    simd: S,
    table: &[f32],
    labels: &[u32],
    output: &mut [f32],
) -> usize {
    const WIDTH: usize = 16;
    let mut padded = [0.0; 8 * WIDTH];
    if S::f32s::LEN != WIDTH || table.len() > padded.len() {
        return 0;
    }
    padded[..table.len()].copy_from_slice(table);
    let parts = &padded.as_chunks::<{ 2 * WIDTH }>().0[..table.len().div_ceil(2 * WIDTH)];
    for (labels, output) in labels.chunks_exact(WIDTH).zip(output.chunks_exact_mut(WIDTH)) {
        let labels = u32x16::from_slice(simd, labels);
        let bytes = ((labels & 31) * 0x0404_0404 + 0x0302_0100).to_bytes();
        let mut found = f32x16::splat(simd, 0.0);
        for (nth, part) in (0..).zip(parts) {
            let [low, high] = [&part[..WIDTH], &part[WIDTH..]];
            let picked = f32x16::from_slice(simd, low)
                .concat_swizzle_dyn(f32x16::from_slice(simd, high), bytes);
            found = (labels >> 5).simd_eq(nth).select(picked, found);
        }
        found.store_slice(output);
    }
    labels.len() / WIDTH * WIDTH
}

/// How far a centre moved, rounded up, and how far the nearest other one now is, rounded down.
/// Each gets half of the bits, so that one [`look_up`] brings both. The packed value can be
/// subnormal, so it is only ever copied.
pub fn motion(drift: f32, gap: f32) -> f32 {
    f32::from_bits((drift.to_bits() + 0xffff) & 0xffff_0000 | gap.to_bits() >> 16)
}

/// Loosens bounds after the centres moved, and selects the rows whose label is now in doubt.
///
/// `motions` holds the [`motion`] of each row's centre. `upper` is padded to whole tiles with NaN,
/// and `lower` holds one such column for each entry of `group_drift`. Returns the number of
/// doubtful pairs of a row and a group.
pub fn loosen(
    level: Level,
    (upper, lower): (&mut [f32], &mut [f32]),
    motions: &[f32],
    group_drift: &[f32],
    doubtful: &mut Selection,
) -> usize {
    doubtful.reset(upper.len());
    dispatch!(level, simd => loosen_with(simd, upper, lower, motions, group_drift, doubtful))
}

#[simd]
fn loosen_with<S: Simd>(
    simd: S,
    upper: &mut [f32],
    lower: &mut [f32],
    motions: &[f32],
    group_drift: &[f32],
    doubtful: &mut Selection,
) -> usize {
    let (width, stride) = (S::f32s::LEN, upper.len());
    let mut pairs = 0;
    let lanes = upper.chunks_exact_mut(width).zip(motions.chunks_exact(width));
    for (index, (upper, motion)) in lanes.enumerate() {
        let bits = S::f32s::from_slice(simd, motion).to_bits();
        let (drift, gap) = (S::f32s::from_bits(bits & 0xffff_0000), S::f32s::from_bits(bits << 16));
        let max_own = (S::f32s::from_slice(simd, upper) + drift) * GROW;
        max_own.store_slice(upper);
        // A row that is this near to its own centre is at least this far from any other.
        let floor = gap - max_own;
        let mut any = S::mask32s::splat(simd, false);
        for (group, &drift) in group_drift.iter().enumerate() {
            let lower = &mut lower[group * stride + index * width..][..width];
            let min_other = (S::f32s::from_slice(simd, lower) - drift).max(floor) * SHRINK;
            min_other.store_slice(lower);
            let overlaps = min_other.simd_le(max_own);
            pairs += overlaps.to_bitmask().count_ones() as usize;
            any |= overlaps;
        }
        doubtful.push_from(simd, index * width, any);
    }
    pairs
}

/// Selects the rows where `left <= right`. Both are padded to whole tiles.
pub fn select_at_most(level: Level, left: &[f32], right: &[f32], output: &mut Selection) {
    output.reset(left.len());
    dispatch!(level, simd => select_with(simd, left, right, output))
}

#[simd]
fn select_with<S: Simd>(simd: S, left: &[f32], right: &[f32], output: &mut Selection) {
    let width = S::f32s::LEN;
    for (index, (a, b)) in left.chunks_exact(width).zip(right.chunks_exact(width)).enumerate() {
        let mask = S::f32s::from_slice(simd, a).simd_le(S::f32s::from_slice(simd, b));
        output.push_from(simd, index * width, mask);
    }
}

/// Lower bounds from the rows of one tile to one centre, in fixed point to halve their memory.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct FixedPoint(pub [u16; TILE_ROWS]);

impl FixedPoint {
    /// Steps in one normalized unit. Longer bounds saturate, which leaves them valid.
    const PER_UNIT: f32 = 16384.0;

    #[inline(always)]
    pub fn below(length: f32) -> u16 {
        (length * Self::PER_UNIT) as u16
    }

    #[inline(always)]
    pub fn above(length: f32) -> u16 {
        if length > 0.0 { Self::below(length).saturating_add(1) } else { 0 }
    }
}

/// Subtracts each centre's drift from its bounds, and returns each row's least bound.
pub fn loosen_fixed(level: Level, lower: &mut [FixedPoint], drift: &[u16]) -> FixedPoint {
    dispatch!(level, simd => {
        let mut min = u16x32::splat(simd, u16::MAX);
        for (fixed, &drift) in lower.iter_mut().zip(drift) {
            let bounds = u16x32::from_slice(simd, &fixed.0).saturating_sub(drift);
            bounds.store_slice(&mut fixed.0);
            min = min.min(bounds);
        }
        FixedPoint(min.to_array())
    })
}

/// Lists the centres whose bound is at most `upper` for some of `rows`, each with those rows as a
/// bit set. Returns the number of such pairs.
pub fn candidate_pairs(
    level: Level,
    lower: &[FixedPoint],
    upper: &FixedPoint,
    rows: u32,
    output: &mut Vec<(u32, u32)>,
) -> usize {
    output.resize(lower.len(), (0, 0));
    dispatch!(level, simd => {
        let upper = u16x32::from_slice(simd, &upper.0);
        let (mut found, mut pairs) = (0, 0);
        for (center, fixed) in lower.iter().enumerate() {
            let hits = u16x32::from_slice(simd, &fixed.0).simd_le(upper).to_bitmask() as u32 & rows;
            output[found] = (center as u32, hits);
            found += usize::from(hits != 0);
            pairs += hits.count_ones() as usize;
        }
        output.truncate(found);
        pairs
    })
}

/// Sets the bounds of one tile from its `squares`. Returns each row's nearest centre by those,
/// and an upper bound on the distance to it.
pub fn refill_fixed(
    level: Level,
    squares: &Squares,
    rounding: Rounding,
    lower: &mut [FixedPoint],
) -> ([u32; TILE_ROWS], [f32; TILE_ROWS]) {
    dispatch!(level, simd => refill_with(simd, squares, rounding, lower))
}

#[simd]
fn refill_with<S: Simd>(
    simd: S,
    squares: &Squares,
    rounding: Rounding,
    lower: &mut [FixedPoint],
) -> ([u32; TILE_ROWS], [f32; TILE_ROWS]) {
    let mut best = [f32x16::splat(simd, f32::MAX); 2];
    let mut label = [u32x16::splat(simd, 0); 2];
    let slack = [0, 16].map(|at| f32x16::from_slice(simd, &squares.slack[at..at + 16]));
    for (center, fixed) in lower.iter_mut().enumerate() {
        let mut whole = [u32x16::splat(simd, 0); 2];
        for half in 0..2 {
            let square = f32x16::from_slice(simd, &squares.to(center)[16 * half..][..16]);
            let better = square.simd_lt(best[half]);
            best[half] = better.select(square, best[half]);
            label[half] = better.select(u32x16::splat(simd, center as u32), label[half]);
            let scaled = rounding.below(square, slack[half]) * FixedPoint::PER_UNIT;
            whole[half] = scaled.min(f32::from(u16::MAX)).to_int::<i32x16<S>>().bitcast();
        }
        whole[0].narrow(whole[1]).store_slice(&mut fixed.0);
    }
    let (mut labels, mut upper) = ([0; TILE_ROWS], [0.0; TILE_ROWS]);
    for half in 0..2 {
        label[half].store_slice(&mut labels[16 * half..][..16]);
        rounding.above(best[half], slack[half]).store_slice(&mut upper[16 * half..][..16]);
    }
    (labels, upper)
}

/// Moves an upper bound out by `drift`.
#[inline(always)]
pub fn widened(upper: f32, drift: f32) -> f32 {
    (upper + drift) * GROW
}
