//! `qframe._native`: arrays in, arrays out, and cancellation. No algorithm lives here.

mod arrays;
mod dataset;
mod density;
mod detach;
mod distance;
mod errors;
mod extreme_values;
mod job;
mod kmeans;
mod kmedoids;
mod metrics;
mod model;
mod partition;
mod pso_ga;
mod quality;
mod rows;
mod structure;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("SIMD", qframe_core::runtime::simd::level_name())?;
    module.add_function(wrap_pyfunction!(detach::available_cores, module)?)?;
    dataset::register(module)?;
    density::register(module)?;
    kmeans::register(module)?;
    kmedoids::register(module)?;
    metrics::register(module)?;
    model::register(module)?;
    partition::register(module)?;
    pso_ga::register(module)?;
    quality::register(module)?;
    rows::register(module)?;
    extreme_values::register(module)?;
    structure::register(module)
}
