//! Centres together with the rows that belong to them.

mod costs;

pub(crate) use self::costs::Costs;
pub use self::costs::{Objective, worst_rows};
use crate::runtime::error::require;
use crate::{Context, Data, Matrix, Result, memory, metric, nearest};

#[derive(Debug)]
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

impl Clone for Partition {
    fn clone(&self) -> Self {
        let (centers, labels) = (self.centers.clone(), memory::copy(&self.labels));
        let (sizes, errors) = (self.sizes.clone(), self.errors.clone());
        Self { centers, labels, sizes, errors, objective: self.objective.clone(), tied: self.tied }
    }
}

impl Partition {
    /// Gives each row to its nearest centre.
    pub fn assign(
        ctx: &Context,
        data: &Data,
        centers: Matrix,
        objective: Objective,
    ) -> Result<Self> {
        let (labels, tied) = match &objective {
            Objective::Squares => nearest::nearest(ctx, data, &centers)?,
            Objective::Distances(metric) => metric::nearest(&**metric, ctx, data, &centers)?,
        };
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
        let k = centers.len();
        let costs = Costs::new(ctx, data, (&centers, &labels, objective.metric()))?;
        let parts = ctx.map_rows(data.len(), data.row_cost(), |rows| {
            let mut totals = vec![(0.0, 0.0); k];
            costs.for_each(rows, |row, cost| {
                let (total, weight) = (&mut totals[labels[row] as usize], data.weight(row));
                *total = (total.0 + weight, total.1 + weight * cost);
            })?;
            Ok(totals)
        })?;
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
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
        // A centre that is moved to a row keeps that row, so each cluster needs one round at most.
        for _ in 0..self.sizes.len() {
            let empty: Vec<_> = (0..self.sizes.len()).filter(|&c| self.sizes[c] == 0.0).collect();
            if empty.is_empty() {
                break;
            }
            let clustering = (&self.centers, &self.labels[..], self.objective.metric());
            let rows = worst_rows(ctx, data, clustering, empty.len())?;
            let moved = match self.objective.metric() {
                Some(metric) => metric.centers_at(data, rows),
                None => data.gather(rows),
            };
            let mut centers = self.centers.clone();
            for (&cluster, center) in empty.iter().zip(moved.rows()) {
                centers.row_mut(cluster).copy_from_slice(center);
            }
            let filled = Self::assign(ctx, data, centers, self.objective.clone())?;
            if filled.labels == self.labels || filled.inertia() > self.inertia() {
                break;
            }
            self = filled;
        }
        Ok(self)
    }

    /// The partition whose cluster `i` is cluster `order[i]` of this one.
    pub fn reorder(&self, ctx: &Context, data: &Data, order: &[usize]) -> Result<Self> {
        let mut numbers = vec![u32::MAX; self.centers.len()];
        for (new, &old) in (0..).zip(order) {
            numbers.get_mut(old).into_iter().for_each(|number| *number = new);
        }
        require(order.len() == numbers.len() && !numbers.contains(&u32::MAX), || {
            format!("the order must name each of the {} clusters once", numbers.len())
        })?;
        let (centers, objective) =
            (self.centers.select(order.iter().copied()), self.objective.clone());
        if self.tied {
            return Self::assign(ctx, data, centers, objective);
        }
        let mut labels = memory::zeros(self.labels.len());
        ctx.fill_rows(&mut labels, 1, 1, |rows, labels| {
            let pairs = labels.iter_mut().zip(&self.labels[rows]);
            pairs.for_each(|(new, &old)| *new = numbers[old as usize]);
        })?;
        let [sizes, errors] =
            [&self.sizes, &self.errors].map(|totals| order.iter().map(|&c| totals[c]).collect());
        Ok(Self { centers, labels, sizes, errors, objective, tied: false })
    }
}
