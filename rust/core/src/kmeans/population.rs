//! A population search with Fränti's crossover (2000): two solutions pool their centres, and
//! Ward's merges bring the number back to `k`. The child gets the better part of each, region by
//! region, which no search that only compares whole solutions can do.

use rand::RngExt;

use super::hartigan;
use super::lloyd::{Attempt, Stop, attempt};
use crate::kmeans::ward::merge_down;
use crate::{Context, Data, Matrix, Partition, Result, Rng, memory};

/// Crosses members until they are alike or `budget` nanoseconds of work are spent.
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
    let pooled = Matrix::new(
        memory::concat(&[mother.centers.values(), father.centers.values()]),
        data.dims(),
    );
    let sizes = [&mother.sizes[..], &father.sizes].concat();
    let fit = polish(ctx, data, merge_down(ctx, pooled, sizes, k)?, stop)?;
    Ok(Attempt { cost: fit.cost + 8 * k * k * data.row_cost(), ..fit })
}

/// Lloyd's algorithm, Hartigan's moves, and Lloyd's again.
pub fn polish(ctx: &Context, data: &Data, start: Matrix, stop: Stop) -> Result<Attempt> {
    let k = start.len();
    let first = attempt(ctx, data, start, stop)?;
    let Some(moved) = hartigan::improve(ctx, data, &first.partition)? else { return Ok(first) };
    let second = attempt(ctx, data, moved, stop)?;
    Ok(Attempt { cost: first.cost + hartigan::cost(data, k) + second.cost, ..second })
}
