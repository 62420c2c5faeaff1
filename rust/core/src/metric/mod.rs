//! The ways to measure distance, for code that accepts any of them.

pub mod embedding;
pub(crate) mod pairwise;
mod panel;
mod products;
mod sphere;

use std::ops::Range;
use std::str::FromStr;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use self::panel::{Line, ROWS, differences};
pub use self::sphere::EARTH_RADIUS_KM;
use self::sphere::{kilometres, unit_vector};
use crate::Output;
use crate::math::squared_distance;
use crate::nearest;
use crate::nearest::Nearest;
use crate::nearest::SparseDistances;
use crate::{Context, Data, Error, Matrix, Result, Values};

const LANES: usize = 8;
/// Rows are measured this many at a time, so that each panel of centres is fetched once for all.
const BATCH: usize = 4 * ROWS;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    Euclidean,
    /// One minus the cosine. The data must be read as unit rows, and centres be of unit length.
    Cosine,
    Manhattan,
    /// Kilometres between points given as latitude and longitude in degrees.
    Haversine,
    /// Each row lists its distances to the training rows. A centre is the row of one of them.
    Precomputed,
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "euclidean" => Ok(Self::Euclidean),
            "cosine" => Ok(Self::Cosine),
            "manhattan" => Ok(Self::Manhattan),
            "haversine" => Ok(Self::Haversine),
            "precomputed" => Ok(Self::Precomputed),
            _ => Err(Error::Invalid(format!("unknown metric {name:?}"))),
        }
    }
}

/// Centres ready to be measured against under a metric.
pub struct CenterDistances<'a> {
    metric: Metric,
    data: &'a Data<'a>,
    centers: &'a Matrix,
    /// Under `Precomputed`, the training row that each centre is: the first at distance zero.
    columns: Vec<usize>,
    /// Under `Haversine`, the centres as unit vectors.
    directions: Vec<[f64; 3]>,
}

impl<'a> CenterDistances<'a> {
    pub fn new(metric: Metric, data: &'a Data<'a>, centers: &'a Matrix) -> Self {
        let own_column =
            |center: &[f64]| Nearest::among(center.iter().copied().enumerate()).label as usize;
        let (mut columns, mut directions) = (Vec::new(), Vec::new());
        match metric {
            Metric::Precomputed => columns.extend(centers.rows().map(own_column)),
            Metric::Haversine => directions.extend(centers.rows().map(unit_vector)),
            _ => {}
        }
        Self { metric, data, centers, columns, directions }
    }

    /// The distance from a row, as copied by [`Data::copy_row`], to a centre.
    pub fn distance(&self, row: &[f64], center: usize) -> f64 {
        let point = self.centers.row(center);
        match self.metric {
            Metric::Euclidean => squared_distance(row, point).sqrt(),
            Metric::Cosine => squared_distance(row, point) / 2.0,
            Metric::Manhattan => row.iter().zip(point).map(|(a, b)| (a - b).abs()).sum(),
            Metric::Haversine => {
                kilometres(squared_distance(&unit_vector(row), &self.directions[center]))
            }
            Metric::Precomputed => row[self.columns[center]],
        }
    }

    fn row_cost(&self) -> usize {
        let (dims, k) = (self.data.dims(), self.centers.len());
        match self.metric {
            Metric::Precomputed => 4 * k,
            Metric::Haversine => 40 + 10 * k,
            _ => self.data.row_cost() + k.next_multiple_of(LANES) * (dims + 16) / 16,
        }
    }

    /// Each row's nearest centre, and whether any row was exactly between two.
    pub fn nearest(&self, ctx: &Context) -> Result<(Vec<u32>, bool)> {
        if matches!(self.metric, Metric::Euclidean | Metric::Cosine) {
            return nearest::nearest(ctx, self.data, self.centers);
        }
        let (k, panels) = (self.centers.len(), self.panels());
        let mut labels = vec![0; self.data.len()];
        let ties = ctx.fill_rows(&mut labels, 1, self.row_cost(), |rows, labels| {
            let (mut ranks, mut points) = (vec![0.0; BATCH.min(rows.len()) * k], Vec::new());
            let mut tied = false;
            for (first, labels) in rows.step_by(BATCH).zip(labels.chunks_mut(BATCH)) {
                let batch = first..first + labels.len();
                self.measure(ctx.level(), &panels, batch, &mut points, &mut ranks);
                tied |= dispatch!(ctx.level(), simd => pick_least(simd, &ranks, k, labels));
            }
            tied
        })?;
        Ok((labels, ties.contains(&true)))
    }

