//! Whole-data checks and statistics that come before any clustering.

use std::collections::HashSet;

use crate::data::with_values;
use crate::kernels::{vectorized, widen};
use crate::{Context, Data, Error, Result, Values};

/// Squared distances between values in this range, and their sums, fit an `f64`.
pub const LARGEST: f64 = 1e140;
const SMALLEST: f64 = 1e-140;

/// Fails on the first value that is not finite, or too large to square.
pub fn check_values(ctx: &Context, data: &Data) -> Result<()> {
    let dims = data.dims();
    let faults = ctx.map_rows(data.len(), 1 + dims / 8, |rows| {
        let span = rows.start * dims..rows.end * dims;
        let sound = vectorized(
            #[inline(always)]
            || match data.values() {
                Values::F32(all) => all[span.clone()].iter().fold(true, |ok, v| ok & v.is_finite()),
                Values::F64(all) => {
                    all[span.clone()].iter().fold(true, |ok, v| ok & (v.abs() <= LARGEST))
                }
            },
        );
        let values = span.map(|at| (at, with_values!(data.values(), all => widen(all[at]))));
        if sound { None } else { values.into_iter().find(|(_, v)| v.is_nan() || v.abs() > LARGEST) }
    })?;
    let Some((at, value)) = faults.into_iter().flatten().next() else { return Ok(()) };
    let (row, column) = (at / dims, at % dims);
    Err(match value.is_finite() {
        true => Error::TooLarge { row, column, value },
        false => Error::NotFinite { row, column, value },
    })
}

/// One over the length of each row, for [`Data::with_unit_rows`].
pub fn inverse_norms(ctx: &Context, data: &Data) -> Result<Vec<f64>> {
    let origin = vec![0.0; data.dims()];
    let mut inverses = vec![0.0; data.len()];
    let zeros = ctx.fill_rows(&mut inverses, 1, data.row_cost(), |rows, inverses| {
        rows.zip(inverses).find_map(|(row, inverse)| {
            let norm = data.squared_distance(row, &origin).sqrt();
            *inverse = norm.recip();
            (norm < SMALLEST).then_some(row)
        })
    })?;
    zeros.into_iter().flatten().next().map_or(Ok(inverses), |row| Err(Error::ZeroRow(row)))
}

/// The first `enough` rows that differ from all rows before them, or all such rows if fewer.
///
/// Fails if rows differ, but all by so little that their squared distances would vanish.
pub fn distinct_rows(ctx: &Context, data: &Data, enough: usize) -> Result<Vec<usize>> {
    let wanted = enough.max(2);
    let distinct = |rows: &mut dyn Iterator<Item = usize>| {
        let (mut seen, mut values) = (HashSet::new(), vec![0.0; data.dims()]);
        let is_new = |&row: &usize| {
            data.copy_row(row, &mut values);
            seen.insert(fingerprint(&values, data.is_spherical()))
        };
        rows.filter(is_new).take(wanted).collect::<Vec<_>>()
    };
    // Nearly always the first few rows settle it.
    let mut rows = distinct(&mut (0..data.len().min(4 * wanted)));
    if rows.len() < wanted {
        let cost = 10 * data.row_cost();
        let parts = ctx.map_rows(data.len(), cost, |mut rows| distinct(&mut rows))?;
        rows = distinct(&mut parts.into_iter().flatten());
    }
    let first = data.gather([0]);
    let apart = |row: usize| data.squared_distance(row, first.row(0)) >= SMALLEST * SMALLEST;
    if rows.len() > 1
        && !apart(rows[1])
        && !ctx.map_rows(data.len(), data.row_cost(), |mut rows| rows.any(apart))?.contains(&true)
    {
        return Err(Error::TooSmall);
    }
    rows.truncate(enough);
    Ok(rows)
}

/// A hash wide enough to stand for the row. Directions are rounded first, because normalizing a
/// row and its multiple need not give the same last bits.
fn fingerprint(values: &[f64], spherical: bool) -> u128 {
    values.iter().fold(0u128, |hash, &value| {
        let value = if spherical { f64::from(value as f32) } else { value };
        // Adding zero turns a negative zero into a positive one.
        let mixed = hash.rotate_left(67) ^ u128::from((value + 0.0).to_bits());
        mixed.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1)
    })
}

/// The weighted mean and variance of each column.
pub fn moments(ctx: &Context, data: &Data) -> Result<(Vec<f64>, Vec<f64>)> {
    let dims = data.dims();
    let parts = ctx.map_rows(data.len(), 2 * data.row_cost(), |rows| {
        // Measured from one of the chunk's rows, a large offset costs no precision.
        let anchor = data.gather([rows.start]).into_values();
        let (mut sums, mut squares) = (vec![0.0; dims], vec![0.0; dims]);
        let (mut values, mut total) = (vec![0.0; dims], 0.0);
        vectorized(
            #[inline(always)]
            || {
                for row in rows {
                    let weight = data.weight(row);
                    data.copy_row(row, &mut values);
                    total += weight;
                    let columns = sums.iter_mut().zip(&mut squares).zip(values.iter().zip(&anchor));
                    for ((sum, square), (value, anchor)) in columns {
                        *sum += weight * (value - anchor);
                        *square += weight * (value - anchor) * (value - anchor);
                    }
                }
            },
        );
        let column =
            |j: usize| (anchor[j] + sums[j] / total, squares[j] - sums[j] / total * sums[j]);
        (total, (0..dims).map(column).collect::<Vec<_>>())
    })?;
    let (mut means, mut scatter, mut total) = (vec![0.0; dims], vec![0.0; dims], 0.0);
    for (weight, columns) in parts {
        let share = weight / (total + weight);
        for (j, (mean, own_scatter)) in columns.into_iter().enumerate() {
            let gap = mean - means[j];
            scatter[j] += own_scatter.max(0.0) + gap * gap * total * share;
            means[j] += gap * share;
        }
        total += weight;
    }
    Ok((means, scatter.iter().map(|scatter| scatter / total).collect()))
}

/// Writes `(row - shift) / scale` for every row.
pub fn rescale(
    ctx: &Context,
    data: &Data,
    shift: &[f64],
    scale: &[f64],
    output: &mut [f64],
) -> Result<()> {
    ctx.fill_rows(output, data.dims(), 2 * data.row_cost(), |rows, output| {
        for (row, output) in rows.zip(output.chunks_exact_mut(data.dims())) {
            data.copy_row(row, output);
            for ((value, shift), scale) in output.iter_mut().zip(shift).zip(scale) {
                *value = (*value - shift) / scale;
            }
        }
    })?;
    Ok(())
}
