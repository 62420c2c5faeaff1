//! The metric that a Python record describes: a built-in one, or a plugin's function.

use std::sync::Arc;

use numpy::PyReadonlyArray2;
use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use qframe_core::{Data, Error, Matrix, Metric, Result, metric};

use crate::arrays::{Table, row_major};
use crate::detach::call_back;
use crate::errors::to_python;

pub fn to_metric(record: &Bound<PyAny>) -> PyResult<Arc<dyn Metric>> {
    let py = record.py();
    let name: PyBackedStr = record.getattr(intern!(py, "name"))?.extract()?;
    let function = record.getattr(intern!(py, "distances"))?;
    if function.is_none() {
        return metric::by_name(&name).map_err(to_python);
    }
    let triangle_inequality = record.getattr(intern!(py, "triangle_inequality"))?.is_truthy()?;
    Ok(Arc::new(Plugin {
        name: name.to_string(),
        function: function.unbind(),
        triangle_inequality,
    }))
}

/// How many of `threads` may work under `metric`. Python is only called from the calling thread.
pub fn usable_threads(metric: Option<&dyn Metric>, threads: usize) -> usize {
    if metric.is_some_and(Metric::is_callback) { 1 } else { threads }
}

#[derive(Debug)]
struct Plugin {
    name: String,
    function: Py<PyAny>,
    triangle_inequality: bool,
}

impl Metric for Plugin {
    fn name(&self) -> &str {
        &self.name
    }

    fn distances(&self, data: &Data, rows: &[usize], to: &Matrix, out: &mut [f64]) -> Result<()> {
        let shape = [rows.len(), to.len()];
        let arguments = (Table(data.gather(rows.iter().copied())), Table(to.clone()));
        let outcome = call_back(|py| {
            let found: PyReadonlyArray2<f64> =
                self.function.bind(py).call1(arguments)?.extract()?;
            if found.shape() != shape {
                let (name, found) = (&self.name, found.shape());
                let message =
                    format!("the metric {name:?} returned shape {found:?}, not {shape:?}");
                return Err(PyValueError::new_err(message));
            }
            out.copy_from_slice(row_major(&found)?);
            Ok(())
        });
        outcome.unwrap_or(Err(Error::Cancelled))
    }

    fn triangle_factor(&self) -> Option<f32> {
        self.triangle_inequality.then_some(1.0)
    }

    fn is_callback(&self) -> bool {
        true
    }
}
