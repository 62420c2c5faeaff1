//! Joins neighbouring groups until a valley lies between every two.

use std::collections::BTreeMap;

use super::corridor::{Layout, strengths};
use super::group::Group;
use super::shape::gain_from_two;
use super::valley::{CERTAIN, SIGNIFICANT, SUGGESTIVE};
use crate::{Context, Result};

/// Each group is tested against this many of its nearest.
const NEIGHBOURS: usize = 3;
/// A valley is tested again once its ends have moved by this share of its length.
const STALE: f64 = 0.1;
/// A group with less than this share of its neighbour's density needs a valley that is certain,
/// if it has enough rows to show one.
const FAINT: f64 = 0.02;
const ENOUGH_ROWS: usize = 20;
/// The log-likelihood that makes up for a valley that is only suggestive.
const CONVINCING: f64 = 4.0;

/// A group's name across rounds, and how far its centre has moved in all.
#[derive(Clone, Copy)]
struct Track {
    name: usize,
    travel: f64,
}

/// What the groups to be merged are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Pieces,
    /// Whole clusters, so a doubtful valley can be checked against their shapes.
    Clusters,
}

pub fn merge(ctx: &Context, mut groups: Vec<Group>, stage: Stage) -> Result<Vec<Group>> {
    let mut tracks: Vec<_> = (0..groups.len()).map(|name| Track { name, travel: 0.0 }).collect();
    // For each pair found separate, the travel at which that finding lapses.
    let mut separate = BTreeMap::new();
    while groups.len() > 1 {
        let layout = Layout::of(ctx, &groups)?;
        let neighbours: Vec<_> =
            (0..groups.len()).map(|a| layout.neighbours(a, NEIGHBOURS)).collect();
        let key = |(a, b): (usize, usize)| (tracks[a].name, tracks[b].name);
        let travel = |(a, b): (usize, usize)| tracks[a].travel + tracks[b].travel;
        let mut joined = Vec::new();
        while joined.is_empty() {
            let is_open = |&pair: &(usize, usize)| {
                separate.get(&key(pair)).is_none_or(|&lapse| travel(pair) > lapse)
            };
            let first_open =
                |a: usize| neighbours[a].iter().map(|&b| (a.min(b), a.max(b))).find(is_open);
            let mut pairs: Vec<_> = (0..groups.len()).filter_map(first_open).collect();
            if pairs.is_empty() {
                return Ok(groups);
            }
            pairs.sort_by(|p, q| {
                layout.gap(p.0, p.1).total_cmp(&layout.gap(q.0, q.1)).then(p.cmp(q))
            });
            pairs.dedup();
            for (&pair, strength) in pairs.iter().zip(strengths(ctx, &groups, &layout, &pairs)?) {
                let (a, b) = (&groups[pair.0], &groups[pair.1]);
                if strength >= SUGGESTIVE
                    && (stage == Stage::Pieces || is_confirmed(ctx, a, b, strength)?)
                {
                    let length = layout.gap(pair.0, pair.1).sqrt();
                    separate.insert(key(pair), travel(pair) + STALE * length);
                } else {
                    joined.push(pair);
                }
            }
        }
        let keepers = choose_keepers(&groups, &layout, &joined);
        (groups, tracks) = join(ctx, groups, &tracks, &keepers)?;
    }
    Ok(groups)
}

/// Whether a valley of this strength holds up against the shapes of the groups on its sides.
fn is_confirmed(ctx: &Context, a: &Group, b: &Group, strength: f64) -> Result<bool> {
    if strength >= CERTAIN {
        return Ok(true);
    }
    // Background noise has chance clumps, and it always fits better apart from a cluster.
    let is_faint = |a: &Group, b: &Group| a.len() >= ENOUGH_ROWS && a.is_sparser(b, FAINT);
    if is_faint(a, b) || is_faint(b, a) {
        return Ok(false);
    }
    // With many rows, any flaw in the simple shapes adds up, so the bar rises with their number.
    let convincing = CONVINCING + 0.02 * (a.len() + b.len()) as f64;
    Ok(gain_from_two(ctx, a, b)? > if strength >= SIGNIFICANT { 0.0 } else { convincing })
}

/// The group that each group goes into, given the inseparable pairs from the closest up.
///
/// A pair waits while either of its groups has a much closer partner. So the pieces of a cluster
/// come together first, and it meets its neighbours whole, when the test has most power.
fn choose_keepers(groups: &[Group], layout: &Layout, joined: &[(usize, usize)]) -> Vec<usize> {
    let mut keepers: Vec<usize> = (0..groups.len()).collect();
    let mut closest = vec![f64::INFINITY; groups.len()];
    let mut grew = vec![false; groups.len()];
    for &(a, b) in joined {
        let (keeper, other) = if is_denser(&groups[a], &groups[b]) { (a, b) } else { (b, a) };
        let (gap, is_free) = (layout.gap(a, b), keepers[a] == a && keepers[b] == b && !grew[other]);
        // The first pair never waits, whatever its gap, so every round of `merge` joins something.
        let nearest = closest[a].min(closest[b]);
        let is_due = groups[other].is_tiny() || nearest.is_infinite() || gap <= 2.0 * nearest;
        if is_free && is_due {
            (keepers[other], grew[keeper]) = (keeper, true);
        }
        closest[a] = closest[a].min(gap);
        closest[b] = closest[b].min(gap);
    }
    keepers
}

fn is_denser(a: &Group, b: &Group) -> bool {
    if a.is_tiny() || b.is_tiny() {
        return a.len() >= b.len();
    }
    !a.is_sparser(b, 1.0)
}

fn join(
    ctx: &Context,
    groups: Vec<Group>,
    tracks: &[Track],
    keepers: &[usize],
) -> Result<(Vec<Group>, Vec<Track>)> {
    let (mut kept, mut taken, mut cost) = (Vec::new(), vec![Vec::new(); groups.len()], 0);
    for (index, group) in groups.into_iter().enumerate() {
        if keepers[index] == index {
            kept.push((index, group));
        } else {
            cost += 16 * group.len() * group.as_data().row_cost();
            taken[keepers[index]].push(group);
        }
    }
    let work = kept
        .into_iter()
        .map(|(index, group)| (tracks[index], group, std::mem::take(&mut taken[index])));
    let joined = ctx.map(work, cost, |(mut track, mut group, others)| {
        if !others.is_empty() {
            track.travel += group.absorb(others);
        }
        (group, track)
    })?;
    Ok(joined.into_iter().unzip())
}
