//! Centres together with the rows that belong to them.

use crate::metric::CenterDistances;
use crate::nearest::SparseDistances;
use crate::{Context, Data, Matrix, Metric, Result};

/// How a row's distance to its centre is charged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Objective {
    /// The squared Euclidean distance (between unit vectors, for spherical data).
    Squares,
    /// The plain distance under a metric.
    Distances(Metric),
}

impl Objective {
    fn metric(self) -> Metric {
        match self {
            Self::Squares => Metric::Euclidean,
            Self::Distances(metric) => metric,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Partition {
    pub centers: Matrix,
    pub labels: Vec<u32>,
    /// The total weight of each cluster.
    pub sizes: Vec<f64>,
    /// Each cluster's share of the weighted objective.
    pub errors: Vec<f64>,
    pub objective: Objective,
    /// Whether some row is equally near two centres, so that their order decides its label.
    pub tied: bool,
}

/// What each row costs where its label puts it, before its weight.
struct Costs<'a> {
    data: &'a Data<'a>,
    centers: &'a Matrix,
    labels: &'a [u32],
    objective: Objective,
    sparse: Option<SparseDistances<'a>>,
}

impl<'a> Costs<'a> {
    fn new(
        ctx: &Context,
        data: &'a Data<'a>,
        (centers, labels, objective): (&'a Matrix, &'a [u32], Objective),
    ) -> Result<Self> {
        let sparse =
            data.is_sparse().then(|| SparseDistances::new(ctx, data, centers)).transpose()?;
        Ok(Self { data, centers, labels, objective, sparse })
    }

    fn for_each(&self, rows: std::ops::Range<usize>, mut visit: impl FnMut(usize, f64)) {
        let rows = rows.map(|row| (row, self.labels[row] as usize));
        if let Objective::Distances(metric) = self.objective {
            let (ruler, mut values) = (
                CenterDistances::new(metric, self.data, self.centers),
                vec![0.0; self.data.dims()],
            );
            for (row, label) in rows {
                self.data.copy_row(row, &mut values);
                visit(row, ruler.distance(&values, label));
            }
        } else if let Some(ruler) = &self.sparse {
            rows.for_each(|(row, label)| visit(row, ruler.squared_distance(row, label)));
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
    clustering: (&Matrix, &[u32], Objective),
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
        });
        keep_worst(worst)
    })?;
    Ok(keep_worst(parts.concat()).into_iter().map(|(_, row)| row).collect())
}

impl Partition {
    /// Gives each row to its nearest centre.
    pub fn assign(
        ctx: &Context,
        data: &Data,
        centers: Matrix,
        objective: Objective,
    ) -> Result<Self> {
        let (labels, tied) =
            CenterDistances::new(objective.metric(), data, &centers).nearest(ctx)?;
        Ok(Self { tied, ..Self::measure(ctx, data, centers, labels, objective)? })
    }

    /// Takes the labels as they are, and totals the clusters.
    pub fn measure(
        ctx: &Context,
        data: &Data,
        centers: Matrix,
        labels: Vec<u32>,
        objective: Objective,
    ) -> Result<Self> {
        let (k, costs) = (centers.len(), Costs::new(ctx, data, (&centers, &labels, objective))?);
        let parts = ctx.map_rows(data.len(), data.row_cost(), |rows| {
            let mut totals = vec![(0.0, 0.0); k];
            costs.for_each(rows, |row, cost| {
                let (total, weight) = (&mut totals[labels[row] as usize], data.weight(row));
                *total = (total.0 + weight, total.1 + weight * cost);
            });
            totals
        })?;
        let sizes = (0..k).map(|c| parts.iter().map(|part| part[c].0).sum()).collect();
        let errors = (0..k).map(|c| parts.iter().map(|part| part[c].1).sum()).collect();
        Ok(Self { centers, labels, sizes, errors, objective, tied: false })
    }

    /// The weighted objective over all rows.
    pub fn inertia(&self) -> f64 {
        self.errors.iter().sum()
    }

    /// Moves the centre of each empty cluster to a costly row. A cluster stays empty only when
    /// every row already sits on a centre.
    pub fn fill_empty(mut self, ctx: &Context, data: &Data) -> Result<Self> {
        loop {
            let empty: Vec<_> = (0..self.sizes.len()).filter(|&c| self.sizes[c] == 0.0).collect();
            if empty.is_empty() {
                return Ok(self);
            }
            let clustering = (&self.centers, &self.labels[..], self.objective);
            let rows = worst_rows(ctx, data, clustering, empty.len())?;
            let mut centers = self.centers.clone();
            for (&cluster, &row) in empty.iter().zip(&rows) {
                data.copy_row(row, centers.row_mut(cluster));
            }
            let filled = Self::assign(ctx, data, centers, self.objective)?;
            // A row that gets its own centre costs nothing from then on, so this ends, unless a
            // precomputed matrix breaks the rules of a distance.
            if filled.labels == self.labels || filled.inertia() > self.inertia() {
                return Ok(self);
            }
            self = filled;
        }
    }

    /// Renumbers the clusters by falling size, and returns the old number of each.
    pub fn sort_by_size(mut self, ctx: &Context, data: &Data) -> Result<(Self, Vec<usize>)> {
        let k = self.centers.len();
        let mut origins: Vec<usize> = (0..k).collect();
        // Tied rows go to the lowest number, so they join the larger cluster, which can change
        // the order again. Each round only makes earlier clusters larger, so the rounds end.
        while !self.sizes.is_sorted_by(|a, b| a >= b) {
            let mut order: Vec<usize> = (0..k).collect();
            order.sort_by(|&a, &b| self.sizes[b].total_cmp(&self.sizes[a]));
            origins = order.iter().map(|&c| origins[c]).collect();
            self.centers = self.centers.select(order.iter().copied());
            if self.tied {
                self = Self::assign(ctx, data, self.centers, self.objective)?;
                continue;
            }
            self.sizes = order.iter().map(|&c| self.sizes[c]).collect();
            self.errors = order.iter().map(|&c| self.errors[c]).collect();
            let mut rank = vec![0; k];
            order.iter().enumerate().for_each(|(new, &old)| rank[old] = new as u32);
            ctx.fill_rows(&mut self.labels, 1, 1, |_, labels| {
                labels.iter_mut().for_each(|label| *label = rank[*label as usize]);
            })?;
        }
        Ok((self, origins))
    }
}
