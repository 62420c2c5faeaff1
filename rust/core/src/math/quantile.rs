//! Weighted quantiles in linear time.

/// Of `(value, weight)` pairs.
pub fn median(values: impl Iterator<Item = (f64, f64)>) -> f64 {
    quantile(&mut values.collect::<Vec<_>>(), 0.5)
}

/// The least of some `(value, weight)` pairs with more than `share` of the weight at or below it.
pub fn quantile(mut values: &mut [(f64, f64)], share: f64) -> f64 {
    let total = |values: &[(f64, f64)]| values.iter().map(|value| value.1).sum::<f64>();
    let mut remaining = total(values);
    let mut target = share * remaining;
    while values.len() > 1 {
        // With equal weights the first guess is right.
        let guess = ((target / remaining * values.len() as f64) as usize).min(values.len() - 1);
        let (below, pivot, above) =
            values.select_nth_unstable_by(guess, |a, b| a.0.total_cmp(&b.0));
        let weight_below = total(below);
        if weight_below > target && !below.is_empty() {
            (values, remaining) = (below, weight_below);
        } else if weight_below + pivot.1 > target || above.is_empty() {
            return pivot.0;
        } else {
            (target, remaining) = (target - weight_below - pivot.1, total(above));
            values = above;
        }
    }
    values.first().map_or(0.0, |value| value.0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::cases(200))]
        #[test]
        fn a_weighted_quantile_is_that_of_repeated_values(
            values in prop::collection::vec((-20..20, 1..9usize), 1..40),
        ) {
            let mut repeated: Vec<i32> = values.iter().flat_map(|&(v, n)| vec![v; n]).collect();
            repeated.sort_unstable();
            let mut pairs: Vec<_> = values.iter().map(|&(v, n)| (f64::from(v), n as f64)).collect();
            prop_assert_eq!(quantile(&mut pairs, 0.75), f64::from(repeated[repeated.len() * 3 / 4]));
        }
    }
}
