//! Fitted centres, converted once so that predicting a single row is cheap.

use std::sync::OnceLock;

use numpy::prelude::*;
use numpy::{Element, PyArray2, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qframe_core::metric::CenterDistances;
use qframe_core::nearest::{QuantizedCenters, nearest_unchecked};
use qframe_core::{Context, Data, Matrix, Metric, Output, Result};

use crate::arrays::{Rows, Vector, from_labels, to_matrix};
use crate::dataset::inspect;
use crate::detach::{detached, to_python};

#[pyclass(frozen, module = "qframe._native")]
struct Centers {
    centers: Matrix,
    metric: Metric,
    codebook: OnceLock<QuantizedCenters>,
}

#[pymethods]
impl Centers {
    #[new]
    fn new(centers: PyReadonlyArray2<f64>, metric: &str) -> PyResult<Self> {
        let metric = metric.parse().map_err(to_python)?;
        Ok(Self {
            centers: to_matrix(&centers, centers.shape()[1])?,
            metric,
            codebook: OnceLock::new(),
        })
    }

    fn nearest<'py>(
        &self,
        values: &Bound<'py, PyAny>,
        n_threads: usize,
    ) -> PyResult<Vector<'py, i32>> {
        let labels = self.with_data(values, n_threads, |ctx, data| {
            let by_codes = matches!(self.metric, Metric::Euclidean | Metric::Cosine)
                && QuantizedCenters::suits(data, &self.centers);
            if self.metric == Metric::Euclidean && !by_codes {
                return nearest_unchecked(ctx, data, &self.centers);
            }
            self.with_ruler(ctx, data, |data, ruler| {
                if !by_codes {
                    return Ok(ruler.nearest(ctx)?.0);
                }
                let codebook =
                    self.codebook.get_or_init(|| QuantizedCenters::new(ctx.level(), &self.centers));
                Ok(codebook.nearest(ctx.level(), data, &self.centers))
            })
        })?;
        Ok(from_labels(values.py(), labels))
    }

    /// NumPy allocates `output`, so that a size past the memory raises instead of aborting.
    fn distances(
        &self,
        values: &Bound<PyAny>,
        output: Bound<PyAny>,
        n_threads: usize,
    ) -> PyResult<()> {
        match output.cast::<PyArray2<f32>>() {
            Ok(narrow) => self.write_distances(values, narrow, n_threads),
            Err(_) => self.write_distances(values, output.cast::<PyArray2<f64>>()?, n_threads),
        }
    }
}

impl Centers {
    fn write_distances<T: Output + Element>(
        &self,
        values: &Bound<PyAny>,
        output: &Bound<PyArray2<T>>,
        threads: usize,
    ) -> PyResult<()> {
        let mut output = output.try_readwrite()?;
        let output = output.as_slice_mut()?;
        self.with_data(values, threads, |ctx, data| {
            self.with_ruler(ctx, data, |_, ruler| ruler.all_distances(ctx, output))
        })
    }

    fn with_data<R: Send>(
        &self,
        values: &Bound<PyAny>,
        threads: usize,
        work: impl FnOnce(&Context, &Data) -> Result<R> + Send,
    ) -> PyResult<R> {
        let rows = Rows::borrow(values)?;
        let data = rows.data()?;
        if data.dims() != self.centers.dims() {
            let (found, wanted) = (data.dims(), self.centers.dims());
            return Err(PyValueError::new_err(format!(
                "X has {found} columns, but the centres have {wanted}"
            )));
        }
        detached(values.py(), threads, None, |ctx| work(ctx, &data))
    }

    /// Checks the rows, and reads them as the metric needs.
    fn with_ruler<R>(
        &self,
        ctx: &Context,
        data: &Data,
        work: impl FnOnce(&Data, &CenterDistances) -> Result<R>,
    ) -> Result<R> {
        let norms = inspect(ctx, data, self.metric == Metric::Cosine)?;
        let data = norms.as_ref().map_or(*data, |norms| data.with_unit_rows(norms));
        work(&data, &CenterDistances::new(self.metric, &data, &self.centers))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Centers>()
}
