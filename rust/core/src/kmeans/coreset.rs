//! Coresets: a few weighted points that stand for large data and keep its small clusters.

use rand::RngExt;

use crate::data::sampling::{self, draw_rows};
use crate::kernels::{BoundedDistances, Normalization, Scan};
use crate::kmeans::lloyd::move_to_means;
use crate::kmeans::plus_plus::plus_plus;
use crate::math::squared_distance;
use crate::partition::Objective;
use crate::runtime::simd::vectorized;
use crate::{Context, Data, Matrix, Partition, Result, Rng, memory};

/// A sketch this long keeps squared distances to about a quarter, which is plenty for sampling.
const SKETCH_DIMS: usize = 32;

/// Weighted points that stand for the data. Their weights add up to the data's.
#[derive(Debug, Clone)]
pub struct Coreset {
    pub points: Matrix,
    pub weights: Vec<f64>,
    /// The row that each point is, or that seeded its micro-cluster.
    pub rows: Vec<usize>,
    spherical: bool,
}

impl Coreset {
    /// The given rows, with the given weights.
    pub fn of_rows(data: &Data, rows: Vec<usize>, weights: Vec<f64>) -> Self {
        let points = data.gather(rows.iter().copied());
        Self { points, weights, rows, spherical: data.is_spherical() }
    }

    pub fn as_data(&self) -> Data<'_> {
        self.points.as_data().with_weights(Some(&self.weights)).with_spherical(self.spherical)
    }
}

/// [`sample_rows`] as dense points.
pub fn sample(ctx: &Context, data: &Data, size: usize, rng: &mut Rng) -> Result<Coreset> {
    let (rows, weights) = sample_rows(ctx, data, size, rng)?;
    Ok(Coreset::of_rows(data, rows, weights))
}

/// About `size` rows, in order, and their weights; all rows if there are no more than that.
///
/// This is sensitivity sampling (Bachem, Lucic and Krause, 2018): rows in thin regions, or far
/// from the rest, are drawn more often and weigh less.
pub fn sample_rows(
    ctx: &Context,
    data: &Data,
    size: usize,
    rng: &mut Rng,
) -> Result<(Vec<usize>, Vec<f64>)> {
    if data.len() <= size {
        return Ok((0..data.len()).map(|row| (row, data.weight(row))).unzip());
    }
    let cells = cells(ctx, data, size, rng)?;
    sample_cells(ctx, data, &cells, size, rng)
}

/// The means of about `size` micro-clusters of dense rows; all rows if there are no more than that.
///
/// Unlike a sample this has no sampling noise, so k-means finds nearly the same optimum on it. It
/// understates the spread inside clusters, more so in many dimensions.
pub fn condense(ctx: &Context, data: &Data, size: usize, rng: &mut Rng) -> Result<Coreset> {
    if data.len() <= size {
        return sample(ctx, data, size, rng);
    }
    let cells = cells(ctx, data, size, rng)?;
    let (rows, _) = sample_cells(ctx, data, &cells, size, rng)?;
    let mut points = data.gather(rows.iter().copied());
    let labels = nearest_in_cell(ctx, data, cells, &points, &rows)?;
    // A micro-cluster must sum as its rows do, so its mean is not put back on the sphere.
    let weights = move_to_means(ctx, &data.with_spherical(false), &labels, &mut points)?;
    let used: Vec<usize> = (0..weights.len()).filter(|&point| weights[point] > 0.0).collect();
    Ok(Coreset {
        points: points.select(used.iter().copied()),
        weights: used.iter().map(|&point| weights[point]).collect(),
        rows: used.iter().map(|&point| rows[point]).collect(),
        spherical: data.is_spherical(),
    })
}

