//! How far each point stands from any denser one (Rodriguez and Laio, 2014).

use super::{Field, Near, Sums};
use crate::{Context, Result};

/// It takes about this many rows to make a group.
const FEWEST_ROWS: usize = 3;

#[derive(Debug, Clone, Copy)]
pub struct Standing {
    /// The point's place by falling density, from 0.
    pub rank: usize,
    /// To the nearest denser point; for the densest, to the farthest point.
    pub distance: f64,
    /// The weight within that distance times its square: roughly the error that a centre here
    /// would save. Unlike density, this is large for a small or thin cluster that lies apart.
    pub pull: f64,
    /// Whether the point is the densest of a group, and so no lone outlier.
    pub leads: bool,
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
        let distance = distance.unwrap_or_else(|| near.radius(usize::MAX));
        let copies = field.own_weights[point] / field.row_weight;
        settled.then_some(Standing {
            rank: ranks[point] as usize,
            distance,
            pull: (weight + field.weights[point]) * distance * distance,
            leads: count as f64 + copies.round().max(1.0) >= FEWEST_ROWS as f64,
        })
    };
    let local = field.visit(&ctx.part(0.0, 0.9), &all, reach, &ranks, measure)?;
    let open: Vec<usize> = all.into_iter().filter(|&point| local[point].is_none()).collect();
    let mut global = field.visit(ctx, &open, f64::INFINITY, &ranks, measure)?.into_iter();
    Ok(local.into_iter().filter_map(|standing| standing.or_else(|| global.next()?)).collect())
}
