//! The initializers that find k from the valleys of the density.

use pyo3::prelude::*;
use qframe_core::init::auto;
use qframe_core::sampling::rng;

use crate::arrays::{Table, from_matrix};
use crate::job::Job;

#[pyfunction]
fn find_clusters(problem: Job<'_>, seed: u64) -> PyResult<Table<'_>> {
    from_matrix(problem.py(), problem.run(|ctx, data| auto::auto(ctx, data, &mut rng(seed)))?)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(find_clusters, module)?)
}
