//! Rows that list their distances to the training rows. A centre is the index of one of those.

use std::ops::Range;

use super::Metric;
use crate::data::with_values;
use crate::math::widen;
use crate::runtime::error::require;
use crate::{Context, Data, Matrix, Result};

#[derive(Debug)]
pub struct Precomputed;

impl Metric for Precomputed {
    fn name(&self) -> &str {
        "precomputed"
    }

    fn distances(&self, data: &Data, rows: &[usize], to: &Matrix, out: &mut [f64]) -> Result<()> {
        let columns: Vec<usize> = indices(to).collect();
        with_values!(data.values(), all => {
            for (&row, out) in rows.iter().zip(out.chunks_exact_mut(columns.len())) {
                let row = &all[row * data.dims()..][..data.dims()];
                out.iter_mut().zip(&columns).for_each(|(slot, &column)| *slot = widen(row[column]));
            }
        });
        Ok(())
    }

    fn own_distances(
        &self,
        data: &Data,
        rows: Range<usize>,
        (centers, labels): (&Matrix, &[u32]),
        output: &mut [f64],
    ) -> Result<()> {
        for (row, slot) in rows.zip(output) {
            *slot = data.entry(row, centers.values()[labels[row] as usize] as usize);
        }
        Ok(())
    }

    fn pair_cost(&self, _data: &Data) -> usize {
        3
    }

    fn centers_are_indices(&self) -> bool {
        true
    }

    fn check_shape(&self, data: &Data) -> Result<()> {
        require(data.len() == data.dims(), || "a precomputed distance matrix must be square".into())
    }
}

/// The centres that these indices stand for.
pub fn centers(indices: impl IntoIterator<Item = usize>) -> Matrix {
    Matrix::new(indices.into_iter().map(|index| index as f64).collect(), 1)
}

/// The inverse of [`centers`].
pub fn indices(centers: &Matrix) -> impl Iterator<Item = usize> {
    centers.values().iter().map(|&index| index as usize)
}

/// The centres for copies of rows of a matrix. A row is at the least distance from itself, so each
/// is its first minimal column; or, if `matrix` is square, the first such whose row it equals.
pub fn find_centers(ctx: &Context, matrix: Option<&Data>, copies: &Matrix) -> Result<Matrix> {
    let square = matrix.filter(|matrix| matrix.len() == matrix.dims());
    let found = ctx.map(copies.rows(), copies.values().len(), |copy| {
        let min = copy.iter().copied().fold(f64::INFINITY, f64::min);
        let mut minimal = (0..copy.len()).filter(|&column| copy[column] == min).peekable();
        let first = minimal.next().unwrap_or(0);
        let Some(matrix) = square.filter(|_| minimal.peek().is_some()) else { return first };
        let equals = |&row: &usize| (0..copy.len()).all(|at| matrix.entry(row, at) == copy[at]);
        std::iter::once(first).chain(minimal).find(equals).unwrap_or(first)
    })?;
    Ok(centers(found))
}
