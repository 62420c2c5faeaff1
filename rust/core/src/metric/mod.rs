//! The ways to measure distance. Each is one file that implements [`Metric`], and one line in
//! the table below.

mod blocks;
mod cosine;
pub mod embedding;
mod euclidean;
mod formula;
mod haversine;
mod manhattan;
pub(crate) mod pairwise;
pub mod precomputed;
mod products;
#[cfg(test)]
pub(crate) mod tests;

use std::fmt::Debug;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

pub use self::blocks::{ValuesMut, nearest};
use self::formula::Kernels;
use crate::{Context, Data, Error, Matrix, Result};

static BUILT_IN: LazyLock<Vec<Arc<dyn Metric>>> = LazyLock::new(|| {
    vec![
        Arc::new(euclidean::Euclidean),
        Arc::new(cosine::Cosine),
        Arc::new(manhattan::Manhattan),
        Arc::new(haversine::Haversine),
        Arc::new(precomputed::Precomputed),
    ]
});

/// The built-in metric of that name.
pub fn by_name(name: &str) -> Result<Arc<dyn Metric>> {
    let found = BUILT_IN.iter().find(|metric| metric.name() == name).cloned();
    found.ok_or_else(|| Error::Invalid(format!("unknown metric {name:?}")))
}

/// A distance, measured a block at a time. A metric needs a name, and [`Self::distances`] or
/// [`Self::kernels`]; the defaults of the other methods assume nothing about the distance.
pub trait Metric: Debug + Send + Sync {
    fn name(&self) -> &str;

    /// Writes the distance from each of `rows` to each centre, row by row.
    fn distances(
        &self,
        data: &Data,
        rows: &[usize],
        centers: &Matrix,
        output: &mut [f64],
    ) -> Result<()> {
        let kernels = self.kernels().expect("a metric has kernels or its own distances");
        kernels.all_pairs(data, rows, centers, output);
        Ok(())
    }

    /// Writes the distance from each of `rows` to the centre that its entry of `labels` names.
    fn own_distances(
        &self,
        data: &Data,
        rows: Range<usize>,
        (centers, labels): (&Matrix, &[u32]),
        output: &mut [f64],
    ) -> Result<()> {
        if let Some(kernels) = self.kernels() {
            kernels.paired(data, rows, (centers, labels), output);
            return Ok(());
        }
        // Without kernels, each cluster's rows are one block.
        let mut sorted = Vec::from_iter(rows.clone());
        sorted.sort_by_key(|&row| labels[row]);
        for cluster in sorted.chunk_by(|&a, &b| labels[a] == labels[b]) {
            let (center, mut found) = (labels[cluster[0]] as usize, vec![0.0; cluster.len()]);
            self.distances(data, cluster, &centers.select([center]), &mut found)?;
            cluster
                .iter()
                .zip(found)
                .for_each(|(row, distance)| output[row - rows.start] = distance);
        }
        Ok(())
    }

    /// Writes the distance from every row to every centre, row by row.
    fn all_distances(
        &self,
        ctx: &Context,
        data: &Data,
        centers: &Matrix,
        output: ValuesMut,
    ) -> Result<()> {
        blocks::all_distances(self, ctx, data, centers, output)
    }

    /// SIMD kernels, which any [`formula::Formula`] has.
    fn kernels(&self) -> Option<&dyn Kernels> {
        None
    }

    /// The distance as a rising function of the squared Euclidean one, if it is that. The kernels
    /// of k-means then apply.
    fn of_square(&self) -> Option<fn(f64) -> f64> {
        None
    }

    /// A factor `f` for which `d(a, c) <= f * (d(a, b) + d(b, c))` always holds. It allows pruning.
    fn triangle_factor(&self) -> Option<f32> {
        None
    }

    /// Roughly the nanoseconds that [`Self::distances`] takes for each pair.
    fn pair_cost(&self, data: &Data) -> usize {
        2 * data.row_cost()
    }

    /// Whether the rows must be read at unit length, and the centres be of that length.
    fn needs_unit_rows(&self) -> bool {
        false
    }

    /// Whether a centre is a single value, the index of a row, instead of its coordinates.
    fn centers_are_indices(&self) -> bool {
        false
    }

    /// Whether each call leaves Rust. Such a metric is given few, large blocks, and its caller
    /// must give it a [`Context`] of one thread.
    fn is_callback(&self) -> bool {
        false
    }

    /// Fails unless the shape of `data` lets its rows be measured against each other.
    fn check_shape(&self, _data: &Data) -> Result<()> {
        Ok(())
    }
}

impl dyn Metric + '_ {
    /// The given rows as centres.
    pub fn centers_at(&self, data: &Data, rows: impl IntoIterator<Item = usize>) -> Matrix {
        if self.centers_are_indices() { precomputed::centers(rows) } else { data.gather(rows) }
    }
}
