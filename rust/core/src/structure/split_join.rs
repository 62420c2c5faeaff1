//! Changes the number of groups by one.

use super::cylinder::{CenterGraph, test_valleys};
use super::group::{Group, centers};
use crate::data::axes::Axes;
use crate::kmeans::ward::merge_cost;
use crate::{Context, Result};

/// The weakest valley is sought among this many of the pairs that are closest for their size.
const TESTED_PAIRS: usize = 4;

/// Cuts the group with the most squared error across its longest axis, and puts the halves last.
/// Returns `false` if no group can be cut.
pub fn split_widest(ctx: &Context, groups: &mut Vec<Group>) -> Result<bool> {
    let error = |group: &Group| group.core_weight * group.spread.max(1e-12 * group.radius.powi(2));
    let widest = (0..groups.len()).max_by(|&a, &b| error(&groups[a]).total_cmp(&error(&groups[b])));
    let Some(widest) = widest else { return Ok(false) };
    let group = &groups[widest];
    let along = Axes::of(ctx, &group.points, &group.robust_weights(), 1)?.project(&group.points);
    let halves = group.split(&Vec::from_iter(along.values().iter().map(|&at| u32::from(at > 0.0))));
    if halves.len() < 2 {
        return Ok(false);
    }
    groups.swap_remove(widest);
    groups.extend(halves);
    Ok(true)
}

/// The strength of the valley between the last two groups.
pub fn test_last_valley(ctx: &Context, groups: &[Group]) -> Result<f64> {
    let pair = (groups.len() - 2, groups.len() - 1);
    Ok(test_valleys(ctx, groups, &CenterGraph::of(ctx, groups)?, &[pair])?[0])
}

/// Joins the neighbours with the weakest valley between them, and returns its strength.
pub fn join_weakest(ctx: &Context, groups: &mut Vec<Group>) -> Result<f64> {
    let graph = CenterGraph::of(ctx, groups)?;
    let mut pairs = graph.nearest_pairs();
    let separation =
        |&(a, b): &(usize, usize)| graph.square(a, b) / (groups[a].spread + groups[b].spread);
    pairs.sort_by(|p, q| separation(p).total_cmp(&separation(q)));
    pairs.truncate(TESTED_PAIRS);
    let tested = test_valleys(ctx, groups, &graph, &pairs)?.into_iter().zip(pairs);
    let (strength, pair) = tested.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.0, (0, 1)));
    join(groups, pair);
    Ok(strength)
}

/// Joins the two groups whose union adds least to the squared error (Ward's criterion).
pub fn join_by_ward(groups: &mut Vec<Group>) {
    let (centers, sizes) = (centers(groups), Vec::from_iter(groups.iter().map(|g| g.core_weight)));
    let pairs = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
    let costs = pairs.map(|(a, b)| (merge_cost(&centers, &sizes, a, b), (a, b)));
    if let Some((_, pair)) = costs.min_by(|p, q| p.0.total_cmp(&q.0)) {
        join(groups, pair);
    }
}

fn join(groups: &mut Vec<Group>, (first, last): (usize, usize)) {
    let other = groups.swap_remove(last);
    groups[first].absorb(vec![other]);
}
