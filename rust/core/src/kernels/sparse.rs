//! `f32` distances from CSR rows, with the centres across the lanes.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::bounded::Squares;
use super::normalization::MAX_SQUARED_NORM;
use crate::math::squared_norm;
use crate::{Context, Data, Matrix, Result, memory};

const LINE: usize = 16;
/// This many cache lines of sums stay in registers.
const PANEL: usize = 4;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct CacheLine([f32; LINE]);

pub struct SparseBoundedDistances {
    level: Level,
    scale: f64,
    /// For each column, minus twice that coordinate of every centre.
    columns: Vec<CacheLine>,
    norms: Vec<CacheLine>,
    centers: usize,
    max_norm: f32,
}

impl SparseBoundedDistances {
    /// Lengths will be in units of `1 / scale`.
    pub fn new(ctx: &Context, centers: &Matrix, scale: f64) -> Result<Self> {
        let lines = centers.len().div_ceil(LINE);
        let mut columns = memory::filled(CacheLine::default(), centers.dims() * lines);
        ctx.fill_rows(&mut columns, lines, 2 * centers.len(), |dims, columns| {
            for (first, columns) in dims.step_by(64).zip(columns.chunks_mut(64 * lines)) {
                for (slot, center) in centers.rows().enumerate() {
                    for (column, value) in columns.chunks_exact_mut(lines).zip(&center[first..]) {
                        column[slot / LINE].0[slot % LINE] = (-2.0 * scale * value) as f32;
                    }
                }
            }
        })?;
        let (mut norms, mut max_norm) = (vec![CacheLine::default(); lines], 0f32);
        for (slot, center) in centers.rows().enumerate() {
            let norm = (squared_norm(center) * scale * scale) as f32;
            (norms[slot / LINE].0[slot % LINE], max_norm) = (norm, max_norm.max(norm.sqrt()));
        }
        Ok(Self { level: ctx.level(), scale, columns, norms, centers: centers.len(), max_norm })
    }

    /// Measures each row `base + offset` against every centre. All the error is in the slack.
    pub fn squares(&self, data: &Data, base: usize, offsets: &[u32], output: &mut Squares) {
        output.reset(offsets.len(), self.centers);
        dispatch!(self.level, simd => squares(simd, self, data, base, offsets, output))
    }
}

#[simd]
fn squares<S: Simd>(
    simd: S,
    kernel: &SparseBoundedDistances,
    data: &Data,
    base: usize,
    offsets: &[u32],
    output: &mut Squares,
) {
    let lines = kernel.norms.len();
    let mut entries = Vec::new();
    for (at, &offset) in offsets.iter().enumerate() {
        let mut norm = 0.0;
        entries.clear();
        data.for_each_entry(base + offset as usize, |column, value| {
            let value = (value * kernel.scale) as f32;
            norm += value * value;
            entries.push((column * lines, value));
        });
        let max_square = (norm.sqrt() + kernel.max_norm).powi(2) + 1e-18;
        let slack = max_square * (entries.len() + 8) as f32 * f32::EPSILON;
        output.slack[at] = if max_square < MAX_SQUARED_NORM { slack } else { f32::INFINITY };
        for first in (0..lines).step_by(PANEL) {
            let sums = match lines - first {
                1 => products::<S, 1>(simd, &kernel.columns[first..], &entries),
                2 => products::<S, 2>(simd, &kernel.columns[first..], &entries),
                3 => products::<S, 3>(simd, &kernel.columns[first..], &entries),
                _ => products::<S, PANEL>(simd, &kernel.columns[first..], &entries),
            };
            for (line, sum) in (first..lines).zip(sums) {
                let squares = sum + f32x16::from_slice(simd, &kernel.norms[line].0) + norm;
                for (slot, square) in (line * LINE..kernel.centers).zip(squares.to_array()) {
                    output.to_mut(slot)[at] = square;
                }
            }
        }
    }
}

#[inline(always)]
fn products<S: Simd, const N: usize>(
    simd: S,
    columns: &[CacheLine],
    entries: &[(usize, f32)],
) -> [f32x16<S>; PANEL] {
    let mut sums = [f32x16::splat(simd, 0.0); PANEL];
    for &(start, value) in entries {
        for (sum, line) in sums.iter_mut().zip(&columns[start..start + N]) {
            *sum = f32x16::from_slice(simd, &line.0).mul_add(value, *sum);
        }
    }
    sums
}
