//! One lower bound for every pair of a row and a centre (Elkan, 2003), for long rows.
//!
//! The bounds of a tile of rows are tested together. The pairs left in doubt are measured one by
//! one on the quantized rows, unless there are so many that measuring the whole tile is cheaper.

use std::sync::OnceLock;

use super::{Changes, Move, Pass, Strategy};
use crate::kernels::bounds::{FixedPoint, candidate_pairs, loosen_fixed, refill_fixed, widened};
use crate::kernels::{BoundedDistances, QuantizedDistances, QuantizedRows, Squares, set_bits};
use crate::nearest::Nearest;
use crate::runtime::simd::{Level, TILE_ROWS};
use crate::{Context, Result, memory};

#[derive(Default)]
pub struct Elkan {
    shards: Vec<Bounds>,
    centers: usize,
}

#[derive(Default)]
struct Bounds {
    quantized: QuantizedRows,
    upper: Vec<f32>,
    /// For each tile, the bounds to each centre. A row's own centre is kept at the maximum.
    lower: Vec<FixedPoint>,
}

/// What all shards share in one pass.
struct Shared<'a> {
    pass: &'a Pass<'a>,
    level: Level,
    centers: QuantizedRows,
    /// Packed on first use: late passes never need it.
    kernel: OnceLock<QuantizedDistances>,
    drift: Vec<u16>,
    /// Once a row is fetched, bounds within this of failing are renewed too, to save a later fetch.
    margin: f32,
}

impl Strategy for Elkan {
    fn assign(&mut self, ctx: &Context, pass: &Pass, labels: &mut [u32]) -> Result<Vec<Changes>> {
        let (level, k, drift) = (ctx.level(), pass.centers.len(), pass.drift.unwrap_or(&[]));
        self.centers = k;
        let shared = &Shared {
            pass,
            level,
            centers: QuantizedRows::of_centers(level, pass.normalization, pass.centers),
            kernel: OnceLock::new(),
            drift: drift.iter().map(|&length| FixedPoint::above(length)).collect(),
            margin: drift.iter().sum::<f32>() / k as f32 * (400.0 / k as f32).min(8.0),
        };
        self.shards.resize_with(labels.len().div_ceil(pass.shard_rows), Bounds::default);
        let shards = self.shards.iter_mut().zip(labels.chunks_mut(pass.shard_rows)).enumerate();
        ctx.map(shards, pass.cost, |(index, (bounds, labels))| {
            let base = index * pass.shard_rows;
            if bounds.quantized.is_empty() {
                let rows = base..base + labels.len();
                bounds.quantized =
                    QuantizedRows::encode(level, pass.normalization, pass.data, rows);
                bounds.upper = memory::zeros(labels.len());
                bounds.lower = memory::filled(
                    FixedPoint([0; TILE_ROWS]),
                    labels.len().div_ceil(TILE_ROWS) * k,
                );
            }
            let (scratch, changes) = Default::default();
            let mut shard = Shard { shared, base, quantized: &bounds.quantized, scratch, changes };
            let rows = labels.chunks_mut(TILE_ROWS).zip(bounds.upper.chunks_mut(TILE_ROWS));
            let tiles = rows.zip(bounds.lower.chunks_mut(k)).enumerate();
            let mut pending = None;
            // A tile is measured only after the next one is tested, which gives its prefetch time.
            for (nth, ((labels, upper), lower)) in tiles {
                let mut tile = Tile { first: nth * TILE_ROWS, labels, upper, lower, doubtful: 0 };
                shard.loosen(&mut tile);
                pending.replace(tile).into_iter().for_each(|tile| shard.update(tile));
            }
            pending.into_iter().for_each(|tile| shard.update(tile));
            shard.changes
        })
    }

    fn forget(&mut self, shard: usize, offset: usize) {
        let bounds = &mut self.shards[shard];
        bounds.upper[offset] = f32::INFINITY;
        let tile = &mut bounds.lower[offset / TILE_ROWS * self.centers..][..self.centers];
        tile.iter_mut().for_each(|fixed| fixed.0[offset % TILE_ROWS] = 0);
    }
}

struct Tile<'a> {
    /// The offset of its first row in the shard.
    first: usize,
    labels: &'a mut [u32],
    upper: &'a mut [f32],
    lower: &'a mut [FixedPoint],
    doubtful: u32,
}

#[derive(Default)]
struct Scratch {
    candidate_pairs: Vec<(u32, u32)>,
    candidates: [Vec<u32>; TILE_ROWS],
    measured: Vec<(f32, f32)>,
    squares: Squares,
}

struct Shard<'a> {
    shared: &'a Shared<'a>,
    base: usize,
    quantized: &'a QuantizedRows,
    scratch: Scratch,
    changes: Changes,
}

