//! The silhouette: how much nearer each row is to its own cluster than to the next.

use fearless_simd::{dispatch, f32x16, prelude::*};

use super::members::{LEAST_PER_CLUSTER, Member, draw_members};
use crate::metric::CenterDistances;
use crate::metric::pairwise::{BLOCK, LANES, Lanes, PairwiseDistances};
use crate::runtime::error::require;
use crate::{Context, Data, Metric, Result, Rng};

/// Rows that are scored together, and so share one reading of the others.
const BATCH: usize = 4 * LANES;

/// The weighted mean silhouette (Rousseeuw, 1987); NaN unless two clusters have rows.
///
/// Up to `size` rows, all pairs are measured, in `f32`. Past that, about `size` rows are scored against a sample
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
    let mut members = draw_members(ctx, data, labels, size, LEAST_PER_CLUSTER, rng)?;
    members.sort_by_key(|member| member.cluster);
    let clusters: Vec<&[Member]> = members.chunk_by(|a, b| a.cluster == b.cluster).collect();
    if clusters.len() < 2 {
        return Ok(f64::NAN);
    }
    let rows = || Some(members.iter().map(|member| member.row).collect());
    let wide = PairwiseDistances::wide(
        ctx,
        data,
        metric,
        rows(),
        typical_distance(data, metric, &members),
    )?;
    let narrow = (metric != Metric::Precomputed)
        .then(|| PairwiseDistances::narrow(ctx, data, metric, rows()));
    let narrow = narrow.transpose()?;
    let sample = Sample::new(data, &members, &clusters);
    let voters: Vec<u32> =
        (0..).zip(&members).filter(|(_, m)| m.vote > 0.0).map(|(at, _)| at).collect();
    let cost = voters.len() * members.len() / LANES * narrow.as_ref().unwrap_or(&wide).line_cost();
    let parts = ctx.map(voters.chunks(BATCH).enumerate(), cost, |(nth, voters)| {
        ctx.report(nth * BATCH, members.len())?;
        let mut means = sample.means(ctx, narrow.as_ref().unwrap_or(&wide), voters)?;
        let is_blurred = |space: &PairwiseDistances| {
            let mut pairs = voters.iter().zip(&means);
            pairs.any(|(&at, (own, other))| {
                !space.resolves([(at, 1.0)].into_iter(), own.max(*other))
            })
        };
        if narrow.as_ref().is_some_and(is_blurred) {
            means = sample.means(ctx, &wide, voters)?;
        }
        // A row that is alone in its cluster, or at no distance from any other, scores zero.
        let scores = means.iter().map(|&(own, other)| (other - own) / own.max(other));
        let scored = scores.zip(voters).filter(|(score, _)| score.is_finite());
        Ok(scored.map(|(score, &at)| score * members[at as usize].vote).sum::<f64>())
    })?;
    let votes: f64 = members.iter().map(|member| member.vote).sum();
    Ok(parts.into_iter().sum::<Result<f64>>()? / votes)
}

fn typical_distance(data: &Data, metric: Metric, members: &[Member]) -> f64 {
    let points = data.gather(members.iter().step_by(members.len().div_ceil(8)).map(|m| m.row));
    let ruler = CenterDistances::new(metric, data, &points);
    let pairs = points.rows().flat_map(|point| (0..points.len()).map(move |other| (point, other)));
    let mut distances: Vec<f64> =
        pairs.map(|(point, other)| ruler.distance(point, other)).filter(|&d| d > 0.0).collect();
    distances.sort_by(f64::total_cmp);
    distances.get(distances.len() / 2).copied().unwrap_or(1.0)
}

/// The members, cluster by cluster, as what each row is measured against.
struct Sample<'a> {
    data: &'a Data<'a>,
    members: &'a [Member],
    /// Each cluster's positions among the members, and its weight.
    clusters: Vec<(Vec<u32>, f64)>,
    /// Each member's share of its cluster's weight.
    shares: Vec<f32>,
}

impl<'a> Sample<'a> {
    fn new(data: &'a Data<'a>, members: &'a [Member], clusters: &[&[Member]]) -> Self {
        let mut sample = Self { data, members, clusters: Vec::new(), shares: Vec::new() };
        for cluster in clusters {
            let weight: f64 = cluster.iter().map(|member| member.weight).sum();
            let positions = (sample.shares.len() as u32..).take(cluster.len());
            sample.clusters.push((positions.collect(), weight));
            sample.shares.extend(cluster.iter().map(|member| (member.weight / weight) as f32));
        }
        sample
    }

    /// Each voter's mean distance to its own cluster, and to the nearest other one.
    fn means(
        &self,
        ctx: &Context,
        space: &PairwiseDistances,
        voters: &[u32],
    ) -> Result<Vec<(f64, f64)>> {
        let tiles: Vec<_> = voters.chunks(LANES).map(|at| space.tile(at.iter().copied())).collect();
        let mut means = vec![(f64::NAN, f64::INFINITY); voters.len()];
        let mut lines = [Lanes::default(); BLOCK];
        for (positions, weight) in &self.clusters {
            let mut sums = [0.0; BATCH];
            for (nth, block) in positions.chunks(BLOCK).enumerate() {
                if nth % 64 == 63 {
                    ctx.check()?;
                }
                let shares = &self.shares[block[0] as usize..][..block.len()];
                for (tile, sums) in tiles.iter().zip(sums.chunks_exact_mut(LANES)) {
                    space.measure(tile, block, &mut lines);
                    let part = dispatch!(space.level(), simd => weighted_sum(simd, &lines, shares));
                    sums.iter_mut().zip(part).for_each(|(sum, part)| *sum += f64::from(part));
                }
            }
            let label = self.members[positions[0] as usize].cluster;
            for ((&at, mean), (own, other)) in voters.iter().zip(sums).zip(&mut means) {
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
fn weighted_sum<S: Simd>(simd: S, lines: &[Lanes], weights: &[f32]) -> [f32; LANES] {
    let mut sum = f32x16::splat(simd, 0.0);
    for (line, &weight) in lines.iter().zip(weights) {
        sum += f32x16::load_array_ref(simd, &line.0) * weight;
    }
    sum.to_array()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::checks;
    use crate::data::sampling;
    use crate::runtime::simd;
    use crate::testing::{blobs, cases};

    fn naive(data: &Data, labels: &[u32], metric: Metric) -> f64 {
        let points = data.gather(0..data.len());
        let ruler = CenterDistances::new(metric, data, &points);
        let score = |row: usize| {
            let mean_to = |cluster: u32| {
                let others = (0..data.len()).filter(|&to| labels[to] == cluster && to != row);
                let all: Vec<_> = others.map(|to| ruler.distance(points.row(row), to)).collect();
                all.iter().sum::<f64>() / all.len() as f64
            };
            let own = mean_to(labels[row]);
            let other = (0..9).filter(|&c| c != labels[row]).map(mean_to).fold(f64::MAX, f64::min);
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
            let norms = checks::inverse_norms(&ctx, &points.as_data()).unwrap();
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
            for (_, level) in simd::available_levels() {
                let ctx = ctx.clone().with_level(level);
                let found = silhouette(&ctx, &data, &labels, metric, rows, rng).unwrap();
                prop_assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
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
        let (ctx, data, rng) = (Context::new(1, None), points.as_data(), &mut sampling::rng(2));
        let found = silhouette(&ctx, &data, &labels, Metric::Euclidean, 90, rng).unwrap();
        assert!((found - naive(&data, &labels, Metric::Euclidean)).abs() < 1e-6);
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
}
