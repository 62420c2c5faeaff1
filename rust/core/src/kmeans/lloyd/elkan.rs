//! One lower bound for every pair of a row and a centre (Elkan, 2003), for long rows.
//!
//! The bounds of a tile of rows are tested together. The pairs left in doubt are measured one by
//! one on 16-bit codes, unless there are so many that measuring the whole tile is cheaper.

use std::sync::OnceLock;

use super::{Changes, Move, Pass, Strategy};
use crate::kernels::bounds::{Ticks, contenders, loosen_ticks, refill_ticks, widened};
use crate::kernels::{BoundedDistances, QuantizedDistances, QuantizedRows, Squares, set_bits};
use crate::nearest::Verdict;
use crate::runtime::simd::{Level, TILE_ROWS};
use crate::{Context, Result};

#[derive(Default)]
pub struct Elkan {
    shards: Vec<Bounds>,
    centers: usize,
}

#[derive(Default)]
struct Bounds {
    codes: QuantizedRows,
    upper: Vec<f32>,
    /// For each tile, the bounds to each centre. A row's own centre is kept at the maximum.
    lower: Vec<Ticks>,
}

/// What all shards share in one pass.
struct Round<'a> {
    pass: &'a Pass<'a>,
    level: Level,
    centers: QuantizedRows,
    /// Packed on first use: late passes never need it.
    screen: OnceLock<QuantizedDistances>,
    drift: Vec<u16>,
    /// Once a row is fetched, bounds within this of failing are renewed too, to save a later fetch.
    foresight: f32,
}

impl Strategy for Elkan {
    fn assign(&mut self, ctx: &Context, pass: &Pass, labels: &mut [u32]) -> Result<Vec<Changes>> {
        let (level, k, drift) = (ctx.level(), pass.centers.len(), pass.drift.unwrap_or(&[]));
        self.centers = k;
        let round = &Round {
            pass,
            level,
            centers: QuantizedRows::of_centers(level, pass.normalization, pass.centers),
            screen: OnceLock::new(),
            drift: drift.iter().map(|&length| Ticks::above(length)).collect(),
            foresight: drift.iter().sum::<f32>() / k as f32 * (400.0 / k as f32).min(8.0),
        };
        self.shards.resize_with(labels.len().div_ceil(pass.shard_rows), Bounds::default);
        let shards = self.shards.iter_mut().zip(labels.chunks_mut(pass.shard_rows)).enumerate();
        ctx.map(shards, pass.cost, |(index, (bounds, labels))| {
            let base = index * pass.shard_rows;
            if bounds.codes.is_empty() {
                bounds.codes = QuantizedRows::encode(
                    level,
                    pass.normalization,
                    pass.data,
                    base..base + labels.len(),
                );
                bounds.upper = vec![0.0; labels.len()];
                bounds.lower = vec![Ticks([0; TILE_ROWS]); labels.len().div_ceil(TILE_ROWS) * k];
            }
            let (scratch, changes) = Default::default();
            let mut shard = Shard { round, base, codes: &bounds.codes, scratch, changes };
            let rows = labels.chunks_mut(TILE_ROWS).zip(bounds.upper.chunks_mut(TILE_ROWS));
            let tiles = rows.zip(bounds.lower.chunks_mut(k)).enumerate();
            let mut waiting = None;
            // Each tile waits one turn between its test and its work, while its rows are fetched.
            for (nth, ((labels, upper), lower)) in tiles {
                let mut tile = Tile { first: nth * TILE_ROWS, labels, upper, lower, doubtful: 0 };
                shard.loosen(&mut tile);
                waiting.replace(tile).into_iter().for_each(|tile| shard.settle(tile));
            }
            waiting.into_iter().for_each(|tile| shard.settle(tile));
            shard.changes
        })
    }

    fn forget(&mut self, shard: usize, offset: usize) {
        let bounds = &mut self.shards[shard];
        bounds.upper[offset] = f32::INFINITY;
        let tile = &mut bounds.lower[offset / TILE_ROWS * self.centers..][..self.centers];
        tile.iter_mut().for_each(|ticks| ticks.0[offset % TILE_ROWS] = 0);
    }
}

struct Tile<'a> {
    /// The offset of its first row in the shard.
    first: usize,
    labels: &'a mut [u32],
    upper: &'a mut [f32],
    lower: &'a mut [Ticks],
    doubtful: u32,
}

#[derive(Default)]
struct Scratch {
    contenders: Vec<(u32, u32)>,
    candidates: [Vec<u32>; TILE_ROWS],
    measured: Vec<(f32, f32)>,
    squares: Squares,
}

struct Shard<'a> {
    round: &'a Round<'a>,
    base: usize,
    codes: &'a QuantizedRows,
    scratch: Scratch,
    changes: Changes,
}

