//! How many clusters the data holds.
//!
//! The data is cut into too many pieces, and pieces are joined unless the density dips between
//! them. Each cluster is then searched again on its own, at its own scale.

mod corridor;
pub(crate) mod group;
pub(crate) mod indices;
pub(crate) mod ladder;
mod lattice;
mod merge;
mod mixture;
mod regroup;
pub(crate) mod sample;
pub(crate) mod shape;
pub(crate) mod valley;

use rand::RngExt;

use self::group::Group;
use self::merge::{Stage, merge};
pub(crate) use self::regroup::pieces_around;
use self::regroup::{Cutter, strays, tidy};
use self::sample::Sample;
use crate::data::sampling;
use crate::math::quantile::quantile;
use crate::math::squared_distance;
use crate::nearest::nearest;
use crate::{Context, Data, Matrix, Result, Rng};

/// How many times the clusters found are searched for more.
const DEPTH: usize = 4;
/// Background has the middle of the data within this many of its own standard deviations.
const ASIDE: f64 = 3.0;

/// Merges the `candidates` that no valley in `data` separates. Returns the centres of what is left,
/// heaviest first. Large data is judged by a sample.
pub fn merge_inseparable(ctx: &Context, data: &Data, candidates: &Matrix) -> Result<Matrix> {
    let sample = Sample::draw(ctx, data, sample::usual_size(data), &mut sampling::rng(0))?;
    let (labels, _) = nearest(ctx, &sample.all.as_data(), &sample.to_sample(candidates.clone()))?;
    let mut groups = merge(ctx, sample.all.split(&labels), Stage::Pieces)?;
    groups = with_mixtures(ctx, confirm(ctx, groups)?, &mut sampling::rng(0))?.groups;
    groups.sort_by(|a, b| b.core_weight.total_cmp(&a.core_weight));
    Ok(sample.centers_with_outliers(&groups))
}

/// The clusters that valleys separate, starting from the pieces that `labels` name.
pub(crate) fn discover(
    ctx: &Context,
    all: &Group,
    labels: &[u32],
    cut: Cutter,
    rng: &mut Rng,
) -> Result<Vec<Group>> {
    let (inner, cost) = (ctx.quiet(), 100 * all.len() * all.as_data().row_cost());
    let mut groups = tidy(&inner, merge(&inner, all.split(labels), Stage::Pieces)?, &[])?;
    let seeds = strays(&inner, &groups, cut, rng)?;
    if !seeds.is_empty() {
        groups = merge(&inner, tidy(&inner, groups, &seeds)?, Stage::Pieces)?;
    }
    for depth in 0..DEPTH {
        ctx.report(depth + 1, DEPTH + 1)?;
        let (before, seed) = (groups.len(), rng.random::<u64>());
        let searched = ctx.map(groups.into_iter().enumerate(), cost, |(index, group)| {
            if !group.settled {
                let labels = cut(&inner, &group, &mut sampling::rng(seed ^ index as u64))?;
                let parts = merge(&inner, group.split(&labels), Stage::Pieces)?;
                if parts.len() > 1 {
                    return Ok(parts);
                }
            }
            Ok(vec![Group { settled: true, ..group }])
        })?;
        groups = searched.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        if groups.len() > before {
            // Seen alone, the edge of a neighbour can pass for a cluster.
            groups = merge(&inner, tidy(&inner, groups, &[])?, Stage::Pieces)?;
        }
        if groups.len() <= before {
            break;
        }
    }
    confirm(&inner, groups)
}

/// Takes a second opinion on valleys that are barely there, and drops the background.
fn confirm(ctx: &Context, groups: Vec<Group>) -> Result<Vec<Group>> {
    let before = groups.len();
    let mut groups = merge(ctx, tidy(ctx, groups, &[])?, Stage::Clusters)?;
    if groups.len() < before {
        groups = tidy(ctx, groups, &[])?;
    }
    Ok(without_background(groups))
}

/// Splits the groups that have too few rows to show a valley, but that a mixture explains better.
pub(crate) fn with_mixtures(ctx: &Context, groups: Vec<Group>, rng: &mut Rng) -> Result<Found> {
    let seed = rng.random::<u64>();
    let cost = groups.iter().map(|group| 50 * group.len() * group.as_data().row_cost()).sum();
    let opinions = ctx.map(0..groups.len(), cost, |index| {
        mixture::second_opinion(ctx, &groups, index, &mut sampling::rng(seed ^ index as u64))
    })?;
    let mut found = Found { groups: Vec::new(), mixture_gain: None };
    for (group, opinion) in groups.into_iter().zip(opinions) {
        match opinion? {
            Some((parts, gain)) => {
                found.groups.extend(parts);
                found.mixture_gain = Some(found.mixture_gain.map_or(gain, |least| gain.min(least)));
            }
            None => found.groups.push(group),
        }
    }
    Ok(found)
}

pub(crate) struct Found {
    pub groups: Vec<Group>,
    /// If the second opinion split any groups, the least log-likelihood that one gained by it.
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
    let (middle, core_weight) = group::mean(&centers, weights());
    let offset = |(c, weight)| weight * squared_distance(centers.row(c), &middle);
    let extent = typical + weights().map(offset).sum::<f64>() / core_weight;
    // The spread adds up over the columns, but only one line leads to the middle.
    let lies_aside = |group: &Group| {
        let variance = group.spread / middle.len() as f64;
        squared_distance(&group.center, &middle) > ASIDE * ASIDE * variance
    };
    groups.retain(|group| {
        typical == 0.0
            || group.weight() > 0.2 * total
            || group.spread <= (3.0 * typical).max(0.5 * extent)
            || lies_aside(group)
    });
    groups
}
