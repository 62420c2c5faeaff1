//! `f32` distances under any metric, from any rows to tiles of sixteen others.

use std::sync::Arc;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::Metric;
use super::blocks::callback_rows;
use super::formula::{Kernels, Line, MAX_F32};
pub use super::formula::{LANES, Lanes};
use crate::kernels::Normalization;
use crate::{Context, Data, Matrix, Result, memory};

/// The distances from this many rows to a tile stay in the first-level cache.
pub const BLOCK_ROWS: usize = 64;
/// With this many tiles, a callback's blocks are about square.
const CALLBACK_TILES: usize = 16;

enum Source<'a> {
    Points(Points<'a>),
    /// The rows themselves. Each distance is found in `f64`, divided by `unit` and then rounded.
    Exact {
        unit: f64,
    },
}

/// The rows in `f32`, centred and scaled to about unit size.
struct Points<'a> {
    kernels: &'a dyn Kernels,
    origin: Vec<f64>,
    scale: f64,
    /// Empty if a copy of all rows would not fit the memory budget. They are then converted on use.
    coordinates: Vec<f32>,
}

/// Some or all of the rows, which are known by their positions here.
pub struct PairwiseDistances<'a> {
    level: Level,
    data: &'a Data<'a>,
    metric: &'a dyn Metric,
    source: Source<'a>,
    /// The row at each position, unless they are the same.
    rows: Option<Vec<usize>>,
    pub weights: Vec<f32>,
    /// Roughly the nanoseconds that the distances from one row to a tile take.
    pub line_cost: usize,
}

/// Up to [`LANES`] positions, ready to be measured against. Spare lanes are never nearer than all
/// of the others.
pub struct Tile {
    positions: [u32; LANES],
    len: usize,
    form: Form,
}

enum Form {
    Panel(Vec<Lanes>),
    Exact,
    /// The distances from every position, and where among them each position's are.
    Stored(Vec<Lanes>, Arc<[u32]>),
}

impl Tile {
    /// Spare lanes repeat the last position.
    fn new(positions: impl IntoIterator<Item = u32>, form: Form) -> Self {
        let (mut given, mut last, mut len) = (positions.into_iter(), 0, 0);
        let positions = std::array::from_fn(|_| {
            given.next().into_iter().for_each(|position| (last, len) = (position, len + 1));
            last
        });
        Self { positions, len, form }
    }

    /// A tile of `positions` put together from the distances in `stored`, if they are all there.
    pub fn from_stored(stored: &[Tile], positions: &[u32]) -> Option<Self> {
        let Form::Stored(lines, places) = &stored.first()?.form else { return None };
        let mut distances = memory::filled(Line([MAX_F32 as f32; LANES]), lines.len());
        for (lane, position) in positions.iter().enumerate() {
            let lane_in = |tile: &Tile| tile.positions.iter().position(|held| held == position);
            let (tile, from) = stored.iter().find_map(|tile| Some((tile, lane_in(tile)?)))?;
            let Form::Stored(lines, _) = &tile.form else { return None };
            distances.iter_mut().zip(lines).for_each(|(to, line)| to.0[lane] = line.0[from]);
        }
        Some(Self::new(positions.iter().copied(), Form::Stored(distances, places.clone())))
    }
}

impl<'a> PairwiseDistances<'a> {
    /// Distances among `rows`, or all rows, that work on any data. `unit` is a typical one.
    pub fn exact(
        ctx: &Context,
        data: &'a Data<'a>,
        metric: &'a dyn Metric,
        rows: Option<Vec<usize>>,
        unit: f64,
    ) -> Result<Self> {
        let mut weights = memory::zeros(rows.as_ref().map_or(data.len(), Vec::len));
        let (source, line_cost) = (Source::Exact { unit }, LANES * metric.pair_cost(data));
        let level = ctx.level();
        let new = Self { level, data, metric, source, rows, weights: Vec::new(), line_cost };
        ctx.fill_rows(&mut weights, 1, 1, |positions, weights| {
            positions.zip(weights).for_each(|(at, slot)| *slot = data.weight(new.row(at)) as f32);
        })?;
        Ok(Self { weights, ..new })
    }

