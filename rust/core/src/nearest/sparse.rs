//! Distances for rows stored as CSR, at a cost that follows their entries, not their length.

use super::exact::{BATCH, CONSECUTIVE, Nearest, label_batch};
use crate::kernels::{SparseBoundedDistances, Squares};
use crate::math::squared_norm;
use crate::{Context, Data, Matrix, Output, Result, memory};

/// Centres with their squared lengths, which account for all the columns that a row lacks.
pub struct SparseDistances<'a> {
    data: &'a Data<'a>,
    centers: &'a Matrix,
    norms: Vec<f64>,
}

impl<'a> SparseDistances<'a> {
    pub fn new(ctx: &Context, data: &'a Data<'a>, centers: &'a Matrix) -> Result<Self> {
        let norms = ctx.map(centers.rows(), centers.values().len() / 4, squared_norm)?;
        Ok(Self { data, centers, norms })
    }

    pub fn squared_distance(&self, row: usize, center: usize) -> f64 {
        self.data.squared_distance_given(row, self.centers.row(center), self.norms[center])
    }

    /// Each row's nearest centre, and whether any row was exactly between two.
    pub fn nearest(&self, ctx: &Context) -> Result<(Vec<u32>, bool)> {
        let (data, k) = (self.data, self.centers.len());
        let mut labels = memory::zeros(data.len());
        // Packing reads every centre in full, which costs more than it saves on a few rows.
        if data.len() * data.row_cost() < data.dims() {
            let results = labels.iter_mut().enumerate().map(|(row, label)| {
                let nearest = Nearest::among((0..k).map(|c| (c, self.squared_distance(row, c))));
                *label = nearest.label;
                nearest.tied
            });
            let tied = results.filter(|&tied| tied).count() > 0;
            return Ok((labels, tied));
        }
        let max_norm = self.norms.iter().fold(f64::MIN_POSITIVE, |max, &norm| max.max(norm)).sqrt();
        let kernel = SparseBoundedDistances::new(ctx, self.centers, max_norm.recip())?;
        let ties =
            ctx.fill_rows(&mut labels, 1, data.row_cost() * k.div_ceil(32), |rows, labels| {
                let (mut squares, mut tied) = (Squares::default(), false);
                for (base, labels) in rows.step_by(BATCH).zip(labels.chunks_mut(BATCH)) {
                    kernel.squares(data, base, &CONSECUTIVE[..labels.len()], &mut squares);
                    let exact = |at, center| self.squared_distance(base + at, center);
                    tied |= label_batch((&squares, 0.0), k, labels, exact);
                }
                tied
            })?;
        Ok((labels, ties.contains(&true)))
    }

    /// Writes `finish` of the squared distance from every row to every centre, row by row.
    pub fn all_distances<T: Output>(
        &self,
        ctx: &Context,
        output: &mut [T],
        finish: fn(f64) -> f64,
    ) -> Result<()> {
        let k = self.centers.len();
        // Centre by centre over many rows, so that the centre stays in the cache.
        ctx.fill_rows(output, k, self.data.row_cost() * k.div_ceil(32), |rows, output| {
            for center in 0..k {
                for (row, slot) in rows.clone().zip(output[center..].iter_mut().step_by(k)) {
                    *slot = T::of(finish(self.squared_distance(row, center)));
                }
            }
        })?;
        Ok(())
    }
}
