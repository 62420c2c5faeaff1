//! How good a clustering is: its silhouette, and how each cluster's rows lie around its centre.
//!
//! Rows of weight zero are allowed here, and count for nothing.

use std::array;
use std::ops::Range;

use fearless_simd::{dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;
use rand::RngExt;

use crate::error::require;
use crate::kernels::squared_norm;
use crate::metric::panel::{Line, ROWS, differences};
use crate::metric::sphere::{kilometres, unit_vector};
use crate::metric::{Ruler, entry};
use crate::{Context, Data, Matrix, Metric, Result, Rng, sampling};

const LANES: usize = 8;
/// However small a cluster is, about this many of its rows are in a sample.
const LEAST_PER_CLUSTER: f64 = 24.0;

/// The rows of one cluster, as seen from its centre.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    /// The weighted sum of the distances to the centre.
    pub distances: f64,
    /// The weighted sum of their squares.
    pub squares: f64,
    /// The distance and the index of the first row that is nearest to the centre.
    pub nearest: Option<(f64, usize)>,
}

impl Spread {
    const EMPTY: Self = Self { distances: 0.0, squares: 0.0, nearest: None };

    fn add(&mut self, later: Self) {
        self.distances += later.distances;
        self.squares += later.squares;
        if self.nearest.is_none_or(|own| later.nearest.is_some_and(|other| other.0 < own.0)) {
            self.nearest = later.nearest;
        }
    }
}

/// The [`Spread`] of each cluster. The rows may be sparse.
pub fn spreads(
    ctx: &Context,
    data: &Data,
    centers: &Matrix,
    labels: &[u32],
    metric: Metric,
) -> Result<Vec<Spread>> {
    let ruler = Ruler::new(metric, data, centers);
    let norms: Vec<f64> = centers.rows().map(squared_norm).collect();
    let parts = ctx.map_rows(data.len(), 4 + 2 * data.row_cost(), |rows| {
        let (mut spreads, mut values) =
            (vec![Spread::EMPTY; centers.len()], vec![0.0; data.dims()]);
        for row in rows.filter(|&row| data.weight(row) > 0.0) {
            let label = labels[row] as usize;
            let square = || data.squared_distance_given(row, centers.row(label), norms[label]);
            let distance = match metric {
                Metric::Euclidean => square().sqrt(),
                Metric::Cosine => square() / 2.0,
                _ => {
                    data.copy_row(row, &mut values);
                    ruler.distance(&values, label)
                }
            };
            let distances = data.weight(row) * distance;
            let (squares, nearest) = (distances * distance, Some((distance, row)));
            spreads[label].add(Spread { distances, squares, nearest });
        }
        spreads
    })?;
    let mut spreads = vec![Spread::EMPTY; centers.len()];
    for part in parts {
        spreads.iter_mut().zip(part).for_each(|(spread, later)| spread.add(later));
    }
    Ok(spreads)
}

/// The weighted mean silhouette (Rousseeuw, 1987); NaN unless two clusters have rows.
///
/// It is exact for up to `size` rows. Past that, about `size` rows are scored against a sample
/// that holds rows of every cluster. An integer weight counts as that many copies of the row.
pub fn silhouette(
    ctx: &Context,
    data: &Data,
    labels: &[u32],
    metric: Metric,
    size: usize,
    rng: &mut Rng,
) -> Result<f64> {
    let fits = match metric {
        Metric::Haversine => data.dims() == 2,
        Metric::Precomputed => data.dims() == data.len(),
        _ => true,
    };
    require(fits, || format!("rows of {} columns do not fit the metric", data.dims()))?;
    let mut members = draw_members(ctx, data, labels, size, rng)?;
    members.sort_by_key(|member| member.cluster);
    let panel = Panel::new(data, metric, &members);
    if panel.clusters.len() < 2 {
        return Ok(f64::NAN);
    }
    members.retain(|member| member.vote > 0.0);
    let row_cost = panel.weights.len() * (4 + panel.dims);
    let parts = ctx.map_rows(members.len(), row_cost, |range| {
        let end = range.end;
        let total = dispatch!(ctx.level(), simd => total_score(simd, ctx, &panel, &members[range]));
        ctx.report(end, members.len()).and(total)
    })?;
    let votes: f64 = members.iter().map(|member| member.vote).sum();
    Ok(parts.into_iter().sum::<Result<f64>>()? / votes)
}

