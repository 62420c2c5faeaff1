//! The sample that the tests run on: a coreset, normalized, with rounded values jittered and
//! duplicates thinned, so that its rows count as independent draws from a smooth density.

use rand::RngExt;

use super::group::{Group, mean};
use super::rounding::{MAX_POINT_MASSES, RoundedColumn, hash_value};
use crate::data::checks::check_unchanged;
use crate::data::{fit_center, sampling};
use crate::kernels::Normalization;
use crate::kmeans::coreset::{self, Coreset};
use crate::math::squared_distance;
use crate::nearest::nearest;
use crate::{Context, Data, Matrix, Result, Rng, memory};

/// Fewer rows than this to a cluster leave shallow valleys unseen.
const ROWS_PER_CLUSTER: usize = 200;

pub struct NormalizedSample {
    coreset: Coreset,
    normalization: Normalization,
    /// Whether some column was jittered.
    pub is_rounded: bool,
    /// Each column's [`RoundedColumn::scale`], which applies on top of [`Self::scale`].
    pub scales: Vec<f64>,
    /// Every row, in normalized coordinates, with weights that average about one.
    pub all: Group,
}

/// Enough rows to tell a hundred overlapping clusters apart, or fewer if rows are long.
pub fn default_size(data: &Data) -> usize {
    if data.dims() <= 32 { 24_000 } else { (10_000_000 / data.dims()).clamp(2000, 12_000) }
}

impl NormalizedSample {
    /// Runs `search`, which returns a count of clusters with its result, on a sample that suits `k`
    /// if that is known. If that has few rows to a cluster, runs it again on a larger one.
    pub fn search<T>(
        ctx: &Context,
        data: &Data,
        k: Option<usize>,
        rng: &mut Rng,
        search: impl Fn(&Context, &Self, &mut Rng) -> Result<(usize, T)>,
    ) -> Result<(Self, T)> {
        // Fewer rows do when k is known, since no marginal valley decides it.
        let size = k.map_or(usize::MAX, |k| (ROWS_PER_CLUSTER * k).max(2000));
        let size = size.min(default_size(data));
        let sample = Self::draw(ctx, data, size, rng)?;
        let (count, found) = search(ctx, &sample, rng)?;
        if data.len() <= size || k.map_or(count, |k| k.min(count)) * ROWS_PER_CLUSTER <= size {
            return Ok((sample, found));
        }
        let sample = Self::draw(ctx, data, 4 * size, rng)?;
        let (_, found) = search(ctx, &sample, rng)?;
        Ok((sample, found))
    }

    pub fn draw(ctx: &Context, data: &Data, size: usize, rng: &mut Rng) -> Result<Self> {
        let coreset = coreset::sample(&ctx.quiet(), data, size, rng)?;
        check_unchanged(coreset.points.values())?;
        let hashed = hashed_rows(ctx, &coreset.points)?;
        let copies: Vec<_> = hashed.chunk_by(|a, b| a.0 == b.0).collect();
        let rounded = RoundedColumn::find(ctx, &coreset.points, copies.len())?;
        let is_rounded = !rounded.is_empty();
        let are_point_masses = copies.len() <= MAX_POINT_MASSES;
        let (members, mut weights): (Vec<_>, Vec<_>) = if is_rounded || are_point_masses {
            coreset.weights.iter().copied().enumerate().unzip()
        } else {
            thin_duplicates(&copies, &coreset.weights).into_iter().unzip()
        };
        let max_weight = weights.iter().copied().fold(0.0, f64::max);
        weights.iter_mut().for_each(|weight| *weight = (*weight / max_weight).max(1e-100));
        let average = weights.iter().sum::<f64>() / weights.len() as f64;
        weights.iter_mut().for_each(|weight| *weight /= average);

        let normalization = Normalization::of(&coreset.as_data());
        let mut points = coreset.points.select(members.iter().copied());
        let seed: u64 = rng.random();
        let mut rngs = Vec::from_iter(rounded.iter().map(|c| sampling::rng(seed ^ c.hash)));
        let mut scales = memory::filled(1.0, points.dims());
        rounded.iter().for_each(|column| scales[column.dim] = column.scale);
        let (origin, scale) = (normalization.origin(), normalization.scale());
        for point in points.rows_mut() {
            point.iter_mut().zip(origin).for_each(|(value, o)| *value = (*value - o) * scale);
            for (column, rng) in rounded.iter().zip(&mut rngs) {
                point[column.dim] += column.jitter(rng) * scale;
                point[column.dim] *= column.scale;
            }
        }
        let all = Group::new(members, points, weights);
        Ok(Self { coreset, normalization, is_rounded, scales, all })
    }

    /// The sample's units per unit of the data.
    pub fn scale(&self) -> f64 {
        self.normalization.scale()
    }

