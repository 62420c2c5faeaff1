//! Fitted centres, converted once so that predicting a single row is cheap.

use std::sync::OnceLock;

use numpy::prelude::*;
use numpy::{PyArray2, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qframe_core::metric::Ruler;
use qframe_core::nearest::Codebook;
use qframe_core::sparse::SparseRuler;
use qframe_core::{Context, Data, Matrix, Metric, Result};

use crate::arrays::{Rows, Vector, from_labels, to_matrix};
use crate::dataset::inspect;
use crate::detach::{detached, to_python};

#[pyclass(frozen, module = "qframe._native")]
struct Centers {
    centers: Matrix,
    metric: Metric,
    codebook: OnceLock<Codebook>,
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
        let labels = self.with_ruler(values, n_threads, |ctx, data, ruler| {
            if matches!(self.metric, Metric::Euclidean | Metric::Cosine)
                && Codebook::suits(data, &self.centers)
            {
                let codebook =
                    self.codebook.get_or_init(|| Codebook::new(ctx.level(), &self.centers));
                return Ok(codebook.nearest(ctx.level(), data, &self.centers));
            }
            Ok(ruler.nearest(ctx)?.0)
        })?;
        Ok(from_labels(values.py(), labels))
    }

    /// NumPy allocates `output`, so that a size past the memory raises instead of aborting.
    fn distances(
        &self,
        values: &Bound<PyAny>,
        output: Bound<PyArray2<f64>>,
        n_threads: usize,
    ) -> PyResult<()> {
        let mut output = output.try_readwrite()?;
        let output = output.as_slice_mut()?;
        self.with_ruler(values, n_threads, |ctx, data, ruler| {
            if !data.is_sparse() {
                return ruler.all_distances(ctx, output);
            }
            let finish =
                if self.metric == Metric::Cosine { |square| square / 2.0 } else { f64::sqrt };
            SparseRuler::new(ctx, data, &self.centers)?.all_distances(ctx, output, finish)
        })
    }
}

impl Centers {
    fn with_ruler<R: Send>(
        &self,
        values: &Bound<PyAny>,
        threads: usize,
        work: impl FnOnce(&Context, &Data, &Ruler) -> Result<R> + Send,
    ) -> PyResult<R> {
        let rows = Rows::borrow(values)?;
        let data = rows.data()?;
        if data.dims() != self.centers.dims() {
            let (found, wanted) = (data.dims(), self.centers.dims());
            return Err(PyValueError::new_err(format!(
                "X has {found} columns, but the centres have {wanted}"
            )));
        }
        detached(values.py(), threads, None, |ctx| {
            let norms = inspect(ctx, &data, self.metric == Metric::Cosine)?;
            let data = norms.as_ref().map_or(data, |norms| data.with_unit_rows(norms));
            work(ctx, &data, &Ruler::new(self.metric, &data, &self.centers))
        })
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Centers>()
}
