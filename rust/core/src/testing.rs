//! Generated data for the tests.

use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

use crate::{Matrix, Rng};

/// Seeded, so that a failure repeats. `PROPTEST_CASES` raises the number of cases.
pub fn cases(count: u32) -> Config {
    let asked = std::env::var("PROPTEST_CASES").ok().and_then(|cases| cases.parse().ok());
    Config {
        cases: asked.unwrap_or(count),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Rows of unit-variance Gaussian clusters whose centres are uniform in a box of side `side`.
/// Row `i` belongs to cluster `i % k`.
pub fn blobs(rng: &mut Rng, rows: usize, dims: usize, k: usize, side: f64) -> Matrix {
    let centers: Vec<f64> = (0..k * dims).map(|_| side * rng.random::<f64>()).collect();
    let value =
        |at: usize| centers[at % (k * dims)] + rng.sample::<f64, _>(rand_distr::StandardNormal);
    Matrix::new((0..rows * dims).map(value).collect(), dims)
}
