//! What swapping a row in would change, for all medoids at once (Schubert and Rousseeuw, 2021).
//!
//! With `d` a row's distance to the candidate, its loss changes by `min(d - nearest, 0)` whichever
//! medoid leaves, and by `clamp(d, nearest, second) - nearest` more if its own medoid leaves.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::state::{Member, State};
use crate::metric::pairwise::{BLOCK_ROWS, LANES, Lanes, PairwiseDistances, Tile};
use crate::{Context, Result};

/// A row that might become a medoid, and the changes in loss that it was last found to bring.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub position: u32,
    /// The cluster that it lies in.
    pub own: u32,
    /// The other cluster whose medoid it would best replace.
    pub other: u32,
    /// The change if it were added and no medoid left.
    pub addition: f32,
    /// The changes if it replaced the medoid of `own`, and that of `other`.
    pub swap_own: f32,
    pub swap_other: f32,
}

impl Candidate {
    pub fn new(position: u32, own: usize) -> Self {
        let own = own as u32;
        Self { position, own, other: own, addition: 0.0, swap_own: 0.0, swap_other: 0.0 }
    }
}

/// One tile's running totals.
#[derive(Clone, Copy)]
struct Totals {
    addition: [f32; LANES],
    /// The loss from removing the current cluster's medoid, once the candidate is added.
    removal: [f32; LANES],
    /// The distance to the nearest medoid so far, its cluster and its `removal`.
    own: [(f32, u32, f32); LANES],
    /// The lowest `removal` among the other clusters, and which that is.
    other: [(f32, u32); LANES],
}

/// Scores `candidates`, which fill `tiles`, against some clusters of `state`. Returns the work
/// done, in rows measured against a tile.
pub fn score(
    ctx: &Context,
    distances: &PairwiseDistances,
    (state, clusters): (&State, Range<usize>),
    tiles: &[Tile],
    candidates: &mut [Candidate],
) -> Result<usize> {
    let first = clusters.start as u32;
    let initial = Totals {
        addition: [0.0; LANES],
        removal: [0.0; LANES],
        own: [(f32::INFINITY, first, f32::INFINITY); LANES],
        other: [(f32::INFINITY, first); LANES],
    };
    let mut totals = vec![initial; tiles.len()];
    let medoids: Vec<u32> = state.clusters[clusters.clone()].iter().map(|c| c.medoid).collect();
    let mut to_medoids = vec![Lanes::default(); tiles.len() * medoids.len()];
    distances.measure(&medoids, tiles, &mut to_medoids)?;
    let (rows, factor) = (distances.block_rows(tiles.len()), distances.triangle_factor());
    let (mut buffer, mut positions) = ([Lanes::default(); BLOCK_ROWS], Vec::with_capacity(rows));
    let (mut unpruned, mut work, mut checked) = (Vec::with_capacity(tiles.len()), 0, 0);
    for (nth, cluster) in state.clusters[clusters].iter().enumerate() {
        let to_medoid = |tile: usize| &to_medoids[tile * medoids.len() + nth];
        unpruned.clear();
        for (tile, totals) in totals.iter_mut().enumerate() {
            let pruned = to_medoid(tile).0.iter().all(|&gap| gap > cluster.prune_radius * factor);
            totals.removal = [if pruned { cluster.removal_loss as f32 } else { 0.0 }; LANES];
            unpruned.extend((!pruned).then_some(tile));
        }
        work += 4 * tiles.len();
        for members in cluster.members.chunks(rows).take_while(|_| !unpruned.is_empty()) {
            positions.clear();
            positions.extend(members.iter().map(|member| member.position));
            let chosen = unpruned.iter().map(|&tile| (tile, &tiles[tile]));
            distances.for_each_tile(&positions, chosen, &mut buffer, |tile, first, lines| {
                let (members, totals) = (&members[first..], &mut totals[tile]);
                dispatch!(distances.level(), simd => add_changes(simd, members, lines, totals));
            })?;
            work += unpruned.len() * members.len();
            if (work - checked) * distances.line_cost > 1_000_000 {
                checked = work;
                ctx.check()?;
            }
        }
        for (tile, totals) in totals.iter_mut().enumerate() {
            totals.end_cluster(first + nth as u32, to_medoid(tile));
        }
    }
    for (totals, candidates) in totals.iter().zip(candidates.chunks_mut(LANES)) {
        for (lane, candidate) in candidates.iter_mut().enumerate() {
            let ((_, own, own_removal), (removal, other)) = (totals.own[lane], totals.other[lane]);
            let addition = totals.addition[lane];
            let (swap_own, swap_other) = (addition + own_removal, addition + removal);
            *candidate = Candidate { own, other, addition, swap_own, swap_other, ..*candidate };
        }
    }
    Ok(work)
}

