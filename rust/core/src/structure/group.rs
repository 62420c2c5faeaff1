//! A cluster or subcluster of the sample, with a trimmed mean for its centre.

use crate::math::quantile::median;
use crate::math::squared_distance;
use crate::{Data, Matrix, memory};

/// Rows beyond this multiple of the median squared distance are trimmed from the mean.
pub const TRIM_RATIO: f64 = 4.0;
/// Rows beyond this multiple of it are outliers.
const OUTLIER_RATIO: f64 = 16.0;
/// An absorbed group is background only below this share of the absorbing group's density.
const MAX_NOISE_DENSITY: f64 = 0.1;
/// Fewer rows than this cannot show a peak.
const MIN_ROWS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Counts towards the centre.
    Core,
    /// Too far out to count, until the centre is next updated.
    Trimmed,
    /// Came with a far more diffuse group, and never counts.
    Background,
}

#[derive(Debug)]
pub struct Group {
    /// Positions in the sample.
    pub members: Vec<usize>,
    pub points: Matrix,
    pub weights: Vec<f64>,
    pub roles: Vec<Role>,
    /// The mean of the core, which noise and heavy tails cannot drag away.
    pub center: Vec<f64>,
    pub core_weight: f64,
    /// The median squared distance to the centre.
    pub spread: f64,
    /// The greatest distance to the centre.
    pub radius: f64,
    /// Whether a search inside it found nothing more.
    pub is_searched: bool,
}

impl Clone for Group {
    fn clone(&self) -> Self {
        Self {
            members: self.members.clone(),
            points: self.points.clone(),
            weights: self.weights.clone(),
            roles: self.roles.clone(),
            center: memory::copy(&self.center),
            ..*self
        }
    }
}

impl Group {
    pub fn new(members: Vec<usize>, points: Matrix, weights: Vec<f64>) -> Self {
        Self::with_roles(vec![Role::Core; members.len()], members, points, weights)
    }

    fn with_roles(
        roles: Vec<Role>,
        members: Vec<usize>,
        points: Matrix,
        weights: Vec<f64>,
    ) -> Self {
        let (center, core_weight, spread, radius, is_searched) = (Vec::new(), 0.0, 0.0, 0.0, false);
        let mut group = Self {
            members,
            points,
            weights,
            roles,
            center,
            core_weight,
            spread,
            radius,
            is_searched,
        };
        group.recenter();
        group
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn is_tiny(&self) -> bool {
        self.len() < MIN_ROWS
    }

    /// Whether its density, as weight over spread, is less than `share` of that of `other`.
    pub fn is_sparser(&self, other: &Self, share: f64) -> bool {
        self.core_weight * other.spread < share * other.core_weight * self.spread
    }

    pub fn weight(&self) -> f64 {
        self.weights.iter().sum()
    }

    pub fn as_data(&self) -> Data<'_> {
        self.points.as_data().with_weights(Some(&self.weights))
    }

    /// Roughly the nanoseconds that one pass over the rows takes.
    pub fn pass_cost(&self) -> usize {
        self.len() * self.as_data().row_cost()
    }

