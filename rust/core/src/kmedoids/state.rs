//! A set of medoids, and every row's distances to the nearest two.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rand::RngExt;

use crate::data::sampling::rng;
use crate::metric::pairwise::{LANES, Lanes, PairwiseDistances, Tile};
use crate::{Context, Result};

#[derive(Clone, Copy)]
pub struct Member {
    pub position: u32,
    pub weight: f32,
    /// The distances to the nearest medoid and to the second nearest.
    pub near: f32,
    pub next: f32,
}

/// A medoid's rows, or a weighted sample of them.
pub struct Cluster {
    pub medoid: u32,
    pub members: Vec<Member>,
    pub weight: f64,
    pub loss: f64,
    /// How much the loss would rise if the members went to their second nearest medoids.
    pub removal: f64,
    /// The largest `near + next` among the members.
    pub reach: f32,
}

impl Cluster {
    fn new(medoid: u32, members: Vec<Member>) -> Self {
        let (mut weight, mut loss, mut removal, mut reach) = (0.0, 0.0, 0.0, 0f32);
        for member in &members {
            weight += f64::from(member.weight);
            loss += f64::from(member.weight) * f64::from(member.near);
            removal += f64::from(member.weight) * f64::from(member.next - member.near);
            reach = reach.max(member.near + member.next);
        }
        Self { medoid, members, weight, loss, removal, reach }
    }

    /// At most `count` members that stand for all. Far ones are drawn more often and weigh less.
    fn sample(&self, count: usize, seed: u64) -> Self {
        if count >= self.members.len() {
            return Self::new(self.medoid, self.members.clone());
        }
        let mean = if self.loss > 0.0 { self.loss / self.weight } else { 1.0 };
        let step = (self.loss + mean * self.weight) / count as f64;
        let mut rng = rng(seed ^ u64::from(self.medoid));
        let (mut drawn, mut draws, mut passed) = (Vec::with_capacity(count), 0.0, 0.0);
        // One draw falls in each stretch of `step` along the members.
        let mut target = step * rng.random::<f64>();
        for member in &self.members {
            let (importance, before) = (f64::from(member.near) + mean, draws);
            passed += f64::from(member.weight) * importance;
            while target < passed {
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
    pub fn assign(ctx: &Context, space: &PairwiseDistances, medoids: &[u32]) -> Result<Self> {
        let tiles: Vec<Tile> =
            medoids.chunks(LANES).map(|part| space.tile(part.iter().copied())).collect();
        Self::from_tiles(ctx, space, medoids, &tiles)
    }

    /// [`Self::assign`] for medoids that already fill `tiles`.
    pub fn from_tiles(
        ctx: &Context,
        space: &PairwiseDistances,
        medoids: &[u32],
        tiles: &[Tile],
    ) -> Result<Self> {
        let k = medoids.len();
        let parts = ctx.map_rows(space.len(), 10 + tiles.len() * space.line_cost, |rows| {
            let positions: Vec<u32> = rows.map(|position| position as u32).collect();
            let mut found = Vec::with_capacity(positions.len());
            let rows = space.block_rows(tiles.len());
            let mut lines = vec![Lanes::default(); rows * tiles.len()];
            for block in positions.chunks(rows) {
                space.measure(block, tiles.iter().zip(lines.chunks_mut(block.len())))?;
                dispatch!(space.level(), simd => nearest_two(simd, space, k, block, &lines, &mut found));
            }
            Ok(by_label(&found, k))
        })?;
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        let clusters =
            ctx.map(medoids.iter().enumerate(), 4 * space.len(), |(label, &medoid)| {
                let runs = parts.iter().map(|(members, starts)| {
                    &members[starts[label] as usize..starts[label + 1] as usize]
                });
                Cluster::new(medoid, runs.collect::<Vec<_>>().concat())
            })?;
        Ok(Self::new(clusters))
    }

    fn new(clusters: Vec<Cluster>) -> Self {
        Self { loss: clusters.iter().map(|cluster| cluster.loss).sum(), clusters }
    }

    pub fn medoids(&self) -> Vec<u32> {
        self.clusters.iter().map(|cluster| cluster.medoid).collect()
    }

    /// The clusters, from the one whose medoid would be missed most to the one missed least.
    pub fn by_usefulness(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.clusters.len()).collect();
        order.sort_by(|&a, &b| self.clusters[b].removal.total_cmp(&self.clusters[a].removal));
        order
    }

    /// About `size` rows that stand for all. Half go to the clusters evenly and half by their loss.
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
    let mut members = vec![found[0].1; found.len()];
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
    space: &PairwiseDistances,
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
        let near = best.reduce_min();
        let lane = best.simd_eq(near).to_bitmask().trailing_zeros() as usize % LANES;
        let next = lanes.simd_eq(lane as i32 as f32).select(second, best).reduce_min();
        let label = tiles[lane] as u32 * LANES as u32 + lane as u32;
        let weight = space.weights[position as usize];
        found.push((label, Member { position, weight, near, next }));
    }
}
