//! Turns peaks, which are noisy rows, into the centres of their clusters.

use super::Field;
use crate::kmeans::lloyd::move_to_means;
use crate::math::quantile::quantile;
use crate::math::squared_distance;
use crate::partition::Objective;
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
