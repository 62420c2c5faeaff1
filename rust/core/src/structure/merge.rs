//! Joins neighbouring groups until a valley lies between every two.

use std::collections::BTreeMap;
use std::mem::take;

use super::cylinder::{CenterGraph, test_valleys};
use super::group::Group;
use super::shape::split_gain;
use super::valley::{CERTAIN_Z, MARGINAL_Z, SIGNIFICANT_Z};
use crate::{Context, Result};

/// Each group is tested against this many of its nearest.
const NEIGHBOURS: usize = 3;
/// A valley is tested again once its ends have moved by this share of its length.
const RETEST_SHIFT: f64 = 0.1;
/// A group with less than this share of its neighbour's density needs a valley that is certain,
/// if it has enough rows to show one.
const SPARSE_RATIO: f64 = 0.02;
const MIN_SPARSE_ROWS: usize = 20;
/// The gain in log-likelihood that confirms a marginal valley.
const MIN_MARGINAL_GAIN: f64 = 4.0;

/// A group's id across rounds, and the total distance that its centre has moved.
#[derive(Clone, Copy)]
struct History {
    id: usize,
    shift: f64,
}

/// What the groups to be merged are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Subclusters,
    /// Whole clusters, so a marginal valley can be checked against their shapes.
    Clusters,
}

pub fn merge(ctx: &Context, mut groups: Vec<Group>, stage: Stage) -> Result<Vec<Group>> {
    let mut histories: Vec<_> = (0..groups.len()).map(|id| History { id, shift: 0.0 }).collect();
    // For each pair found separate, the total shift at which it must be tested again.
    let mut separate = BTreeMap::new();
    while groups.len() > 1 {
        let graph = CenterGraph::of(ctx, &groups)?;
        let neighbours: Vec<_> =
            (0..groups.len()).map(|a| graph.neighbours(a, NEIGHBOURS)).collect();
        let key = |(a, b): (usize, usize)| (histories[a].id, histories[b].id);
        let shift = |(a, b): (usize, usize)| histories[a].shift + histories[b].shift;
        let mut joined = Vec::new();
        while joined.is_empty() {
            let needs_test = |&pair: &(usize, usize)| {
                separate.get(&key(pair)).is_none_or(|&retest_at| shift(pair) > retest_at)
            };
            let first_untested =
                |a: usize| neighbours[a].iter().map(|&b| (a.min(b), a.max(b))).find(needs_test);
            let mut pairs: Vec<_> = (0..groups.len()).filter_map(first_untested).collect();
            if pairs.is_empty() {
                return Ok(groups);
            }
            let square = |&(a, b): &(usize, usize)| graph.square(a, b);
            pairs.sort_by(|p, q| square(p).total_cmp(&square(q)).then(p.cmp(q)));
            pairs.dedup();
            for (&pair, strength) in pairs.iter().zip(test_valleys(ctx, &groups, &graph, &pairs)?) {
                let (a, b) = (&groups[pair.0], &groups[pair.1]);
                if strength >= MARGINAL_Z
                    && (stage == Stage::Subclusters || is_confirmed(ctx, a, b, strength)?)
                {
                    separate.insert(key(pair), shift(pair) + RETEST_SHIFT * square(&pair).sqrt());
                } else {
                    joined.push(pair);
                }
            }
        }
        let targets = merge_targets(&groups, &graph, &joined);
        (groups, histories) = join(ctx, groups, &histories, &targets)?;
    }
    Ok(groups)
}

/// Whether a valley of this strength is confirmed by the shapes of the groups on its sides.
fn is_confirmed(ctx: &Context, a: &Group, b: &Group, strength: f64) -> Result<bool> {
    if strength >= CERTAIN_Z {
        return Ok(true);
    }
    // Background noise has chance peaks, and always fits better apart from a cluster.
    let is_sparse =
        |a: &Group, b: &Group| a.len() >= MIN_SPARSE_ROWS && a.is_sparser(b, SPARSE_RATIO);
    if is_sparse(a, b) || is_sparse(b, a) {
        return Ok(false);
    }
    // Any misfit of the simple shapes adds up over the rows, so the threshold rises with them.
    let min_gain = MIN_MARGINAL_GAIN + 0.02 * (a.len() + b.len()) as f64;
    Ok(split_gain(ctx, a, b)? > if strength >= SIGNIFICANT_Z { 0.0 } else { min_gain })
}

/// The group that each group goes into, given the inseparable pairs from the closest up.
///
/// A pair waits while either of its groups has a much closer partner. So the parts of a cluster
/// merge first, and it is whole when tested against its neighbours, which gives the most power.
fn merge_targets(groups: &[Group], graph: &CenterGraph, joined: &[(usize, usize)]) -> Vec<usize> {
    let mut targets: Vec<usize> = (0..groups.len()).collect();
    let mut closest = vec![f64::INFINITY; groups.len()];
    let mut grew = vec![false; groups.len()];
    for &(a, b) in joined {
        let (target, other) = if is_denser(&groups[a], &groups[b]) { (a, b) } else { (b, a) };
        let is_free = targets[a] == a && targets[b] == b && !grew[other];
        // The first pair never waits, even at a distance of NaN, so every round joins something.
        let (square, nearest) = (graph.square(a, b), closest[a].min(closest[b]));
        let is_due = groups[other].is_tiny() || nearest.is_infinite() || square <= 2.0 * nearest;
        if is_free && is_due {
            (targets[other], grew[target]) = (target, true);
        }
        closest[a] = closest[a].min(square);
        closest[b] = closest[b].min(square);
    }
    targets
}

fn is_denser(a: &Group, b: &Group) -> bool {
    if a.is_tiny() || b.is_tiny() { a.len() >= b.len() } else { !a.is_sparser(b, 1.0) }
}

fn join(
    ctx: &Context,
    groups: Vec<Group>,
    histories: &[History],
    targets: &[usize],
) -> Result<(Vec<Group>, Vec<History>)> {
    let (mut kept, mut taken, mut cost) = (Vec::new(), vec![Vec::new(); groups.len()], 0);
    for (index, group) in groups.into_iter().enumerate() {
        if targets[index] == index {
            kept.push((index, group));
        } else {
            cost += 16 * group.pass_cost();
            taken[targets[index]].push(group);
        }
    }
    let work = kept.into_iter().map(|(at, group)| (histories[at], group, take(&mut taken[at])));
    let joined = ctx.map(work, cost, |(mut history, mut group, others)| {
        if !others.is_empty() {
            history.shift += group.absorb(others);
        }
        (group, history)
    })?;
    Ok(joined.into_iter().unzip())
}
