use proptest::prelude::*;
use rand::RngExt;

use super::*;
use crate::Context;
use crate::data::sampling;
use crate::math::squared_distance;
use crate::runtime::simd::available_levels;
use crate::testing::{blobs, cases};

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn sums_and_peak_distances_follow_their_formulas(
        seed in any::<u64>(),
        rows in 2..300usize,
        dims in prop::sample::select(vec![1, 2, 4, 5, 33]),
        side in prop::sample::select(vec![5.0, 60.0, 1e7]),
        unit in prop::sample::select(vec![1.0, 1e-100, 1e100]),
        width in 0.05..2.0f64,
    ) {
        let rng = &mut sampling::rng(seed);
        let mut points = blobs(rng, rows, dims, 4, side);
        points.push(points.clone().row(0));
        points.values_mut().iter_mut().for_each(|value| *value *= unit);
        let weights: Vec<f64> = (0..points.len()).map(|_| rng.random_range(0.1..10.0)).collect();
        let data = points.as_data().with_weights(Some(&weights));
        let width = width * unit * (dims as f64).sqrt();
        for (_, level) in available_levels() {
            let ctx = &Context::new(2, None).with_level(level);
            let field = DataField::new(ctx, &data, usize::MAX, 1, rng).unwrap();
            prop_assert_eq!(field.len(), rows);
            let sums = field.sums(ctx, width).unwrap();
            let found = peak_stats(ctx, &field, &sums, width).unwrap();
            for (point, at) in field.points.rows().enumerate() {
                let (mut total, mut moment) = (0.0, 0.0);
                for (row, weight) in weights.iter().enumerate() {
                    let x = data.squared_distance(row, at) / (width * width);
                    total += weight * (-x).exp();
                    moment += weight * x * (-x).exp();
                }
                prop_assert!((sums[point].total - total).abs() < 2e-3 * total);
                prop_assert!((sums[point].moment - moment).abs() < 2e-2 * total);

                let apart = |other: usize| squared_distance(at, field.points.row(other)).sqrt();
                let denser = (0..rows).filter(|&other| found[other].rank < found[point].rank);
                prop_assert!(denser.clone().all(|other| sums[other].total >= sums[point].total));
                let farthest = (0..rows).map(apart).fold(0.0, f64::max);
                let distance = denser.map(apart).fold(farthest, f64::min);
                prop_assert!((found[point].distance - distance).abs() < 2e-3 * distance);
            }
        }
    }

    #[test]
    fn a_radius_is_the_distance_to_the_nth_neighbour(
        seed in any::<u64>(),
        rows in 2..200usize,
        nth in 1..220usize,
    ) {
        let (ctx, rng) = (&Context::new(1, None), &mut sampling::rng(seed));
        let field = DataField::new(ctx, &blobs(rng, rows, 3, 4, 20.0).as_data(), rows, 1, rng).unwrap();
        for (point, radius) in field.probe(ctx, |point, around| (point, around.radius(nth))).unwrap() {
            let apart = |other| squared_distance(field.points.row(point), other).sqrt();
            let mut distances: Vec<f64> = field.points.rows().map(apart).collect();
            distances.sort_by(f64::total_cmp);
            prop_assert!((0.999..1.01).contains(&(radius / distances[nth.min(rows - 1)])));
        }
    }
}
