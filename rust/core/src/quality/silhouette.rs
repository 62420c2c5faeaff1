//! The silhouette: how much nearer each row is to its own cluster than to the next.

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::members::{MIN_PER_CLUSTER, Member, draw_members};
use crate::metric::pairwise::{BLOCK_ROWS, LANES, Lanes, PairwiseDistances};
use crate::{Context, Data, Metric, Result, Rng, memory};

/// Tiles of rows that are scored together, and so share one reading of the others.
const MIN_TILES_PER_TASK: usize = 4;

/// The weighted mean silhouette (Rousseeuw, 1987); NaN unless two clusters have rows.
///
/// Up to `size` rows, all pairs are measured, in `f32`. Past that, about `size` rows are scored
/// against a sample that holds rows of every cluster. An integer weight counts as that many copies
/// of the row. Labels are below `k`.
pub fn silhouette(
    ctx: &Context,
    data: &Data,
    (labels, k): (&[u32], usize),
    metric: &dyn Metric,
    size: usize,
    rng: &mut Rng,
) -> Result<f64> {
    metric.check_shape(data)?;
    let mut members = draw_members(ctx, data, (labels, k), size, MIN_PER_CLUSTER, rng)?;
    members.sort_by_key(|member| member.cluster);
    let clusters: Vec<&[Member]> = members.chunk_by(|a, b| a.cluster == b.cluster).collect();
    if clusters.len() < 2 {
        return Ok(f64::NAN);
    }
    let rows = || Some(members.iter().map(|member| member.row).collect());
    let unit = typical_distance(data, metric, &members)?;
    let exact = PairwiseDistances::exact(ctx, data, metric, rows(), unit)?;
    let rounded = PairwiseDistances::rounded(ctx, data, metric, rows())?;
    let fastest = rounded.as_ref().unwrap_or(&exact);
    let grouped = ClusterMembers::new(data, &members, &clusters);
    let scored: Vec<u32> =
        (0..).zip(&members).filter(|(_, m)| m.score_weight > 0.0).map(|(at, _)| at).collect();
    let cost = scored.len() * members.len() / LANES * fastest.line_cost;
    let batch = LANES * fastest.min_tiles().max(MIN_TILES_PER_TASK);
    let parts = ctx.map(scored.chunks(batch).enumerate(), cost, |(nth, scored)| {
        ctx.report(nth * batch, members.len())?;
        let mut means = grouped.means(ctx, fastest, scored)?;
        let is_precise = |(&at, &(own, other)): (&u32, &(f64, f64))| {
            fastest.is_precise([(at, 1.0)].into_iter(), own.max(other))
        };
        if !scored.iter().zip(&means).all(is_precise) {
            means = grouped.means(ctx, &exact, scored)?;
        }
        // A row that is alone in its cluster, or at no distance from any other, scores zero.
        let scores = means.iter().map(|&(own, other)| (other - own) / own.max(other));
        let finite = scores.zip(scored).filter(|(score, _)| score.is_finite());
        Ok(finite.map(|(score, &at)| score * members[at as usize].score_weight).sum::<f64>())
    })?;
    let total_weight: f64 = members.iter().map(|member| member.score_weight).sum();
    Ok(parts.into_iter().sum::<Result<f64>>()? / total_weight)
}

/// The median of the positive distances among a few members.
fn typical_distance(data: &Data, metric: &dyn Metric, members: &[Member]) -> Result<f64> {
    let rows: Vec<_> = members.iter().step_by(members.len().div_ceil(8)).map(|m| m.row).collect();
    let mut distances = memory::zeros(rows.len() * rows.len());
    let centers = metric.centers_at(data, rows.iter().copied());
    metric.distances(data, &rows, &centers, &mut distances)?;
    distances.retain(|&distance| distance > 0.0);
    distances.sort_by(f64::total_cmp);
    Ok(distances.get(distances.len() / 2).copied().unwrap_or(1.0))
}

/// The members that each row is measured against, cluster by cluster.
struct ClusterMembers<'a> {
    data: &'a Data<'a>,
    members: &'a [Member],
    /// Each cluster's positions among the members, and its weight.
    clusters: Vec<(Vec<u32>, f64)>,
    /// Each member's share of its cluster's weight.
    shares: Vec<f32>,
}

impl<'a> ClusterMembers<'a> {
    fn new(data: &'a Data<'a>, members: &'a [Member], clusters: &[&[Member]]) -> Self {
        let mut grouped = Self { data, members, clusters: Vec::new(), shares: Vec::new() };
        for cluster in clusters {
            let weight: f64 = cluster.iter().map(|member| member.weight).sum();
            let positions = (grouped.shares.len() as u32..).take(cluster.len());
            grouped.clusters.push((positions.collect(), weight));
            grouped.shares.extend(cluster.iter().map(|member| (member.weight / weight) as f32));
        }
        grouped
    }

