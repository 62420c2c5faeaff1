//! Picks rows out of the data, in parallel.

use crate::{Context, Data, Matrix, Result};

/// [`Data::gather`] for many rows.
pub fn take(ctx: &Context, data: &Data, rows: &[usize]) -> Result<Matrix> {
    let mut taken = Matrix::zeros(rows.len(), data.dims());
    ctx.fill_rows(taken.values_mut(), data.dims(), 4 + data.dims(), |part, output| {
        let slots = rows[part].iter().zip(output.chunks_exact_mut(data.dims()));
        slots.for_each(|(&row, output)| data.copy_row(row, output));
    })?;
    Ok(taken)
}

/// For each label in turn, the `count` rows of that label that are nearest to its one of `points`.
/// Ties go to the lower row.
pub fn central_rows(
    ctx: &Context,
    data: &Data,
    points: &Matrix,
    labels: &[u32],
    count: usize,
) -> Result<Vec<usize>> {
    let keep_nearest = |rows: &mut Vec<(f64, usize)>| {
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        rows.truncate(count);
    };
    // Long chunks, so that each keeps only a small share of its rows.
    let count = count.min(data.len());
    let chunk = (16 * count).saturating_mul(points.len()).max(4096);
    let cost = 4 * data.len() * data.row_cost();
    let parts = ctx.map(labels.chunks(chunk).enumerate(), cost, |(nth, labels)| {
        let mut lists = vec![(Vec::new(), f64::INFINITY); points.len()];
        for (row, &label) in (nth * chunk..).zip(labels) {
            let square = data.squared_distance(row, points.row(label as usize));
            let (rows, limit) = &mut lists[label as usize];
            if square < *limit {
                rows.push((square, row));
            }
            if rows.len() > 2 * count {
                keep_nearest(rows);
                *limit = rows.last().map_or(0.0, |last| last.0);
            }
        }
        lists
    })?;
    let nearest = ctx.map(0..points.len(), 4 * data.len(), |label| {
        let mut rows = parts.iter().flat_map(|lists| &lists[label].0).copied().collect();
        keep_nearest(&mut rows);
        rows
    })?;
    Ok(nearest.into_iter().flatten().map(|(_, row)| row).collect())
}
