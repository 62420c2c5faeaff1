//! What swapping a row in would change, for all medoids at once (Schubert and Rousseeuw, 2021).
//!
//! With `d` a row's distance to the candidate, the row gains `min(d - near, 0)` whichever medoid
//! leaves, and pays `clamp(d, near, next) - near` on top if that is its own.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::state::{Member, State};
use crate::metric::pairwise::{LANES, Lanes, PairwiseDistances, Tile};
use crate::{Context, Result};

/// A row that might become a medoid, and the changes in loss that it was last found to bring.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub position: u32,
    /// The cluster that it lies in.
    pub home: u32,
    /// The other cluster whose medoid it would best replace.
    pub other: u32,
    /// If it were added and no medoid left.
    pub added: f32,
    /// In place of the medoid of `home`, and of `other`.
    pub at_home: f32,
    pub away: f32,
}

impl Candidate {
    pub fn new(position: u32, home: usize) -> Self {
        let home = home as u32;
        Self { position, home, other: home, added: 0.0, at_home: 0.0, away: 0.0 }
    }
}

/// One tile's running totals.
#[derive(Clone, Copy)]
struct Totals {
    gain: [f32; LANES],
    /// The price of losing the medoid of the cluster in hand.
    price: [f32; LANES],
    /// The distance to the nearest medoid so far, its cluster and its price.
    home: [(f32, u32, f32); LANES],
    /// The lowest price among the other clusters, and which that is.
    other: [(f32, u32); LANES],
}

/// Scores `candidates`, which fill `tiles`, against some clusters of `state`. Returns the number of
/// lines of distances that it took.
pub fn score(
    ctx: &Context,
    space: &PairwiseDistances,
    (state, clusters): (&State, Range<usize>),
    tiles: &[Tile],
    candidates: &mut [Candidate],
) -> Result<usize> {
    let first = clusters.start as u32;
    let blank = Totals {
        gain: [0.0; LANES],
        price: [0.0; LANES],
        home: [(f32::INFINITY, first, f32::INFINITY); LANES],
        other: [(f32::INFINITY, first); LANES],
    };
    let mut totals = vec![blank; tiles.len()];
    let medoids: Vec<u32> = state.clusters[clusters.clone()].iter().map(|c| c.medoid).collect();
    let mut to_medoids = vec![Lanes::default(); tiles.len() * medoids.len()];
    space.measure(&medoids, tiles.iter().zip(to_medoids.chunks_mut(medoids.len())))?;
    let (rows, step) = (space.block_rows(tiles.len()), space.block_tiles());
    let (mut lines, mut positions) =
        (vec![Lanes::default(); rows * step], Vec::with_capacity(rows));
    let (factor, mut in_reach, mut work, mut checked) = (space.triangle_factor(), Vec::new(), 0, 0);
    for (nth, cluster) in state.clusters[clusters].iter().enumerate() {
        let to_medoid = |tile: usize| &to_medoids[tile * medoids.len() + nth];
        in_reach.clear();
        for (tile, totals) in totals.iter_mut().enumerate() {
            // Past this distance, no member is nearer to a candidate than to its second medoid.
            let beyond = to_medoid(tile).0.iter().all(|&gap| gap > cluster.reach * factor);
            totals.price = [if beyond { cluster.removal as f32 } else { 0.0 }; LANES];
            in_reach.extend((!beyond).then_some(tile));
        }
        work += 4 * tiles.len();
        for members in cluster.members.chunks(rows).take_while(|_| !in_reach.is_empty()) {
            positions.clear();
            positions.extend(members.iter().map(|member| member.position));
            for group in in_reach.chunks(step) {
                let chosen = group.iter().map(|&tile| &tiles[tile]);
                space.measure(&positions, chosen.zip(lines.chunks_mut(rows)))?;
                for (nth, &tile) in group.iter().enumerate() {
                    let (lines, totals) = (&lines[nth * rows..], &mut totals[tile]);
                    dispatch!(space.level(), simd => add_up(simd, members, lines, totals));
                }
            }
            work += in_reach.len() * members.len();
            if (work - checked) * space.line_cost > 1_000_000 {
                checked = work;
                ctx.check()?;
            }
        }
        for (tile, totals) in totals.iter_mut().enumerate() {
            totals.close(first + nth as u32, to_medoid(tile));
        }
    }
    for (totals, candidates) in totals.iter().zip(candidates.chunks_mut(LANES)) {
        for (lane, candidate) in candidates.iter_mut().enumerate() {
            let ((_, home, home_price), (price, other)) = (totals.home[lane], totals.other[lane]);
            let added = totals.gain[lane];
            let (at_home, away) = (added + home_price, added + price);
            *candidate = Candidate { home, other, added, at_home, away, ..*candidate };
        }
    }
    Ok(work)
}

impl Totals {
    /// Files the price of the cluster in hand, whose medoid lies at `gaps` from the candidates.
    fn close(&mut self, label: u32, gaps: &Lanes) {
        for lane in 0..LANES {
            let mut other = (self.price[lane], label);
            if gaps.0[lane] < self.home[lane].0 {
                let (_, former, price) = self.home[lane];
                self.home[lane] = (gaps.0[lane], label, other.0);
                other = (price, former);
            }
            if other.0 < self.other[lane].0 {
                self.other[lane] = other;
            }
        }
    }
}

#[simd]
fn add_up<S: Simd>(simd: S, members: &[Member], lines: &[Lanes], totals: &mut Totals) {
    let (mut gain, mut price) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    for (member, line) in members.iter().zip(lines) {
        let change = f32x16::load_array_ref(simd, &line.0).min(member.next) - member.near;
        gain += change.min(0.0) * member.weight;
        price += change.max(0.0) * member.weight;
    }
    (gain + f32x16::load_array(simd, totals.gain)).store_array(&mut totals.gain);
    (price + f32x16::load_array(simd, totals.price)).store_array(&mut totals.price);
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
                for space in rounded.into_iter().chain([exact]) {
                    let state = State::assign(&ctx, &space, &Vec::from_iter(0..18)).unwrap();
                    // Rows of one cluster, so that far clusters are skipped.
                    let positions: Vec<u32> = (39..).step_by(20).take(LANES + 3).collect();
                    let tiles: Vec<_> =
                        positions.chunks(LANES).map(|at| space.tile(at.to_vec())).collect();
                    let mut found: Vec<_> =
                        positions.iter().map(|&at| Candidate::new(at, 0)).collect();
                    score(&ctx, &space, (&state, 0..18), &tiles, &mut found).unwrap();
                    for candidate in found {
                        let change = |leaving| loss(leaving, candidate.position) / loss(0, 0) - 1.0;
                        let others = (0..18).filter(|&cluster| cluster != candidate.home);
                        let away = others.map(change).fold(f64::INFINITY, f64::min);
                        let error =
                            |found: f32, exact: f64| (f64::from(found) / state.loss - exact).abs();
                        assert!(
                            error(candidate.at_home, change(candidate.home)) < 1e-5,
                            "{metric:?}"
                        );
                        assert!(error(candidate.away, away) < 1e-5, "{metric:?}");
                    }
                }
            }
        }
    }
}
