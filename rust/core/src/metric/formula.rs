//! SIMD kernels for any metric that accumulates a term over the coordinates of two points.
//!
//! A few rows are measured against a panel: points that are stored one to a lane. Nothing is
//! expanded into products, so no offset in the data can cost precision.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, f64x8, prelude::*};
use fearless_simd_macros::simd;

use crate::runtime::simd::vectorized;
use crate::{Data, Matrix, memory};

/// How many rows are measured against a panel at once.
pub const ROWS: usize = 8;
/// The points in an `f64` panel, and in an `f32` one.
pub const CENTER_LANES: usize = 8;
pub const LANES: usize = 16;

/// One value for every point of a panel, on a cache line of its own.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Line<A>(pub A);

pub type Lanes = Line<[f32; LANES]>;
/// One panel after another.
pub type Panels = Vec<Line<[f64; CENTER_LANES]>>;

/// The arithmetic of a metric. Mark what the kernels call `#[inline(always)]`.
pub trait Formula: Sync {
    /// The distance between two points. It has the same bits on every instruction set.
    fn distance(&self, a: &[f64], b: &[f64]) -> f64;

    /// Takes one more coordinate of each pair into `sums`, which start at zero.
    fn accumulate<S: Simd, V: SimdFloat<S>>(&self, sums: V, a: V, b: V) -> V
    where
        Self: Sized;

    /// Turns sums into distances, or into cheaper values that rank as those do.
    #[inline(always)]
    fn finish<S: Simd>(&self, sums: f64x8<S>) -> f64x8<S>
    where
        Self: Sized,
    {
        sums
    }

    /// Completes the distances, if [`Self::finish`] did not.
    fn ranks_to_distances(&self, _ranks: &mut [f64]) {}

    /// Turns sums into distances, in any unit.
    #[inline(always)]
    fn finish_f32<S: Simd>(&self, _simd: S, sums: f32x16<S>) -> f32x16<S>
    where
        Self: Sized,
    {
        sums
    }

    /// Roughly how far apart two points are whose distance from [`Self::finish_f32`] is given.
    fn separation(&self, distance: f64) -> f64 {
        distance
    }

    /// Whether scaling all points only changes the unit of their distances. Shifting them must
    /// change nothing.
    fn is_scalable(&self) -> bool {
        true
    }

    /// How many coordinates [`Self::copy_point`] writes.
    fn point_dims(&self, data: &Data) -> usize {
        data.dims()
    }

    /// Writes the point that a row is measured as.
    #[inline(always)]
    fn copy_point(&self, data: &Data, row: usize, point: &mut [f64]) {
        data.copy_row(row, point);
    }

    /// Roughly the nanoseconds from one row to `k` centres, in `f64`.
    fn row_cost(&self, data: &Data, k: usize) -> usize {
        data.row_cost() + k.next_multiple_of(CENTER_LANES) * (data.dims() + 16) / 16
    }

    /// Roughly the nanoseconds from one row to a panel, in `f32`.
    fn line_cost(&self, data: &Data) -> usize {
        3 + data.dims() / 4
    }
}

/// The loops over a block, compiled for each [`Formula`] and called through a trait object.
pub trait Kernels: Formula {
    fn pack(&self, centers: &Matrix) -> Panels;

    /// Writes [`Formula::finish`] for each of `rows` and each centre in `panels`, row by row.
    fn ranks(
        &self,
        level: Level,
        data: &Data,
        rows: Range<usize>,
        panels: &Panels,
        scratch: &mut Vec<f64>,
        output: &mut [f64],
    );

    /// Does the work of [`super::Metric::distances`].
    fn all_pairs(&self, data: &Data, rows: &[usize], centers: &Matrix, output: &mut [f64]);

    /// Does the work of [`super::Metric::own_distances`].
    fn paired(&self, data: &Data, rows: Range<usize>, of: (&Matrix, &[u32]), output: &mut [f64]);

    /// Writes `(point - origin) * scale` for each of `rows`, in `f32`.
    fn to_f32(&self, data: &Data, rows: &[usize], by: (&[f64], f64), output: &mut [f32]);

    /// Writes the distances from the `points` at `positions` to a panel.
    fn lines(
        &self,
        level: Level,
        points: &[f32],
        positions: &[u32],
        panel: &[Lanes],
        output: &mut [Lanes],
    );
}

/// `f32` values are cut off here, so that their squares and the sums of those stay finite.
pub const MAX_F32: f64 = 1e14;

impl<F: Formula> Kernels for F {
    fn pack(&self, centers: &Matrix) -> Panels {
        let centers = centers.as_data();
        let dims = self.point_dims(&centers);
        let mut panels =
            memory::filled(Line([0.0; CENTER_LANES]), centers.len().div_ceil(CENTER_LANES) * dims);
        let mut point = memory::zeros(dims);
        for center in 0..centers.len() {
            self.copy_point(&centers, center, &mut point);
            let lines = panels[center / CENTER_LANES * dims..].iter_mut().zip(&point);
            lines.for_each(|(line, &value)| line.0[center % CENTER_LANES] = value);
        }
        panels
    }

    fn ranks(
        &self,
        level: Level,
        data: &Data,
        rows: Range<usize>,
        panels: &Panels,
        scratch: &mut Vec<f64>,
        output: &mut [f64],
    ) {
        let (dims, k) = (self.point_dims(data), output.len() / rows.len());
        let len = rows.len().next_multiple_of(ROWS) * dims;
        memory::grow(scratch, len, 0.0);
        let scratch = &mut scratch[..len];
        dispatch!(level, simd => {
            load_points(simd, self, data, rows, scratch);
            measure_f64(simd, self, scratch, panels, (dims, k), output)
        })
    }

