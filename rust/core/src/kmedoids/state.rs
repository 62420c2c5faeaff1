//! A set of medoids, and every row's distances to the nearest two.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rand::RngExt;

use crate::data::sampling::rng;
use crate::metric::pairwise::{LANES, Lanes, PairwiseDistances, Tile};
use crate::{Context, Result, memory};

#[derive(Clone, Copy)]
pub struct Member {
    pub position: u32,
    pub weight: f32,
    /// The distances to the nearest medoid and to the second nearest.
    pub nearest: f32,
    pub second: f32,
}

/// A medoid's rows, or a weighted sample of them.
pub struct Cluster {
    pub medoid: u32,
    pub members: Vec<Member>,
    pub weight: f64,
    pub loss: f64,
    /// How much the loss would rise if the members went to their second nearest medoids.
    pub removal_loss: f64,
    /// The largest `nearest + second` among the members. By the triangle inequality, no member
    /// would move to a candidate that is farther than this from the medoid.
    pub prune_radius: f32,
}

impl Cluster {
    fn new(medoid: u32, members: Vec<Member>) -> Self {
        let (mut weight, mut loss, mut removal_loss, mut prune_radius) = (0.0, 0.0, 0.0, 0f32);
        for member in &members {
            weight += f64::from(member.weight);
            loss += f64::from(member.weight) * f64::from(member.nearest);
            removal_loss += f64::from(member.weight) * f64::from(member.second - member.nearest);
            prune_radius = prune_radius.max(member.nearest + member.second);
        }
        Self { medoid, members, weight, loss, removal_loss, prune_radius }
    }

    /// An importance sample of at most `count` members: far ones are drawn more and weigh less.
    fn sample(&self, count: usize, seed: u64) -> Self {
        if count >= self.members.len() {
            return Self::new(self.medoid, memory::copy(&self.members));
        }
        let mean = if self.loss > 0.0 { self.loss / self.weight } else { 1.0 };
        let step = (self.loss + mean * self.weight) / count as f64;
        let mut rng = rng(seed ^ u64::from(self.medoid));
        let (mut drawn, mut draws, mut cumulative) = (memory::with_capacity(count), 0.0, 0.0);
        // Stratified: one draw falls in each `step` of the cumulative importance.
        let mut target = step * rng.random::<f64>();
        for member in &self.members {
            let (importance, before) = (f64::from(member.nearest) + mean, draws);
            cumulative += f64::from(member.weight) * importance;
            while target < cumulative {
                draws += 1.0;
                target = step * (draws + rng.random::<f64>());
            }
            if draws > before {
                let weight = ((draws - before) * step / importance) as f32;
                drawn.push(Member { weight, ..*member });
            }
        }
        Self::new(self.medoid, drawn)
    }
}

pub struct State {
    pub clusters: Vec<Cluster>,
    pub loss: f64,
}

impl State {
    pub fn assign(ctx: &Context, distances: &PairwiseDistances, medoids: &[u32]) -> Result<Self> {
        let tiles: Vec<Tile> =
            medoids.chunks(LANES).map(|part| distances.tile(part.iter().copied())).collect();
        Self::from_tiles(ctx, distances, medoids, &tiles)
    }

    /// [`Self::assign`] for medoids that already fill `tiles`.
    pub fn from_tiles(
        ctx: &Context,
        distances: &PairwiseDistances,
        medoids: &[u32],
        tiles: &[Tile],
    ) -> Result<Self> {
        let k = medoids.len();
        let parts =
            ctx.map_rows(distances.len(), 10 + tiles.len() * distances.line_cost, |rows| {
                let positions: Vec<u32> = rows.map(|position| position as u32).collect();
                let mut found = memory::with_capacity(positions.len());
                let rows = distances.block_rows(tiles.len());
                let mut lines = vec![Lanes::default(); rows * tiles.len()];
                for block in positions.chunks(rows) {
                    distances.measure(block, tiles, &mut lines)?;
                    dispatch!(distances.level(), simd => {
                        nearest_two(simd, distances, k, block, &lines, &mut found)
                    });
                }
                Ok(by_label(&found, k))
            })?;
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        let clusters =
            ctx.map(medoids.iter().enumerate(), 4 * distances.len(), |(label, &medoid)| {
                let runs = parts.iter().map(|(members, starts)| {
                    &members[starts[label] as usize..starts[label + 1] as usize]
                });
                Cluster::new(medoid, memory::concat(&Vec::from_iter(runs)))
            })?;
        Ok(Self::new(clusters))
    }

