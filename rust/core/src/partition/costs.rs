//! What each row costs in the cluster that its label names.

use std::ops::Range;
use std::sync::Arc;

use crate::nearest::SparseDistances;
use crate::{Context, Data, Matrix, Metric, Result};

/// How a row's distance to its centre is charged.
#[derive(Debug, Clone)]
pub enum Objective {
    /// The squared Euclidean distance (between unit vectors, for spherical data).
    Squares,
    /// The plain distance under a metric.
    Distances(Arc<dyn Metric>),
}

impl Objective {
    pub fn metric(&self) -> Option<&dyn Metric> {
        match self {
            Self::Squares => None,
            Self::Distances(metric) => Some(&**metric),
        }
    }
}

/// Centres, labels, and the metric of the [`Objective`].
type Clustering<'a> = (&'a Matrix, &'a [u32], Option<&'a dyn Metric>);

/// Unweighted costs: distances under `metric`, or without one, squared Euclidean distances.
pub struct Costs<'a> {
    data: &'a Data<'a>,
    centers: &'a Matrix,
    labels: &'a [u32],
    metric: Option<&'a dyn Metric>,
    sparse: Option<SparseDistances<'a>>,
}

impl<'a> Costs<'a> {
    pub fn new(
        ctx: &Context,
        data: &'a Data<'a>,
        (centers, labels, metric): Clustering<'a>,
    ) -> Result<Self> {
        let sparse =
            data.is_sparse().then(|| SparseDistances::new(ctx, data, centers)).transpose()?;
        Ok(Self { data, centers, labels, metric, sparse })
    }

    /// Calls `visit` with each row and its cost.
    pub fn for_each(&self, rows: Range<usize>, mut visit: impl FnMut(usize, f64)) -> Result<()> {
        let Some(metric) = self.metric else {
            self.for_each_square(rows, visit);
            return Ok(());
        };
        if let Some(of_square) = metric.of_square() {
            self.for_each_square(rows, |row, square| visit(row, of_square(square)));
            return Ok(());
        }
        let mut distances = vec![0.0; rows.len()];
        let own = (self.centers, self.labels);
        metric.own_distances(self.data, rows.clone(), own, &mut distances)?;
        rows.zip(distances).for_each(|(row, distance)| visit(row, distance));
        Ok(())
    }

    fn for_each_square(&self, rows: Range<usize>, mut visit: impl FnMut(usize, f64)) {
        let rows = rows.map(|row| (row, self.labels[row] as usize));
        if let Some(sparse) = &self.sparse {
            rows.for_each(|(row, label)| visit(row, sparse.squared_distance(row, label)));
        } else {
            rows.for_each(|(row, label)| {
                visit(row, self.data.squared_distance(row, self.centers.row(label)))
            });
        }
    }
}

/// Up to `count` rows that are costliest where they are, costliest first. Rows that sit on their
/// centre are left out, and so are copies of a row already listed.
pub fn worst_rows(
    ctx: &Context,
    data: &Data,
    clustering: Clustering,
    count: usize,
) -> Result<Vec<usize>> {
    let keep_worst = |mut rows: Vec<(f64, usize)>| {
        rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        rows.dedup_by(|a, b| a.0 == b.0 && data.gather([a.1]) == data.gather([b.1]));
        rows.truncate(count);
        rows
    };
    let costs = Costs::new(ctx, data, clustering)?;
    let parts = ctx.map_rows(data.len(), data.row_cost(), |rows| {
        let (mut worst, mut floor) = (Vec::new(), 0.0);
        costs.for_each(rows, |row, cost| {
            if cost > floor {
                worst.push((cost, row));
            }
            if worst.len() >= 2 * count + 16 {
                worst = keep_worst(std::mem::take(&mut worst));
                floor = worst.get(count - 1).map_or(0.0, |last| last.0);
            }
        })?;
        Ok(keep_worst(worst))
    })?;
    let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(keep_worst(parts.concat()).into_iter().map(|(_, row)| row).collect())
}