/// A row of the sample.
#[derive(Clone, Copy)]
struct Member {
    row: usize,
    cluster: u32,
    /// The weight that it stands for when others are measured against it.
    weight: f64,
    /// The weight of its own score in the mean; zero if it is only measured against.
    vote: f64,
}

fn draw_members(
    ctx: &Context,
    data: &Data,
    labels: &[u32],
    size: usize,
    rng: &mut Rng,
) -> Result<Vec<Member>> {
    let k = labels.iter().max().map_or(0, |&last| last as usize + 1);
    let parts = ctx.map_rows(data.len(), 2, |rows| {
        let mut sizes = vec![0.0; k];
        rows.for_each(|row| sizes[labels[row] as usize] += data.weight(row));
        sizes
    })?;
    let sizes: Vec<f64> = (0..k).map(|c| parts.iter().map(|part| part[c]).sum()).collect();
    let rate = match data.len() <= size {
        true => f64::INFINITY,
        false => size as f64 / sizes.iter().sum::<f64>(),
    };
    let seed: u64 = rng.random();
    let parts = ctx.map_rows(data.len(), 4, |rows| {
        let mut rng = sampling::rng(seed ^ rows.start as u64);
        let draw = |row: usize| {
            let (cluster, weight, luck) = (labels[row], data.weight(row), rng.random::<f64>());
            let scored = (rate * weight).min(1.0);
            let drawn = (LEAST_PER_CLUSTER * weight / sizes[cluster as usize]).min(1.0).max(scored);
            let vote = if luck < scored { weight / scored } else { 0.0 };
            (luck < drawn).then_some(Member { row, cluster, weight: weight / drawn, vote })
        };
        rows.filter(|&row| data.weight(row) > 0.0).filter_map(draw).collect::<Vec<_>>()
    })?;
    Ok(parts.concat())
}

/// The sample in blocks of [`LANES`] rows of one cluster, padded with rows of no weight.
struct Panel<'a> {
    data: &'a Data<'a>,
    metric: Metric,
    dims: usize,
    /// For each block, `dims` vectors: one coordinate of each of its rows.
    coordinates: Vec<Line<[f64; LANES]>>,
    rows: Vec<[usize; LANES]>,
    weights: Vec<[f64; LANES]>,
    clusters: Vec<Cluster>,
}

struct Cluster {
    label: u32,
    weight: f64,
    blocks: Range<usize>,
}

impl<'a> Panel<'a> {
    /// `members` must be sorted by cluster.
    fn new(data: &'a Data<'a>, metric: Metric, members: &[Member]) -> Self {
        let dims = match metric {
            Metric::Haversine => 3,
            Metric::Precomputed => 0,
            _ => data.dims(),
        };
        let (coordinates, rows, weights, clusters) = Default::default();
        let mut panel = Self { data, metric, dims, coordinates, rows, weights, clusters };
        for cluster in members.chunk_by(|a, b| a.cluster == b.cluster) {
            let first = panel.rows.len();
            cluster.chunks(LANES).for_each(|block| panel.push_block(block));
            panel.clusters.push(Cluster {
                label: cluster[0].cluster,
                weight: cluster.iter().map(|member| member.weight).sum(),
                blocks: first..panel.rows.len(),
            });
        }
        panel
    }

