//! A sample that holds rows of every cluster.

use rand::RngExt;

use crate::data::sampling;
use crate::{Context, Data, Result, Rng};

/// However small a cluster is, about this many of its rows are in a sample.
pub const MIN_PER_CLUSTER: f64 = 24.0;

/// A row of the sample.
#[derive(Clone, Copy)]
pub struct Member {
    pub row: usize,
    pub cluster: u32,
    /// The weight that it stands for when others are measured against it.
    pub weight: f64,
    /// The weight of its own score in the mean; zero if it is only measured against.
    pub score_weight: f64,
}

/// About `size` rows by weight, and more if needed to have about `per_cluster` of every cluster.
pub fn draw_members(
    ctx: &Context,
    data: &Data,
    (labels, k): (&[u32], usize),
    size: usize,
    per_cluster: f64,
    rng: &mut Rng,
) -> Result<Vec<Member>> {
    let parts = ctx.map_rows(data.len(), 2, |rows| {
        let mut sizes = vec![0.0; k];
        rows.for_each(|row| sizes[labels[row] as usize] += data.weight(row));
        sizes
    })?;
    let sizes: Vec<f64> = (0..k).map(|c| parts.iter().map(|part| part[c]).sum()).collect();
    let rate = match data.len() <= size {
        true => f64::INFINITY,
        false => size as f64 / sizes.iter().sum::<f64>(),
    };
    let seed: u64 = rng.random();
    let parts = ctx.map_rows(data.len(), 4, |rows| {
        let mut rng = sampling::rng(seed ^ rows.start as u64);
        let draw = |row: usize| {
            let (cluster, weight, uniform) = (labels[row], data.weight(row), rng.random::<f64>());
            let scored = (rate * weight).min(1.0);
            let drawn = (per_cluster * weight / sizes[cluster as usize]).min(1.0).max(scored);
            let score_weight = if uniform < scored { weight / scored } else { 0.0 };
            let member = Member { row, cluster, weight: weight / drawn, score_weight };
            (uniform < drawn).then_some(member)
        };
        rows.filter(|&row| data.weight(row) > 0.0).filter_map(draw).collect::<Vec<_>>()
    })?;
    Ok(parts.concat())
}
