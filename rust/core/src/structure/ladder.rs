//! One cluster more, or one fewer.

use super::corridor::{Layout, strengths};
use super::group::Group;
use crate::data::axes::Axes;
use crate::math::squared_distance;
use crate::{Context, Result};

/// The weakest valley is sought among this many of the pairs that are closest for their size.
const SUSPECTS: usize = 4;

/// Cuts the group with the most squared error across its longest axis, and puts the halves last.
/// Returns `false` if no group can be cut.
pub fn split_widest(ctx: &Context, groups: &mut Vec<Group>) -> Result<bool> {
    let error = |group: &Group| group.core_weight * group.spread.max(1e-12 * group.reach.powi(2));
    let widest = (0..groups.len()).max_by(|&a, &b| error(&groups[a]).total_cmp(&error(&groups[b])));
    let Some(widest) = widest else { return Ok(false) };
    let group = &groups[widest];
    let along = Axes::of(ctx, &group.points, &group.tempered_weights(), 1)?.project(&group.points);
    let halves = group.split(&Vec::from_iter(along.values().iter().map(|&at| u32::from(at > 0.0))));
    if halves.len() < 2 {
        return Ok(false);
    }
    groups.swap_remove(widest);
    groups.extend(halves);
    Ok(true)
}

/// The strength of the valley between the last two groups.
pub fn last_valley(ctx: &Context, groups: &[Group]) -> Result<f64> {
    let pair = (groups.len() - 2, groups.len() - 1);
    Ok(strengths(ctx, groups, &Layout::of(ctx, groups)?, &[pair])?[0])
}

/// Joins the neighbours with the weakest valley between them, and returns its strength.
pub fn join_weakest(ctx: &Context, groups: &mut Vec<Group>) -> Result<f64> {
    let layout = Layout::of(ctx, groups)?;
    let mut pairs = layout.nearest_pairs();
    let apart = |&(a, b): &(usize, usize)| layout.gap(a, b) / (groups[a].spread + groups[b].spread);
    pairs.sort_by(|p, q| apart(p).total_cmp(&apart(q)));
    pairs.truncate(SUSPECTS);
    let tested = strengths(ctx, groups, &layout, &pairs)?.into_iter().zip(pairs);
    let (strength, pair) = tested.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.0, (0, 1)));
    join(groups, pair);
    Ok(strength)
}

/// Joins the two groups whose union adds least to the squared error (Ward's criterion).
pub fn join_cheapest(groups: &mut Vec<Group>) {
    let cost = |(a, b): (usize, usize)| {
        let (a, b) = (&groups[a], &groups[b]);
        squared_distance(&a.center, &b.center) / (a.core_weight.recip() + b.core_weight.recip())
    };
    let pairs = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
    let cheapest = pairs.map(|pair| (cost(pair), pair)).min_by(|p, q| p.0.total_cmp(&q.0));
    if let Some((_, pair)) = cheapest {
        join(groups, pair);
    }
}

fn join(groups: &mut Vec<Group>, (first, last): (usize, usize)) {
    let other = groups.swap_remove(last);
    groups[first].absorb(vec![other]);
}
