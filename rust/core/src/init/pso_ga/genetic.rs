//! The genetic operators on sets of centres, and the matching that any arithmetic on two needs.

use rand::RngExt;

use super::judge::Trial;
use crate::math::squared_distance;
use crate::nearest::nearest;
use crate::{Context, Data, Matrix, Result, Rng};

/// The centres of `other`, reordered so that each faces a centre of `own` that is close to it.
pub fn matched(ctx: &Context, own: &Matrix, other: &Matrix) -> Result<Matrix> {
    let gap = |slot: usize, partner: usize| squared_distance(own.row(slot), other.row(partner));
    let (wishes, _) = nearest(ctx, &other.as_data(), own)?;
    let (mut partners, mut single) = (vec![None; own.len()], Vec::new());
    for (partner, slot) in wishes.into_iter().map(|slot| slot as usize).enumerate() {
        match partners[slot] {
            Some(held) if gap(slot, held) <= gap(slot, partner) => single.push(partner),
            _ => single.extend(partners[slot].replace(partner)),
        }
    }
    for (slot, partner) in partners.iter_mut().enumerate().filter(|(_, held)| held.is_none()) {
        ctx.check()?;
        let gaps = single.iter().map(|&partner| gap(slot, partner)).enumerate();
        *partner = gaps.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| single.swap_remove(at));
    }
    Ok(other.select(partners.into_iter().flatten()))
}

/// Two children, each of which takes every centre from one parent or the other.
pub fn cross(ctx: &Context, parents: [&Matrix; 2], rng: &mut Rng) -> Result<[Matrix; 2]> {
    let (mut first, mut second) = (parents[0].clone(), matched(ctx, parents[0], parents[1])?);
    for (a, b) in first.rows_mut().zip(second.rows_mut()) {
        if rng.random() {
            a.swap_with_slice(b);
        }
    }
    Ok([first, second])
}

/// Moves one of the least useful centres to the costliest point of one of the worst clusters.
pub fn mutate(data: &Data, trial: &mut Trial, rng: &mut Rng) {
    let clusters = &trial.clusters;
    // Each is blurred by up to a third, so that a move that fails is not tried for ever.
    let mut blurred = |value: f64| value * rng.random_range(1.0..1.33);
    let utilities = clusters.iter().map(|cluster| blurred(cluster.utility)).enumerate();
    let Some((spare, _)) = utilities.min_by(|a, b| a.1.total_cmp(&b.1)) else { return };
    let others = clusters.iter().enumerate().filter(|&(index, _)| index != spare);
    let errors = others.map(|(_, cluster)| (blurred(cluster.error), cluster.costliest.1));
    if let Some((_, point)) = errors.max_by(|a, b| a.0.total_cmp(&b.0)) {
        data.copy_row(point, trial.centers.row_mut(spare));
    }
}
