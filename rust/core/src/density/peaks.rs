//! How far each point stands from any denser one, as in density peak clustering.

use super::{Field, Near, Sums};
use crate::math::squared_distance;
use crate::nearest::nearest;
use crate::structure::merge_inseparable;
use crate::{Context, Matrix, Result};

/// It takes about this many rows to make a group.
const FEWEST_ROWS: f64 = 3.0;
/// A far group of more rows than this is a cluster, which the valley test can see.
const MOST_STRAY_ROWS: f64 = 8.0;
/// So is one of more than this share of an average cluster's weight.
const MOST_STRAY_SHARE: f64 = 0.25;
/// The valley test takes memory for every pair of centres, and its sample has too few rows to judge
/// more than this many. Beyond, one centre in fifty is taken to be spare.
const MOST_TESTED: usize = 2000;

#[derive(Debug, Clone, Copy)]
pub struct Standing {
    /// The point's place by falling density, from 0.
    pub rank: usize,
    /// To the nearest denser point; for the densest, to the farthest point.
    pub distance: f64,
    /// The weight within that distance, and about how many sampled rows that is.
    weight: f64,
    rows: f64,
}

impl Standing {
    /// Roughly the error that a centre here would save. Unlike density, this is large for a small
    /// or thin cluster that lies apart.
    pub fn pull(&self) -> f64 {
        self.weight * self.distance * self.distance
    }

    /// Whether the point is the densest of a group, and so no lone outlier.
    pub fn leads(&self) -> bool {
        self.rows >= FEWEST_ROWS
    }
}

/// Each point's standing, given its kernel `sums`. Most find a denser point within `reach`, and
/// only the others are measured against all.
pub fn standings(ctx: &Context, field: &Field, sums: &[Sums], reach: f64) -> Result<Vec<Standing>> {
    let all: Vec<usize> = (0..field.len()).collect();
    let mut order = all.clone();
    let density = |point: usize| (sums[point].total, sums[point].others);
    order.sort_by(|&a, &b| {
        let (a, b) = (density(a), density(b));
        b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1))
    });
    let mut ranks = vec![0.0; field.len()];
    order.iter().enumerate().for_each(|(rank, &point)| ranks[point] = rank as f32);

    let measure = |point: usize, near: &Near| {
        let (distance, count, weight) = near.nearest_before(ranks[point]);
        let settled = distance.is_some_and(|distance| distance <= reach) || near.complete;
        let distance = distance.unwrap_or_else(|| near.farthest());
        let copies = field.own_weights[point] / field.row_weight;
        settled.then_some(Standing {
            rank: ranks[point] as usize,
            distance,
            weight: weight + field.weights[point],
            rows: count as f64 + copies.round().max(1.0),
        })
    };
    let local = field.visit(&ctx.part(0.0, 0.9), &all, reach, &ranks, measure)?;
    let open: Vec<usize> = all.into_iter().filter(|&point| local[point].is_none()).collect();
    let mut global = field.visit(ctx, &open, f64::INFINITY, &ranks, measure)?.into_iter();
    Ok(local.into_iter().filter_map(|standing| standing.or_else(|| global.next()?)).collect())
}

/// Points so far from all `centers` that each would drag the mean of a cluster out of it, the
/// worst first. One point speaks for a few that lie together.
fn strays(
    ctx: &Context,
    field: &Field,
    standings: &[Standing],
    centers: &Matrix,
) -> Result<Vec<usize>> {
    let cluster_weight = field.cluster_weight(centers.len());
    let limit = cluster_weight * field.cluster_radius(ctx, centers.len())?;
    let is_stray = |&point: &usize| {
        let Standing { distance, weight, rows, .. } = standings[point];
        let drags = |distance: f64| weight * distance > limit;
        let apart = |center| squared_distance(field.points.row(point), center).sqrt();
        let is_slight = rows <= MOST_STRAY_ROWS && weight <= MOST_STRAY_SHARE * cluster_weight;
        is_slight && drags(distance) && centers.rows().map(apart).all(drags)
    };
    let mut strays: Vec<usize> = (0..field.len()).filter(is_stray).collect();
    strays.sort_by(|&a, &b| standings[b].pull().total_cmp(&standings[a].pull()));
    Ok(strays)
}

/// As many of the [`strays`] as there are `centers` to spare, which no valley sets apart.
pub fn affordable_strays(
    ctx: &Context,
    field: &Field,
    standings: &[Standing],
    centers: &Matrix,
) -> Result<Vec<usize>> {
    let mut strays = strays(ctx, field, standings, centers)?;
    if centers.len() > MOST_TESTED {
        strays.truncate(centers.len() / 50);
    } else if !strays.is_empty() {
        // The merge adds centres on far rows, which are not clusters.
        let merged = merge_inseparable(ctx, &field.as_data(), centers)?;
        let mut landmarks = centers.clone();
        strays.iter().for_each(|&stray| landmarks.push(field.points.row(stray)));
        let (labels, _) = nearest(ctx, &merged.as_data(), &landmarks)?;
        let needed = labels.iter().filter(|&&label| (label as usize) < centers.len()).count();
        strays.truncate(centers.len().saturating_sub(needed.max(1)));
    }
    Ok(strays)
}