    fn new(clusters: Vec<Cluster>) -> Self {
        Self { loss: clusters.iter().map(|cluster| cluster.loss).sum(), clusters }
    }

    pub fn medoids(&self) -> Vec<u32> {
        self.clusters.iter().map(|cluster| cluster.medoid).collect()
    }

    /// The clusters, by falling removal loss.
    pub fn by_removal_loss(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.clusters.len()).collect();
        order.sort_by(|&a, &b| {
            self.clusters[b].removal_loss.total_cmp(&self.clusters[a].removal_loss)
        });
        order
    }

    /// A weighted sample of about `size` rows: half shared evenly among clusters, half by loss.
    pub fn sample(&self, ctx: &Context, size: usize, seed: u64) -> Result<Self> {
        let even = 1.0 / self.clusters.len() as f64;
        let rows: usize = self.clusters.iter().map(|cluster| cluster.members.len()).sum();
        let clusters = ctx.map(&self.clusters, 2 * rows, |cluster| {
            let share = (even + (cluster.loss / self.loss).max(0.0)) / 2.0;
            cluster.sample((share * size as f64).ceil() as usize, seed)
        })?;
        Ok(Self::new(clusters))
    }
}

/// The members sorted by label, and where each of the `k` labels starts among them.
fn by_label(found: &[(u32, Member)], k: usize) -> (Vec<Member>, Vec<u32>) {
    let mut starts = vec![0u32; k + 2];
    found.iter().for_each(|&(label, _)| starts[label as usize + 2] += 1);
    (2..k + 2).for_each(|label| starts[label] += starts[label - 1]);
    let mut members = memory::filled(found[0].1, found.len());
    for &(label, member) in found {
        let slot = &mut starts[label as usize + 1];
        members[*slot as usize] = member;
        *slot += 1;
    }
    (members, starts)
}

/// Reads the nearest two of `k` medoids from `lines`, which holds a block for each tile of them.
#[simd]
fn nearest_two<S: Simd>(
    simd: S,
    distances: &PairwiseDistances,
    k: usize,
    block: &[u32],
    lines: &[Lanes],
    found: &mut Vec<(u32, Member)>,
) {
    let far = f32x16::splat(simd, f32::INFINITY);
    let lanes = f32x16::from_fn(simd, |lane| lane as f32);
    for (at, &position) in block.iter().enumerate() {
        let (mut best, mut second, mut tiles) = (far, far, f32x16::splat(simd, 0.0));
        for tile in 0..k.div_ceil(LANES) {
            let line = f32x16::load_array_ref(simd, &lines[tile * block.len() + at].0);
            let line = lanes.simd_lt((k - tile * LANES) as i32 as f32).select(line, far);
            tiles = line.simd_lt(best).select(f32x16::splat(simd, tile as i32 as f32), tiles);
            second = second.min(best.max(line));
            best = best.min(line);
        }
        let nearest = best.reduce_min();
        let lane = best.simd_eq(nearest).to_bitmask().trailing_zeros() as usize % LANES;
        let second = lanes.simd_eq(lane as i32 as f32).select(second, best).reduce_min();
        // Distances of NaN can leave a spare lane as the nearest.
        let label = (tiles[lane] as u32 * LANES as u32 + lane as u32).min(k as u32 - 1);
        let weight = distances.weights[position as usize];
        found.push((label, Member { position, weight, nearest, second }));
    }
}
