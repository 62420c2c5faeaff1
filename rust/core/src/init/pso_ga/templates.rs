//! Template reduction: static rows are merged into micro-clusters.
//!
//! A row is static when it lies well inside its cluster and the particles agree about it. No
//! history of labels is stored: each labelling is hashed into one signature a row, so rows with the
//! same signature have always shared a cluster.

use crate::math::squared_distance;
use crate::nearest::nearest;
use crate::runtime::simd::vectorized;
use crate::{Context, Data, Matrix, Result, memory};

/// Signatures are sorted in this many separate buckets.
const BUCKETS: u64 = 16;

/// Weighted means of rows, and each one's sum of squared distances from its rows.
struct MicroClusters {
    means: Matrix,
    weights: Vec<f64>,
    scatter: Vec<f64>,
}

pub struct Templates<'a> {
    all: Data<'a>,
    micro_clusters: Option<MicroClusters>,
    /// Empty if there is no reduction.
    signatures: Vec<u64>,
}

impl<'a> Templates<'a> {
    pub fn new(data: &Data<'a>, reduction: bool) -> Self {
        let signatures = memory::zeros(if reduction { data.len() } else { 0 });
        Self { all: *data, micro_clusters: None, signatures }
    }

    /// The points that are still measured: protected rows, and micro-clusters of static ones.
    pub fn active(&self) -> Data<'_> {
        self.micro_clusters.as_ref().map_or(self.all, |micro_clusters| {
            let means = micro_clusters.means.as_data().with_spherical(self.all.is_spherical());
            means.with_weights(Some(&micro_clusters.weights))
        })
    }

    /// The squared error inside an active point, which no choice of centres can lower.
    #[inline(always)]
    pub fn scatter(&self, point: usize) -> f64 {
        self.micro_clusters.as_ref().map_or(0.0, |micro_clusters| micro_clusters.scatter[point])
    }

    /// Notes which points each of `labellings`, laid end to end, keeps together.
    pub fn observe(&mut self, ctx: &Context, labellings: &[u32]) -> Result<()> {
        let count = self.signatures.len();
        if count == 0 {
            return Ok(());
        }
        ctx.fill_rows(&mut self.signatures, 1, labellings.len() / count, |points, signatures| {
            vectorized(
                #[inline(always)]
                || {
                    for labels in labellings.chunks_exact(count) {
                        let pairs = signatures.iter_mut().zip(&labels[points.clone()]);
                        pairs.for_each(|(hash, &label)| *hash = mix(*hash, u64::from(label)));
                    }
                },
            );
        })?;
        Ok(())
    }

    /// Merges the points that have shared a cluster since the last call, and lie within `spread`
    /// standard deviations beyond the mean distance of their cluster under `centers`.
    pub fn reduce(&mut self, ctx: &Context, centers: &Matrix, spread: f64) -> Result<()> {
        if self.signatures.is_empty() {
            return Ok(());
        }
        let mut keys = std::mem::take(&mut self.signatures);
        self.protect_far_points(ctx, centers, spread, &mut keys)?;
        let buckets = ctx.map(0..BUCKETS, 30 * keys.len(), |bucket| {
            let all = keys.iter().copied().zip(0..);
            let mut own: Vec<(u64, usize)> =
                all.filter(|(key, _)| key % BUCKETS == bucket).collect();
            own.sort_unstable();
            (own.chunk_by(|a, b| a.0 == b.0).count(), own)
        })?;
        let count: usize = buckets.iter().map(|(count, _)| count).sum();
        // Micro-clusters are a copy in `f64`, which must stay small beside the data and save work.
        let worthwhile = count <= (self.all.len() / 3).min(keys.len() - keys.len() / 8);
        if worthwhile && count >= centers.len() {
            self.micro_clusters = Some(self.compress(ctx, &buckets, count)?);
        }
        self.signatures = vec![0; self.active().len()];
        Ok(())
    }

    /// Gives each point outside its cluster's threshold a key of its own.
    fn protect_far_points(
        &self,
        ctx: &Context,
        centers: &Matrix,
        spread: f64,
        keys: &mut [u64],
    ) -> Result<()> {
        let (data, k) = (self.active(), centers.len());
        let (labels, _) = nearest(ctx, &data, centers)?;
        let distance = |point: usize| {
            let square = data.squared_distance(point, centers.row(labels[point] as usize));
            (square + self.scatter(point) / data.weight(point)).sqrt()
        };
        let parts = ctx.map_rows(data.len(), 2 * data.row_cost(), |points| {
            let mut moments = vec![[0.0; 3]; k];
            for point in points {
                let (weight, distance) = (data.weight(point), distance(point));
                let [total, sum, squares] = &mut moments[labels[point] as usize];
                *total += weight;
                *sum += weight * distance;
                *squares += weight * distance * distance;
            }
            moments
        })?;
        let threshold = |cluster: usize| {
            let [total, sum, squares]: [f64; 3] =
                std::array::from_fn(|power| parts.iter().map(|part| part[cluster][power]).sum());
            let mean = sum / total;
            mean + spread * (squares / total - mean * mean).max(0.0).sqrt()
        };
        let thresholds: Vec<f64> = (0..k).map(threshold).collect();
        ctx.fill_rows(keys, 1, 2 * data.row_cost(), |points, keys| {
            for (point, key) in points.zip(keys) {
                let label = labels[point] as usize;
                let is_static = distance(point) <= thresholds[label];
                *key = mix(*key, if is_static { label } else { k + point } as u64);
            }
        })?;
        Ok(())
    }

    /// One micro-cluster for each run of equal keys. Each bucket comes with its number of runs.
    fn compress(
        &self,
        ctx: &Context,
        buckets: &[(usize, Vec<(u64, usize)>)],
        count: usize,
    ) -> Result<MicroClusters> {
        let (data, dims) = (self.active(), self.all.dims());
        let mut means = Matrix::zeros(count, dims);
        let mut rest = means.values_mut();
        let tasks = buckets
            .iter()
            .filter_map(|(runs, points)| Some((points, rest.split_off_mut(..runs * dims)?)));
        let totals = ctx.map(tasks, 4 * data.len() * data.row_cost(), |(points, means)| {
            let (mut anchor, mut totals) = (memory::zeros(dims), Vec::new());
            for (run, mean) in points.chunk_by(|a, b| a.0 == b.0).zip(means.chunks_exact_mut(dims))
            {
                // Measured from one of the run's points, a large offset costs no precision.
                data.copy_row(run[0].1, &mut anchor);
                let (mut weight, mut squares) = (0.0, 0.0);
                for &(_, point) in run {
                    data.add_row(point, data.weight(point), &anchor, mean);
                    weight += data.weight(point);
                    squares += self.scatter(point)
                        + data.weight(point) * data.squared_distance(point, &anchor);
                }
                mean.iter_mut().zip(&anchor).for_each(|(sum, at)| *sum = at + *sum / weight);
                let scatter = squares - weight * squared_distance(mean, &anchor);
                totals.push((weight, scatter.max(0.0)));
            }
            totals
        })?;
        let (weights, scatter) = totals.into_iter().flatten().unzip();
        Ok(MicroClusters { means, weights, scatter })
    }
}

#[inline(always)]
fn mix(signature: u64, value: u64) -> u64 {
    let mixed = (signature ^ value).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    mixed ^ (mixed >> 32)
}
