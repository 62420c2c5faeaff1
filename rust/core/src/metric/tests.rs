//! Every metric against its definition, and tools for the tests of code that takes a metric.

use proptest::prelude::*;

use super::*;
use crate::Rng;
use crate::data::sampling::rng;
use crate::math::{dot, normalize, squared_distance};
use crate::nearest::Nearest;
use crate::runtime::simd::available_levels;
use crate::testing::{blobs, cases};

/// A metric with only the required methods. It breaks the triangle inequality.
#[derive(Debug)]
struct Minimal;

impl Metric for Minimal {
    fn name(&self) -> &str {
        "minimal"
    }

    fn distances(&self, data: &Data, rows: &[usize], to: &Matrix, out: &mut [f64]) -> Result<()> {
        let rows = data.gather(rows.iter().copied());
        let pairs = rows.rows().flat_map(|a| to.rows().map(|b| squared_distance(a, b).powf(1.5)));
        out.copy_from_slice(&pairs.collect::<Vec<_>>());
        Ok(())
    }
}

/// The same distance, in the large blocks of a callback.
#[derive(Debug)]
struct Callback;

impl Metric for Callback {
    fn name(&self) -> &str {
        Minimal.name()
    }

    fn distances(&self, data: &Data, rows: &[usize], to: &Matrix, out: &mut [f64]) -> Result<()> {
        Minimal.distances(data, rows, to, out)
    }

    fn is_callback(&self) -> bool {
        true
    }
}

pub fn all_metrics() -> Vec<Arc<dyn Metric>> {
    [BUILT_IN.clone(), vec![Arc::new(Minimal), Arc::new(Callback)]].concat()
}

/// Rows in `k` clusters that suit `metric`, and the distances among them by its definition.
pub fn example(
    metric: &dyn Metric,
    rng: &mut Rng,
    (rows, dims, k): (usize, usize, usize),
) -> (Matrix, Matrix) {
    let mut points = blobs(rng, rows, if metric.name() == "haversine" { 2 } else { dims }, k, 60.0);
    if metric.needs_unit_rows() {
        points.rows_mut().for_each(|point| assert!(normalize(point)));
    }
    let distance = |a: &[f64], b: &[f64]| match metric.name() {
        "euclidean" | "precomputed" => squared_distance(a, b).sqrt(),
        "cosine" => 1.0 - dot(a, b),
        "manhattan" => a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum(),
        "haversine" => {
            let haversine = |at: usize| ((a[at] - b[at]).to_radians() / 2.0).sin().powi(2);
            let cosines = a[0].to_radians().cos() * b[0].to_radians().cos();
            2.0 * 6371.0088 * (haversine(0) + cosines * haversine(1)).sqrt().asin()
        }
        "minimal" => squared_distance(a, b).powf(1.5),
        name => panic!("{name} needs a definition here"),
    };
    let all = points.rows().flat_map(|a| points.rows().map(|b| distance(a, b)));
    let all = Matrix::new(all.collect(), rows);
    (if metric.centers_are_indices() { all.clone() } else { points }, all)
}

proptest! {
    #![proptest_config(cases(12))]

    #[test]
    fn every_metric_agrees_with_its_definition_on_every_instruction_set(
        seed: u64, rows in 40..140usize, dims in 2..70usize, k in 1..40usize,
    ) {
        let close = |found: &[f64], exact: &[f64]| {
            found.iter().zip(exact).all(|(a, b)| (a - b).abs() <= 1e-9 * b + 1e-12)
        };
        for metric in all_metrics() {
            let (points, exact) = example(&*metric, &mut rng(seed), (rows, dims, 5));
            let (data, mut found) = (points.as_data(), vec![0.0; rows * k]);
            let centers = metric.centers_at(&data, 0..k);
            let exact: Vec<f64> = exact.rows().flat_map(|row| &row[..k]).copied().collect();
            let label = |row: &[f64]| Nearest::among(row.iter().copied().enumerate()).label;
            let labels: Vec<u32> = exact.chunks(k).map(label).collect();
            let own: Vec<f64> = (3..rows).map(|at| exact[at * k + labels[at] as usize]).collect();
            let output = &mut found[..own.len()];
            metric.own_distances(&data, 3..rows, (&centers, &labels), output).unwrap();
            prop_assert!(close(&found, &own), "{metric:?}");
            metric.distances(&data, &Vec::from_iter(0..rows), &centers, &mut found).unwrap();
            prop_assert!(close(&found, &exact), "{metric:?}");
            for (_, level) in available_levels() {
                let ctx = Context::new(1, None).with_level(level);
                found.fill(f64::NAN);
                metric.all_distances(&ctx, &data, &centers, ValuesMut::F64(&mut found)).unwrap();
                prop_assert!(close(&found, &exact), "{metric:?}");
                prop_assert_eq!(&nearest(&*metric, &ctx, &data, &centers).unwrap().0, &labels);
            }
        }
    }
}

#[test]
fn a_copy_of_a_row_is_told_from_another_row_at_distance_zero() {
    let matrix = Matrix::new(vec![0.0, 0.0, 1.0, 0.0, 0.0, 2.0, 1.0, 2.0, 0.0], 3);
    let copies = Matrix::new(vec![0.0, 0.0, 2.0, 0.0, 0.0, 7.0, 5.0, 5.0, 1.0], 3);
    let data = matrix.as_data();
    let find = |matrix| precomputed::find_centers(&Context::new(1, None), matrix, &copies);
    assert_eq!(find(Some(&data)), Ok(precomputed::centers([1, 0, 2])));
    assert_eq!(find(None), Ok(precomputed::centers([0, 0, 2])));
}
