//! No bounds: every pass measures every row. Sparse rows are cheap to measure, and their distances
//! are too alike for bounds to separate.

use super::{Changes, Move, Pass, Strategy};
use crate::nearest::nearest;
use crate::{Context, Result};

pub struct Plain;

impl Strategy for Plain {
    fn assign(&mut self, ctx: &Context, pass: &Pass, labels: &mut [u32]) -> Result<Vec<Changes>> {
        let (nearest, tied) = nearest(ctx, pass.data, pass.centers)?;
        let shards = labels.chunks_mut(pass.shard_rows).zip(nearest.chunks(pass.shard_rows));
        ctx.map(shards, nearest.len(), |(labels, nearest)| {
            let pairs = (0..).zip(labels.iter().zip(nearest));
            let moved = pairs.filter(|(_, (from, to))| from != to && pass.drift.is_some());
            let moves = moved.map(|(offset, (&from, _))| Move { offset, from }).collect();
            labels.copy_from_slice(nearest);
            Changes { moves, tied, cost: labels.len() * pass.data.row_cost() }
        })
    }

    fn forget(&mut self, _shard: usize, _offset: usize) {}
}
