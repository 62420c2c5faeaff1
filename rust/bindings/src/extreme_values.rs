//! The steps of measuring columns without their extreme values.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qframe_core::data::extreme_values::{self, Bin};
use qframe_core::math::Moments;

use crate::job::Job;

/// A [`Bin`] as plain values, which can travel between processes.
type Fields = (usize, usize, f64, f64, f64, f64, f64);

fn pack(bins: Vec<Bin>) -> Vec<Fields> {
    let fields = |Bin { column, index, moments, min, max }| {
        (column, index, moments.weight, moments.mean, moments.scatter, min, max)
    };
    bins.into_iter().map(fields).collect()
}

fn unpack(bins: Vec<Fields>) -> Vec<Bin> {
    let bin = |(column, index, weight, mean, scatter, min, max)| {
        let moments = Moments { weight, mean, scatter };
        Bin { column, index, moments, min, max }
    };
    bins.into_iter().map(bin).collect()
}

#[pyfunction]
fn log_bins(problem: Job, pivots: Vec<(usize, f64)>) -> PyResult<Vec<Fields>> {
    let dims = problem.dataset.get().shape.1;
    if pivots.iter().any(|&(column, _)| column >= dims) {
        return Err(PyValueError::new_err(format!("columns must be below {dims}")));
    }
    Ok(pack(problem.run(|ctx, data| extreme_values::log_bins(ctx, data, &pivots))?))
}

#[pyfunction]
fn merge_bins(bins: Vec<Fields>) -> Vec<Fields> {
    pack(extreme_values::merge_bins(unpack(bins)))
}

/// Each column that has extreme values, with the mean and variance of its other values.
#[pyfunction]
fn inlier_moments(bins: Vec<Fields>) -> Vec<(usize, f64, f64)> {
    let inliers = extreme_values::inliers(&unpack(bins));
    inliers.iter().map(|bin| (bin.column, bin.moments.mean, bin.moments.variance())).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("EXTREME_GAP", extreme_values::EXTREME_GAP)?;
    module.add_function(wrap_pyfunction!(log_bins, module)?)?;
    module.add_function(wrap_pyfunction!(merge_bins, module)?)?;
    module.add_function(wrap_pyfunction!(inlier_moments, module)?)
}
