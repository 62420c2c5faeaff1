//! `f32` distances under any metric, from any rows to a tile of sixteen others.

use std::sync::Arc;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::kernels::Normalization;
use crate::metric::panel::{Line, ROWS, differences};
use crate::metric::sphere::arcsines;
use crate::metric::{CenterDistances, copy_point, point_dims};
use crate::runtime::simd::vectorized;
use crate::{Context, Data, Matrix, Metric, Result};

pub const LANES: usize = 16;
/// The most rows in one call of [`PairwiseDistances::measure`].
pub const BLOCK: usize = 64;
/// Coordinates are cut off here, so that their squares and the sums of those stay finite.
const FARTHEST: f64 = 1e14;

pub type Lanes = Line<[f32; LANES]>;

enum Source {
    /// The rows in `f32`, centred and scaled to about unit size. If a copy of them all would not
    /// fit the memory budget, `coordinates` is empty and they are converted as they are needed.
    Narrow { coordinates: Vec<f32>, dims: usize, origin: Vec<f64>, scale: f64 },
    /// The rows themselves. Each distance is found in `f64`, divided by `unit` and then rounded.
    Wide { unit: f64 },
}

/// Some or all of the rows, which are known by their positions here.
pub struct PairwiseDistances<'a> {
    level: Level,
    data: &'a Data<'a>,
    metric: Metric,
    source: Source,
    /// The row at each position, unless they are the same.
    rows: Option<Vec<usize>>,
    pub weights: Vec<f32>,
}

/// Up to [`LANES`] positions, ready to be measured against. Spare lanes repeat the last.
pub struct Tile {
    positions: [u32; LANES],
    form: Form,
}

enum Form {
    Panel(Vec<Lanes>),
    Points(Matrix),
    Columns,
    /// The distances from every position, and where among them each position's are.
    Stored(Vec<Lanes>, Arc<[u32]>),
}

impl Tile {
    /// A tile of `positions` put together from the distances in `stored`, if they are all there.
    pub fn recall(stored: &[Tile], positions: &[u32]) -> Option<Self> {
        let Form::Stored(lines, places) = &stored.first()?.form else { return None };
        let mut distances = vec![Lanes::default(); lines.len()];
        for (lane, position) in positions.iter().enumerate() {
            let lane_in = |tile: &Tile| tile.positions.iter().position(|held| held == position);
            let (tile, from) = stored.iter().find_map(|tile| Some((tile, lane_in(tile)?)))?;
            let Form::Stored(lines, _) = &tile.form else { return None };
            distances.iter_mut().zip(lines).for_each(|(to, line)| to.0[lane] = line.0[from]);
        }
        let positions = std::array::from_fn(|lane| positions[lane.min(positions.len() - 1)]);
        Some(Self { positions, form: Form::Stored(distances, places.clone()) })
    }
}

impl<'a> PairwiseDistances<'a> {
    /// The fast form of `rows`, or of all. Check its outcome with [`Self::resolves`].
    pub fn narrow(
        ctx: &Context,
        data: &'a Data<'a>,
        metric: Metric,
        rows: Option<Vec<usize>>,
    ) -> Result<Self> {
        let dims = point_dims(metric, data);
        let mut scouts = Matrix::zeros(data.len().min(64), dims);
        let count = scouts.len();
        for (nth, point) in scouts.rows_mut().enumerate() {
            copy_point(metric, data, nth * data.len() / count, point);
        }
        let normalization = Normalization::of(&scouts.as_data());
        let scale = if metric == Metric::Haversine { 1.0 } else { normalization.scale() };
        let origin = normalization.origin().to_vec();
        let len = rows.as_ref().map_or(data.len(), Vec::len);
        let fits = len * dims * size_of::<f32>() <= data.memory_budget();
        let mut coordinates = vec![0.0; if fits { len * dims } else { 0 }];
        ctx.fill_rows(&mut coordinates, dims, 4 * data.row_cost(), |positions, output| {
            let rows = positions.map(|at| rows.as_ref().map_or(at, |rows| rows[at]));
            convert(data, metric, &origin, scale, rows, output);
        })?;
        Self::new(ctx, data, metric, rows, Source::Narrow { coordinates, dims, origin, scale })
    }

    /// The form that works on any data. `unit` is a typical distance.
    pub fn wide(
        ctx: &Context,
        data: &'a Data<'a>,
        metric: Metric,
        rows: Option<Vec<usize>>,
        unit: f64,
    ) -> Result<Self> {
        Self::new(ctx, data, metric, rows, Source::Wide { unit })
    }