    fn all_pairs(&self, data: &Data, rows: &[usize], centers: &Matrix, output: &mut [f64]) {
        let centers = points(self, &centers.as_data());
        let mut point = memory::zeros(centers.dims());
        for (&row, output) in rows.iter().zip(output.chunks_exact_mut(centers.len())) {
            self.copy_point(data, row, &mut point);
            let pairs = output.iter_mut().zip(centers.rows());
            pairs.for_each(|(slot, center)| *slot = self.distance(&point, center));
        }
    }

    fn paired(&self, data: &Data, rows: Range<usize>, of: (&Matrix, &[u32]), output: &mut [f64]) {
        let (centers, labels) = (points(self, &of.0.as_data()), of.1);
        let mut point = memory::zeros(centers.dims());
        for (row, slot) in rows.zip(output) {
            self.copy_point(data, row, &mut point);
            *slot = self.distance(&point, centers.row(labels[row] as usize));
        }
    }

    fn to_f32(&self, data: &Data, rows: &[usize], by: (&[f64], f64), output: &mut [f32]) {
        let ((origin, scale), mut point) = (by, memory::zeros(by.0.len()));
        vectorized(
            #[inline(always)]
            || {
                for (&row, output) in rows.iter().zip(output.chunks_exact_mut(origin.len())) {
                    self.copy_point(data, row, &mut point);
                    for ((slot, value), origin) in output.iter_mut().zip(&point).zip(origin) {
                        *slot = ((value - origin) * scale).clamp(-MAX_F32, MAX_F32) as f32;
                    }
                }
            },
        );
    }

    fn lines(
        &self,
        level: Level,
        points: &[f32],
        positions: &[u32],
        panel: &[Lanes],
        output: &mut [Lanes],
    ) {
        dispatch!(level, simd => measure_f32(simd, self, points, positions, panel, output))
    }
}

fn points(formula: &impl Formula, data: &Data) -> Matrix {
    let mut points = Matrix::zeros(data.len(), formula.point_dims(data));
    points.rows_mut().enumerate().for_each(|(row, point)| formula.copy_point(data, row, point));
    points
}

#[simd]
fn load_points<S: Simd, F: Formula>(
    _simd: S,
    formula: &F,
    data: &Data,
    rows: Range<usize>,
    points: &mut [f64],
) {
    for (row, point) in rows.zip(points.chunks_exact_mut(formula.point_dims(data))) {
        formula.copy_point(data, row, point);
    }
}

#[simd]
fn measure_f64<S: Simd, F: Formula>(
    simd: S,
    formula: &F,
    points: &[f64],
    panels: &Panels,
    (dims, k): (usize, usize),
    output: &mut [f64],
) {
    for (first, panel) in (0..k).step_by(CENTER_LANES).zip(panels.chunks_exact(dims)) {
        for (points, output) in points.chunks_exact(ROWS * dims).zip(output.chunks_mut(ROWS * k)) {
            let mut rows = [points; ROWS];
            for (at, row) in rows.iter_mut().enumerate() {
                *row = &points[at * dims..];
            }
            let sums = sums::<S, f64x8<S>>(simd, formula, panel, rows);
            for (at, &sums) in sums.iter().enumerate() {
                let Some(output) = output.get_mut(at * k + first..(at + 1) * k) else { break };
                let ranks = formula.finish(sums);
                match output.first_chunk_mut() {
                    Some(whole) => ranks.store_array(whole),
                    None => output.copy_from_slice(&ranks.as_slice()[..k - first]),
                }
            }
        }
    }
}

#[simd]
fn measure_f32<S: Simd, F: Formula>(
    simd: S,
    formula: &F,
    points: &[f32],
    positions: &[u32],
    panel: &[Lanes],
    output: &mut [Lanes],
) {
    let point = |at: u32| &points[at as usize * panel.len()..][..panel.len()];
    for (positions, output) in positions.chunks(ROWS).zip(output.chunks_mut(ROWS)) {
        let mut rows = [point(positions[0]); ROWS];
        for (at, row) in rows.iter_mut().enumerate() {
            *row = point(positions[at.min(positions.len() - 1)]);
        }
        // A loop of fixed length is unrolled, where a zip would become a call to copy memory.
        for (at, &sums) in sums::<S, f32x16<S>>(simd, formula, panel, rows).iter().enumerate() {
            if let Some(line) = output.get_mut(at) {
                formula.finish_f32(simd, sums).store_array(&mut line.0);
            }
        }
    }
}

/// Each row's sums against a panel. Coordinates are taken in order.
#[inline(always)]
fn sums<S: Simd, V: SimdFloat<S>>(
    simd: S,
    formula: &impl Formula,
    panel: &[Line<V::Array>],
    rows: [&[V::Element]; ROWS],
) -> [V; ROWS] {
    let mut sums = [V::splat(simd, V::Element::default()); ROWS];
    // As many rows at a time as keep eight registers of sums busy.
    let step = (S::f32s::LEN / 2).min(ROWS);
    for first in (0..ROWS / step).map(|group| group * step) {
        let mut group = [&rows[0][..panel.len()]; ROWS];
        let mut partial = [V::splat(simd, V::Element::default()); ROWS];
        for at in 0..step {
            group[at] = &rows[first + at][..panel.len()];
        }
        for (dim, line) in panel.iter().enumerate() {
            let points = V::load_array_ref(simd, &line.0);
            for at in 0..step {
                let value = V::splat(simd, group[at][dim]);
                partial[at] = formula.accumulate(partial[at], points, value);
            }
        }
        sums[first..first + step].copy_from_slice(&partial[..step]);
    }
    sums
}
