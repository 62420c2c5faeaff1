//! Finds the number of clusters.

use crate::init::plus_plus::plus_plus;
use crate::refine::kmeans::{Stop, lloyd};
use crate::structure::discover;
use crate::structure::group::Group;
use crate::structure::sample::Sample;
use crate::{Context, Data, Matrix, Result, Rng};

pub fn auto(ctx: &Context, data: &Data, rng: &mut Rng) -> Result<Matrix> {
    let sample = Sample::draw(ctx, data, Sample::usual_size(data), rng)?;
    let labels = cut(&ctx.quiet(), &sample.all, true, rng)?;
    Ok(sample.centers(&discover(ctx, &sample.all, &labels, &cut, rng)?))
}

fn cut(ctx: &Context, group: &Group, is_whole: bool, rng: &mut Rng) -> Result<Vec<u32>> {
    let root = group.len().isqrt();
    let count = if is_whole { 3 * root / 2 } else { (root / 3).min(32) };
    let count = count.min(group.len() / 12).max(2);
    let data = group.as_data();
    let seeds = data.gather(plus_plus(ctx, &data, count, 1, rng)?);
    Ok(lloyd(ctx, &data, seeds, Stop::after(5))?.partition.labels)
}