    fn new(
        ctx: &Context,
        data: &'a Data<'a>,
        metric: Metric,
        rows: Option<Vec<usize>>,
        source: Source,
    ) -> Result<Self> {
        let mut weights = vec![0.0; rows.as_ref().map_or(data.len(), Vec::len)];
        ctx.fill_rows(&mut weights, 1, 1, |positions, weights| {
            let rows = positions.map(|at| rows.as_ref().map_or(at, |rows| rows[at]));
            rows.zip(weights).for_each(|(row, slot)| *slot = data.weight(row) as f32);
        })?;
        Ok(Self { level: ctx.level(), data, metric, source, rows, weights })
    }

    /// The given positions alone, with new weights.
    pub fn subset(&self, sample: &[(u32, f32)]) -> Self {
        let source = match self.source {
            Source::Narrow { dims, ref origin, scale, .. } => {
                let positions: Vec<u32> = sample.iter().map(|&(at, _)| at).collect();
                Source::Narrow {
                    coordinates: self.points(&positions),
                    dims,
                    origin: origin.clone(),
                    scale,
                }
            }
            Source::Wide { unit } => Source::Wide { unit },
        };
        let (rows, weights) = sample.iter().map(|&(at, weight)| (self.row(at), weight)).unzip();
        Self { source, rows: Some(rows), weights, ..*self }
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// How many coordinates a point has; none for a precomputed matrix.
    pub fn dims(&self) -> usize {
        if self.metric == Metric::Precomputed { 0 } else { point_dims(self.metric, self.data) }
    }

    pub fn level(&self) -> Level {
        self.level
    }

    pub fn row(&self, position: u32) -> usize {
        self.rows.as_ref().map_or(position as usize, |rows| rows[position as usize])
    }

    /// A copy of the coordinates at `positions`; none in the wide form.
    fn points(&self, positions: &[u32]) -> Vec<f32> {
        let Source::Narrow { coordinates, dims, origin, scale } = &self.source else {
            return Vec::new();
        };
        let mut points = vec![0.0; positions.len() * dims];
        if coordinates.is_empty() {
            let rows = positions.iter().map(|&at| self.row(at));
            convert(self.data, self.metric, origin, *scale, rows, &mut points);
        } else {
            for (point, &at) in points.chunks_exact_mut(*dims).zip(positions) {
                point.copy_from_slice(&coordinates[at as usize * dims..][..*dims]);
            }
        }
        points
    }

    /// Roughly the nanoseconds that the distances from one row to a tile take.
    pub fn line_cost(&self) -> usize {
        match (&self.source, self.metric) {
            (_, Metric::Precomputed) => 3 * LANES,
            (Source::Narrow { .. }, Metric::Haversine) => 8,
            (Source::Narrow { dims, .. }, _) => 3 + dims / 4,
            (Source::Wide { .. }, Metric::Haversine) => 50 * LANES,
            (Source::Wide { .. }, _) => 2 * LANES * self.data.row_cost(),
        }
    }

    /// How many tiles are worth storing with [`Self::store`], and fit in their share of memory.
    pub fn storable_tiles(&self) -> usize {
        let bytes =
            (self.data.bytes() / 4 * 3).clamp(4 << 20, self.data.memory_budget().min(256 << 20));
        if self.line_cost() < 16 { 0 } else { bytes / (self.len() * size_of::<Lanes>()) }
    }

    /// A point that is farther from a medoid than this times `a + b` is farther than `b` from any
    /// row within `a` of the medoid.
    pub fn stretch(&self) -> f32 {
        match self.metric {
            // Only the roots of cosine distances obey the triangle inequality.
            Metric::Cosine => 2.0,
            Metric::Precomputed => f32::INFINITY,
            _ => 1.0,
        }
    }

    /// Whether rounding the coordinates is harmless for clusters of these medoids and weights,
    /// whose distances sum to `loss`. It is not if they are tiny beside the gaps between them.
    pub fn resolves(&self, clusters: impl Iterator<Item = (u32, f64)>, loss: f64) -> bool {
        let (mut offsets, mut total) = (0.0, 0.0);
        for (medoid, weight) in clusters {
            let squares = self.points(&[medoid]).into_iter().map(|value| f64::from(value).powi(2));
            offsets += weight * squares.sum::<f64>().sqrt();
            total += weight;
        }
        let spread = if self.metric == Metric::Cosine { (loss * total).sqrt() } else { loss };
        offsets < 2000.0 * spread
    }

    pub fn tile(&self, positions: impl IntoIterator<Item = u32>) -> Tile {
        let (mut given, mut last) = (positions.into_iter(), 0);
        let positions = std::array::from_fn(|_| {
            last = given.next().unwrap_or(last);
            last
        });
        let form = match (&self.source, self.metric) {
            (_, Metric::Precomputed) => Form::Columns,
            (Source::Wide { .. }, _) => {
                Form::Points(self.data.gather(positions.map(|at| self.row(at))))
            }
            (Source::Narrow { dims, .. }, _) => {
                let points = self.points(&positions);
                let line = |dim| Line(std::array::from_fn(|lane| points[lane * dims + dim]));
                Form::Panel((0..*dims).map(line).collect())
            }
        };
        Tile { positions, form }
    }

    /// Works out the distances from every position to `tiles` once. They are laid out in `order`,
    /// which should be about the order in which they will be read.
    pub fn store(&self, ctx: &Context, tiles: &mut [Tile], order: &[u32]) -> Result<()> {
        let mut places = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&position, place)| places[position as usize] = place);
        let places: Arc<[u32]> = places.into();
        let (cost, step) =
            (tiles.len() * order.len() * self.line_cost(), (tiles.len() / 8).clamp(1, 3));
        ctx.map(tiles.chunks_mut(step), cost, |tiles| {
            let mut stored = vec![vec![Lanes::default(); order.len()]; tiles.len()];
            for (nth, block) in order.chunks(BLOCK).enumerate().take_while(|_| ctx.check().is_ok())
            {
                for (tile, lines) in tiles.iter().zip(&mut stored) {
                    self.measure(tile, block, &mut lines[nth * BLOCK..]);
                }
            }
            for (tile, lines) in tiles.iter_mut().zip(stored) {
                tile.form = Form::Stored(lines, places.clone());
            }
        })?;
        Ok(())
    }

    /// Writes the distances from each of `positions` to the tile.
    pub fn measure(&self, tile: &Tile, positions: &[u32], output: &mut [Lanes]) {
        let lines = positions.iter().zip(output.iter_mut());
        let unit = if let Source::Wide { unit } = self.source { unit } else { 1.0 };
        let round = |distance: f64| (distance / unit).clamp(0.0, FARTHEST) as f32;
        match &tile.form {
            Form::Panel(panel) => {
                let (converted, in_order): (Vec<f32>, Vec<u32>);
                let (points, positions) = match &self.source {
                    Source::Narrow { coordinates, .. } if !coordinates.is_empty() => {
                        (coordinates, positions)
                    }
                    _ => {
                        (converted, in_order) =
                            (self.points(positions), (0..positions.len() as u32).collect());
                        (&converted, &in_order[..])
                    }
                };
                dispatch!(self.level, simd => measure_panel(simd, self.metric, points, panel, positions, output))
            }
            Form::Stored(distances, places) => {
                lines.for_each(|(&at, line)| *line = distances[places[at as usize] as usize])
            }
            Form::Columns => {
                let columns = tile.positions.map(|at| self.row(at));
                for (&at, line) in lines {
                    line.0 = columns.map(|column| round(self.data.entry(self.row(at), column)));
                }
            }
            Form::Points(points) => {
                let ruler = CenterDistances::new(self.metric, self.data, points);
                let mut values = vec![0.0; self.data.dims()];
                for (&at, line) in lines {
                    self.data.copy_row(self.row(at), &mut values);
                    line.0 = std::array::from_fn(|lane| round(ruler.distance(&values, lane)));
                }
            }
        }
    }
}

