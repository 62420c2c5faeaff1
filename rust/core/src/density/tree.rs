//! A kd-tree of bounding boxes, which says what lies near a box.

use std::ops::Range;

use crate::{Context, Matrix, Result};

/// The most points in a leaf.
pub const LEAF: usize = 32;

/// The least and the greatest value of each coordinate.
pub struct Bounds {
    low: Vec<f64>,
    high: Vec<f64>,
}

impl Bounds {
    pub fn of(points: &Matrix, members: impl Iterator<Item = usize>) -> Self {
        let mut low = vec![f64::INFINITY; points.dims()];
        let mut high = vec![f64::NEG_INFINITY; points.dims()];
        for member in members {
            for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(points.row(member)) {
                *low = if value < *low { value } else { *low };
                *high = if value > *high { value } else { *high };
            }
        }
        Self { low, high }
    }

    fn longest_side(&self) -> usize {
        let side = |dim: usize| self.high[dim] - self.low[dim];
        (0..self.low.len()).max_by(|&a, &b| side(a).total_cmp(&side(b))).unwrap_or(0)
    }

    fn squared_gap(&self, other: &Self) -> f64 {
        let gap = |dim: usize| {
            (self.low[dim] - other.high[dim]).max(other.low[dim] - self.high[dim]).max(0.0)
        };
        (0..self.low.len()).map(|dim| gap(dim) * gap(dim)).sum()
    }
}

struct Node {
    bounds: Bounds,
    points: Range<u32>,
    /// The first node that is not below this one.
    after: usize,
}

/// Nodes in depth-first order. Each covers consecutive points.
pub struct Tree(Vec<Node>);

impl Tree {
    /// Sorts `order`, a list of `points`, into leaves. The tree names points by their place in it.
    pub fn new(ctx: &Context, points: &Matrix, order: &mut [usize]) -> Result<Self> {
        let mut tree = Self(Vec::new());
        tree.grow(ctx, points, order, 0)?;
        Ok(tree)
    }

    fn grow(
        &mut self,
        ctx: &Context,
        points: &Matrix,
        order: &mut [usize],
        start: usize,
    ) -> Result<()> {
        let bounds = Bounds::of(points, order.iter().copied());
        let (node, dim) = (self.0.len(), bounds.longest_side());
        self.0.push(Node { bounds, points: start as u32..(start + order.len()) as u32, after: 0 });
        if order.len() > LEAF {
            ctx.check()?;
            let half = (order.len() / 2).next_multiple_of(LEAF);
            let value = |point: usize| points.row(point)[dim];
            order.select_nth_unstable_by(half, |&a, &b| value(a).total_cmp(&value(b)));
            let (left, right) = order.split_at_mut(half);
            self.grow(ctx, points, left, start)?;
            self.grow(ctx, points, right, start + half)?;
        }
        self.0[node].after = self.0.len();
        Ok(())
    }

    /// The points of every leaf that comes within `reach` of `bounds`, in order.
    pub fn within(&self, bounds: &Bounds, reach: f64) -> Vec<u32> {
        let (mut found, mut at) = (Vec::new(), 0);
        while let Some(node) = self.0.get(at) {
            if node.bounds.squared_gap(bounds) > reach * reach {
                at = node.after;
                continue;
            }
            at += 1;
            if node.after == at {
                found.extend(node.points.clone());
            }
        }
        found
    }
}