impl Shard<'_> {
    /// Moves the tile's bounds by the drift, and notes the rows whose label is now in doubt.
    fn loosen(&mut self, tile: &mut Tile) {
        self.changes.cost += 20 + 4 * tile.lower.len();
        let Some(drift) = self.round.pass.drift else { return };
        let least = loosen_ticks(self.round.level, tile.lower, &self.round.drift);
        for (lane, (upper, &label)) in tile.upper.iter_mut().zip(&*tile.labels).enumerate() {
            *upper = widened(*upper, drift[label as usize]);
            tile.doubtful |= u32::from(least.0[lane] <= Ticks::above(*upper)) << lane;
        }
        set_bits(tile.doubtful).for_each(|lane| self.codes.prefetch(tile.first + lane));
    }

    fn settle(&mut self, mut tile: Tile) {
        let first_pass = self.round.pass.drift.is_none();
        if tile.doubtful == 0 && !first_pass {
            return;
        }
        let mut before = [0; TILE_ROWS];
        before[..tile.labels.len()].copy_from_slice(tile.labels);
        set_bits(tile.doubtful).for_each(|lane| self.tighten(&mut tile, lane));
        let dims = self.round.pass.data.dims();
        let (pair_cost, tile_cost) =
            (16 + dims / 24, 20 * BoundedDistances::row_cost(dims, tile.lower.len()));
        if first_pass || self.find_contenders(&tile, self.round.foresight) * pair_cost > tile_cost {
            self.measure_tile(&mut tile);
            self.changes.cost += tile_cost;
            self.find_contenders(&tile, 0.0);
        }
        let mut contested = 0;
        for &(center, lanes) in &self.scratch.contenders {
            contested |= lanes;
            set_bits(lanes).for_each(|lane| self.scratch.candidates[lane].push(center));
            self.changes.cost += lanes.count_ones() as usize * pair_cost;
        }
        set_bits(contested).for_each(|lane| self.contest(&mut tile, lane));
        for lane in set_bits(contested | tile.doubtful).filter(|_| !first_pass) {
            if tile.labels[lane] != before[lane] {
                self.changes
                    .moves
                    .push(Move { offset: (tile.first + lane) as u32, from: before[lane] });
            }
        }
    }

    /// Measures a row against its own centre.
    fn tighten(&mut self, tile: &mut Tile, lane: usize) {
        let (round, measured) = (self.round, &mut self.scratch.measured);
        measured.clear();
        self.codes.measure(
            round.level,
            tile.first + lane,
            &round.centers,
            &tile.labels[lane..=lane],
            measured,
        );
        tile.upper[lane] = measured[0].1;
        tile.lower[tile.labels[lane] as usize].0[lane] = u16::MAX;
        self.changes.cost += round.pass.data.row_cost() / 2;
    }

    /// Lists the centres whose bound is within `margin` of a doubtful row's own distance.
    fn find_contenders(&mut self, tile: &Tile, margin: f32) -> usize {
        let mut upper = Ticks([0; TILE_ROWS]);
        for (ticks, &length) in upper.0.iter_mut().zip(&*tile.upper) {
            *ticks = Ticks::above(length + margin);
        }
        contenders(
            self.round.level,
            tile.lower,
            &upper,
            tile.doubtful,
            &mut self.scratch.contenders,
        )
    }

    /// Measures every pair, and gives each row the centre that looks nearest.
    fn measure_tile(&mut self, tile: &mut Tile) {
        let (round, rows, squares) = (self.round, tile.labels.len(), &mut self.scratch.squares);
        let screen =
            round.screen.get_or_init(|| QuantizedDistances::new(round.level, &round.centers));
        let offsets: [u32; TILE_ROWS] = std::array::from_fn(|lane| (tile.first + lane) as u32);
        screen.squares(self.codes, &offsets[..rows], squares);
        let (labels, upper) = refill_ticks(round.level, squares, screen.rounding(), tile.lower);
        tile.labels.copy_from_slice(&labels[..rows]);
        tile.upper.copy_from_slice(&upper[..rows]);
        for (lane, &label) in labels[..rows].iter().enumerate() {
            tile.lower[label as usize].0[lane] = u16::MAX;
        }
        tile.doubtful = u32::MAX >> (TILE_ROWS - rows);
    }

    /// Measures a row against its candidates, and gives it the nearest.
    fn contest(&mut self, tile: &mut Tile, lane: usize) {
        let (round, pass) = (self.round, self.round.pass);
        let (candidates, measured) =
            (&mut self.scratch.candidates[lane], &mut self.scratch.measured);
        let mut winner = tile.labels[lane];
        if !candidates.contains(&winner) {
            candidates.push(winner);
        }
        measured.clear();
        self.codes.measure(round.level, tile.first + lane, &round.centers, candidates, measured);

        let mut upper = measured.iter().fold(f32::INFINITY, |least, bounds| least.min(bounds.1));
        let mut possible = 0;
        for (&center, &(lower, _)) in candidates.iter().zip(&*measured) {
            tile.lower[center as usize].0[lane] = Ticks::below(lower);
            winner = if lower <= upper { center } else { winner };
            possible += usize::from(lower <= upper);
        }
        if possible > 1 {
            let (row, reach) = (self.base + tile.first + lane, upper);
            let close = candidates.iter().zip(&*measured).filter(|(_, bounds)| bounds.0 <= reach);
            let verdict = Verdict::among(close.map(|(&center, _)| {
                let square = pass.data.squared_distance(row, pass.centers.row(center as usize));
                let length = pass.normalization.length_above(square);
                tile.lower[center as usize].0[lane] = Ticks::below(length * 0.999_99);
                upper = upper.min(length);
                (center as usize, square)
            }));
            self.changes.tied |= verdict.tied;
            self.changes.cost += 2 * pass.data.row_cost();
            winner = verdict.label;
        }
        (tile.labels[lane], tile.upper[lane]) = (winner, upper);
        tile.lower[winner as usize].0[lane] = u16::MAX;
        candidates.clear();
    }
}