    fn push_block(&mut self, block: &[Member]) {
        let rows: [usize; LANES] = array::from_fn(|lane| block[lane % block.len()].row);
        let points = rows.map(|row| self.point(row));
        let line = |dim: usize| Line(array::from_fn(|lane| points[lane][dim]));
        self.coordinates.extend((0..self.dims).map(line));
        self.weights.push(array::from_fn(|lane| block.get(lane).map_or(0.0, |row| row.weight)));
        self.rows.push(rows);
    }

    fn point(&self, row: usize) -> Vec<f64> {
        match self.metric {
            Metric::Precomputed => Vec::new(),
            Metric::Haversine => unit_vector(self.data.gather([row]).row(0)).to_vec(),
            _ => self.data.gather([row]).into_values(),
        }
    }

    /// From each of `batch` to each row of a block, up to a factor that no silhouette depends on.
    #[inline(always)]
    fn distances<S: Simd>(&self, simd: S, batch: &Batch, block: usize) -> [f64x8<S>; ROWS] {
        let lines = &self.coordinates[block * self.dims..][..self.dims];
        let points = batch.points.each_ref().map(Vec::as_slice);
        let mut sums = match self.metric {
            Metric::Manhattan => differences::<S, f64x8<S>, false>(simd, lines, points),
            _ => differences::<S, f64x8<S>, true>(simd, lines, points),
        };
        for (sum, row) in sums.iter_mut().zip(batch.rows) {
            *sum = match self.metric {
                Metric::Cosine | Metric::Manhattan => *sum,
                Metric::Euclidean => sum.sqrt(),
                Metric::Haversine => f64x8::from_fn(simd, |lane| kilometres(sum[lane])),
                Metric::Precomputed => {
                    f64x8::from_fn(simd, |lane| entry(self.data, row, self.rows[block][lane]))
                }
            };
        }
        sums
    }
}

/// Rows that are scored together.
struct Batch {
    rows: [usize; ROWS],
    points: [Vec<f64>; ROWS],
}

impl Batch {
    fn new(panel: &Panel, members: &[Member]) -> Self {
        let rows: [usize; ROWS] = array::from_fn(|nth| members[nth % members.len()].row);
        Self { rows, points: rows.map(|row| panel.point(row)) }
    }
}

