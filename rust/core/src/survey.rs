//! Whole-data checks and statistics that come before any clustering.

use std::collections::HashSet;

use crate::kernels::vectorized;
use crate::{Context, Data, Error, Result, Values};

/// Squared distances between values in this range, and their sums, fit an `f64`.
pub const LARGEST: f64 = 1e140;
const SMALLEST: f64 = 1e-140;

/// Fails on the first value that is not finite, or too large to square.
pub fn check_values(ctx: &Context, data: &Data) -> Result<()> {
    let faults = ctx.map_rows(data.len(), 1 + data.row_cost() / 3, |mut rows| {
        let span = data.span(rows.clone());
        let sound = vectorized(
            #[inline(always)]
            || match data.values() {
                Values::F32(all) => all[span].iter().fold(true, |ok, v| ok & v.is_finite()),
                Values::F64(all) => all[span].iter().fold(true, |ok, v| ok & (v.abs() <= LARGEST)),
            },
        );
        if sound { Ok(()) } else { rows.try_for_each(|row| check_row(data, row)) }
    })?;
    faults.into_iter().collect()
}

pub(crate) fn check_row(data: &Data, row: usize) -> Result<()> {
    let mut fault = None;
    data.for_each_entry(row, |column, value| {
        if !value.is_finite() {
            fault.get_or_insert(Error::NotFinite { row, column, value });
        } else if value.abs() > LARGEST {
            fault.get_or_insert(Error::TooLarge { row, column, value });
        }
    });
    fault.map_or(Ok(()), Err)
}

/// One over the length of each row, for [`Data::with_unit_rows`].
pub fn inverse_norms(ctx: &Context, data: &Data) -> Result<Vec<f64>> {
    let origin = vec![0.0; data.dims()];
    let mut inverses = vec![0.0; data.len()];
    let zeros = ctx.fill_rows(&mut inverses, 1, data.row_cost(), |rows, inverses| {
        rows.zip(inverses).find_map(|(row, inverse)| {
            let norm = data.squared_distance_given(row, &origin, 0.0).sqrt();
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
        let mut seen = HashSet::new();
        rows.filter(|&row| seen.insert(fingerprint(data, row))).take(wanted).collect::<Vec<_>>()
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
fn fingerprint(data: &Data, row: usize) -> u128 {
    let mut hash = 0u128;
    data.for_each_entry(row, |column, value| {
        let value = if data.is_spherical() { f64::from(value as f32) } else { value };
        if value != 0.0 {
            let mixed =
                hash.rotate_left(67) ^ ((column as u128) << 64 | u128::from(value.to_bits()));
            hash = mixed.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645);
        }
    });
    hash
}

/// The least and the greatest value in each column of dense rows. NaN is passed over.
pub fn extremes(ctx: &Context, data: &Data) -> Result<(Vec<f64>, Vec<f64>)> {
    let none = || (vec![f64::INFINITY; data.dims()], vec![f64::NEG_INFINITY; data.dims()]);
    let widen = |(least, most): &mut (Vec<f64>, Vec<f64>), low: &[f64], high: &[f64]| {
        least
            .iter_mut()
            .zip(low)
            .for_each(|(held, &new)| *held = if new < *held { new } else { *held });
        most.iter_mut()
            .zip(high)
            .for_each(|(held, &new)| *held = if new > *held { new } else { *held });
    };
    let parts = ctx.map_rows(data.len(), 2 * data.row_cost(), |rows| {
        let (mut found, mut values) = (none(), vec![0.0; data.dims()]);
        for row in rows {
            data.copy_row(row, &mut values);
            widen(&mut found, &values, &values);
        }
        found
    })?;
    let mut found = none();
    parts.iter().for_each(|(low, high)| widen(&mut found, low, high));
    Ok(found)
}

/// The weighted mean and variance of each column.
pub fn moments(ctx: &Context, data: &Data) -> Result<(Vec<f64>, Vec<f64>)> {
    let dims = data.dims();
    let parts = ctx.map_rows(data.len(), 2 * data.row_cost(), |rows| {
        // Measured from one of the chunk's rows, a large offset costs no precision.
        let anchor = if data.is_sparse() {
            vec![0.0; dims]
        } else {
            data.gather([rows.start]).into_values()
        };
        let (mut sums, mut squares, mut total) = (vec![0.0; dims], vec![0.0; dims], 0.0);
        vectorized(
            #[inline(always)]
            || {
                let (sums, squares, anchor) =
                    (&mut sums[..dims], &mut squares[..dims], &anchor[..dims]);
                for row in rows {
                    let weight = data.weight(row);
                    total += weight;
                    data.for_each_entry(
                        row,
                        #[inline(always)]
                        |column, value| {
                            let offset = value - anchor[column];
                            sums[column] += weight * offset;
                            squares[column] += weight * offset * offset;
                        },
                    );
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
