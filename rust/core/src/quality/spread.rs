//! How each cluster's rows lie around its centre.

use crate::partition::Costs;
use crate::{Context, Data, Matrix, Metric, Result};

/// The rows of one cluster, as seen from its centre.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    /// The weighted sum of the distances to the centre.
    pub distances: f64,
    /// The weighted sum of their squares.
    pub squares: f64,
    /// The distance and the index of the first row that is nearest to the centre.
    pub nearest: Option<(f64, usize)>,
}

impl Spread {
    const EMPTY: Self = Self { distances: 0.0, squares: 0.0, nearest: None };

    fn add(&mut self, later: Self) {
        self.distances += later.distances;
        self.squares += later.squares;
        if self.nearest.is_none_or(|own| later.nearest.is_some_and(|other| other.0 < own.0)) {
            self.nearest = later.nearest;
        }
    }
}

/// The [`Spread`] of each cluster. The rows may be sparse.
pub fn spreads(
    ctx: &Context,
    data: &Data,
    centers: &Matrix,
    labels: &[u32],
    metric: &dyn Metric,
) -> Result<Vec<Spread>> {
    let costs = Costs::new(ctx, data, (centers, labels, Some(metric)))?;
    let parts = ctx.map_rows(data.len(), 4 + 2 * data.row_cost(), |rows| {
        let mut spreads = vec![Spread::EMPTY; centers.len()];
        costs.for_each(rows, |row, distance| {
            if data.weight(row) > 0.0 {
                let distances = data.weight(row) * distance;
                let (squares, nearest) = (distances * distance, Some((distance, row)));
                spreads[labels[row] as usize].add(Spread { distances, squares, nearest });
            }
        })?;
        Ok(spreads)
    })?;
    let mut spreads = vec![Spread::EMPTY; centers.len()];
    for part in parts {
        spreads.iter_mut().zip(part?).for_each(|(spread, later)| spread.add(later));
    }
    Ok(spreads)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_names_the_first_nearest_row_that_has_weight() {
        let points = Matrix::new(vec![0.0, 3.0, -1.0, 1.0], 1);
        let data = points.as_data().with_weights(Some(&[0.0, 2.0, 1.0, 1.0]));
        let (ctx, centers) = (Context::new(1, None), Matrix::new(vec![0.0, 9.0], 1));
        let metric = crate::metric::by_name("euclidean").unwrap();
        let found = spreads(&ctx, &data, &centers, &[0; 4], &*metric).unwrap();
        let expected = Spread { distances: 8.0, squares: 20.0, nearest: Some((1.0, 2)) };
        assert_eq!(found, [expected, Spread::EMPTY]);
    }
}
