//! What swapping a row in would change, for all medoids at once (Schubert and Rousseeuw, 2021).
//!
//! With `d` a row's distance to the candidate, the row gains `min(d - near, 0)` whichever medoid
//! leaves, and pays `clamp(d, near, next) - near` on top if that is its own.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::state::{Member, State};
use crate::Context;
use crate::metric::pairwise::{BLOCK, LANES, Lanes, PairwiseDistances, Tile};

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
) -> usize {
    let first = clusters.start as u32;
    let blank = Totals {
        gain: [0.0; LANES],
        price: [0.0; LANES],
        home: [(f32::INFINITY, first, f32::INFINITY); LANES],
        other: [(f32::INFINITY, first); LANES],
    };
    let (mut totals, mut gaps) = (vec![blank; tiles.len()], vec![Lanes::default(); tiles.len()]);
    let (mut lines, mut positions) = ([Lanes::default(); BLOCK], [0; BLOCK]);
    let (mut in_reach, mut work, mut checked) = (Vec::new(), 0, 0);
    for label in clusters {
        let cluster = &state.clusters[label];
        in_reach.clear();
        for (index, tile) in tiles.iter().enumerate() {
            space.measure(tile, &[cluster.medoid], &mut gaps[index..=index]);
            let reach = cluster.reach * space.stretch();
            let beyond = gaps[index].0.iter().all(|&gap| gap > reach);
            totals[index].price = [if beyond { cluster.removal as f32 } else { 0.0 }; LANES];
            in_reach.extend((!beyond).then_some(index));
        }
        work += 4 * tiles.len();
        for members in cluster.members.chunks(BLOCK).take_while(|_| !in_reach.is_empty()) {
            positions.iter_mut().zip(members).for_each(|(slot, member)| *slot = member.position);
            for &index in &in_reach {
                space.measure(&tiles[index], &positions[..members.len()], &mut lines);
                dispatch!(space.level(), simd => add_up(simd, members, &lines, &mut totals[index]));
            }
            work += in_reach.len() * members.len();
            if (work - checked) * space.line_cost() > 1_000_000 {
                checked = work;
                if ctx.check().is_err() {
                    return work;
                }
            }
        }
        totals.iter_mut().zip(&gaps).for_each(|(totals, gaps)| totals.close(label as u32, gaps));
    }
    for (totals, candidates) in totals.iter().zip(candidates.chunks_mut(LANES)) {
        for (lane, candidate) in candidates.iter_mut().enumerate() {
            let ((_, home, home_price), (price, other)) = (totals.home[lane], totals.other[lane]);
            let added = totals.gain[lane];
            let (at_home, away) = (added + home_price, added + price);
            *candidate = Candidate { home, other, added, at_home, away, ..*candidate };
        }
    }
    work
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
    use crate::Metric::{Cosine, Euclidean, Haversine, Manhattan};
    use crate::Partition;
    use crate::data::sampling::rng;
    use crate::partition::Objective;
    use crate::runtime::simd::available_levels;
    use crate::testing::blobs;

    #[test]
    fn scores_are_the_true_changes_in_loss_on_every_instruction_set() {
        let rows = blobs(&mut rng(0), 500, 2, 20, 85.0);
        let weights: Vec<f64> = (0..500).map(|row| f64::from(1 + row % 3)).collect();
        let (data, medoids) = (rows.as_data().with_weights(Some(&weights)), Vec::from_iter(0..18));
        for (_, level) in available_levels() {
            let ctx = Context::new(1, None).with_level(level);
            for metric in [Euclidean, Cosine, Manhattan, Haversine] {
                let loss = |leaving: u32, joining: u32| {
                    let kept = medoids.iter().map(|&m| if m == leaving { joining } else { m });
                    let centers = rows.select(kept.map(|row| row as usize));
                    let objective = Objective::Distances(metric);
                    Partition::assign(&ctx, &data, centers, objective).unwrap().inertia()
                };
                let space = PairwiseDistances::narrow(&ctx, &data, metric, None).unwrap();
                let state = State::assign(&ctx, &space, &medoids).unwrap();
                // Rows of one cluster, so that far clusters are skipped.
                let positions = (39..).step_by(20).take(LANES);
                let mut found: Vec<_> = positions.clone().map(|at| Candidate::new(at, 0)).collect();
                score(&ctx, &space, (&state, 0..18), &[space.tile(positions)], &mut found);
                for candidate in found {
                    let change =
                        |leaving: u32| loss(leaving, candidate.position) / loss(0, 0) - 1.0;
                    let others = (0..18).filter(|&cluster| cluster != candidate.home);
                    let away = others.map(change).fold(f64::INFINITY, f64::min);
                    let share = |change: f32| f64::from(change) / state.loss;
                    assert!((share(candidate.at_home) - change(candidate.home)).abs() < 1e-5);
                    assert!((share(candidate.away) - away).abs() < 1e-5);
                }
            }
        }
    }
}
