//! Turns peaks, which are noisy rows, into the centres of their clusters.

use super::Field;
use crate::kernels::squared_distance;
use crate::partition::Objective;
use crate::refine::kmeans::move_to_means;
use crate::structure::group::quantile;
use crate::{Context, Matrix, Partition, Result};

/// The kernel's squared width as a share of the squared distance to the next centre. It fades
/// before the cell ends, so the cut that a neighbour makes does not push the centre away.
const GAP_SHARE: f64 = 0.1;
/// Its limits, in median squared distances of the cell's points: wide enough to average many of
/// them, and narrow enough to give noise and outliers no say.
const WIDTHS: (f64, f64) = (1.0, 16.0);

/// Mean shift, each centre within its own cell and at its own scale. No cell is left empty.
pub fn shift_to_modes(
    ctx: &Context,
    field: &Field,
    centers: Matrix,
    rounds: usize,
) -> Result<Partition> {
    let data = &field.as_data();
    let assign =
        |centers| Partition::assign(ctx, data, centers, Objective::Squares)?.fill_empty(ctx, data);
    let mut cells = assign(centers)?;
    for _ in 0..rounds {
        let Partition { mut centers, labels, .. } = cells;
        let cell = |point: usize| labels[point] as usize;
        let mut members = vec![Vec::new(); centers.len()];
        let mut squares = Vec::new();
        for (point, &weight) in field.weights.iter().enumerate() {
            squares.push(data.squared_distance(point, centers.row(cell(point))));
            members[cell(point)].push((squares[point], weight));
        }
        let width = |(cell, members): (usize, &mut Vec<(f64, f64)>)| {
            let others = (0..centers.len()).filter(|&other| other != cell);
            let gaps = others.map(|other| squared_distance(centers.row(cell), centers.row(other)));
            let spread = quantile(members, 0.5).max(f64::MIN_POSITIVE);
            (GAP_SHARE * gaps.fold(f64::MAX, f64::min)).clamp(WIDTHS.0 * spread, WIDTHS.1 * spread)
        };
        let cost = centers.len() * centers.len() * data.row_cost() + 10 * field.len();
        let widths = ctx.map(members.iter_mut().enumerate(), cost, width)?;
        let vote = |at: usize| field.weights[at] * (-squares[at] / widths[cell(at)]).exp();
        let votes: Vec<f64> = (0..field.len()).map(vote).collect();
        move_to_means(ctx, &data.with_weights(Some(&votes)), &labels, &mut centers)?;
        cells = assign(centers)?;
    }
    Ok(cells)
}

/// Joins cells, the pair that adds the least error first (Ward's rule), until `k` are left.
pub fn merge_down(ctx: &Context, cells: Partition, k: usize) -> Result<Matrix> {
    let Partition { mut centers, mut sizes, .. } = cells;
    let mut left: Vec<usize> = (0..centers.len()).collect();
    // Each cell's cheapest partner. A join makes no other pair cheaper, so most stay right.
    let mut partners = vec![(f64::INFINITY, 0); left.len()];
    let mut stale = left.clone();
    while left.len() > k {
        let cheapest = |&a: &usize| {
            let cost = |b: usize| {
                let weight = sizes[a] / (sizes[a] + sizes[b]) * sizes[b];
                (weight * squared_distance(centers.row(a), centers.row(b)), b)
            };
            let others = left.iter().filter(|&&b| b != a);
            (a, others.map(|&b| cost(b)).min_by(|p, q| p.0.total_cmp(&q.0)))
        };
        let cost = stale.len() * left.len() * centers.as_data().row_cost();
        for (a, partner) in ctx.map(&stale, cost, cheapest)? {
            partners[a] = partner.expect("two or more cells are left");
        }
        let by_cost = |a: &&usize, b: &&usize| partners[**a].0.total_cmp(&partners[**b].0);
        let a = *left.iter().min_by(by_cost).expect("two or more cells are left");
        let b = partners[a].1;
        sizes[a] += sizes[b];
        let (share, other) = (sizes[b] / sizes[a].max(f64::MIN_POSITIVE), centers.row(b).to_vec());
        centers.row_mut(a).iter_mut().zip(other).for_each(|(v, to)| *v += share * (to - *v));
        left.retain(|&cell| cell != b);
        stale = left.iter().copied().filter(|&cell| [a, b].contains(&partners[cell].1)).collect();
    }
    Ok(centers.select(left))
}