    /// For each of `scored`, the mean distances to its own cluster and to the nearest other one.
    fn means(
        &self,
        ctx: &Context,
        distances: &PairwiseDistances,
        scored: &[u32],
    ) -> Result<Vec<(f64, f64)>> {
        let tiles: Vec<_> =
            scored.chunks(LANES).map(|at| distances.tile(at.iter().copied())).collect();
        let mut means = vec![(f64::NAN, f64::INFINITY); scored.len()];
        let (rows, level) = (distances.block_rows(tiles.len()), distances.level());
        let (mut buffer, mut sums) = ([Lanes::default(); BLOCK_ROWS], Vec::new());
        for (positions, weight) in &self.clusters {
            sums.clear();
            sums.resize(tiles.len(), [0.0; LANES]);
            for (nth, block) in positions.chunks(rows).enumerate() {
                if nth % 64 == 63 {
                    ctx.check()?;
                }
                let tiles = tiles.iter().enumerate();
                distances.for_each_tile(block, tiles, &mut buffer, |tile, first, lines| {
                    let shares = &self.shares[block[first] as usize..];
                    dispatch!(level, simd => add_weighted(simd, lines, shares, &mut sums[tile]));
                })?;
            }
            let label = self.members[positions[0] as usize].cluster;
            for ((&at, &mean), (own, other)) in
                scored.iter().zip(sums.as_flattened()).zip(&mut means)
            {
                let member = self.members[at as usize];
                if member.cluster == label {
                    let copies = (self.data.weight(member.row) - 1.0).max(0.0);
                    *own = mean * weight / (weight - member.weight + copies);
                } else {
                    *other = other.min(mean);
                }
            }
        }
        Ok(means)
    }
}

#[inline(always)]
fn add_weighted<S: Simd>(simd: S, lines: &[Lanes], weights: &[f32], totals: &mut [f64; LANES]) {
    let mut sum = f32x16::splat(simd, 0.0);
    for (line, &weight) in lines.iter().zip(weights) {
        sum += f32x16::load_array_ref(simd, &line.0) * weight;
    }
    totals.iter_mut().zip(sum.to_array()).for_each(|(total, sum)| *total += f64::from(sum));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Matrix;
    use crate::data::sampling;
    use crate::math::squared_distance;
    use crate::metric::by_name;
    use crate::metric::tests::{all_metrics, example};
    use crate::runtime::simd;
    use crate::testing::{blobs, cases};

    /// The silhouette of `rows`, which may repeat.
    fn naive(rows: &[usize], labels: &[u32], distance: impl Fn(usize, usize) -> f64) -> f64 {
        let score = |(at, &row): (usize, &usize)| {
            let mean_to = |cluster: u32| {
                let others = (0..rows.len()).filter(|&to| labels[rows[to]] == cluster && to != at);
                let all: Vec<_> = others.map(|to| distance(row, rows[to])).collect();
                all.iter().sum::<f64>() / all.len() as f64
            };
            let own = mean_to(labels[row]);
            let other = (0..9).filter(|&c| c != labels[row]).map(mean_to).fold(f64::MAX, f64::min);
            if own.is_nan() { 0.0 } else { (other - own) / own.max(other) }
        };
        rows.iter().enumerate().map(score).sum::<f64>() / rows.len() as f64
    }

    fn euclidean(points: &Matrix, labels: &[u32], threads: usize, size: usize) -> f64 {
        let (ctx, metric) = (Context::new(threads, None), by_name("euclidean").unwrap());
        silhouette(&ctx, &points.as_data(), (labels, 9), &*metric, size, &mut sampling::rng(2))
            .unwrap()
    }

    proptest! {
        #![proptest_config(cases(16))]

        #[test]
        fn the_exact_silhouette_is_that_of_the_repeated_rows(
            seed: u64, rows in 2..90usize, dims in 2..20usize, k in 2..8usize,
        ) {
            let weights: Vec<_> = (0..rows).map(|row| ((row + 1) % 3) as f64).collect();
            let repeats: Vec<_> = (0..rows).flat_map(|at| vec![at; weights[at] as usize]).collect();
            let labels: Vec<_> = (0..rows).map(|row| (row % k) as u32).collect();
            for metric in all_metrics() {
                let rng = &mut sampling::rng(seed);
                let (points, exact) = example(&*metric, rng, (rows, dims, k));
                let data = points.as_data().with_weights(Some(&weights));
                let expected = naive(&repeats, &labels, |a, b| exact.row(a)[b]);
                for (_, level) in simd::available_levels() {
                    let ctx = Context::new(1, None).with_level(level);
                    let found = silhouette(&ctx, &data, (&labels, k), &*metric, rows, rng).unwrap();
                    prop_assert!((found - expected).abs() < 1e-5, "{metric:?} gave {found}");
                }
            }
        }
    }

    #[test]
    fn tiny_neighbouring_clusters_far_from_the_rest_are_told_apart() {
        let mut points = blobs(&mut sampling::rng(1), 90, 2, 9, 9.0);
        let labels: Vec<_> = (0..90).map(|row| row % 9).collect();
        for row in (0..90).filter(|row| row % 9 < 2) {
            points.row_mut(row).iter_mut().for_each(|value| *value = 1e3 + 1e-6 * *value);
        }
        let distance = |a, b| squared_distance(points.row(a), points.row(b)).sqrt();
        let expected = naive(&Vec::from_iter(0..90), &labels, distance);
        assert!((euclidean(&points, &labels, 1, 90) - expected).abs() < 1e-6);
    }

    #[test]
    fn a_sample_is_close_and_the_same_on_any_number_of_threads() {
        let points = blobs(&mut sampling::rng(1), 3000, 3, 5, 9.0);
        let labels: Vec<_> = (0..3000).map(|row| row % 5).collect();
        let on = |threads, size| euclidean(&points, &labels, threads, size);
        assert_eq!(on(1, 1000), on(7, 1000));
        assert!((on(2, 1000) - on(2, 3000)).abs() < 0.02);
    }
}
