//! Turns peaks, which are noisy rows, into the centres of their clusters.

use super::data_field::DataField;
use crate::kmeans::lloyd::move_to_means;
use crate::math::quantile::quantile;
use crate::math::squared_distance;
use crate::partition::Objective;
use crate::{Context, Matrix, Partition, Result};

/// The squared bandwidth as a share of the squared distance to the next centre. The kernel fades
/// before the cell ends, so the boundary with a neighbour does not bias the centre.
const BANDWIDTH_SHARE: f64 = 0.1;
/// Its limits, in median squared distances of the cell's points: wide enough to average many of
/// them, and narrow enough to ignore noise and outliers.
const BANDWIDTH_LIMITS: [f64; 2] = [1.0, 16.0];

/// Mean shift, each centre within its own cell and at its own scale. No cell is left empty.
pub fn mean_shift(
    ctx: &Context,
    field: &DataField,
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
        let bandwidth = |(cell, members): (usize, &mut Vec<(f64, f64)>)| {
            let others = (0..centers.len()).filter(|&other| other != cell);
            let gaps = others.map(|other| squared_distance(centers.row(cell), centers.row(other)));
            let spread = quantile(members, 0.5).max(f64::MIN_POSITIVE);
            let [min, max] = BANDWIDTH_LIMITS.map(|limit| limit * spread);
            (BANDWIDTH_SHARE * gaps.fold(f64::MAX, f64::min)).clamp(min, max)
        };
        let cost = centers.len() * centers.len() * data.row_cost() + 10 * field.len();
        let bandwidths = ctx.map(members.iter_mut().enumerate(), cost, bandwidth)?;
        let weight_of = |at: usize| field.weights[at] * (-squares[at] / bandwidths[cell(at)]).exp();
        let weights: Vec<f64> = (0..field.len()).map(weight_of).collect();
        move_to_means(ctx, &data.with_weights(Some(&weights)), &labels, &mut centers)?;
        cells = assign(centers)?;
    }
    Ok(cells)
}