/// A rough partition into about the square root of `size` cells. Sparse rows are partitioned by
/// their [`sketch`], a chunk at a time, because even a few dense centres could dwarf them.
fn cells(ctx: &Context, data: &Data, size: usize, rng: &mut Rng) -> Result<Partition> {
    let sample = sketch(data, draw_rows(ctx, data, size.min(8192), rng)?.into_iter());
    let seeds = plus_plus(&ctx.quiet(), &sample.as_data(), size.isqrt().div_ceil(2), 1, rng)?;
    let centers = sample.select(seeds);
    let assign = |data: &Data| Partition::assign(ctx, data, centers.clone(), Objective::Squares);
    if !data.is_sparse() {
        return assign(data);
    }
    let mut labels = memory::zeros(data.len());
    let parts = ctx.fill_rows(&mut labels, 1, 4 * data.row_cost(), |rows, labels| {
        let weights = data.weights().map(|weights| &weights[rows.clone()]);
        let part = assign(&sketch(data, rows).as_data().with_weights(weights))?;
        labels.copy_from_slice(&part.labels);
        Ok(Partition { labels: Vec::new(), ..part })
    })?;
    let mut parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    let mut whole = Partition { labels, ..parts.remove(0) };
    for part in parts {
        whole.sizes.iter_mut().zip(part.sizes).for_each(|(sum, size)| *sum += size);
        whole.errors.iter_mut().zip(part.errors).for_each(|(sum, error)| *sum += error);
    }
    Ok(whole)
}

