//! Moves rows between groups.

use super::group::{Group, TRIM_RATIO, centers};
use crate::kmeans::lloyd::{Stop, lloyd};
use crate::math::quantile::median;
use crate::math::squared_distance;
use crate::nearest::nearest;
use crate::{Context, Matrix, Result, Rng};

/// From this many columns, the distance between two rows is mostly noise.
const MIN_HIGH_DIMS: usize = 8;
const MIN_CLUSTER_ROWS: usize = 6;

/// Splits a group into more subclusters than it has clusters, and returns the label of each row.
pub(crate) type Splitter<'a> = &'a (dyn Fn(&Context, &Group, &mut Rng) -> Result<Vec<u32>> + Sync);

/// The subcluster of each row, after a few Lloyd steps from `seeds`. In many dimensions a single
/// row says little about its cluster, so the seeds need more steps.
pub(crate) fn seeded_subclusters(ctx: &Context, group: &Group, seeds: Matrix) -> Result<Vec<u32>> {
    let stop = Stop { moved_share: 0.005, ..Stop::after((2 * seeds.dims()).min(20)) };
    if seeds.dims() < MIN_HIGH_DIMS || group.radius.powi(2) <= group.gaussian_limit() {
        return Ok(lloyd(ctx, &group.as_data(), seeds, stop)?.partition.labels);
    }
    // Under heavy tails each outlier would keep a seed to itself, so norms are clipped.
    let clip = |mut points: Matrix| {
        for point in points.rows_mut() {
            let factor = (group.spread / squared_distance(point, &group.center)).sqrt().min(1.0);
            point.iter_mut().zip(&group.center).for_each(|(v, c)| *v = (*v - c) * factor);
        }
        points
    };
    let points = clip(group.points.clone());
    let data = points.as_data().with_weights(Some(&group.weights));
    Ok(lloyd(ctx, &data, clip(seeds), stop)?.partition.labels)
}

/// Hands each row to the nearest centre, if it lies within that group's core. The condition keeps
/// a small cluster from taking the far end of a long one. Each of `seeds` starts a further group.
pub fn reassign(ctx: &Context, groups: Vec<Group>, seeds: &[Group]) -> Result<Vec<Group>> {
    if groups.len() + seeds.len() < 2 {
        return Ok(groups);
    }
    let mut centers = centers(&groups);
    seeds.iter().for_each(|seed| centers.push(&seed.center));
    let limits: Vec<f64> =
        groups.iter().chain(seeds).map(|group| TRIM_RATIO * group.spread).collect();
    let cost = 8 * groups.iter().map(Group::pass_cost).sum::<usize>();
    let nearest = ctx.map(&groups, cost, |group| nearest(ctx, &group.as_data(), &centers))?;
    let mut sources = vec![Vec::new(); centers.len()];
    for (from, (group, nearest)) in groups.iter().zip(nearest).enumerate() {
        for (row, to) in nearest?.0.into_iter().map(|label| label as usize).enumerate() {
            let fits = || squared_distance(group.points.row(row), centers.row(to)) <= limits[to];
            sources[if to != from && fits() { to } else { from }].push((from, row));
        }
    }
    let in_use = sources.iter().enumerate().filter(|(_, rows)| !rows.is_empty());
    ctx.map(in_use, cost, |(to, rows)| match groups.get(to) {
        Some(own) if rows.len() == own.len() && rows.iter().all(|row| row.0 == to) => own.clone(),
        own => Group::gather(&groups, rows, own.map(|_| to)),
    })
}

/// Compact clusters among the groups' outliers.
///
/// In many dimensions the rows of a small cluster can be divided among all its large neighbours, so
/// that no search inside any one of them finds it.
pub fn outlier_clusters(
    ctx: &Context,
    groups: &[Group],
    split: Splitter,
    rng: &mut Rng,
) -> Result<Vec<Group>> {
    let dims = groups[0].points.dims();
    if dims < MIN_HIGH_DIMS {
        return Ok(Vec::new());
    }
    // About one row in a hundred of a round Gaussian lies beyond this multiple of the median square.
    let multiple = (1.0 + 1.7 / (dims as f64).sqrt()).powi(2);
    let mut rows = Vec::new();
    for (from, group) in groups.iter().enumerate() {
        let squares = group.squares().into_iter().enumerate();
        let far = squares.filter(|&(_, square)| square > multiple * group.spread);
        rows.extend(far.map(|(row, _)| (from, row)));
    }
    if rows.len() < MIN_CLUSTER_ROWS {
        return Ok(Vec::new());
    }
    let far = Group::gather(groups, &rows, None);
    let max_spread = median(groups.iter().map(|group| (group.spread, 1.0))) * multiple.sqrt();
    let mut parts = far.split(&split(ctx, &far, rng)?);
    parts.retain(|part| part.len() >= MIN_CLUSTER_ROWS && part.spread <= max_spread);
    Ok(parts)
}