    /// Writes the distance from every row to every centre, row by row.
    pub fn all_distances<T: Output>(&self, ctx: &Context, output: &mut [T]) -> Result<()> {
        let (data, centers) = (self.data, self.centers);
        let pays = products::pays(data, centers.len());
        let half = |square| square / 2.0;
        match self.metric {
            Metric::Euclidean | Metric::Cosine if data.is_sparse() => {
                let finish = if self.metric == Metric::Cosine { half } else { f64::sqrt };
                SparseDistances::new(ctx, data, centers)?.all_distances(ctx, output, finish)
            }
            Metric::Euclidean if pays => {
                products::all_squares(ctx, data, centers, output, f64::sqrt)
            }
            Metric::Cosine if pays && matches!(data.values(), Values::F32(_)) => {
                products::narrow_cosines(ctx, data, centers, output)
            }
            Metric::Cosine if pays => products::all_squares(ctx, data, centers, output, half),
            _ => self.all_differences(ctx, output),
        }
    }

    fn all_differences<T: Output>(&self, ctx: &Context, output: &mut [T]) -> Result<()> {
        let (k, panels) = (self.centers.len(), self.panels());
        ctx.fill_rows(output, k, self.row_cost(), |rows, output| {
            let (mut points, mut scratch) = (Vec::new(), Vec::new());
            for (first, output) in rows.step_by(BATCH).zip(output.chunks_mut(BATCH * k)) {
                T::fill(output, &mut scratch, |output| {
                    let batch = first..first + output.len() / k;
                    self.measure(ctx.level(), &panels, batch, &mut points, output);
                    if self.metric == Metric::Haversine {
                        output.iter_mut().for_each(|value| *value = kilometres(*value));
                    }
                });
            }
        })?;
        Ok(())
    }

    /// The centres, eight to a panel.
    fn panels(&self) -> Vec<Vec<Line<[f64; LANES]>>> {
        let (values, dims) = match self.metric {
            Metric::Precomputed => return Vec::new(),
            Metric::Haversine => (self.directions.as_flattened(), 3),
            _ => (self.centers.values(), self.centers.dims()),
        };
        let pack = |points: &[f64]| {
            let value = |lane: usize, dim: usize| points.get(lane * dims + dim).map_or(0.0, |&v| v);
            (0..dims).map(|dim| Line(std::array::from_fn(|lane| value(lane, dim)))).collect()
        };
        values.chunks(LANES * dims).map(pack).collect()
    }

    /// Writes the distances of `rows` to all centres; under `Haversine`, the squared chords.
    fn measure(
        &self,
        level: Level,
        panels: &[Vec<Line<[f64; LANES]>>],
        rows: Range<usize>,
        points: &mut Vec<f64>,
        output: &mut [f64],
    ) {
        let (data, k) = (self.data, self.centers.len());
        let output = &mut output[..rows.len() * k];
        if self.metric == Metric::Precomputed {
            for (row, output) in rows.zip(output.chunks_exact_mut(k)) {
                for (slot, &column) in output.iter_mut().zip(&self.columns) {
                    *slot = data.entry(row, column);
                }
            }
            return;
        }
        let dims = panels[0].len();
        points.resize(rows.len().next_multiple_of(ROWS) * dims, 0.0);
        dispatch!(level, simd => {
            load_points(simd, self.metric, data, rows, points);
            measure_points(simd, self.metric, panels, points, k, output)
        })
    }

    /// The distance from each row to the centre that its label names.
    pub fn own_distances(&self, ctx: &Context, labels: &[u32]) -> Result<Vec<f64>> {
        let mut distances = vec![0.0; labels.len()];
        ctx.fill_rows(&mut distances, 1, 2 * self.data.row_cost(), |rows, distances| {
            let mut values = vec![0.0; self.data.dims()];
            for (row, slot) in rows.zip(distances) {
                self.data.copy_row(row, &mut values);
                *slot = self.distance(&values, labels[row] as usize);
            }
        })?;
        Ok(distances)
    }
}