/// The sum of the members' silhouettes, each times its vote.
#[simd]
fn total_score<S: Simd>(simd: S, ctx: &Context, panel: &Panel, members: &[Member]) -> Result<f64> {
    let batches: Vec<_> = members.chunks(ROWS).map(|batch| Batch::new(panel, batch)).collect();
    let mut sums = vec![[f64x8::splat(simd, 0.0); ROWS]; batches.len()];
    // Each member's mean distance to its own cluster, and to the nearest other one.
    let mut means = vec![(f64::NAN, f64::INFINITY); members.len()];
    for cluster in &panel.clusters {
        sums.fill([f64x8::splat(simd, 0.0); ROWS]);
        for block in cluster.blocks.clone() {
            if block % 256 == 255 {
                ctx.check()?;
            }
            let weights = f64x8::from_slice(simd, &panel.weights[block]);
            for (batch, sums) in batches.iter().zip(&mut sums) {
                let distances = panel.distances(simd, batch, block);
                for nth in 0..ROWS {
                    sums[nth] = distances[nth].mul_add(weights, sums[nth]);
                }
            }
        }
        for ((member, sum), (own, other)) in members.iter().zip(sums.as_flattened()).zip(&mut means)
        {
            if member.cluster == cluster.label {
                let copies = (panel.data.weight(member.row) - 1.0).max(0.0);
                *own = sum.reduce_sum() / (cluster.weight - member.weight + copies);
            } else {
                *other = other.min(sum.reduce_sum() / cluster.weight);
            }
        }
    }
    // A row that is alone in its cluster, or at no distance from any other, scores zero.
    let scores = means.iter().map(|&(own, other)| (other - own) / own.max(other));
    Ok(scores.zip(members).filter(|(s, _)| s.is_finite()).map(|(s, member)| s * member.vote).sum())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{blobs, cases};
    use crate::{kernels, survey};

    fn naive(data: &Data, labels: &[u32], metric: Metric) -> f64 {
        let points = data.gather(0..data.len());
        let ruler = Ruler::new(metric, data, &points);
        let score = |row: usize| {
            let mean_to = |cluster: u32| {
                let others = (0..data.len()).filter(|&to| labels[to] == cluster && to != row);
                let all: Vec<_> = others.map(|to| ruler.distance(points.row(row), to)).collect();
                all.iter().sum::<f64>() / all.len() as f64
            };
            let own = mean_to(labels[row]);
            let other = (0..8).filter(|&c| c != labels[row]).map(mean_to).fold(f64::MAX, f64::min);
            if own.is_nan() { 0.0 } else { (other - own) / own.max(other) }
        };
        (0..data.len()).map(score).sum::<f64>() / data.len() as f64
    }

    proptest! {
        #![proptest_config(cases(48))]

        #[test]
        fn the_exact_silhouette_is_that_of_the_repeated_rows(
            seed: u64, rows in 2..50usize, dims in 2..20usize, k in 2..8usize, metric in 0..4usize,
        ) {
            use Metric::*;
            let metric = [Euclidean, Cosine, Manhattan, Haversine][metric];
            let (ctx, rng) = (Context::new(2, None), &mut sampling::rng(seed));
            let points = blobs(rng, rows, if metric == Haversine { 2 } else { dims }, k, 9.0);
            let norms = survey::inverse_norms(&ctx, &points.as_data()).unwrap();
            let weights: Vec<_> = (0..rows).map(|row| ((row + 1) % 3) as f64).collect();
            let mut data = points.as_data().with_weights(Some(&weights));
            if metric == Cosine {
                data = data.with_unit_rows(&norms);
            }
            let repeats = || (0..rows).flat_map(|row| vec![row; weights[row] as usize]);
            let label = |row: usize| (row % k) as u32;
            let repeated_labels: Vec<_> = repeats().map(label).collect();
            let expected = naive(&data.gather(repeats()).as_data(), &repeated_labels, metric);
            let labels: Vec<_> = (0..rows).map(label).collect();
            for (_, level) in kernels::available_levels() {
                let ctx = ctx.clone().with_level(level);
                let found = silhouette(&ctx, &data, &labels, metric, rows, rng).unwrap();
                prop_assert!((found - expected).abs() < 1e-9, "{found} is not {expected}");
            }
        }
    }

    #[test]
    fn a_sample_is_close_and_the_same_on_any_number_of_threads() {
        let points = blobs(&mut sampling::rng(1), 3000, 3, 5, 9.0);
        let labels: Vec<_> = (0..3000).map(|row| row % 5).collect();
        let on = |threads, size| {
            let (ctx, rng) = (Context::new(threads, None), &mut sampling::rng(2));
            silhouette(&ctx, &points.as_data(), &labels, Metric::Euclidean, size, rng).unwrap()
        };
        assert_eq!(on(1, 1000), on(7, 1000));
        assert!((on(2, 1000) - on(2, 3000)).abs() < 0.02);
    }

    #[test]
    fn a_spread_names_the_first_nearest_row_that_has_weight() {
        let points = Matrix::new(vec![0.0, 3.0, -1.0, 1.0], 1);
        let data = points.as_data().with_weights(Some(&[0.0, 2.0, 1.0, 1.0]));
        let (ctx, centers) = (Context::new(1, None), Matrix::new(vec![0.0, 9.0], 1));
        let found = spreads(&ctx, &data, &centers, &[0; 4], Metric::Euclidean).unwrap();
        let expected = Spread { distances: 8.0, squares: 20.0, nearest: Some((1.0, 2)) };
        assert_eq!(found, [expected, Spread::EMPTY]);
    }
}
