//! Finds the number of clusters.
//!
//! The data is over-segmented into subclusters, which are merged unless the density has a valley
//! between them. Each cluster is then searched in the same way, at its own scale.

pub(crate) mod bounding_box;
mod cylinder;
pub(crate) mod group;
mod merge;
mod mixture;
mod reassign;
mod rounding;
pub(crate) mod sample;
pub(crate) mod shape;
pub(crate) mod split_join;
pub(crate) mod validity;
pub(crate) mod valley;

use rand::RngExt;

use self::group::Group;
use self::merge::{Stage, merge};
pub(crate) use self::reassign::seeded_subclusters;
use self::reassign::{Splitter, outlier_clusters, reassign};
use self::sample::{NormalizedSample, default_size};
use crate::data::sampling;
use crate::math::quantile::quantile;
use crate::math::squared_distance;
use crate::nearest::nearest;
use crate::{Context, Data, Matrix, Result, Rng};

/// How many times the search recurses into the clusters found.
const MAX_DEPTH: usize = 4;
/// The overall mean lies within this many standard deviations of a group of background noise.
const MAX_NOISE_OFFSET: f64 = 3.0;

/// Merges the `candidates` that no valley in `data` separates, and returns the remaining centres,
/// heaviest first. Large data is sampled.
pub fn merge_inseparable(ctx: &Context, data: &Data, candidates: &Matrix) -> Result<Matrix> {
    let sample = NormalizedSample::draw(ctx, data, default_size(data), &mut sampling::rng(0))?;
    let (labels, _) = nearest(ctx, &sample.all.as_data(), &sample.to_sample(candidates.clone()))?;
    let mut groups = merge(ctx, sample.all.split(&labels), Stage::Subclusters)?;
    groups = split_mixtures(ctx, confirm(ctx, groups)?, &mut sampling::rng(0))?.groups;
    groups.sort_by(|a, b| b.core_weight.total_cmp(&a.core_weight));
    Ok(sample.centers_with_outliers(&groups))
}

/// The clusters that valleys separate, starting from the subclusters in `labels`.
pub(crate) fn find_clusters(
    ctx: &Context,
    all: &Group,
    labels: &[u32],
    oversegment: Splitter,
    rng: &mut Rng,
) -> Result<Vec<Group>> {
    let (inner, cost) = (ctx.quiet(), 100 * all.pass_cost());
    let mut groups = reassign(&inner, merge(&inner, all.split(labels), Stage::Subclusters)?, &[])?;
    let seeds = outlier_clusters(&inner, &groups, oversegment, rng)?;
    if !seeds.is_empty() {
        groups = merge(&inner, reassign(&inner, groups, &seeds)?, Stage::Subclusters)?;
    }
    for depth in 0..MAX_DEPTH {
        ctx.report(depth + 1, MAX_DEPTH + 1)?;
        let (before, seed) = (groups.len(), rng.random::<u64>());
        let searched = ctx.map(groups.into_iter().enumerate(), cost, |(index, group)| {
            if !group.is_searched {
                let labels = oversegment(&inner, &group, &mut sampling::rng(seed ^ index as u64))?;
                let parts = merge(&inner, group.split(&labels), Stage::Subclusters)?;
                if parts.len() > 1 {
                    return Ok(parts);
                }
            }
            Ok(vec![Group { is_searched: true, ..group }])
        })?;
        groups = searched.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        if groups.len() > before {
            // Searched in isolation, rows from the edge of a neighbour can look like a cluster.
            groups = merge(&inner, reassign(&inner, groups, &[])?, Stage::Subclusters)?;
        }
        if groups.len() <= before {
            break;
        }
    }
    confirm(&inner, groups)
}

/// Checks marginal valleys by a likelihood ratio, and drops background noise.
fn confirm(ctx: &Context, groups: Vec<Group>) -> Result<Vec<Group>> {
    let before = groups.len();
    let mut groups = merge(ctx, reassign(ctx, groups, &[])?, Stage::Clusters)?;
    if groups.len() < before {
        groups = reassign(ctx, groups, &[])?;
    }
    Ok(without_background(groups))
}

/// Splits the groups that have too few rows to show a valley, but that a mixture explains better.
pub(crate) fn split_mixtures(ctx: &Context, groups: Vec<Group>, rng: &mut Rng) -> Result<Clusters> {
    let seed = rng.random::<u64>();
    let cost = 50 * groups.iter().map(Group::pass_cost).sum::<usize>();
    let splits = ctx.map(0..groups.len(), cost, |index| {
        mixture::try_split(ctx, &groups, index, &mut sampling::rng(seed ^ index as u64))
    })?;
    let mut found = Clusters { groups: Vec::new(), mixture_gain: None };
    for (group, split) in groups.into_iter().zip(splits) {
        match split? {
            Some((parts, gain)) => {
                found.groups.extend(parts);
                found.mixture_gain = Some(found.mixture_gain.map_or(gain, |min| gain.min(min)));
            }
            None => found.groups.push(group),
        }
    }
    Ok(found)
}

pub(crate) struct Clusters {
    pub groups: Vec<Group>,
    /// If mixtures split any groups, the smallest gain in log-likelihood.
    pub mixture_gain: Option<f64>,
}

/// Drops groups that are scattered noise: light, far more diffuse than the typical cluster, about as
/// wide as the whole data, and spread around it. In many dimensions such noise projects to a peak
/// of its own.
fn without_background(mut groups: Vec<Group>) -> Vec<Group> {
    let mut spreads: Vec<_> = groups.iter().map(|group| (group.spread, group.weight())).collect();
    let total: f64 = spreads.iter().map(|spread| spread.1).sum();
    let typical = quantile(&mut spreads, 0.75);
    let centers = group::centers(&groups);
    let weights = || groups.iter().map(|group| group.core_weight).enumerate();
    let (mean, core_weight) = group::mean(&centers, weights());
    let offset = |(c, weight)| weight * squared_distance(centers.row(c), &mean);
    let extent = typical + weights().map(offset).sum::<f64>() / core_weight;
    // The spread is a sum over all columns, but the offset lies along one direction.
    let is_off_center = |group: &Group| {
        let variance = group.spread / mean.len() as f64;
        squared_distance(&group.center, &mean) > MAX_NOISE_OFFSET.powi(2) * variance
    };
    groups.retain(|group| {
        typical == 0.0
            || group.weight() > 0.2 * total
            || group.spread <= (3.0 * typical).max(0.5 * extent)
            || is_off_center(group)
    });
    groups
}