/// How many coordinates [`copy_point`] writes.
pub(crate) fn point_dims(metric: Metric, data: &Data) -> usize {
    if metric == Metric::Haversine { 3 } else { data.dims() }
}

/// Copies the coordinates of a row whose differences `metric` is made from.
#[inline(always)]
pub(crate) fn copy_point(metric: Metric, data: &Data, row: usize, point: &mut [f64]) {
    data.copy_row(row, point);
    if metric == Metric::Haversine {
        let direction = unit_vector(point);
        point.copy_from_slice(&direction);
    }
}

#[simd]
fn load_points<S: Simd>(
    _simd: S,
    metric: Metric,
    data: &Data,
    rows: Range<usize>,
    points: &mut [f64],
) {
    for (row, point) in rows.zip(points.chunks_exact_mut(point_dims(metric, data))) {
        copy_point(metric, data, row, point);
    }
}

#[simd]
fn measure_points<S: Simd>(
    simd: S,
    metric: Metric,
    panels: &[Vec<Line<[f64; LANES]>>],
    points: &[f64],
    k: usize,
    output: &mut [f64],
) {
    let dims = panels[0].len();
    for (first, panel) in (0..k).step_by(LANES).zip(panels) {
        for (points, output) in points.chunks_exact(ROWS * dims).zip(output.chunks_mut(ROWS * k)) {
            let mut rows = [points; ROWS];
            for (at, row) in rows.iter_mut().enumerate() {
                *row = &points[at * dims..];
            }
            let sums = match metric {
                Metric::Manhattan => differences::<S, f64x8<S>, false>(simd, panel, rows),
                _ => differences::<S, f64x8<S>, true>(simd, panel, rows),
            };
            for (at, sums) in sums.into_iter().enumerate() {
                let Some(output) = output.get_mut(at * k + first..(at + 1) * k) else { break };
                let distances = match metric {
                    Metric::Euclidean => sums.sqrt(),
                    Metric::Cosine => sums * 0.5,
                    _ => sums,
                };
                match output.first_chunk_mut() {
                    Some(whole) => distances.store_array(whole),
                    None => output.copy_from_slice(&distances.as_slice()[..k - first]),
                }
            }
        }
    }
}

/// Writes the place of the first least value in each row of `k`. Returns whether any was tied.
#[simd]
fn pick_least<S: Simd>(simd: S, values: &[f64], k: usize, labels: &mut [u32]) -> bool {
    let mut tied = false;
    for (row, label) in values.chunks_exact(k).zip(labels) {
        let (blocks, rest) = row.as_chunks::<LANES>();
        let mut lows = f64x8::splat(simd, rest.iter().fold(f64::INFINITY, |a, &b| a.min(b)));
        for block in blocks {
            lows = lows.min(f64x8::load_array_ref(simd, block));
        }
        let least = lows.reduce_min();
        let (mut count, mut first) = (0u64, u64::MAX);
        for (center, &value) in row.iter().enumerate() {
            count += u64::from(value == least);
            first = first.min(if value == least { center as u64 } else { u64::MAX });
        }
        *label = first as u32;
        tied |= count > 1;
    }
    tied
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::sampling::rng;
    use crate::runtime::simd::available_levels;
    use crate::testing::blobs;

    #[test]
    fn every_instruction_set_agrees_with_the_distance_of_one_pair() {
        use Metric::{Cosine, Euclidean, Haversine, Manhattan};
        for (metric, dims) in [(Haversine, 2), (Manhattan, 7), (Cosine, 5), (Euclidean, 53)] {
            let rows = blobs(&mut rng(0), 131, dims, 5, 80.0);
            let (data, centers) = (rows.as_data(), rows.select(0..21));
            let ruler = CenterDistances::new(metric, &data, &centers);
            for (_, level) in available_levels() {
                let (ctx, mut all) = (Context::new(1, None).with_level(level), vec![0.0; 131 * 21]);
                ruler.all_distances(&ctx, &mut all).unwrap();
                let (labels, _) = ruler.nearest(&ctx).unwrap();
                for ((row, found), label) in rows.rows().zip(all.chunks(21)).zip(labels) {
                    let exact = (0..21).map(|center| (center, ruler.distance(row, center)));
                    assert!(exact.clone().all(|(c, d)| (found[c] - d).abs() <= 1e-11 * d));
                    assert_eq!(label, Nearest::among(exact).label);
                }
            }
        }
    }
}