/// A dense copy of some rows. Wide sparse rows are shortened by a random projection whose entries
/// are 1 or -1, by the bits of each column's hash.
fn sketch(data: &Data, rows: impl ExactSizeIterator<Item = usize>) -> Matrix {
    let is_projected = data.is_sparse() && data.dims() > SKETCH_DIMS;
    let mut points =
        Matrix::zeros(rows.len(), if is_projected { SKETCH_DIMS } else { data.dims() });
    vectorized(
        #[inline(always)]
        || {
            for (row, point) in rows.zip(points.rows_mut()) {
                if !is_projected {
                    data.for_each_entry(row, |column, value| point[column] = value);
                    continue;
                }
                let mut sums = [0.0; SKETCH_DIMS];
                data.for_each_entry(
                    row,
                    #[inline(always)]
                    |column, value| {
                        let mix = |x: u64| (x ^ x >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                        let hash = mix(mix(column as u64 + 1));
                        for (lane, sum) in sums.iter_mut().enumerate() {
                            *sum += f64::from_bits(value.to_bits() ^ (hash << lane & 1 << 63));
                        }
                    },
                );
                point.copy_from_slice(&sums);
            }
        },
    );
    points
}

fn sample_cells(
    ctx: &Context,
    data: &Data,
    cells: &Partition,
    size: usize,
    rng: &mut Rng,
) -> Result<(Vec<usize>, Vec<f64>)> {
    let (total_weight, total_error) = (cells.sizes.iter().sum::<f64>(), cells.inertia());
    let cell_of = |row: usize| cells.labels[row] as usize;
    // Half the draws go by weight, a quarter evenly to the cells, and a quarter by squared error.
    let quarter = size as f64 / 4.0;
    let (by_weight, per_error) =
        if total_error > 0.0 { (2.0, quarter / total_error) } else { (3.0, 0.0) };
    let rate = |weight: &f64| {
        quarter * (by_weight / total_weight + 1.0 / (weight * cells.sizes.len() as f64))
    };
    let per_weight: Vec<f64> = cells.sizes.iter().map(rate).collect();
    let seed: u64 = rng.random();
    let parts = ctx.map_rows(data.len(), 4 + data.row_cost(), |rows| {
        let mut rng = sampling::rng(seed ^ rows.start as u64);
        let mut first_seen = vec![None; cells.sizes.len()];
        let mut drawn = Vec::new();
        let sketched = data.is_sparse().then(|| sketch(data, rows.clone()));
        for (at, row) in rows.enumerate() {
            let (cell, center) = (cell_of(row), cells.centers.row(cell_of(row)));
            let square = match &sketched {
                Some(points) => squared_distance(points.row(at), center),
                None => data.squared_distance(row, center),
            };
            // Unlike `min`, `clamp` keeps a NaN, so rows overwritten with it are not all drawn.
            let chance =
                (data.weight(row) * (per_weight[cell] + square * per_error)).clamp(0.0, 1.0);
            first_seen[cell].get_or_insert(row);
            if rng.random::<f64>() < chance {
                drawn.push((row, data.weight(row) / chance));
            }
        }
        (drawn, first_seen)
    })?;
    let mut drawn: Vec<(usize, f64)> = parts.iter().flat_map(|part| &part.0).copied().collect();
    let mut estimates = vec![0.0; cells.sizes.len()];
    drawn.iter().for_each(|&(row, weight)| estimates[cell_of(row)] += weight);
    for (cell, estimate) in estimates.iter_mut().enumerate().filter(|(_, total)| **total == 0.0) {
        *estimate = 1.0;
        drawn.extend(parts.iter().find_map(|part| part.1[cell]).map(|row| (row, 1.0)));
    }
    drawn.sort_by_key(|&(row, _)| row);
    // Each cell's true weight is known, which takes most of the noise out of the estimate.
    let corrected = |&(row, weight): &(usize, f64)| {
        (row, weight / estimates[cell_of(row)] * cells.sizes[cell_of(row)])
    };
    Ok(drawn.iter().map(corrected).unzip())
}

/// For each row, about the nearest of the `points` (which are the rows `seeds`) in its own cell.
fn nearest_in_cell(
    ctx: &Context,
    data: &Data,
    cells: Partition,
    points: &Matrix,
    seeds: &[usize],
) -> Result<Vec<u32>> {
    let (count, mut labels) = (cells.sizes.len(), cells.labels);
    let mut members = vec![Vec::new(); count];
    seeds.iter().enumerate().for_each(|(point, &row)| members[labels[row] as usize].push(point));
    let normalization = Normalization::of(data);
    let pack = |members: &Vec<usize>| {
        BoundedDistances::new(ctx.level(), &normalization, &points.select(members.iter().copied()))
    };
    let kernels: Vec<_> =
        members.iter().map(|members| (!members.is_empty()).then(|| pack(members))).collect();
    // Long chunks, so that each cell's rows fill tiles.
    let chunk = 128 * count;
    let cost = data.len() * BoundedDistances::row_cost(data.dims(), points.len() / count);
    ctx.map(labels.chunks_mut(chunk).enumerate(), cost, |(index, labels)| {
        let (mut rows, mut scan) = (vec![Vec::new(); count], Scan::default());
        labels
            .iter()
            .enumerate()
            .for_each(|(offset, &cell)| rows[cell as usize].push(offset as u32));
        for ((rows, kernel), members) in rows.iter().zip(&kernels).zip(&members) {
            let Some(kernel) = kernel else { continue };
            kernel.scan(data, index * chunk, rows, 0..1, &mut scan);
            for (&offset, &slot) in rows.iter().zip(&scan.slot) {
                labels[offset as usize] = members[slot as usize] as u32;
            }
        }
    })?;
    Ok(labels)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::blobs;

    #[test]
    fn rows_that_turn_nan_do_not_swell_a_coreset() {
        let (ctx, rows) = (Context::new(1, None), Matrix::new(vec![f64::NAN; 5000], 1));
        let coreset = condense(&ctx, &rows.as_data(), 100, &mut sampling::rng(0)).unwrap();
        assert!(coreset.rows.len() < 100);
    }

    #[test]
    fn coresets_keep_the_weight_and_a_cluster_of_one_row_in_a_thousand() {
        for (seed, dims) in [(0, 2), (1, 32)] {
            let rng = &mut sampling::rng(seed);
            let mut rows = blobs(rng, 50_000, dims, 20, 30.0);
            (0..50)
                .for_each(|i| rows.row_mut(i * 997).iter_mut().for_each(|v| *v = *v / 30.0 - 40.0));
            for build in [sample, condense] {
                let coreset = build(&Context::new(2, None), &rows.as_data(), 2000, rng).unwrap();
                assert!((1500..2500).contains(&coreset.rows.len()));
                assert!((coreset.weights.iter().sum::<f64>() - 50_000.0).abs() < 1e-6);
                let small =
                    coreset.points.rows().zip(&coreset.weights).filter(|(p, _)| p[0] < -30.0);
                let weight: f64 = small.map(|(_, weight)| weight).sum();
                assert!((25.0..100.0).contains(&weight), "{weight}");
            }
        }
    }
}
