//! The rows that the tests look at: few enough to be quick, and fit to be counted as independent
//! draws from a smooth density.

use rand::RngExt;

use super::group::{Group, mean};
use super::lattice::{Lattice, MOST_SPIKES, mix};
use crate::data::fit_center;
use crate::data::sampling;
use crate::kernels::Normalization;
use crate::kmeans::coreset;
use crate::kmeans::coreset::Coreset;
use crate::math::squared_distance;
use crate::nearest::nearest;
use crate::runtime::error::require;
use crate::{Context, Data, Matrix, Result, Rng};

/// Fewer rows than this to a cluster leave shallow valleys unseen.
const ROWS_PER_CLUSTER: usize = 200;

pub struct Sample {
    summary: Coreset,
    normalization: Normalization,
    is_rounded: bool,
    /// Each column's [`Lattice::shrink`], which applies on top of [`Self::scale`].
    pub shrinks: Vec<f64>,
    /// Every row, in the coordinates of `frame`, with weights that average about one.
    pub all: Group,
}

/// Enough rows to tell a hundred overlapping clusters apart, or fewer if rows are long.
pub fn usual_size(data: &Data) -> usize {
    if data.dims() <= 32 { 24_000 } else { (10_000_000 / data.dims()).clamp(2000, 12_000) }
}

/// Fewer rows do when the number of clusters is known, since no doubtful valley decides it.
fn size_for(data: &Data, k: usize) -> usize {
    (ROWS_PER_CLUSTER * k).max(2000).min(usual_size(data))
}

/// Fails if `points`, which were computed from the rows, hold a value whose square is not finite.
///
/// The rows are checked before a run but not copied, so the caller can still write to them. The
/// sorts and loops that work on copies of rows rely on this check.
pub fn check_unchanged(points: &[f64]) -> Result<()> {
    require(points.iter().fold(true, |ok, value| ok & (value * value).is_finite()), || {
        "X was changed during the run, and now holds NaN, infinity or too large a value".into()
    })
}

impl Sample {
    /// Runs `search`, which returns a count of clusters with its result, on a sample that suits `k`
    /// if that is known. If the usual size has few rows to a cluster, runs it again on more.
    pub fn grow<T>(
        ctx: &Context,
        data: &Data,
        k: Option<usize>,
        rng: &mut Rng,
        search: impl Fn(&Context, &Self, &mut Rng) -> Result<(usize, T)>,
    ) -> Result<(Self, T)> {
        let size = k.map_or(usual_size(data), |k| size_for(data, k));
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
        let summary = coreset::sample(&ctx.quiet(), data, size, rng)?;
        check_unchanged(summary.points.values())?;
        let hashed = hashed_rows(ctx, &summary.points)?;
        let copies: Vec<_> = hashed.chunk_by(|a, b| a.0 == b.0).collect();
        let lattices = Lattice::find(ctx, &summary.points, copies.len())?;
        let is_rounded = !lattices.is_empty();
        let are_spikes = copies.len() <= MOST_SPIKES;
        let (members, mut weights): (Vec<_>, Vec<_>) = if is_rounded || are_spikes {
            summary.weights.iter().copied().enumerate().unzip()
        } else {
            thin(&copies, &summary.weights).into_iter().unzip()
        };
        let heaviest = weights.iter().copied().fold(0.0, f64::max);
        weights.iter_mut().for_each(|weight| *weight = (*weight / heaviest).max(1e-100));
        let average = weights.iter().sum::<f64>() / weights.len() as f64;
        weights.iter_mut().for_each(|weight| *weight /= average);

        let normalization = Normalization::of(&summary.as_data());
        let mut points = summary.points.select(members.iter().copied());
        let seed: u64 = rng.random();
        let mut generators: Vec<_> =
            lattices.iter().map(|column| sampling::rng(seed ^ column.tag)).collect();
        let mut shrinks = vec![1.0; points.dims()];
        lattices.iter().for_each(|column| shrinks[column.dim] = column.shrink);
        for point in points.rows_mut() {
            point
                .iter_mut()
                .zip(normalization.origin())
                .for_each(|(v, o)| *v = (*v - o) * normalization.scale());
            for (column, rng) in lattices.iter().zip(&mut generators) {
                point[column.dim] += column.offset(rng) * normalization.scale();
                point[column.dim] *= column.shrink;
            }
        }
        let all = Group::new(members, points, weights);
        Ok(Self { summary, normalization, is_rounded, shrinks, all })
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
        for point in points.rows_mut() {
            for ((value, &origin), shrink) in
                point.iter_mut().zip(self.normalization.origin()).zip(&self.shrinks)
            {
                *value = convert(*value, origin, self.scale() * shrink);
            }
        }
        points
    }

    /// Whether some column's values were spread over their steps.
    pub fn is_rounded(&self) -> bool {
        self.is_rounded
    }

    /// The nearest of `centers` to each row as the caller gave it, so that equal rows stay together.
    pub fn label(&self, ctx: &Context, centers: &Matrix) -> Result<Vec<u32>> {
        let (labels, _) = nearest(ctx, &self.summary.as_data(), &self.to_data(centers.clone()))?;
        Ok(self.all.members.iter().map(|&row| labels[row]).collect())
    }

    /// The centres of `groups`, from the rows as the caller gave them.
    pub fn centers(&self, groups: &[Group]) -> Matrix {
        let points = &self.summary.points;
        let mut centers = Matrix::zeros(0, points.dims());
        for group in groups {
            let core = group.core().map(|row| (group.members[row], group.weights[row]));
            let (mut center, _) = mean(points, core);
            fit_center(&self.summary.as_data(), &mut center, points.row(group.members[0]));
            centers.push(&center);
        }
        centers
    }

    /// [`Self::centers`], then one on each row so far out that it would drag a mean off its cluster.
    pub fn centers_with_outliers(&self, groups: &[Group]) -> Matrix {
        let mut far = Vec::new();
        for (index, group) in groups.iter().enumerate() {
            let others = groups.iter().enumerate().filter(|&(other, _)| other != index);
            let gaps = others.map(|(_, other)| squared_distance(&group.center, &other.center));
            let room = gaps.reduce(f64::min).map_or(9.0 * group.spread, |gap| gap / 4.0);
            let (limit, total) = (room.max(group.spread), group.weight());
            let drags = |square: f64, weight: f64| square * (weight / total).powi(2) > limit;
            if limit > 0.0
                && drags(group.reach.powi(2), group.weights.iter().copied().fold(0.0, f64::max))
            {
                let rows = group.squares().into_iter().enumerate();
                let rows = rows.filter(|&(row, square)| {
                    square > 100.0 * group.spread && drags(square, group.weights[row])
                });
                far.extend(rows.map(|(row, square)| (square, group.members[row])));
            }
        }
        far.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut centers = self.centers(groups);
        for (square, row) in far {
            let (point, square) =
                (self.summary.points.row(row), square / self.scale() / self.scale());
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
        for (row, slot) in rows.zip(keyed) {
            *slot = (points.row(row).iter().fold(1, |hash, &value| mix(hash, value)), row);
        }
    })?;
    keyed.sort_unstable();
    Ok(keyed)
}

/// Data in which the typical row comes `r` times holds no more evidence than one copy of it, so
/// one copy in `r` is kept, with the weight of all. Returns `(row, weight)` pairs.
fn thin(copies: &[&[(u64, usize)]], weights: &[f64]) -> Vec<(usize, f64)> {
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
