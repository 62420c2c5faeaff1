//! Random choices of rows.

use rand::{RngExt, SeedableRng};

use crate::runtime::context::chunks;
use crate::{Context, Data, Matrix, Result};

/// The one generator in use. Its stream is fixed, so a seed means the same in every release.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

/// The index at which the running total of `masses` passes `target`, and what is left of `target`
/// there. If rounding carries it past the end, the last index with any mass.
pub fn locate(masses: impl Iterator<Item = f64>, mut target: f64) -> (usize, f64) {
    let mut last = (0, 0.0);
    for (index, mass) in masses.enumerate() {
        if mass > 0.0 {
            last = (index, target.min(mass));
            if target < mass {
                break;
            }
            target -= mass;
        }
    }
    last
}

/// One row from each of `count` strata of equal weight, so a heavy row may come several times.
pub fn systematic_sample(ctx: &Context, data: &Data, count: usize) -> Result<Matrix> {
    // An irrational step within the strata keeps periodic rows from lining up with them.
    let share = |nth: usize| (nth as f64 + (nth as f64 * 0.618_033_988_75).fract()) / count as f64;
    let Some(weights) = data.weights() else {
        return Ok(data.gather((0..count).map(|nth| (share(nth) * data.len() as f64) as usize)));
    };
    let totals = ctx.map_rows(data.len(), 1, |rows| weights[rows].iter().sum::<f64>())?;
    let (parts, total): (Vec<_>, f64) = (chunks(data.len(), 1).collect(), totals.iter().sum());
    Ok(data.gather((0..count).map(|nth| {
        let (part, rest) = locate(totals.iter().copied(), share(nth) * total);
        parts[part].start + locate(weights[parts[part].clone()].iter().copied(), rest).0
    })))
}

/// Up to `count` different rows, drawn with chances in proportion to their weights, in the order
/// drawn.
pub fn draw_rows(ctx: &Context, data: &Data, count: usize, rng: &mut Rng) -> Result<Vec<usize>> {
    let count = count.min(data.len());
    let Some(weights) = data.weights() else {
        return Ok(rand::seq::index::sample(rng, data.len(), count).into_vec());
    };
    // Each row waits an exponential time at the rate of its weight; the first to arrive are drawn.
    let seed: u64 = rng.random();
    let arrive_by = |deadline: f64| {
        let parts = ctx.map_rows(data.len(), 10, |rows| {
            let mut rng = self::rng(seed ^ rows.start as u64);
            let arrival = |row: usize| (rng.sample::<f64, _>(rand_distr::Exp1) / weights[row], row);
            rows.map(arrival).filter(|&(time, _)| time <= deadline).collect::<Vec<_>>()
        })?;
        Ok(parts.concat())
    };
    // Twice as many as are wanted come by this time, unless a few rows hold most of the weight.
    let totals = ctx.map_rows(data.len(), 1, |rows| weights[rows].iter().sum::<f64>())?;
    let mut drawn = arrive_by((2 * count + 16) as f64 / totals.iter().sum::<f64>())?;
    if drawn.len() < count {
        drawn = arrive_by(f64::INFINITY)?;
    }
    if count < drawn.len() {
        drawn.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
        drawn.truncate(count);
    }
    drawn.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    Ok(drawn.into_iter().map(|(_, row)| row).collect())
}
