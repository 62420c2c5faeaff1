//! Moves rows between groups.

use super::group::{Group, TRIM, centers};
use crate::kmeans::lloyd::{Stop, lloyd};
use crate::math::quantile::median;
use crate::math::squared_distance;
use crate::nearest::nearest;
use crate::{Context, Matrix, Result, Rng};

/// From this many columns, the distance between two rows is mostly noise.
const MANY_DIMS: usize = 8;
const FEWEST_STRAYS: usize = 6;

/// Cuts a group into more pieces than it has clusters, and returns the piece of each row.
pub(crate) type Cutter<'a> = &'a (dyn Fn(&Context, &Group, &mut Rng) -> Result<Vec<u32>> + Sync);

/// The piece of each row of `group`, after a few Lloyd steps from `seeds`. In many dimensions a
/// single row says little about its cluster, so the seeds need more steps to find theirs.
pub(crate) fn pieces_around(ctx: &Context, group: &Group, seeds: Matrix) -> Result<Vec<u32>> {
    let stop = Stop { moved_share: 0.005, ..Stop::after((2 * seeds.dims()).min(20)) };
    if seeds.dims() < MANY_DIMS || group.reach.powi(2) <= group.gaussian_edge() {
        return Ok(lloyd(ctx, &group.as_data(), seeds, stop)?.partition.labels);
    }
    // Under heavy tails, each far row would keep a seed to itself. Drawn in, it keeps its direction.
    let draw_in = |mut points: Matrix| {
        for point in points.rows_mut() {
            let factor = (group.spread / squared_distance(point, &group.center)).sqrt().min(1.0);
            point
                .iter_mut()
                .zip(&group.center)
                .for_each(|(value, c)| *value = (*value - c) * factor);
        }
        points
    };
    let points = draw_in(group.points.clone());
    let data = points.as_data().with_weights(Some(&group.weights));
    Ok(lloyd(ctx, &data, draw_in(seeds), stop)?.partition.labels)
}

/// Hands each row to the nearest centre, if it lies within that group's core. The condition keeps
/// a small cluster from taking the far end of a long one. Each of `seeds` starts a further group.
pub fn tidy(ctx: &Context, groups: Vec<Group>, seeds: &[Group]) -> Result<Vec<Group>> {
    if groups.len() + seeds.len() < 2 {
        return Ok(groups);
    }
    let mut centers = centers(&groups);
    seeds.iter().for_each(|seed| centers.push(&seed.center));
    let limits: Vec<f64> = groups.iter().chain(seeds).map(|group| TRIM * group.spread).collect();
    let cost = groups.iter().map(|group| 8 * group.len() * group.as_data().row_cost()).sum();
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

/// Tight sets of rows that fit their own groups badly.
///
/// In many dimensions the rows of a small cluster can be shared out among all its large neighbours,
/// so that no search inside any one of them finds it.
pub fn strays(ctx: &Context, groups: &[Group], cut: Cutter, rng: &mut Rng) -> Result<Vec<Group>> {
    let dims = groups[0].points.dims();
    if dims < MANY_DIMS {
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
    if rows.len() < FEWEST_STRAYS {
        return Ok(Vec::new());
    }
    let far = Group::gather(groups, &rows, None);
    let widest = median(groups.iter().map(|group| (group.spread, 1.0))) * multiple.sqrt();
    let mut pieces = far.split(&cut(ctx, &far, rng)?);
    pieces.retain(|piece| piece.len() >= FEWEST_STRAYS && piece.spread <= widest);
    Ok(pieces)
}
