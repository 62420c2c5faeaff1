//! `f32` distances for single pairs of a row and a centre, with the dimensions across the lanes.
//! This beats tiles when rows are long and each needs only a few centres.

use fearless_simd::{Level, dispatch, f32x4, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::screen::{Rounding, TOO_FAR};
use super::{Frame, vectorized};
use crate::{Data, Matrix};

const LINE: usize = 16;

/// Coordinates on a cache line of their own, so that no load straddles two.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Line([f32; LINE]);

/// A row in the frame, ready to be measured.
#[derive(Default)]
pub struct LoadedRow {
    lines: Vec<Line>,
    slack: f32,
}

pub struct PairScreen<'a> {
    level: Level,
    frame: &'a Frame,
    dims: usize,
    centers: Vec<Line>,
}

impl<'a> PairScreen<'a> {
    pub fn new(level: Level, frame: &'a Frame, centers: &Matrix) -> Self {
        let (dims, lines) = (centers.dims(), centers.dims().div_ceil(LINE));
        let mut packed = Vec::with_capacity(centers.len() * lines);
        let mut point = vec![0.0; lines * LINE];
        for center in centers.rows() {
            vectorized(
                #[inline(always)]
                || frame.project(center, &mut point),
            );
            packed.extend(point.as_chunks().0.iter().map(|&line| Line(line)));
        }
        Self { level, frame, dims, centers: packed }
    }

    pub fn load(&self, data: &Data, row: usize, output: &mut LoadedRow) {
        output.lines.resize(self.dims.div_ceil(LINE), Line::default());
        dispatch!(self.level, simd => load(simd, self, data, row, output))
    }

    /// Appends bounds `(lower, upper)` on the distance to each of `centers`, in frame units.
    pub fn measure(&self, row: &LoadedRow, centers: &[u32], output: &mut Vec<(f32, f32)>) {
        dispatch!(self.level, simd => measure(simd, self, row, centers, output))
    }
}

#[simd]
fn load<S: Simd>(simd: S, screen: &PairScreen, data: &Data, row: usize, output: &mut LoadedRow) {
    let width = S::f32s::LEN;
    let lanes = S::f32s::from_fn(simd, |lane| lane as f32);
    let zero = S::f32s::splat(simd, 0.0);
    let mut norms = [zero; 2];
    for dim in (0..screen.dims).step_by(width) {
        let mut values = screen.frame.load::<S, false>(simd, data, row, dim);
        if dim + width > screen.dims {
            values = lanes.simd_lt((screen.dims - dim) as f32).select(values, zero);
        }
        values.store_slice(&mut output.lines[dim / LINE].0[dim % LINE..][..width]);
        norms = [norms[1], values.mul_add(values, norms[0])];
    }
    output.slack = Rounding::direct(screen.dims).slack((norms[0] + norms[1]).reduce_sum());
}

#[simd]
fn measure<S: Simd>(
    simd: S,
    screen: &PairScreen,
    row: &LoadedRow,
    centers: &[u32],
    output: &mut Vec<(f32, f32)>,
) {
    let rounding = Rounding::direct(screen.dims);
    let slack = f32x4::splat(simd, row.slack);
    for batch in centers.chunks(4) {
        let mut squares = [0.0; 4];
        // Measuring several centres together shares the row's loads and overlaps their latency.
        match *batch {
            [a, b, c, d] => squares = sum_squares(simd, screen, row, [a, b, c, d]),
            [a, b, c] => squares[..3].copy_from_slice(&sum_squares(simd, screen, row, [a, b, c])),
            [a, b] => squares[..2].copy_from_slice(&sum_squares(simd, screen, row, [a, b])),
            _ => [squares[0]] = sum_squares(simd, screen, row, [batch[0]]),
        }
        let squares = f32x4::from_slice(simd, &squares);
        let lower = rounding.below(squares.min(TOO_FAR), slack);
        let upper = rounding.above(squares, slack);
        output.extend((0..batch.len()).map(|lane| (lower[lane], upper[lane])));
    }
}

#[inline(always)]
fn sum_squares<S: Simd, const N: usize>(
    simd: S,
    screen: &PairScreen,
    row: &LoadedRow,
    centers: [u32; N],
) -> [f32; N] {
    let lines = row.lines.len();
    let centers = centers.map(|center| &screen.centers[center as usize * lines..][..lines]);
    let mut sums = [f32x16::splat(simd, 0.0); N];
    for (index, line) in row.lines.iter().enumerate() {
        let values = f32x16::from_slice(simd, &line.0);
        for nth in 0..N {
            let difference = values - f32x16::from_slice(simd, &centers[nth][index].0);
            sums[nth] = difference.mul_add(difference, sums[nth]);
        }
    }
    let mut squares = [0.0; N];
    for nth in 0..N {
        squares[nth] = sums[nth].reduce_sum();
    }
    squares
}
