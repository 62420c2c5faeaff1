//! The steps of measuring columns without their far cells.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qframe_core::data::extreme_values;
use qframe_core::data::extreme_values::Shell;

use crate::arrays::{Table, from_matrix};
use crate::job::Job;

/// A [`Shell`] as plain values, which can travel between processes.
type Fields = (usize, usize, f64, f64, f64, f64, f64);

fn pack(shells: Vec<Shell>) -> Vec<Fields> {
    let fields = |s: Shell| (s.column, s.rank, s.weight, s.mean, s.variance, s.least, s.greatest);
    shells.into_iter().map(fields).collect()
}

fn unpack(shells: Vec<Fields>) -> Vec<Shell> {
    let shell = |(column, rank, weight, mean, variance, least, greatest)| Shell {
        column,
        rank,
        weight,
        mean,
        variance,
        least,
        greatest,
    };
    shells.into_iter().map(shell).collect()
}

#[pyfunction]
fn probe_rows(problem: Job<'_>, count: u16) -> PyResult<Table<'_>> {
    from_matrix(
        problem.py(),
        problem.run(|ctx, data| extreme_values::probe(ctx, data, count.into()))?,
    )
}

#[pyfunction]
fn shells(problem: Job, pivots: Vec<(usize, f64)>) -> PyResult<Vec<Fields>> {
    let dims = problem.dataset.get().shape.1;
    if pivots.iter().any(|&(column, _)| column >= dims) {
        return Err(PyValueError::new_err(format!("columns must be below {dims}")));
    }
    Ok(pack(problem.run(|ctx, data| extreme_values::shells(ctx, data, &pivots))?))
}

#[pyfunction]
fn merge_shells(shells: Vec<Fields>) -> Vec<Fields> {
    pack(extreme_values::merge(unpack(shells)))
}

/// The column, mean and variance of each bulk.
#[pyfunction]
fn bulks(shells: Vec<Fields>) -> Vec<(usize, f64, f64)> {
    let found = extreme_values::bulks(&unpack(shells));
    found.iter().map(|bulk| (bulk.column, bulk.mean, bulk.variance)).collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("FAR_CELL_GAP", extreme_values::GAP)?;
    module.add_function(wrap_pyfunction!(probe_rows, module)?)?;
    module.add_function(wrap_pyfunction!(shells, module)?)?;
    module.add_function(wrap_pyfunction!(merge_shells, module)?)?;
    module.add_function(wrap_pyfunction!(bulks, module)?)
}