    /// The positions in this group of the rows that count towards its centre.
    pub fn core(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&row| self.roles[row] == Role::Core)
    }

    /// A group of some of these rows.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self::new(
            rows.iter().map(|&row| self.members[row]).collect(),
            self.points.select(rows.iter().copied()),
            rows.iter().map(|&row| self.weights[row]).collect(),
        )
    }

    /// The positions of the rows that are not outliers.
    pub fn inliers(&self) -> Vec<usize> {
        self.within(self.outlier_limit())
    }

    /// The squared distance beyond which a round Gaussian has about one row in 10,000.
    pub fn gaussian_limit(&self) -> f64 {
        self.outlier_limit() / OUTLIER_RATIO
            * (1.0 + 3.2 / (self.points.dims() as f64).sqrt()).powi(2)
    }

    /// The positions of the rows within a squared distance of the centre.
    pub fn within(&self, limit: f64) -> Vec<usize> {
        let squares = self.squares();
        (0..self.len()).filter(|&row| squares[row] <= limit).collect()
    }

    pub fn without_outliers(&self) -> Self {
        let has_none = self.radius.powi(2) <= self.outlier_limit();
        if has_none { self.clone() } else { self.select(&self.inliers()) }
    }

    fn outlier_limit(&self) -> f64 {
        if self.spread > 0.0 { OUTLIER_RATIO * self.spread } else { f64::INFINITY }
    }

    /// The weights, lowered for far rows so that none of them alone sets a principal axis.
    pub fn robust_weights(&self) -> Vec<f64> {
        let limit = self.outlier_limit() * TRIM_RATIO / OUTLIER_RATIO;
        let lowered = |(square, weight): (f64, &f64)| weight * (limit / square).min(1.0);
        self.squares().into_iter().zip(&self.weights).map(lowered).collect()
    }

    /// A group of the given `(group, row)` pairs. Those from `groups[own]` keep their roles.
    pub fn gather(groups: &[Self], rows: &[(usize, usize)], own: Option<usize>) -> Self {
        let mut points = Matrix::zeros(0, groups[0].points.dims());
        rows.iter().for_each(|&(from, row)| points.push(groups[from].points.row(row)));
        let role = |&(from, row): &(usize, usize)| {
            if own == Some(from) { groups[from].roles[row] } else { Role::Core }
        };
        let mut roles: Vec<Role> = rows.iter().map(role).collect();
        if roles.iter().all(|&role| role == Role::Background) {
            roles.fill(Role::Core);
        }
        let members = rows.iter().map(|&(from, row)| groups[from].members[row]).collect();
        let weights = rows.iter().map(|&(from, row)| groups[from].weights[row]).collect();
        let is_searched = own.is_some_and(|own| groups[own].is_searched);
        Self { is_searched, ..Self::with_roles(roles, members, points, weights) }
    }

    /// One group for each label in use.
    pub fn split(&self, labels: &[u32]) -> Vec<Self> {
        let mut parts = vec![Vec::new(); labels.iter().max().map_or(0, |&max| max as usize + 1)];
        labels.iter().enumerate().for_each(|(row, &label)| parts[label as usize].push(row));
        parts.iter().filter(|rows| !rows.is_empty()).map(|rows| self.select(rows)).collect()
    }

    /// Takes in the rows of `others`, and returns how far that moved the centre.
    pub fn absorb(&mut self, others: Vec<Self>) -> f64 {
        let (before, established) = (memory::copy(&self.center), self.len() >= 2 * MIN_ROWS);
        for mut other in others {
            let is_wider = other.spread > TRIM_RATIO * self.spread;
            if established && is_wider && other.is_sparser(self, MAX_NOISE_DENSITY) {
                other.roles.fill(Role::Background);
            }
            self.is_searched &= other.is_tiny();
            other.points.rows().for_each(|point| self.points.push(point));
            self.members.extend(other.members);
            self.weights.extend(other.weights);
            self.roles.extend(other.roles);
        }
        self.recenter();
        squared_distance(&before, &self.center).sqrt()
    }

    fn recenter(&mut self) {
        let counted: Vec<usize> =
            (0..self.len()).filter(|&row| self.roles[row] != Role::Background).collect();
        counted.iter().for_each(|&row| self.roles[row] = Role::Core);
        self.move_to_core_mean();
        let mut squares = self.squares();
        self.spread = median(counted.iter().map(|&row| (squares[row], self.weights[row])));
        for &row in counted.iter().filter(|&&row| squares[row] > TRIM_RATIO * self.spread) {
            self.roles[row] = Role::Trimmed;
        }
        if self.roles.contains(&Role::Trimmed) {
            self.move_to_core_mean();
            squares = self.squares();
            self.spread = median(counted.iter().map(|&row| (squares[row], self.weights[row])));
        }
        self.radius = squares.into_iter().fold(0.0, f64::max).sqrt();
    }

    /// Each row's squared distance to the centre.
    pub fn squares(&self) -> Vec<f64> {
        self.points.rows().map(|point| squared_distance(point, &self.center)).collect()
    }

    fn move_to_core_mean(&mut self) {
        let rows = self.core().map(|row| (row, self.weights[row]));
        (self.center, self.core_weight) = mean(&self.points, rows);
    }
}

/// The mean and the total weight of some `(row, weight)` pairs. Equal rows give exactly that row.
pub fn mean(points: &Matrix, rows: impl Iterator<Item = (usize, f64)>) -> (Vec<f64>, f64) {
    let mut rows = rows.peekable();
    let origin = points.row(rows.peek().map_or(0, |first| first.0));
    let (mut sum, mut total) = (memory::zeros(points.dims()), 0.0);
    for (row, weight) in rows {
        total += weight;
        for ((slot, value), offset) in sum.iter_mut().zip(points.row(row)).zip(origin) {
            *slot += weight * (value - offset);
        }
    }
    sum.iter_mut().zip(origin).for_each(|(slot, offset)| *slot = offset + *slot / total);
    (sum, total)
}

/// The centres of `groups`, one a row.
pub fn centers(groups: &[Group]) -> Matrix {
    let values = memory::concat(&Vec::from_iter(groups.iter().map(|group| &group.center)));
    Matrix::new(values, groups[0].points.dims())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_far_row_does_not_move_the_centre() {
        let values = vec![-1.0, 0.0, 1.0, -2.0, 2.0, 1e9];
        let group = Group::new((0..6).collect(), Matrix::new(values, 1), vec![1.0; 6]);
        assert_eq!(group.center, [0.0]);
    }
}