fn convert(
    data: &Data,
    metric: Metric,
    origin: &[f64],
    scale: f64,
    rows: impl Iterator<Item = usize>,
    output: &mut [f32],
) {
    let mut point = vec![0.0; origin.len()];
    vectorized(
        #[inline(always)]
        || {
            for (row, output) in rows.zip(output.chunks_exact_mut(origin.len())) {
                copy_point(metric, data, row, &mut point);
                for ((slot, value), origin) in output.iter_mut().zip(&point).zip(origin) {
                    *slot = ((value - origin) * scale).clamp(-FARTHEST, FARTHEST) as f32;
                }
            }
        },
    );
}

#[simd]
fn measure_panel<S: Simd>(
    simd: S,
    metric: Metric,
    points: &[f32],
    panel: &[Lanes],
    positions: &[u32],
    output: &mut [Lanes],
) {
    let point = |at: u32| &points[at as usize * panel.len()..][..panel.len()];
    for (positions, output) in positions.chunks(ROWS).zip(output.chunks_mut(ROWS)) {
        let mut rows = [point(positions[0]); ROWS];
        for (at, row) in rows.iter_mut().enumerate() {
            *row = point(positions[at.min(positions.len() - 1)]);
        }
        let sums = match metric {
            Metric::Manhattan => differences::<S, f32x16<S>, false>(simd, panel, rows),
            _ => differences::<S, f32x16<S>, true>(simd, panel, rows),
        };
        for (&sums, line) in sums.iter().zip(output) {
            let distances = match metric {
                Metric::Euclidean => sums.sqrt(),
                Metric::Haversine => arcsines(simd, sums.sqrt() * 0.5) * 2.0,
                _ => sums,
            };
            distances.store_array(&mut line.0);
        }
    }
}
