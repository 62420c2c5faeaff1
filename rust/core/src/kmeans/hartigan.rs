//! Hartigan's moves: give a row to another cluster whenever that lowers the error once both means
//! have followed. Lloyd's algorithm misses these, because a row attracts its own centre.

use super::lloyd::move_to_means;
use crate::kernels::{BoundedDistances, Normalization, Squares};
use crate::nearest::{BATCH, CONSECUTIVE};
use crate::runtime::simd::vectorized;
use crate::{Context, Data, Matrix, Partition, Result, memory};

/// A row is a candidate if its move would cost at most this many times what it saves.
const MAX_COST_RATIO: f32 = 1.15;
/// Each round finds the candidates among all rows, and then sweeps over those alone.
const ROUNDS: usize = 4;
const SWEEPS: usize = 8;

/// The means after the moves, if any row moved. Spherical centres are not means, and are skipped.
pub fn improve(ctx: &Context, data: &Data, partition: &Partition) -> Result<Option<Matrix>> {
    if data.is_spherical() {
        return Ok(None);
    }
    let (mut centers, mut labels) = (partition.centers.clone(), memory::copy(&partition.labels));
    let mut sizes = move_to_means(ctx, data, &labels, &mut centers)?;
    let mut point = memory::zeros(data.dims());
    for round in 0..ROUNDS {
        let mut candidates = candidate_moves(ctx, data, &centers, &labels, &sizes)?;
        for sweep in 0..SWEEPS {
            ctx.check()?;
            let mut moved = false;
            // Each move changes the means that the next is judged by, so this part is serial.
            for (row, target) in &mut candidates {
                let (from, to, weight) = (labels[*row] as usize, *target, data.weight(*row));
                let (left, joined) = (sizes[from] - weight, sizes[to] + weight);
                let saved = data.squared_distance(*row, centers.row(from)) * sizes[from] / left;
                let added = data.squared_distance(*row, centers.row(to)) * sizes[to] / joined;
                if left <= 1e-6 * sizes[from] || added >= saved * (1.0 - 1e-9) {
                    continue;
                }
                data.copy_row(*row, &mut point);
                for (cluster, pull) in [(from, -weight / left), (to, weight / joined)] {
                    let pairs = centers.row_mut(cluster).iter_mut().zip(&point);
                    pairs.for_each(|(mean, value)| *mean += pull * (value - *mean));
                }
                (sizes[from], sizes[to], labels[*row], *target) = (left, joined, to as u32, from);
                moved = true;
            }
            match (moved, sweep) {
                (false, 0) => return Ok((round > 0).then_some(centers)),
                (false, _) => break,
                (true, _) => {}
            }
        }
    }
    Ok(Some(centers))
}

/// Roughly the nanoseconds that [`improve`] takes at most.
pub fn cost(data: &Data, k: usize) -> usize {
    data.len()
        * ROUNDS
        * (2 * BoundedDistances::row_cost(data.dims(), k) + SWEEPS * data.row_cost() / 2)
}

/// The rows that are close to moving, each with the cluster that would take it most cheaply.
fn candidate_moves(
    ctx: &Context,
    data: &Data,
    centers: &Matrix,
    labels: &[u32],
    sizes: &[f64],
) -> Result<Vec<(usize, usize)>> {
    let normalization = Normalization::of(data);
    let kernel = BoundedDistances::new(ctx.level(), &normalization, centers);
    let row_cost = 2 * BoundedDistances::row_cost(data.dims(), centers.len());
    let parts = ctx.map_rows(data.len(), row_cost, |rows| {
        let (mut squares, mut found) = (Squares::default(), Vec::new());
        for base in rows.clone().step_by(BATCH) {
            let labels = &labels[base..rows.end.min(base + BATCH)];
            kernel.squares(data, base, &CONSECUTIVE[..labels.len()], &mut squares);
            let (mut min, mut targets) = ([f32::MAX; BATCH], [0; BATCH]);
            vectorized(
                #[inline(always)]
                || {
                    for center in 0..centers.len() as u32 {
                        let best = min.iter_mut().zip(&mut targets);
                        for ((min, target), (&square, &label)) in
                            best.zip(squares.to(center as usize).iter().zip(labels))
                        {
                            let better = (square < *min) & (label != center);
                            *min = if better { square } else { *min };
                            *target = if better { center } else { *target };
                        }
                    }
                },
            );
            for (at, &label) in labels.iter().enumerate() {
                let (from, to, weight) =
                    (label as usize, targets[at] as usize, data.weight(base + at));
                let size_factor =
                    sizes[from] / (sizes[from] - weight) * (sizes[to] + weight) / sizes[to];
                if from != to
                    && min[at] < squares.to(from)[at] * size_factor as f32 * MAX_COST_RATIO
                {
                    found.push((base + at, to));
                }
            }
        }
        found
    })?;
    Ok(parts.concat())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::partition::Objective;

    #[test]
    fn a_row_leaves_a_fixed_point_of_lloyd_for_a_better_cluster() {
        // 2 is nearer to 1, the mean that it makes with 0, than to 3.1.
        let (rows, ctx) = (Matrix::new(vec![0.0, 2.0, 3.1], 1), Context::new(1, None));
        let stuck = Partition::assign(
            &ctx,
            &rows.as_data(),
            Matrix::new(vec![1.0, 3.1], 1),
            Objective::Squares,
        );
        let centers = improve(&ctx, &rows.as_data(), &stuck.unwrap()).unwrap().unwrap();
        assert!(centers.row(0)[0].abs() < 1e-12 && (centers.row(1)[0] - 2.55).abs() < 1e-12);
    }
}
