//! Ward's merges of weighted centres.

use crate::math::squared_distance;
use crate::{Context, Matrix, Result, memory};

/// The squared error that joining the clusters `a` and `b` would add.
pub fn merge_cost(centers: &Matrix, sizes: &[f64], a: usize, b: usize) -> f64 {
    sizes[a] * share(sizes, a, b) * squared_distance(centers.row(a), centers.row(b))
}

fn share(sizes: &[f64], a: usize, b: usize) -> f64 {
    sizes[b] / (sizes[a] + sizes[b]).max(f64::MIN_POSITIVE)
}

/// Merges the pair that adds the least error until `k` centres are left.
pub fn merge_down(
    ctx: &Context,
    mut centers: Matrix,
    mut sizes: Vec<f64>,
    k: usize,
) -> Result<Matrix> {
    let mut alive: Vec<usize> = (0..centers.len()).collect();
    // A merge never makes a cheaper partner than its parts were, so a stale cost is a lower bound.
    let mut partners: Vec<(f64, Option<usize>)> = vec![(0.0, None); centers.len()];
    while alive.len() > k {
        ctx.check()?;
        let Some(&a) = alive.iter().min_by(|&&a, &&b| partners[a].0.total_cmp(&partners[b].0))
        else {
            break;
        };
        let Some(b) = partners[a].1 else {
            let others = alive.iter().filter(|&&b| b != a);
            let costs = others.map(|&b| (merge_cost(&centers, &sizes, a, b), Some(b)));
            partners[a] = costs.min_by(|x, y| x.0.total_cmp(&y.0)).unwrap_or_default();
            continue;
        };
        let (other, pull) = (memory::copy(centers.row(b)), share(&sizes, a, b));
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