impl Totals {
    /// Records the `removal` of cluster `label`, whose medoid lies at `gaps` from the candidates.
    fn end_cluster(&mut self, label: u32, gaps: &Lanes) {
        for lane in 0..LANES {
            let mut other = (self.removal[lane], label);
            if gaps.0[lane] < self.own[lane].0 {
                let (_, former, removal) = self.own[lane];
                self.own[lane] = (gaps.0[lane], label, other.0);
                other = (removal, former);
            }
            if other.0 < self.other[lane].0 {
                self.other[lane] = other;
            }
        }
    }
}

#[simd]
fn add_changes<S: Simd>(simd: S, members: &[Member], lines: &[Lanes], totals: &mut Totals) {
    let (mut addition, mut removal) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    for (member, line) in members.iter().zip(lines) {
        let change = f32x16::load_array_ref(simd, &line.0).min(member.second) - member.nearest;
        addition += change.min(0.0) * member.weight;
        removal += change.max(0.0) * member.weight;
    }
    (addition + f32x16::load_array(simd, totals.addition)).store_array(&mut totals.addition);
    (removal + f32x16::load_array(simd, totals.removal)).store_array(&mut totals.removal);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::sampling::rng;
    use crate::metric::tests::{all_metrics, example};
    use crate::runtime::simd::available_levels;

    #[test]
    fn scores_are_the_true_changes_in_loss_on_every_instruction_set() {
        let weights: Vec<f64> = (0..500).map(|row| f64::from(1 + row % 3)).collect();
        for metric in all_metrics() {
            let (rows, exact) = example(&*metric, &mut rng(0), (500, 3, 20));
            let data = rows.as_data().with_weights(Some(&weights));
            let loss = |leaving: u32, joining: u32| -> f64 {
                let medoids = (0..18).map(|m| if m == leaving { joining } else { m } as usize);
                let nearest = |row: &[f64]| medoids.clone().fold(f64::MAX, |d, m| d.min(row[m]));
                exact.rows().zip(&weights).map(|(row, weight)| weight * nearest(row)).sum()
            };
            for (_, level) in available_levels() {
                let ctx = Context::new(1, None).with_level(level);
                let rounded = PairwiseDistances::rounded(&ctx, &data, &*metric, None).unwrap();
                let exact = PairwiseDistances::exact(&ctx, &data, &*metric, None, 3.0).unwrap();
                for distances in rounded.into_iter().chain([exact]) {
                    let state = State::assign(&ctx, &distances, &Vec::from_iter(0..18)).unwrap();
                    // Rows of one cluster, so that far clusters are skipped.
                    let positions: Vec<u32> = (39..).step_by(20).take(LANES + 3).collect();
                    let tiles: Vec<_> =
                        positions.chunks(LANES).map(|at| distances.tile(at.to_vec())).collect();
                    let mut found: Vec<_> =
                        positions.iter().map(|&at| Candidate::new(at, 0)).collect();
                    score(&ctx, &distances, (&state, 0..18), &tiles, &mut found).unwrap();
                    for candidate in found {
                        let change = |leaving| loss(leaving, candidate.position) / loss(0, 0) - 1.0;
                        let others = (0..18).filter(|&cluster| cluster != candidate.own);
                        let swap_other = others.map(change).fold(f64::INFINITY, f64::min);
                        let error =
                            |found: f32, exact: f64| (f64::from(found) / state.loss - exact).abs();
                        assert!(
                            error(candidate.swap_own, change(candidate.own)) < 1e-5,
                            "{metric:?}"
                        );
                        assert!(error(candidate.swap_other, swap_other) < 1e-5, "{metric:?}");
                    }
                }
            }
        }
    }
}
