//! The initializers that rest on kernel sums.

use numpy::PyArray1;
use pyo3::prelude::*;
use qframe_core::density::Field;
use qframe_core::init;
use qframe_core::sampling::rng;

use crate::arrays::{Table, Vector, from_matrix};
use crate::job::Job;

fn sample_size(problem: &Job, asked: Option<usize>, k: Option<usize>) -> PyResult<usize> {
    let dims = problem.dataset.get().shape.1;
    Ok(asked.unwrap_or(Field::usual_size(dims, k.unwrap_or(1), problem.effort()?)))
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
    let start =
        problem.run(|ctx, data| init::s_kmeans::s_kmeans(ctx, data, k, options, &mut rng(seed)))?;
    let potential = PyArray1::from_vec(py, start.potential);
    Ok((from_matrix(py, start.centers)?, potential, start.sigma, start.threshold))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(s_kmeans, module)?)
}
