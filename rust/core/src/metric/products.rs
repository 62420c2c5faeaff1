//! Euclidean distances from dot products, which halves the arithmetic in many dimensions.
//!
//! Coordinates are taken from the middle of the centres, so an offset in the data costs nothing.
//! Where `|x|^2 + |c|^2 - 2x.c` still cancels most of its digits, the distance is measured again.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::formula::Line;
use crate::kernels::{BoundedDistances, Normalization, Squares, set_bits};
use crate::math::squared_norm;
use crate::nearest::CONSECUTIVE;
use crate::runtime::simd::TILE_ROWS;
use crate::{Context, Data, Matrix, Output, Result, memory};

const LANES: usize = 16;
/// The most rows whose sums fit in the registers.
const ROWS: usize = 12;
/// Rows are measured this many at a time, so that each panel of centres is fetched once for all.
const BATCH: usize = 4 * ROWS;
/// A square below this share of the two squared lengths has lost three digits.
const MIN_SQUARE_SHARE: f64 = 1e-3;

/// Whether products beat differences for this shape.
pub fn is_faster(data: &Data, k: usize) -> bool {
    data.dims() >= 48 && k > LANES && data.len() >= BATCH
}

struct Panel {
    coordinates: Vec<Line<[f64; LANES]>>,
    norms: [f64; LANES],
}

/// Writes `finish` of the squared distance from every row to every centre, row by row.
pub fn all_squares<T: Output>(
    ctx: &Context,
    data: &Data,
    centers: &Matrix,
    output: &mut [T],
    finish: impl Fn(f64) -> f64 + Sync,
) -> Result<()> {
    let (k, dims, normalization) =
        (centers.len(), data.dims(), Normalization::of(&centers.as_data()));
    let panels = ctx.map(centers.values().chunks(LANES * dims), 2 * k * dims, |points| {
        let mut panel =
            Panel { coordinates: memory::filled(Line::default(), dims), norms: [0.0; LANES] };
        for (lane, point) in points.chunks_exact(dims).enumerate() {
            let offsets =
                memory::collect(point.iter().zip(normalization.origin()).map(|(a, b)| a - b));
            panel.coordinates.iter_mut().zip(&offsets).for_each(|(line, &v)| line.0[lane] = v);
            panel.norms[lane] = squared_norm(&offsets);
        }
        panel
    })?;
    let row_cost = k * dims / 32;
    let batches = (1_000_000 / (BATCH * row_cost)).max(1);
    let tasks = output.chunks_mut(batches * BATCH * k).enumerate();
    ctx.map(tasks, data.len() * row_cost, |(task, output)| {
        let (mut points, mut scratch) = (memory::zeros(BATCH * dims), Vec::new());
        for (batch, output) in output.chunks_mut(BATCH * k).enumerate() {
            let first = (task * batches + batch) * BATCH;
            let rows = (data, first..first + output.len() / k, normalization.origin());
            T::fill(output, &mut scratch, |output| {
                dispatch!(ctx.level(), simd => {
                    squares(simd, rows, centers, &panels, &mut points, output);
                    output.iter_mut().for_each(|value| *value = finish(*value));
                });
            });
        }
    })?;
    Ok(())
}

/// Writes the cosine distances of `f32` rows, as precise as the rows are. Those so small that this
/// would leave few digits are measured again.
pub fn f32_cosines<T: Output>(
    ctx: &Context,
    data: &Data,
    centers: &Matrix,
    output: &mut [T],
) -> Result<()> {
    const MIN_SQUARE: f32 = 0.02;
    let (k, normalization) = (centers.len(), Normalization::unit(data.dims()));
    let bounded = BoundedDistances::new(ctx.level(), &normalization, centers);
    ctx.fill_rows(output, k, BoundedDistances::row_cost(data.dims(), k), |rows, output| {
        let mut squares = Squares::default();
        for (base, output) in rows.step_by(TILE_ROWS).zip(output.chunks_mut(TILE_ROWS * k)) {
            bounded.squares(data, base, &CONSECUTIVE[..output.len() / k], &mut squares);
            for (at, output) in output.chunks_exact_mut(k).enumerate() {
                for (center, (slot, square)) in output.iter_mut().zip(squares.from(at)).enumerate()
                {
                    let exact = || data.squared_distance(base + at, centers.row(center));
                    *slot = T::of(if square < MIN_SQUARE { exact() } else { square.into() } / 2.0);
                }
            }
        }
    })?;
    Ok(())
}

#[simd]
fn squares<S: Simd>(
    simd: S,
    batch: (&Data, Range<usize>, &[f64]),
    centers: &Matrix,
    panels: &[Panel],
    points: &mut [f64],
    output: &mut [f64],
) {
    let (data, rows, origin) = batch;
    let (k, dims, width) = (centers.len(), data.dims(), S::f64s::LEN);
    let mut norms = [0.0; BATCH];
    for ((row, point), norm) in rows.clone().zip(points.chunks_exact_mut(dims)).zip(&mut norms) {
        data.copy_row(row, point);
        point.iter_mut().zip(origin).for_each(|(value, origin)| *value -= origin);
        *norm = squared_norm(point);
    }
    let step = if width >= 8 { ROWS } else { ROWS / 2 };
    for start in (0..k).step_by(2 * width) {
        let (panel, lane) = (&panels[start / LANES], start % LANES);
        for first in (0..rows.len()).step_by(step) {
            let dots = dots(simd, &panel.coordinates, lane, &points[first * dims..], step);
            for (at, dots) in (first..rows.len()).zip(&dots[..step]) {
                let mut values = [0.0; LANES];
                let mut lost = 0;
                for half in 0..2 {
                    let own = &panel.norms[lane + half * width..][..width];
                    let lengths = S::f64s::from_slice(simd, own) + norms[at];
                    let squares = dots[half].mul_add(-2.0, lengths);
                    squares.store_slice(&mut values[half * width..][..width]);
                    lost |=
                        squares.simd_le(lengths * MIN_SQUARE_SHARE).to_bitmask() << (half * width);
                }
                let count = (2 * width).min(k - start);
                for slot in set_bits(lost as u32).take_while(|&slot| slot < count) {
                    values[slot] =
                        data.squared_distance(rows.start + at, centers.row(start + slot));
                }
                let output = &mut output[at * k + start..];
                // A copy of known length needs no call.
                match count == 2 * width {
                    true => output[..2 * width].copy_from_slice(&values[..2 * width]),
                    false => output[..count].copy_from_slice(&values[..count]),
                }
            }
        }
    }
}

/// The dot products of the first `step` of `points` with two vectors of centres, from `lane` on.
#[inline(always)]
fn dots<S: Simd>(
    simd: S,
    panel: &[Line<[f64; LANES]>],
    lane: usize,
    points: &[f64],
    step: usize,
) -> [[S::f64s; 2]; ROWS] {
    let (dims, width) = (panel.len(), S::f64s::LEN);
    let mut rows = [&points[..dims]; ROWS];
    for (at, row) in rows[..step].iter_mut().enumerate() {
        *row = &points[at * dims..][..dims];
    }
    let mut sums = [[S::f64s::splat(simd, 0.0); 2]; ROWS];
    for (dim, line) in panel.iter().enumerate() {
        let (low, high) = line.0[lane..][..2 * width].split_at(width);
        let (low, high) = (S::f64s::from_slice(simd, low), S::f64s::from_slice(simd, high));
        for at in 0..step {
            let value = S::f64s::splat(simd, rows[at][dim]);
            sums[at] = [low.mul_add(value, sums[at][0]), high.mul_add(value, sums[at][1])];
        }
    }
    sums
}
