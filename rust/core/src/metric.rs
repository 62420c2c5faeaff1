//! The ways to measure distance, for code that accepts any of them.

use std::str::FromStr;

use crate::kernels::{Screen, squared_distance};
use crate::{Context, Data, Error, Matrix, Result, nearest};

/// The mean radius of the Earth.
pub const EARTH_RADIUS_KM: f64 = 6371.0088;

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
pub struct Ruler<'a> {
    metric: Metric,
    data: &'a Data<'a>,
    centers: &'a Matrix,
    /// Under `Precomputed`, the training row that each centre is: the one at distance zero.
    columns: Vec<usize>,
}

impl<'a> Ruler<'a> {
    pub fn new(metric: Metric, data: &'a Data<'a>, centers: &'a Matrix) -> Self {
        let own_column = |center: &[f64]| {
            (0..center.len()).min_by(|&a, &b| center[a].total_cmp(&center[b])).unwrap_or(0)
        };
        let columns = match metric {
            Metric::Precomputed => centers.rows().map(own_column).collect(),
            _ => Vec::new(),
        };
        Self { metric, data, centers, columns }
    }

    /// The distance from a row, as copied by [`Data::copy_row`], to a centre.
    pub fn distance(&self, row: &[f64], center: usize) -> f64 {
        let point = self.centers.row(center);
        match self.metric {
            Metric::Euclidean => squared_distance(row, point).sqrt(),
            Metric::Cosine => squared_distance(row, point) / 2.0,
            Metric::Manhattan => row.iter().zip(point).map(|(a, b)| (a - b).abs()).sum(),
            Metric::Haversine => haversine(row, point),
            Metric::Precomputed => row[self.columns[center]],
        }
    }

    fn row_cost(&self) -> usize {
        8 * Screen::row_cost(self.data.dims(), self.centers.len())
    }

    /// Each row's nearest centre, and whether any row was exactly between two.
    pub fn nearest(&self, ctx: &Context) -> Result<(Vec<u32>, bool)> {
        if matches!(self.metric, Metric::Euclidean | Metric::Cosine) {
            return nearest::nearest(ctx, self.data, self.centers);
        }
        let mut labels = vec![0; self.data.len()];
        let ties = ctx.fill_rows(&mut labels, 1, self.row_cost(), |rows, labels| {
            let (mut values, mut any_tied) = (vec![0.0; self.data.dims()], false);
            for (row, label) in rows.zip(labels) {
                self.data.copy_row(row, &mut values);
                let distances = (0..self.centers.len()).map(|c| (c, self.distance(&values, c)));
                let verdict = nearest::Verdict::among(distances);
                *label = verdict.label;
                any_tied |= verdict.tied;
            }
            any_tied
        })?;
        Ok((labels, ties.contains(&true)))
    }

    /// Writes the distance from every row to every centre, row by row.
    pub fn all_distances(&self, ctx: &Context, output: &mut [f64]) -> Result<()> {
        let k = self.centers.len();
        ctx.fill_rows(output, k, self.row_cost(), |rows, output| {
            let mut values = vec![0.0; self.data.dims()];
            for (row, output) in rows.zip(output.chunks_exact_mut(k)) {
                self.data.copy_row(row, &mut values);
                for (center, slot) in output.iter_mut().enumerate() {
                    *slot = self.distance(&values, center);
                }
            }
        })?;
        Ok(())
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

fn haversine(a: &[f64], b: &[f64]) -> f64 {
    let half_sine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let narrowing = a[0].to_radians().cos() * b[0].to_radians().cos();
    let chord = half_sine(a[0] - b[0]) + narrowing * half_sine(a[1] - b[1]);
    2.0 * EARTH_RADIUS_KM * chord.clamp(0.0, 1.0).sqrt().asin()
}