    /// Faster distances from rounded coordinates, if the metric has kernels. Check what comes of
    /// them with [`Self::is_precise`].
    pub fn rounded(
        ctx: &Context,
        data: &'a Data<'a>,
        metric: &'a dyn Metric,
        rows: Option<Vec<usize>>,
    ) -> Result<Option<Self>> {
        let Some(kernels) = metric.kernels() else { return Ok(None) };
        let exact = Self::exact(ctx, data, metric, rows, 1.0)?;
        let mut points = Points::new(kernels, data);
        let (dims, by) = (points.origin.len(), (&points.origin[..], points.scale));
        if exact.len() * dims * size_of::<f32>() <= data.memory_budget() {
            points.coordinates = memory::zeros(exact.len() * dims);
            ctx.fill_rows(&mut points.coordinates, dims, 4 * data.row_cost(), |part, output| {
                kernels.to_f32(data, &Vec::from_iter(part.map(|at| exact.row(at))), by, output);
            })?;
        }
        Ok(Some(Self {
            source: Source::Points(points),
            line_cost: kernels.line_cost(data),
            ..exact
        }))
    }

    /// The given positions alone, with new weights.
    pub fn subset(&self, sample: &[(u32, f32)]) -> Self {
        let (positions, weights): (Vec<u32>, _) = sample.iter().copied().unzip();
        let source = match &self.source {
            Source::Points(points) => Source::Points(Points {
                coordinates: self.coordinates(points, &positions),
                origin: memory::copy(&points.origin),
                ..*points
            }),
            &Source::Exact { unit } => Source::Exact { unit },
        };
        Self { source, rows: Some(self.rows_at(&positions)), weights, ..*self }
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// How many coordinates a row has; none in a precomputed matrix.
    pub fn dims(&self) -> usize {
        if self.metric.centers_are_indices() { 0 } else { self.data.dims() }
    }

    pub fn level(&self) -> Level {
        self.level
    }

    /// See [`Metric::triangle_factor`]. Infinite if there is none.
    pub fn triangle_factor(&self) -> f32 {
        self.metric.triangle_factor().unwrap_or(f32::INFINITY)
    }

    /// The fewest tiles that are worth measuring together.
    pub fn min_tiles(&self) -> usize {
        if self.metric.is_callback() { CALLBACK_TILES } else { 1 }
    }

    /// How many positions are best measured at once against that many `tiles`.
    pub fn block_rows(&self, tiles: usize) -> usize {
        if !self.metric.is_callback() {
            return BLOCK_ROWS;
        }
        callback_rows(self.data, tiles.min(CALLBACK_TILES) * LANES).min(self.len())
    }

    fn row(&self, position: usize) -> usize {
        self.rows.as_ref().map_or(position, |rows| rows[position])
    }

    fn rows_at(&self, positions: &[u32]) -> Vec<usize> {
        positions.iter().map(|&at| self.row(at as usize)).collect()
    }

    /// A copy of the coordinates at `positions`.
    fn coordinates(&self, points: &Points, positions: &[u32]) -> Vec<f32> {
        let (dims, by) = (points.origin.len(), (&points.origin[..], points.scale));
        let mut copy = memory::zeros(positions.len() * dims);
        if points.coordinates.is_empty() {
            points.kernels.to_f32(self.data, &self.rows_at(positions), by, &mut copy);
        } else {
            for (point, &at) in copy.chunks_exact_mut(dims).zip(positions) {
                point.copy_from_slice(&points.coordinates[at as usize * dims..][..dims]);
            }
        }
        copy
    }

    /// How many tiles are worth storing with [`Self::store`], and fit in their share of memory.
    pub fn storable_tiles(&self) -> usize {
        let bytes =
            (self.data.bytes() / 4 * 3).clamp(4 << 20, self.data.memory_budget().min(256 << 20));
        if self.line_cost < 16 { 0 } else { bytes / (self.len() * size_of::<Lanes>()) }
    }

    /// Whether rounding the coordinates is harmless for clusters of these medoids and weights,
    /// whose distances sum to `loss`. It is not if they are tiny beside the gaps between them.
    pub fn is_precise(&self, clusters: impl Iterator<Item = (u32, f64)>, loss: f64) -> bool {
        // Near the origin, the limit is not rounding but that squares underflow.
        const MIN_OFFSET: f64 = 1e-12;
        let Source::Points(points) = &self.source else { return true };
        let (mut offsets, mut total) = (0.0, 0.0);
        for (medoid, weight) in clusters {
            let point = self.coordinates(points, &[medoid]).into_iter().map(f64::from);
            offsets +=
                weight * point.map(|value| value * value).sum::<f64>().sqrt().max(MIN_OFFSET);
            total += weight;
        }
        offsets < 2000.0 * total * points.kernels.separation(loss / total)
    }

    pub fn tile(&self, positions: impl IntoIterator<Item = u32>) -> Tile {
        let mut tile = Tile::new(positions, Form::Exact);
        if let Source::Points(points) = &self.source {
            let (values, dims) = (self.coordinates(points, &tile.positions), points.origin.len());
            let line = |dim| Line(std::array::from_fn(|lane| values[lane * dims + dim]));
            tile.form = Form::Panel(memory::collect((0..dims).map(line)));
        }
        tile
    }

    /// Works out the distances from every position to `tiles` once. They are laid out in `order`,
    /// which should be about the order in which they will be read.
    pub fn store(&self, ctx: &Context, tiles: &mut [Tile], order: &[u32]) -> Result<()> {
        let mut places = memory::zeros(order.len());
        order.iter().zip(0..).for_each(|(&position, place)| places[position as usize] = place);
        let places: Arc<[u32]> = places.into();
        let cost = tiles.len() * order.len() * self.line_cost;
        let step = (tiles.len() / 8).clamp(1, 3).max(self.min_tiles());
        let outcomes = ctx.map(tiles.chunks_mut(step), cost, |tiles| {
            let mut stored: Vec<_> =
                tiles.iter().map(|_| memory::with_capacity(order.len())).collect();
            let mut buffer = [Lanes::default(); BLOCK_ROWS];
            for block in order.chunks(self.block_rows(tiles.len())) {
                let numbered = tiles.iter().enumerate();
                self.for_each_tile(block, numbered, &mut buffer, |tile, _, lines| {
                    stored[tile].extend_from_slice(lines)
                })?;
                ctx.check()?;
            }
            for (tile, lines) in tiles.iter_mut().zip(stored) {
                tile.form = Form::Stored(lines, places.clone());
            }
            Ok(())
        })?;
        outcomes.into_iter().collect()
    }

    /// Writes the distances from each of `positions` to each tile, one tile after another.
    #[inline]
    pub fn measure(&self, positions: &[u32], tiles: &[Tile], output: &mut [Lanes]) -> Result<()> {
        let (len, mut rest) = (positions.len(), Vec::new());
        for (index, tile) in tiles.iter().enumerate() {
            if !self.measure_fast(positions, tile, &mut output[index * len..][..len]) {
                rest.push((index, tile));
            }
        }
        if rest.is_empty() {
            return Ok(());
        }
        let buffer = &mut [Lanes::default(); BLOCK_ROWS];
        self.measure_exact(positions, &rest, buffer, &mut |tile, first, lines| {
            output[tile * len + first..][..lines.len()].copy_from_slice(lines)
        })
    }

    /// Measures a block of `positions` against numbered tiles. Calls `visit` with a tile's number,
    /// an offset into `positions`, and the distances from up to [`BLOCK_ROWS`] positions there.
    #[inline]
    pub fn for_each_tile<'t>(
        &self,
        positions: &[u32],
        tiles: impl Iterator<Item = (usize, &'t Tile)>,
        buffer: &mut [Lanes; BLOCK_ROWS],
        mut visit: impl FnMut(usize, usize, &[Lanes]),
    ) -> Result<()> {
        let mut rest = Vec::new();
        for (index, tile) in tiles {
            for (nth, block) in positions.chunks(BLOCK_ROWS).enumerate() {
                if !self.measure_fast(block, tile, buffer) {
                    rest.push((index, tile));
                    break;
                }
                visit(index, nth * BLOCK_ROWS, &buffer[..block.len()]);
            }
        }
        if rest.is_empty() {
            Ok(())
        } else {
            self.measure_exact(positions, &rest, buffer, &mut visit)
        }
    }

    /// Writes the distances to a tile, unless that takes the metric itself. Returns whether it did.
    #[inline(always)]
    fn measure_fast(&self, positions: &[u32], tile: &Tile, output: &mut [Lanes]) -> bool {
        match (&tile.form, &self.source) {
            (Form::Stored(lines, places), _) => {
                for (&at, line) in positions.iter().zip(output) {
                    *line = lines[places[at as usize] as usize];
                }
            }
            (Form::Panel(panel), Source::Points(points)) if points.coordinates.is_empty() => {
                let in_order = Vec::from_iter(0..positions.len() as u32);
                let converted = self.coordinates(points, positions);
                points.kernels.lines(self.level, &converted, &in_order, panel, output);
            }
            (Form::Panel(panel), Source::Points(points)) => {
                points.kernels.lines(self.level, &points.coordinates, positions, panel, output);
            }
            _ => return false,
        }
        true
    }

    /// [`Self::for_each_tile`] by one call of the metric.
    fn measure_exact(
        &self,
        positions: &[u32],
        tiles: &[(usize, &Tile)],
        buffer: &mut [Lanes; BLOCK_ROWS],
        visit: &mut dyn FnMut(usize, usize, &[Lanes]),
    ) -> Result<()> {
        let mut rows = Vec::with_capacity(tiles.len() * LANES);
        for (_, tile) in tiles {
            rows.extend(tile.positions[..tile.len].iter().map(|&at| self.row(at as usize)));
        }
        let (width, centers) = (rows.len(), self.metric.centers_at(self.data, rows));
        // The padding lets the last tile be read as a whole vector.
        let mut all = memory::zeros(positions.len() * width + LANES);
        let block = &mut all[..positions.len() * width];
        self.metric.distances(self.data, &self.rows_at(positions), &centers, block)?;
        let unit = if let Source::Exact { unit } = self.source { unit } else { 1.0 };
        let mut column = 0;
        for &(index, tile) in tiles {
            for first in (0..positions.len()).step_by(BLOCK_ROWS) {
                let lines = &mut buffer[..BLOCK_ROWS.min(positions.len() - first)];
                let block = (&all[first * width + column..], width, tile.len);
                dispatch!(self.level, simd => round(simd, block, unit, lines));
                visit(index, first, lines);
            }
            column += tile.len;
        }
        Ok(())
    }
}

/// Fills each of `lines` from a row of a block: `used` distances, one row every `stride` values.
#[simd]
fn round<S: Simd>(simd: S, block: (&[f64], usize, usize), unit: f64, lines: &mut [Lanes]) {
    let (values, stride, used) = block;
    let floor = |lane| if lane < used { 0.0 } else { MAX_F32 };
    let floors = [f64x8::from_fn(simd, floor), f64x8::from_fn(simd, |lane| floor(lane + 8))];
    for (nth, line) in lines.iter_mut().enumerate() {
        let (low, high) = values[nth * stride..][..LANES].split_at(8);
        let low = (f64x8::from_slice(simd, low) / unit).max(floors[0]).min(MAX_F32);
        let high = match used {
            ..=8 => floors[1],
            _ => (f64x8::from_slice(simd, high) / unit).max(floors[1]).min(MAX_F32),
        };
        low.narrow(high).store_array(&mut line.0);
    }
}

impl<'a> Points<'a> {
    /// An origin and a scale for `data`, and no coordinates yet.
    fn new(kernels: &'a dyn Kernels, data: &Data) -> Self {
        // As many points as `Normalization::of` reads, from an even grid over the rows.
        let (mut sample, grid) = (Matrix::zeros(9, kernels.point_dims(data)), data.len().min(64));
        for (nth, point) in sample.rows_mut().enumerate() {
            kernels.copy_point(data, (2 * nth + 1) * grid / 18 * data.len() / grid, point);
        }
        let normalization = Normalization::of(&sample.as_data());
        let scale = if kernels.is_scalable() { normalization.scale() } else { 1.0 };
        let origin = memory::copy(normalization.origin());
        Self { kernels, origin, scale, coordinates: Vec::new() }
    }
}