    /// Points of the data's space in the sample's coordinates.
    pub fn to_sample(&self, points: Matrix) -> Matrix {
        self.convert(points, |value, origin, scale| (value - origin) * scale)
    }

    /// The reverse of [`Self::to_sample`].
    pub fn to_data(&self, points: Matrix) -> Matrix {
        self.convert(points, |value, origin, scale| value / scale + origin)
    }

    fn convert(&self, mut points: Matrix, convert: impl Fn(f64, f64, f64) -> f64) -> Matrix {
        let columns = self.normalization.origin().iter().zip(&self.scales).cycle();
        for (value, (&origin, scale)) in points.values_mut().iter_mut().zip(columns) {
            *value = convert(*value, origin, self.scale() * scale);
        }
        points
    }

    /// The nearest of `centers` to each row as the caller gave it, so that equal rows stay together.
    pub fn label(&self, ctx: &Context, centers: &Matrix) -> Result<Vec<u32>> {
        let (labels, _) = nearest(ctx, &self.coreset.as_data(), &self.to_data(centers.clone()))?;
        Ok(self.all.members.iter().map(|&row| labels[row]).collect())
    }

    /// The centres of `groups`, from the rows as the caller gave them.
    pub fn centers(&self, groups: &[Group]) -> Matrix {
        let points = &self.coreset.points;
        let mut centers = Matrix::zeros(0, points.dims());
        for group in groups {
            let core = group.core().map(|row| (group.members[row], group.weights[row]));
            let (mut center, _) = mean(points, core);
            fit_center(&self.coreset.as_data(), &mut center, points.row(group.members[0]));
            centers.push(&center);
        }
        centers
    }

    /// [`Self::centers`], then one on each outlier that would drag a mean off its cluster.
    pub fn centers_with_outliers(&self, groups: &[Group]) -> Matrix {
        let mut outliers = Vec::new();
        for (index, group) in groups.iter().enumerate() {
            let others = groups.iter().enumerate().filter(|&(other, _)| other != index);
            let gaps = others.map(|(_, other)| squared_distance(&group.center, &other.center));
            let clearance = gaps.reduce(f64::min).map_or(9.0 * group.spread, |gap| gap / 4.0);
            let (limit, total) = (clearance.max(group.spread), group.weight());
            let drags = |square: f64, weight: f64| square * (weight / total).powi(2) > limit;
            let max_weight = group.weights.iter().copied().fold(0.0, f64::max);
            if limit > 0.0 && drags(group.radius.powi(2), max_weight) {
                let rows = group.squares().into_iter().enumerate().filter(|&(row, square)| {
                    square > 100.0 * group.spread && drags(square, group.weights[row])
                });
                outliers.extend(rows.map(|(row, square)| (square, group.members[row])));
            }
        }
        outliers.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut centers = self.centers(groups);
        for (square, row) in outliers {
            let (point, square) =
                (self.coreset.points.row(row), square / self.scale() / self.scale());
            let mut added = centers.rows().skip(groups.len());
            if added.all(|center| squared_distance(center, point) > square) {
                centers.push(point);
            }
        }
        centers
    }
}

/// Each row's hash and position, sorted so that copies are together.
fn hashed_rows(ctx: &Context, points: &Matrix) -> Result<Vec<(u64, usize)>> {
    let mut keyed = vec![(0, 0); points.len()];
    ctx.fill_rows(&mut keyed, 1, points.dims(), |rows, keyed| {
        let hash = |row: usize| points.row(row).iter().copied().fold(1, hash_value);
        rows.zip(keyed).for_each(|(row, slot)| *slot = (hash(row), row));
    })?;
    keyed.sort_unstable();
    Ok(keyed)
}

/// Data in which the typical row comes `r` times holds no more evidence than one copy of it, so
/// one copy in `r` is kept, with the weight of all. Returns `(row, weight)` pairs.
fn thin_duplicates(copies: &[&[(u64, usize)]], weights: &[f64]) -> Vec<(usize, f64)> {
    // A high quantile sees the repeats of a bootstrap sample too, but not a few very common rows.
    let mut counts: Vec<usize> = copies.iter().map(|rows| rows.len()).collect();
    let cap = *counts.select_nth_unstable(copies.len() * 9 / 10).1;
    if cap == 1 {
        return weights.iter().copied().enumerate().collect();
    }
    let mut kept = Vec::new();
    for rows in copies {
        let count = rows.len().div_ceil(cap);
        let weight = rows.iter().map(|&(_, row)| weights[row] / count as f64).sum::<f64>();
        kept.extend(rows[..count].iter().map(|&(_, row)| (row, weight)));
    }
    kept.sort_unstable_by_key(|&(row, _)| row);
    kept
}
