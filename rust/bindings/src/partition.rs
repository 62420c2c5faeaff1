//! Partitions that only native code can make, so the host can trust one without another pass.

use std::num::NonZero;

use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qframe_core::Metric;
use qframe_core::partition::Objective;

use crate::arrays::{Table, Vector, from_indices, from_labels, from_matrix, row_major, to_labels};
use crate::dataset::Dataset;
use crate::job::Job;

#[pyclass(frozen, module = "qframe._native")]
pub struct Partition {
    inner: qframe_core::Partition,
    dataset: Py<Dataset>,
}

impl Partition {
    /// Every label of `inner` must name the nearest centre, as `Partition::assign` would give it.
    pub fn new(job: &Job, inner: qframe_core::Partition) -> Self {
        Self { inner, dataset: job.dataset.clone().unbind() }
    }

    fn of(&self, job: &Job) -> PyResult<&qframe_core::Partition> {
        let is_own = job.dataset.is(&self.dataset);
        is_own
            .then_some(&self.inner)
            .ok_or_else(|| PyValueError::new_err("the partition is of other rows"))
    }
}

#[pymethods]
impl Partition {
    #[getter]
    fn centers<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        from_matrix(py, self.inner.centers.clone())
    }

    #[getter]
    fn labels<'py>(&self, py: Python<'py>) -> Vector<'py, i32> {
        from_labels(py, self.inner.labels.clone())
    }

    #[getter]
    fn sizes<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        PyArray1::from_slice(py, &self.inner.sizes)
    }

    #[getter]
    fn errors<'py>(&self, py: Python<'py>) -> Vector<'py, f64> {
        PyArray1::from_slice(py, &self.inner.errors)
    }

    #[getter]
    fn inertia(&self) -> f64 {
        self.inner.inertia()
    }

    #[getter]
    fn squared(&self) -> bool {
        self.inner.objective == Objective::Squares
    }

    #[getter]
    fn has_empty(&self) -> bool {
        self.inner.sizes.contains(&0.0)
    }

    /// Whether this is the partition of that problem's rows by those centres.
    fn fits(&self, problem: Job, centers: PyReadonlyArray2<f64>) -> PyResult<bool> {
        let metric = problem.metric()?;
        let same_metric = match self.inner.objective {
            Objective::Squares => matches!(metric, Metric::Euclidean | Metric::Cosine),
            Objective::Distances(own) => own == metric,
        };
        Ok(same_metric
            && problem.dataset.is(&self.dataset)
            && centers.shape()[0] == self.inner.centers.len()
            && row_major(&centers)? == self.inner.centers.values())
    }
}

fn objective(job: &Job, squared: bool) -> PyResult<Objective> {
    Ok(if squared { Objective::Squares } else { Objective::Distances(job.metric()?) })
}

#[pyfunction]
fn assign(problem: Job, centers: PyReadonlyArray2<f64>, squared: bool) -> PyResult<Partition> {
    let (centers, objective) = (problem.centers(&centers)?, objective(&problem, squared)?);
    let inner = problem.run_sparse_too(|ctx, data| {
        qframe_core::Partition::assign(ctx, data, centers, objective)
    })?;
    Ok(Partition::new(&problem, inner))
}

/// The weight and the error of each cluster under labels that need not name the nearest centres.
#[pyfunction]
fn measure<'py>(
    problem: Job<'py>,
    centers: PyReadonlyArray2<f64>,
    labels: PyReadonlyArray1<i32>,
    squared: bool,
) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
    let (centers, objective) = (problem.centers(&centers)?, objective(&problem, squared)?);
    let labels = to_labels(&labels, problem.dataset.get().shape.0, centers.len())?;
    let totals = problem.run_sparse_too(|ctx, data| {
        qframe_core::Partition::measure(ctx, data, centers, labels, objective)
    })?;
    Ok((
        PyArray1::from_vec(problem.py(), totals.sizes),
        PyArray1::from_vec(problem.py(), totals.errors),
    ))
}

/// Up to `count` different rows that cost most where they are, costliest first.
#[pyfunction]
fn worst_rows<'py>(
    problem: Job<'py>,
    partition: &Partition,
    count: NonZero<usize>,
) -> PyResult<Vector<'py, i64>> {
    let qframe_core::Partition { centers, labels, objective, .. } = partition.of(&problem)?;
    let rows = problem.run_sparse_too(|ctx, data| {
        let count = count.get().min(data.len());
        qframe_core::partition::worst_rows(ctx, data, (centers, labels, *objective), count)
    })?;
    Ok(from_indices(problem.py(), rows))
}

#[pyfunction]
fn fill_empty(problem: Job, partition: &Partition) -> PyResult<Partition> {
    let partition = partition.of(&problem)?;
    let inner = problem.run_sparse_too(|ctx, data| partition.clone().fill_empty(ctx, data))?;
    Ok(Partition::new(&problem, inner))
}

#[pyfunction]
fn sort_by_size<'py>(
    problem: Job<'py>,
    partition: &Partition,
) -> PyResult<(Partition, Vector<'py, i64>)> {
    let partition = partition.of(&problem)?;
    let (inner, origins) =
        problem.run_sparse_too(|ctx, data| partition.clone().sort_by_size(ctx, data))?;
    Ok((Partition::new(&problem, inner), from_indices(problem.py(), origins)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Partition>()?;
    module.add_function(wrap_pyfunction!(assign, module)?)?;
    module.add_function(wrap_pyfunction!(measure, module)?)?;
    module.add_function(wrap_pyfunction!(worst_rows, module)?)?;
    module.add_function(wrap_pyfunction!(fill_empty, module)?)?;
    module.add_function(wrap_pyfunction!(sort_by_size, module)?)
}
