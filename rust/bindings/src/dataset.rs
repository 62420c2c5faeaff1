//! Checked rows and weights, shared by all stages of a run.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use qframe_core::{Context, Data, Result, sampling, summary, survey};

use crate::arrays::{Rows, Table, Vector, from_indices, from_matrix};
use crate::job::{Job, detached};

#[pyclass(frozen, module = "qframe._native")]
pub struct Dataset {
    #[pyo3(get)]
    values: Py<PyAny>,
    #[pyo3(get)]
    weights: Option<Py<PyArray1<f64>>>,
    #[pyo3(get)]
    pub shape: (usize, usize),
    inverse_norms: Option<Vec<f64>>,
    on_disk: bool,
}

/// Checks the values, and returns what reading them as unit rows takes if that is wanted.
pub fn inspect(ctx: &Context, data: &Data, spherical: bool) -> Result<Option<Vec<f64>>> {
    survey::check_values(ctx, data)?;
    spherical.then(|| survey::inverse_norms(ctx, data)).transpose()
}

/// Whether an array's memory is a mapped file.
#[pyfunction]
fn is_mapped(array: &Bound<PyAny>) -> PyResult<bool> {
    let mut owner = array.clone();
    while owner.is_instance_of::<PyUntypedArray>() {
        owner = owner.getattr(intern!(array.py(), "base"))?;
    }
    Ok(!owner.is_none() && owner.get_type().name()? == "mmap")
}

#[pymethods]
impl Dataset {
    #[new]
    fn new(
        values: Bound<'_, PyAny>,
        weights: Option<Py<PyArray1<f64>>>,
        spherical: bool,
        n_threads: usize,
    ) -> PyResult<Self> {
        let rows = Rows::borrow(&values)?;
        let data = rows.data()?;
        let inverse_norms =
            detached(values.py(), n_threads, None, |ctx| inspect(ctx, &data, spherical))?;
        let shape = (data.len(), data.dims());
        let on_disk = is_mapped(&values)?;
        Ok(Self { values: values.unbind(), weights, shape, inverse_norms, on_disk })
    }
}

impl Dataset {
    pub fn is_spherical(&self) -> bool {
        self.inverse_norms.is_some()
    }

    pub fn with_data<R>(
        &self,
        py: Python<'_>,
        body: impl FnOnce(&Data) -> PyResult<R>,
    ) -> PyResult<R> {
        let rows = Rows::borrow(self.values.bind(py))?;
        let weights =
            self.weights.as_ref().map(|weights| weights.bind(py).try_readonly()).transpose()?;
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let data = rows.data()?.with_weights(weights).with_on_disk(self.on_disk);
        body(&self.inverse_norms.as_ref().map_or(data, |norms| data.with_unit_rows(norms)))
    }
}

/// The centres as native code will use them: in range, and at unit length if the rows are.
#[pyfunction]
fn checked_centers<'py>(problem: Job<'py>, centers: PyReadonlyArray2<f64>) -> PyResult<Table<'py>> {
    from_matrix(problem.py(), problem.centers(&centers)?)
}

#[pyfunction]
fn distinct_rows(problem: Job, enough: usize) -> PyResult<Vec<usize>> {
    problem.run_sparse_too(|ctx, data| survey::distinct_rows(ctx, data, enough))
}

#[pyfunction]
fn take_rows<'py>(problem: Job<'py>, rows: PyReadonlyArray1<i64>) -> PyResult<Table<'py>> {
    let rows: Vec<usize> = rows.as_array().iter().map(|&row| row as usize).collect();
    let count = problem.dataset.get().shape.0;
    if rows.iter().any(|&row| row >= count) {
        return Err(PyValueError::new_err(format!("row indices must be from 0 to {}", count - 1)));
    }
    from_matrix(problem.py(), problem.run_sparse_too(|_, data| Ok(data.gather(rows)))?)
}

#[pyfunction]
fn draw_rows(problem: Job<'_>, count: usize, seed: u64) -> PyResult<Vector<'_, i64>> {
    let rows = problem.run_sparse_too(|ctx, data| {
        sampling::draw_rows(ctx, data, count, &mut sampling::rng(seed))
    })?;
    Ok(from_indices(problem.py(), rows))
}

#[pyfunction]
fn moments(problem: Job<'_>) -> PyResult<(Vector<'_, f64>, Vector<'_, f64>)> {
    let (means, variances) = problem.run_sparse_too(survey::moments)?;
    Ok((PyArray1::from_vec(problem.py(), means), PyArray1::from_vec(problem.py(), variances)))
}

/// Writes `(row - shift) / scale` for every row into `output`.
#[pyfunction]
fn rescale(
    problem: Job,
    shift: Vec<f64>,
    scale: Vec<f64>,
    output: Bound<PyArray2<f64>>,
) -> PyResult<()> {
    let mut output = output.try_readwrite()?;
    let output = output.as_slice_mut()?;
    problem.run(|ctx, data| survey::rescale(ctx, data, &shift, &scale, output))
}

#[pyfunction]
fn summarize(
    problem: Job<'_>,
    size: usize,
    condense: bool,
    seed: u64,
) -> PyResult<(Table<'_>, Vector<'_, f64>, Vector<'_, i64>)> {
    let (py, method) = (problem.py(), if condense { summary::condense } else { summary::sample });
    let summary = problem.run(|ctx, data| method(ctx, data, size, &mut sampling::rng(seed)))?;
    let weights = PyArray1::from_vec(py, summary.weights);
    Ok((from_matrix(py, summary.points)?, weights, from_indices(py, summary.rows)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Dataset>()?;
    module.add_function(wrap_pyfunction!(is_mapped, module)?)?;
    module.add_function(wrap_pyfunction!(checked_centers, module)?)?;
    module.add_function(wrap_pyfunction!(distinct_rows, module)?)?;
    module.add_function(wrap_pyfunction!(take_rows, module)?)?;
    module.add_function(wrap_pyfunction!(draw_rows, module)?)?;
    module.add_function(wrap_pyfunction!(moments, module)?)?;
    module.add_function(wrap_pyfunction!(rescale, module)?)?;
    module.add_function(wrap_pyfunction!(summarize, module)?)
}
