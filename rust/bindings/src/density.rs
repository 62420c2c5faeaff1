//! The initializers that rest on kernel sums.

use numpy::PyArray1;
use pyo3::prelude::*;
use qframe_core::data::sampling::rng;
use qframe_core::density::default_sample_size;
use qframe_core::init;

use crate::arrays::{Table, Vector, from_indices, from_matrix};
use crate::job::Job;

fn sample_size(problem: &Job, asked: Option<usize>, k: Option<usize>) -> PyResult<usize> {
    let dims = problem.dataset.get().shape.1;
    Ok(asked.unwrap_or(default_sample_size(dims, k, problem.effort()?)))
}

#[pyfunction]
fn s_kmeans(
    problem: Job<'_>,
    k: usize,
    sigma: Option<f64>,
    threshold: Option<f64>,
    size: Option<usize>,
    seed: u64,
) -> PyResult<(Table<'_>, Vector<'_, f64>, f64, f64)> {
    let (py, sample_size) = (problem.py(), sample_size(&problem, size, Some(k))?);
    let options = init::s_kmeans::Options { sigma, threshold, sample_size };
    let found =
        problem.run(|ctx, data| init::s_kmeans::s_kmeans(ctx, data, k, options, &mut rng(seed)))?;
    let potential = PyArray1::from_vec(py, found.potential);
    Ok((from_matrix(py, found.centers)?, potential, found.sigma, found.threshold))
}

/// The centres, their peak rows, each row's mass and distance, and sigma.
type DecisionGraph<'py> = (Table<'py>, Vector<'py, i64>, Vector<'py, f64>, Vector<'py, f64>, f64);

#[pyfunction]
fn data_mass(
    problem: Job<'_>,
    k: Option<usize>,
    sigma: Option<f64>,
    shift: bool,
    size: Option<usize>,
    seed: u64,
) -> PyResult<DecisionGraph<'_>> {
    let (py, sample_size) = (problem.py(), sample_size(&problem, size, k)?);
    let options = init::data_mass::Options { sigma, shift, sample_size };
    let found = problem
        .run(|ctx, data| init::data_mass::data_mass(ctx, data, k, options, &mut rng(seed)))?;
    let [mass, distance] = [found.mass, found.distance].map(|all| PyArray1::from_vec(py, all));
    let (centers, peaks) = (from_matrix(py, found.centers)?, from_indices(py, found.peaks));
    Ok((centers, peaks, mass, distance, found.sigma))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(data_mass, module)?)?;
    module.add_function(wrap_pyfunction!(s_kmeans, module)?)
}
