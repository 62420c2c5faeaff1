//! Euclidean coordinates for rows that have none, so that any initializer can work on them.

use rand::RngExt;

use super::formula::Formula;
use super::haversine::Haversine;
use crate::data::sampling::locate;
use crate::math::dot;
use crate::runtime::context::chunk_rows;
use crate::{Context, Data, Matrix, Result, Rng, memory};

/// Roughly the nanoseconds to read one entry of a column, each on a cache line of its own.
const ENTRY_COST: usize = 5;

/// The points of the unit sphere at rows of latitude and longitude.
pub fn unit_vectors(ctx: &Context, places: &Data) -> Result<Matrix> {
    let mut vectors = Matrix::zeros(places.len(), 3);
    ctx.fill_rows(vectors.values_mut(), 3, 40, |rows, vectors| {
        for (row, vector) in rows.zip(vectors.chunks_exact_mut(3)) {
            Haversine.copy_point(places, row, vector);
        }
    })?;
    Ok(vectors)
}

/// Up to `count` rows of a distance matrix, each drawn in proportion to its distance from those
/// before, so that no group is missed.
pub fn landmarks(ctx: &Context, matrix: &Data, count: usize, rng: &mut Rng) -> Result<Vec<usize>> {
    let (mut chosen, mut nearest) = (vec![0], memory::filled(f64::INFINITY, matrix.len()));
    let chunk = chunk_rows(matrix.len(), ENTRY_COST);
    while let Some(&last) = chosen.last().filter(|_| chosen.len() < count) {
        nearest[last] = 0.0;
        let totals = ctx.fill_rows(&mut nearest, 1, ENTRY_COST, |rows, nearest| {
            for (row, distance) in rows.zip(&mut *nearest) {
                *distance = matrix.entry(row, last).max(0.0).min(*distance);
            }
            nearest.iter().sum::<f64>()
        })?;
        let total: f64 = totals.iter().sum();
        if total == 0.0 {
            break;
        }
        let (part, target) = locate(totals.into_iter(), total * rng.random::<f64>());
        let within = nearest[part * chunk..].iter().take(chunk).copied();
        chosen.push(part * chunk + locate(within, target).0);
    }
    Ok(chosen)
}

/// The last step of landmark MDS: for each row of a distance matrix, projects `means` minus its
/// squared distances to the `landmarks` onto `axes`.
pub fn triangulate(
    ctx: &Context,
    matrix: &Data,
    (landmarks, means): (&[usize], &[f64]),
    axes: &Matrix,
) -> Result<Matrix> {
    let mut points = Matrix::zeros(matrix.len(), axes.len());
    let row_cost = landmarks.len() * (ENTRY_COST + axes.len() / 4);
    ctx.fill_rows(points.values_mut(), axes.len(), row_cost, |rows, points| {
        let mut centered = vec![0.0; landmarks.len()];
        for (row, point) in rows.zip(points.chunks_exact_mut(axes.len())) {
            for ((slot, &landmark), mean) in centered.iter_mut().zip(landmarks).zip(means) {
                *slot = mean - matrix.entry(row, landmark).powi(2);
            }
            point.iter_mut().zip(axes.rows()).for_each(|(slot, axis)| *slot = dot(&centered, axis));
        }
    })?;
    Ok(points)
}
