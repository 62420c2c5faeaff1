//! A Python `Problem`, as native code sees it.

use numpy::PyReadonlyArray2;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use qframe_core::runtime::error::require;
use qframe_core::{Context, Data, Effort, Matrix, Metric, Result};

use crate::arrays::to_matrix;
use crate::dataset::Dataset;
use crate::detach::{detached, to_python};

/// The parts of a Python `Problem` that native code reads.
#[derive(FromPyObject)]
pub struct Job<'py> {
    pub dataset: Bound<'py, Dataset>,
    n_threads: usize,
    progress: Bound<'py, PyAny>,
    metric: PyBackedStr,
    effort: PyBackedStr,
}

impl<'py> Job<'py> {
    pub fn py(&self) -> Python<'py> {
        self.dataset.py()
    }

    pub fn metric(&self) -> PyResult<Metric> {
        self.metric.parse().map_err(to_python)
    }

    pub fn effort(&self) -> PyResult<Effort> {
        self.effort.parse().map_err(to_python)
    }

    /// Copies centres that fit this job's data, at unit length if its rows are.
    pub fn centers(&self, centers: &PyReadonlyArray2<f64>) -> PyResult<Matrix> {
        let dataset = self.dataset.get();
        let mut centers = to_matrix(centers, dataset.shape.1)?;
        if dataset.is_spherical() {
            to_unit_length(&mut centers)?;
        }
        Ok(centers)
    }

    /// Runs `work`, which reads only dense rows.
    pub fn run<R: Send>(
        &self,
        work: impl FnOnce(&Context, &Data) -> Result<R> + Send,
    ) -> PyResult<R> {
        self.run_sparse_too(|ctx, data| {
            require(!data.is_sparse(), || "this needs dense input, but X is sparse".into())?;
            work(ctx, data)
        })
    }

    pub fn run_sparse_too<R: Send>(
        &self,
        work: impl FnOnce(&Context, &Data) -> Result<R> + Send,
    ) -> PyResult<R> {
        let progress = Some(self.progress.as_unbound());
        self.dataset.get().with_data(self.py(), |data| {
            detached(self.py(), self.n_threads, progress, |ctx| work(ctx, data))
        })
    }
}

/// Centres that already have unit length keep their bits, and so their rows.
fn to_unit_length(centers: &mut Matrix) -> PyResult<()> {
    for (index, center) in centers.rows_mut().enumerate() {
        let is_unit = (qframe_core::math::squared_norm(center) - 1.0).abs() < 1e-12;
        if !is_unit && !qframe_core::math::normalize(center) {
            let message = format!("centre {index} is all zeros, so it has no direction");
            return Err(PyValueError::new_err(message));
        }
    }
    Ok(())
}