impl Shard<'_> {
    /// Moves the tile's bounds by the drift, and notes the rows whose label is now in doubt.
    fn loosen(&mut self, tile: &mut Tile) {
        self.changes.cost += 20 + 4 * tile.lower.len();
        let Some(drift) = self.shared.pass.drift else { return };
        let min_lower = loosen_fixed(self.shared.level, tile.lower, &self.shared.drift);
        for (lane, (upper, &label)) in tile.upper.iter_mut().zip(&*tile.labels).enumerate() {
            *upper = widened(*upper, drift[label as usize]);
            tile.doubtful |= u32::from(min_lower.0[lane] <= FixedPoint::above(*upper)) << lane;
        }
        set_bits(tile.doubtful).for_each(|lane| self.quantized.prefetch(tile.first + lane));
    }

    fn update(&mut self, mut tile: Tile) {
        let first_pass = self.shared.pass.drift.is_none();
        if tile.doubtful == 0 && !first_pass {
            return;
        }
        let mut before = [0; TILE_ROWS];
        before[..tile.labels.len()].copy_from_slice(tile.labels);
        set_bits(tile.doubtful).for_each(|lane| self.tighten(&mut tile, lane));
        let dims = self.shared.pass.data.dims();
        let (pair_cost, tile_cost) =
            (16 + dims / 24, 20 * BoundedDistances::row_cost(dims, tile.lower.len()));
        if first_pass || self.find_candidates(&tile, self.shared.margin) * pair_cost > tile_cost {
            self.measure_tile(&mut tile);
            self.changes.cost += tile_cost;
            self.find_candidates(&tile, 0.0);
        }
        let mut with_candidates = 0;
        for &(center, lanes) in &self.scratch.candidate_pairs {
            with_candidates |= lanes;
            set_bits(lanes).for_each(|lane| self.scratch.candidates[lane].push(center));
            self.changes.cost += lanes.count_ones() as usize * pair_cost;
        }
        set_bits(with_candidates).for_each(|lane| self.measure_candidates(&mut tile, lane));
        for lane in set_bits(with_candidates | tile.doubtful).filter(|_| !first_pass) {
            if tile.labels[lane] != before[lane] {
                self.changes
                    .moves
                    .push(Move { offset: (tile.first + lane) as u32, from: before[lane] });
            }
        }
    }

    /// Measures a row against its own centre.
    fn tighten(&mut self, tile: &mut Tile, lane: usize) {
        let (shared, measured) = (self.shared, &mut self.scratch.measured);
        measured.clear();
        let (row, own) = (tile.first + lane, &tile.labels[lane..=lane]);
        self.quantized.measure(shared.level, row, &shared.centers, own, measured);
        tile.upper[lane] = measured[0].1;
        tile.lower[tile.labels[lane] as usize].0[lane] = u16::MAX;
        self.changes.cost += shared.pass.data.row_cost() / 2;
    }

    /// Lists the centres whose bound is within `margin` of a doubtful row's own distance.
    fn find_candidates(&mut self, tile: &Tile, margin: f32) -> usize {
        let mut upper = FixedPoint([0; TILE_ROWS]);
        for (fixed, &length) in upper.0.iter_mut().zip(&*tile.upper) {
            *fixed = FixedPoint::above(length + margin);
        }
        let pairs = &mut self.scratch.candidate_pairs;
        candidate_pairs(self.shared.level, tile.lower, &upper, tile.doubtful, pairs)
    }

    /// Measures every pair, and gives each row the centre that is nearest by that measure.
    fn measure_tile(&mut self, tile: &mut Tile) {
        let (shared, rows, squares) = (self.shared, tile.labels.len(), &mut self.scratch.squares);
        let kernel =
            shared.kernel.get_or_init(|| QuantizedDistances::new(shared.level, &shared.centers));
        let offsets: [u32; TILE_ROWS] = std::array::from_fn(|lane| (tile.first + lane) as u32);
        kernel.squares(self.quantized, &offsets[..rows], squares);
        let (labels, upper) = refill_fixed(shared.level, squares, kernel.rounding(), tile.lower);
        tile.labels.copy_from_slice(&labels[..rows]);
        tile.upper.copy_from_slice(&upper[..rows]);
        for (lane, &label) in labels[..rows].iter().enumerate() {
            tile.lower[label as usize].0[lane] = u16::MAX;
        }
        tile.doubtful = u32::MAX >> (TILE_ROWS - rows);
    }

    /// Measures a row against its candidates, and gives it the nearest.
    fn measure_candidates(&mut self, tile: &mut Tile, lane: usize) {
        let (shared, pass) = (self.shared, self.shared.pass);
        let (candidates, measured) =
            (&mut self.scratch.candidates[lane], &mut self.scratch.measured);
        let mut best = tile.labels[lane];
        if !candidates.contains(&best) {
            candidates.push(best);
        }
        measured.clear();
        let offset = tile.first + lane;
        self.quantized.measure(shared.level, offset, &shared.centers, candidates, measured);

        let mut upper = measured.iter().fold(f32::INFINITY, |min, bounds| min.min(bounds.1));
        let mut possible = 0;
        for (&center, &(lower, _)) in candidates.iter().zip(&*measured) {
            tile.lower[center as usize].0[lane] = FixedPoint::below(lower);
            best = if lower <= upper { center } else { best };
            possible += usize::from(lower <= upper);
        }
        if possible > 1 {
            let (row, limit) = (self.base + offset, upper);
            let close = candidates.iter().zip(&*measured).filter(|(_, bounds)| bounds.0 <= limit);
            let nearest = Nearest::among(close.map(|(&center, _)| {
                let square = pass.data.squared_distance(row, pass.centers.row(center as usize));
                let length = pass.normalization.length_above(square);
                tile.lower[center as usize].0[lane] = FixedPoint::below(length * 0.999_99);
                upper = upper.min(length);
                (center as usize, square)
            }));
            self.changes.tied |= nearest.tied;
            self.changes.cost += 2 * pass.data.row_cost();
            best = nearest.label;
        }
        (tile.labels[lane], tile.upper[lane]) = (best, upper);
        tile.lower[best as usize].0[lane] = u16::MAX;
        candidates.clear();
    }
}
