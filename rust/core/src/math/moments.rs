//! Weighted means and variances that can be merged without loss of precision.

use crate::memory;

#[derive(Debug, Clone, Copy, Default)]
pub struct Moments {
    pub weight: f64,
    pub mean: f64,
    /// The weighted sum of squared deviations from the mean.
    pub scatter: f64,
}

impl Moments {
    /// From the weighted sums of the values' offsets from `origin`, and of the squared offsets.
    /// With one of the values as the origin, a large mean costs no precision.
    pub fn from_sums(weight: f64, origin: f64, sum: f64, squares: f64) -> Self {
        let offset = sum / weight;
        Self { weight, mean: origin + offset, scatter: (squares - offset * sum).max(0.0) }
    }

    pub fn variance(&self) -> f64 {
        self.scatter / self.weight
    }

    pub fn merge(&mut self, other: Self) {
        if other.weight > 0.0 {
            let (gap, share) =
                (other.mean - self.mean, other.weight / (self.weight + other.weight));
            self.scatter += other.scatter + gap * gap * self.weight * share;
            self.mean += gap * share;
            self.weight += other.weight;
        }
    }

    /// The mean and variance of each of `dims` columns, from their moments in parts of the rows.
    pub fn merge_columns(dims: usize, parts: Vec<Vec<Self>>) -> (Vec<f64>, Vec<f64>) {
        let mut columns = memory::filled(Self::default(), dims);
        for part in parts {
            columns.iter_mut().zip(part).for_each(|(column, other)| column.merge(other));
        }
        let means = memory::collect(columns.iter().map(|column| column.mean));
        (means, memory::collect(columns.iter().map(Self::variance)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::cases(100))]
        #[test]
        fn merged_moments_are_those_of_all_values(
            values in prop::collection::vec((-9.0..9.0, 0.1..5.0), 1..40),
            part_len in 1..9usize,
        ) {
            let mut merged = Moments::default();
            for part in values.chunks(part_len) {
                let sum = |power| part.iter().map(|&(v, w): &(f64, f64)| w * v.powi(power)).sum();
                merged.merge(Moments::default());
                merged.merge(Moments::from_sums(sum(0), 1e6, sum(1), sum(2)));
            }
            let weight: f64 = values.iter().map(|(_, w)| w).sum();
            let mean: f64 = values.iter().map(|(v, w)| w * v / weight).sum();
            let variance: f64 = values.iter().map(|(v, w)| w * (v - mean).powi(2) / weight).sum();
            prop_assert!((merged.mean - 1e6 - mean).abs() < 1e-7);
            prop_assert!((merged.variance() - variance).abs() < 1e-7);
        }
    }
}
