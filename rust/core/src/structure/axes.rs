//! The leading principal axes of some rows.

use rand::RngExt;

use super::group::mean;
use crate::data::sampling;
use crate::math::normalize;
use crate::math::{dot, squared_norm};
use crate::runtime::simd::vectorized;
use crate::{Context, Matrix, Result};

/// Up to this many columns, it is quicker to form the covariance matrix than to reread the rows.
const FEW_DIMS: usize = 24;
/// The axes of more rows than this are taken from evenly spaced ones.
const MOST_ROWS: usize = 2000;

pub struct Axes {
    pub origin: Vec<f64>,
    /// Orthonormal, longest first. Directions in which the rows do not vary are zero.
    pub directions: Matrix,
}

impl Axes {
    /// Finds `count` axes, or one for each column if that is fewer, by orthogonal iteration.
    pub fn of(ctx: &Context, points: &Matrix, weights: &[f64], count: usize) -> Result<Self> {
        let dims = points.dims();
        let rows = || (0..points.len()).step_by(points.len().div_ceil(MOST_ROWS));
        let (origin, _) = mean(points, rows().map(|row| (row, weights[row])));
        let mut offsets = points.select(rows());
        for (offset, row) in offsets.rows_mut().zip(rows()) {
            let root = weights[row].sqrt();
            offset.iter_mut().zip(&origin).for_each(|(value, o)| *value = (*value - o) * root);
        }
        // A step on the covariance matrix applies it twice, and costs next to nothing.
        let (factor, steps) =
            if dims <= FEW_DIMS { (scatter(&offsets), 2 * dims.min(8)) } else { (offsets, 6) };
        let (rng, count) = (&mut sampling::rng(0), count.min(dims));
        let start = (0..count * dims).map(|_| rng.random_range(-1.0..1.0));
        let mut directions = Matrix::new(start.collect(), dims);
        for _ in 0..steps {
            ctx.check()?;
            directions = apply(&factor, &directions);
            orthonormalize(&mut directions);
        }
        Ok(Self { origin, directions })
    }

    /// The coordinates of `points` on these axes.
    pub fn project(&self, points: &Matrix) -> Matrix {
        let mut projected = Matrix::zeros(points.len(), self.directions.len());
        let shifts: Vec<f64> = self.directions.rows().map(|axis| dot(axis, &self.origin)).collect();
        for (output, point) in projected.rows_mut().zip(points.rows()) {
            for ((slot, axis), shift) in output.iter_mut().zip(self.directions.rows()).zip(&shifts)
            {
                *slot = dot(axis, point) - shift;
            }
        }
        projected
    }

    /// The points that have these coordinates and lie in the span of the axes.
    pub fn lift(&self, coordinates: &Matrix) -> Matrix {
        let mut points = Matrix::new(self.origin.repeat(coordinates.len()), self.origin.len());
        for (point, along) in points.rows_mut().zip(coordinates.rows()) {
            self.directions.rows().zip(along).for_each(|(axis, &by)| add_multiple(point, by, axis));
        }
        points
    }
}

#[inline(always)]
fn add_multiple(sum: &mut [f64], factor: f64, vector: &[f64]) {
    sum.iter_mut().zip(vector).for_each(|(slot, value)| *slot += factor * value);
}

fn scatter(offsets: &Matrix) -> Matrix {
    let mut scatter = Matrix::zeros(offsets.dims(), offsets.dims());
    for offset in offsets.rows() {
        scatter.rows_mut().zip(offset).for_each(|(sum, &factor)| add_multiple(sum, factor, offset));
    }
    scatter
}

/// Multiplies each of `vectors` by the transpose of `factor` times `factor`.
fn apply(factor: &Matrix, vectors: &Matrix) -> Matrix {
    let mut products = Matrix::zeros(vectors.len(), vectors.dims());
    vectorized(
        #[inline(always)]
        || {
            for row in factor.rows() {
                for (product, vector) in products.rows_mut().zip(vectors.rows()) {
                    add_multiple(product, dot(row, vector), row);
                }
            }
        },
    );
    products
}

fn orthonormalize(vectors: &mut Matrix) {
    let dims = vectors.dims();
    for nth in 0..vectors.len() {
        let (done, rest) = vectors.values_mut().split_at_mut(nth * dims);
        let vector = &mut rest[..dims];
        let before = squared_norm(vector);
        done.chunks(dims).for_each(|axis| add_multiple(vector, -dot(vector, axis), axis));
        if squared_norm(vector) <= 1e-24 * before || !before.is_finite() || !normalize(vector) {
            vector.fill(0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::blobs;

    #[test]
    fn the_first_axis_joins_two_far_clusters() {
        for dims in [3, 40] {
            let points = blobs(&mut sampling::rng(1), 500, dims, 2, 200.0);
            let axes = Axes::of(&Context::new(1, None), &points, &[1.0; 500], 2).unwrap();
            let mut joining = points.row(0).to_vec();
            add_multiple(&mut joining, -1.0, points.row(1));
            normalize(&mut joining);
            assert!(dot(axes.directions.row(0), &joining).abs() > 0.99);
            assert!(dot(axes.directions.row(0), axes.directions.row(1)).abs() < 1e-9);
        }
    }
}
