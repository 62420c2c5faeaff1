//! A population search with Fränti's crossover (2000): two solutions pool their centres, and
//! Ward's merges bring the number back to `k`. The child gets the better part of each, region by
//! region, which no search that only compares whole solutions can do.

use rand::RngExt;

use super::hartigan;
use super::kmeans::{Attempt, Stop, attempt};
use crate::kernels::squared_distance;
use crate::{Context, Data, Matrix, Partition, Result, Rng};

/// Breeds until the members are alike or `budget` nanoseconds of work are spent.
pub fn evolve(
    ctx: &Context,
    data: &Data,
    mut members: Vec<Partition>,
    stop: Stop,
    budget: usize,
    rng: &mut Rng,
) -> Result<Partition> {
    let size = members.len();
    let mut spent = 0;
    loop {
        members.sort_by(|a, b| a.inertia().total_cmp(&b.inertia()));
        members.dedup_by(|a, b| a.inertia() <= b.inertia() * (1.0 + 1e-6));
        members.truncate(size);
        if members.len() < 2 || spent >= budget {
            return Ok(members.swap_remove(0));
        }
        ctx.report(spent, budget)?;
        let count = members.len();
        let pairs: Vec<_> =
            (0..count).map(|a| (a, (a + rng.random_range(1..count)) % count)).collect();
        let children =
            ctx.map(pairs, usize::MAX, |(a, b)| cross(ctx, data, &members[a], &members[b], stop))?;
        let worst = members[count - 1].inertia();
        let before: Vec<f64> = members.iter().map(Partition::inertia).collect();
        for child in children {
            let child = child?;
            spent += child.cost;
            let error = child.partition.inertia();
            if error < worst && before.iter().all(|old| (old - error).abs() > 1e-6 * error) {
                members.push(child.partition);
            }
        }
        if members.len() == count {
            return Ok(members.swap_remove(0));
        }
    }
}

fn cross(
    ctx: &Context,
    data: &Data,
    mother: &Partition,
    father: &Partition,
    stop: Stop,
) -> Result<Attempt> {
    let k = mother.centers.len();
    let pooled =
        Matrix::new([mother.centers.values(), father.centers.values()].concat(), data.dims());
    let sizes = [&mother.sizes[..], &father.sizes].concat();
    let fit = polish(ctx, data, merge_down(ctx, pooled, sizes, k)?, stop)?;
    Ok(Attempt { cost: fit.cost + 8 * k * k * data.row_cost(), ..fit })
}

/// Lloyd's algorithm, Hartigan's moves, and Lloyd's again.
pub fn polish(ctx: &Context, data: &Data, start: Matrix, stop: Stop) -> Result<Attempt> {
    let k = start.len();
    let first = attempt(ctx, data, start, stop)?;
    let second = attempt(ctx, data, hartigan::improve(ctx, data, first.partition)?, stop)?;
    Ok(Attempt { cost: first.cost + hartigan::cost(data, k) + second.cost, ..second })
}

/// Merges the pair that adds the least error until `k` centres are left.
fn merge_down(ctx: &Context, mut centers: Matrix, mut sizes: Vec<f64>, k: usize) -> Result<Matrix> {
    let mut alive: Vec<usize> = (0..centers.len()).collect();
    // A merge never makes a cheaper partner than its parts were, so a stale cost is a lower bound.
    let mut partners: Vec<(f64, Option<usize>)> = vec![(0.0, None); centers.len()];
    while alive.len() > k {
        ctx.check()?;
        let Some(&a) = alive.iter().min_by(|&&a, &&b| partners[a].0.total_cmp(&partners[b].0))
        else {
            break;
        };
        let share = |b: usize| sizes[b] / (sizes[a] + sizes[b]).max(f64::MIN_POSITIVE);
        let Some(b) = partners[a].1 else {
            let others = alive.iter().filter(|&&b| b != a);
            let costs = others.map(|&b| {
                (sizes[a] * share(b) * squared_distance(centers.row(a), centers.row(b)), Some(b))
            });
            partners[a] = costs.min_by(|x, y| x.0.total_cmp(&y.0)).unwrap_or_default();
            continue;
        };
        let (other, pull) = (centers.row(b).to_vec(), share(b));
        centers
            .row_mut(a)
            .iter_mut()
            .zip(other)
            .for_each(|(mean, value)| *mean += pull * (value - *mean));
        sizes[a] += sizes[b];
        alive.retain(|&center| center != b);
        partners
            .iter_mut()
            .for_each(|(_, partner)| *partner = partner.filter(|&c| c != a && c != b));
    }
    Ok(centers.select(alive))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_joins_the_cheapest_pairs_at_their_weighted_means() {
        let centers = Matrix::new(vec![0.0, 10.0, 1.0, 30.0, 14.0], 1);
        let merged = merge_down(&Context::new(1, None), centers, vec![3.0, 1.0, 1.0, 1.0, 1.0], 3);
        let mut means = merged.unwrap().into_values();
        means.sort_by(f64::total_cmp);
        assert_eq!(means, [0.25, 12.0, 30.0]);
    }
}
