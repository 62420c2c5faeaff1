//! One lower bound for every pair of a row and a centre (Elkan, 2003), for long rows.
//!
//! The bounds of a tile of rows are tested together. The pairs left in doubt are measured one by
//! one, unless there are so many that measuring the whole tile is cheaper.

use std::sync::OnceLock;

use super::{Changes, Move, Pass, Strategy};
use crate::kernels::bounds::{Ticks, contenders, loosen_ticks, refill_ticks, widened};
use crate::kernels::{Level, LoadedRow, PairScreen, Screen, Squares, TILE_ROWS, set_bits};
use crate::nearest::decide;
use crate::{Context, Result};

/// A pair measured alone costs about this many measured in a tile.
const PAIR_PENALTY: usize = 4;

#[derive(Default)]
pub struct Elkan {
    shards: Vec<Bounds>,
    centers: usize,
}

#[derive(Default)]
struct Bounds {
    upper: Vec<f32>,
    /// For each tile, the bounds to each centre. A row's own centre is kept at the maximum.
    lower: Vec<Ticks>,
}

impl Strategy for Elkan {
    fn assign(&mut self, ctx: &Context, pass: &Pass, labels: &mut [u32]) -> Result<Vec<Changes>> {
        let (level, k) = (ctx.level(), pass.centers.len());
        self.centers = k;
        let pairs = &PairScreen::new(level, pass.frame, pass.centers);
        let tiles = &OnceLock::new();
        let drift: Vec<u16> = pass.drift.unwrap_or(&[]).iter().map(|&d| Ticks::above(d)).collect();
        self.shards.resize_with(labels.len().div_ceil(pass.shard_rows), Bounds::default);
        let shards = self.shards.iter_mut().zip(labels.chunks_mut(pass.shard_rows)).enumerate();
        ctx.map(shards, pass.cost, |(index, (bounds, labels))| {
            bounds.upper.resize(labels.len(), 0.0);
            bounds.lower.resize(labels.len().div_ceil(TILE_ROWS) * k, Ticks([0; TILE_ROWS]));
            let mut worker = Worker {
                pass,
                level,
                pairs,
                tiles,
                scratch: Scratch::default(),
                changes: Changes::default(),
            };
            let rows = labels.chunks_mut(TILE_ROWS).zip(bounds.upper.chunks_mut(TILE_ROWS));
            for (nth, ((labels, upper), lower)) in rows.zip(bounds.lower.chunks_mut(k)).enumerate()
            {
                let mut before = [0; TILE_ROWS];
                before[..labels.len()].copy_from_slice(labels);
                let base = index * pass.shard_rows + nth * TILE_ROWS;
                worker.assign(&mut Tile { base, labels, upper, lower }, &drift);
                for (lane, (&from, &to)) in before.iter().zip(&*labels).enumerate() {
                    if from != to && pass.drift.is_some() {
                        worker
                            .changes
                            .moves
                            .push(Move { offset: (nth * TILE_ROWS + lane) as u32, from });
                    }
                }
            }
            worker.changes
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
    base: usize,
    labels: &'a mut [u32],
    upper: &'a mut [f32],
    lower: &'a mut [Ticks],
}

#[derive(Default)]
struct Scratch {
    rows: [LoadedRow; TILE_ROWS],
    /// The lanes whose entry of `rows` belongs to the current tile.
    loaded: u32,
    /// Below each row's distance to its own centre.
    own: [f32; TILE_ROWS],
    contenders: Vec<(u32, u32)>,
    candidates: [Vec<u32>; TILE_ROWS],
    measured: Vec<(f32, f32)>,
    squares: Squares,
}

struct Worker<'a> {
    pass: &'a Pass<'a>,
    level: Level,
    pairs: &'a PairScreen<'a>,
    /// Packed on first use: late passes never need it.
    tiles: &'a OnceLock<Screen<'a>>,
    scratch: Scratch,
    changes: Changes,
}

impl Worker<'_> {
    fn assign(&mut self, tile: &mut Tile, drift_ticks: &[u16]) {
        self.scratch.loaded = 0;
        let k = tile.lower.len();
        self.changes.cost += 20 + 3 * k;
        let mut crowded = true;
        if let Some(drift) = self.pass.drift {
            let least = loosen_ticks(self.level, tile.lower, drift_ticks);
            let mut doubtful = 0;
            for (lane, (upper, &label)) in tile.upper.iter_mut().zip(&*tile.labels).enumerate() {
                *upper = widened(*upper, drift[label as usize]);
                doubtful |= u32::from(least.0[lane] <= Ticks::above(*upper)) << lane;
            }
            if doubtful == 0 {
                return;
            }
            set_bits(doubtful).for_each(|lane| self.tighten(tile, lane));
            crowded = self.find_contenders(tile, doubtful) * PAIR_PENALTY > k * TILE_ROWS;
        }
        if crowded {
            self.measure_tile(tile);
            self.find_contenders(tile, u32::MAX >> (TILE_ROWS - tile.labels.len()));
        }
        let mut contested = 0;
        for &(center, lanes) in &self.scratch.contenders {
            contested |= lanes;
            set_bits(lanes).for_each(|lane| self.scratch.candidates[lane].push(center));
        }
        set_bits(contested).for_each(|lane| self.contest(tile, lane));
    }

    /// Loads a row and measures it against its own centre.
    fn tighten(&mut self, tile: &mut Tile, lane: usize) {
        let scratch = &mut self.scratch;
        self.pairs.load(self.pass.data, tile.base + lane, &mut scratch.rows[lane]);
        scratch.loaded |= 1 << lane;
        scratch.measured.clear();
        self.pairs.measure(&scratch.rows[lane], &tile.labels[lane..=lane], &mut scratch.measured);
        (scratch.own[lane], tile.upper[lane]) = scratch.measured[0];
        tile.lower[tile.labels[lane] as usize].0[lane] = u16::MAX;
        self.changes.cost += self.pass.data.row_cost();
    }

    fn find_contenders(&mut self, tile: &Tile, lanes: u32) -> usize {
        let mut upper = Ticks([0; TILE_ROWS]);
        upper
            .0
            .iter_mut()
            .zip(&*tile.upper)
            .for_each(|(ticks, &upper)| *ticks = Ticks::above(upper));
        contenders(self.level, tile.lower, &upper, lanes, &mut self.scratch.contenders)
    }

    /// Measures every pair, and gives each row the centre that looks nearest.
    fn measure_tile(&mut self, tile: &mut Tile) {
        let (pass, rows) = (self.pass, tile.labels.len());
        let screen = self.tiles.get_or_init(|| Screen::new(self.level, pass.frame, pass.centers));
        let offsets: [u32; TILE_ROWS] = std::array::from_fn(|lane| lane as u32);
        screen.squares(pass.data, tile.base, &offsets[..rows], &mut self.scratch.squares);
        let (labels, upper) =
            refill_ticks(self.level, &self.scratch.squares, screen.rounding(), tile.lower);
        tile.labels.copy_from_slice(&labels[..rows]);
        tile.upper.copy_from_slice(&upper[..rows]);
        for (lane, &label) in labels[..rows].iter().enumerate() {
            tile.lower[label as usize].0[lane] = u16::MAX;
        }
        self.scratch.loaded = 0;
        self.changes.cost += rows * Screen::row_cost(pass.data.dims(), tile.lower.len());
    }

    /// Measures a row against its candidates, and gives it the nearest.
    fn contest(&mut self, tile: &mut Tile, lane: usize) {
        if self.scratch.loaded & 1 << lane == 0 {
            self.tighten(tile, lane);
        }
        let Scratch { rows, own, candidates, measured, .. } = &mut self.scratch;
        let (candidates, label) = (&mut candidates[lane], tile.labels[lane]);
        candidates.retain(|&center| center != label);
        measured.clear();
        self.pairs.measure(&rows[lane], candidates, measured);
        candidates.push(label);
        measured.push((own[lane], tile.upper[lane]));

        let upper = measured.iter().fold(f32::INFINITY, |least, bounds| least.min(bounds.1));
        let (mut winner, mut possible) = (label, 0);
        for (&center, &(lower, _)) in candidates.iter().zip(&*measured) {
            tile.lower[center as usize].0[lane] = Ticks::below(lower);
            winner = if lower <= upper { center } else { winner };
            possible += usize::from(lower <= upper);
        }
        if possible > 1 {
            let close = candidates.iter().zip(&*measured).filter(|(_, bounds)| bounds.0 <= upper);
            let close = close.map(|(&center, _)| center as usize);
            let verdict = decide(self.pass.data, tile.base + lane, self.pass.centers, close);
            self.changes.tied |= verdict.tied;
            winner = verdict.label;
        }
        (tile.labels[lane], tile.upper[lane]) = (winner, upper);
        tile.lower[winner as usize].0[lane] = u16::MAX;
        self.changes.cost += candidates.len() * (10 + self.pass.data.dims() / 16);
        candidates.clear();
    }
}
