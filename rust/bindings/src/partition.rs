//! Partitions that only native code can make, so the host can trust one without another pass.

use std::borrow::Cow;
use std::num::NonZero;

use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use qframe_core::Matrix;
use qframe_core::metric::precomputed::{self, Precomputed};
use qframe_core::partition::Objective;

use crate::arrays::{Table, Vector, from_indices, from_matrix, row_major, to_labels};
use crate::dataset::Dataset;
use crate::errors::{input_error, to_python};
use crate::job::Job;

#[pyclass(frozen, module = "qframe._native")]
pub struct Partition {
    inner: qframe_core::Partition,
    dataset: Py<Dataset>,
    /// Centres of a precomputed matrix, if they were given as copies of rows.
    copies: Option<Matrix>,
}

impl Partition {
    /// Every label of `inner` must name the nearest centre, as `Partition::assign` would give it.
    pub fn new(job: &Job, inner: qframe_core::Partition) -> Self {
        Self { inner, dataset: job.dataset.clone().unbind(), copies: None }
    }

    fn of(&self, job: &Job) -> PyResult<&qframe_core::Partition> {
        let is_own = job.dataset.is(&self.dataset);
        is_own.then_some(&self.inner).ok_or_else(|| input_error!("the partition is of other rows"))
    }

    /// The centres as rows of the data, which is how Python knows them.
    fn center_rows(&self, py: Python) -> PyResult<Cow<'_, Matrix>> {
        let qframe_core::Partition { centers, objective, .. } = &self.inner;
        match (&self.copies, objective.metric()) {
            (None, Some(metric)) if metric.centers_are_indices() => {
                self.dataset.get().with_data(py, |data| {
                    metric.check_shape(data).map_err(to_python)?;
                    Ok(Cow::Owned(data.gather(precomputed::indices(centers))))
                })
            }
            (copies, _) => Ok(Cow::Borrowed(copies.as_ref().unwrap_or(centers))),
        }
    }
}

#[pymethods]
impl Partition {
    #[getter]
    fn centers<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        from_matrix(py, self.center_rows(py)?.into_owned())
    }

    #[getter]
    fn labels<'py>(&self, py: Python<'py>) -> Vector<'py, i32> {
        PyArray1::from_iter(py, self.inner.labels.iter().map(|&label| label as i32))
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
        self.inner.objective.metric().is_none()
    }

    /// Whether some row is equally near two centres, so that their order decides its label.
    #[getter]
    fn tied(&self) -> bool {
        self.inner.tied
    }

    #[getter]
    fn has_empty(&self) -> bool {
        self.inner.sizes.contains(&0.0)
    }

    /// Whether this is the partition of that problem's rows by those centres.
    fn fits(&self, problem: Job, centers: PyReadonlyArray2<f64>) -> PyResult<bool> {
        let metric = problem.metric()?;
        let same_metric = match self.inner.objective.metric() {
            None => metric.of_square().is_some(),
            Some(own) => own.name() == metric.name(),
        };
        Ok(same_metric
            && problem.dataset.is(&self.dataset)
            && centers.shape()[0] == self.inner.centers.len()
            && row_major(&centers)? == self.center_rows(problem.py())?.values())
    }
}

fn objective(job: &Job, squared: bool) -> PyResult<Objective> {
    Ok(if squared { Objective::Squares } else { Objective::Distances(job.metric()?) })
}

#[pyfunction]
fn assign(problem: Job, centers: &Bound<PyAny>, squared: bool) -> PyResult<Partition> {
    let objective = objective(&problem, squared)?;
    let (metric, given) = (objective.metric(), centers);
    let centers = problem.centers_under(metric, given)?;
    let copies = metric.filter(|m| m.centers_are_indices()).and_then(|_| given.extract().ok());
    let copies = copies.map(|copies| problem.centers(&copies)).transpose()?;
    let inner = problem.run_under(metric, |ctx, data| {
        qframe_core::Partition::assign(ctx, data, centers, objective.clone())
    })?;
    Ok(Partition { copies, ..Partition::new(&problem, inner) })
}

/// The weight and the error of each cluster under labels that need not name the nearest centres.
#[pyfunction]
fn measure<'py>(
    problem: Job<'py>,
    centers: &Bound<PyAny>,
    labels: PyReadonlyArray1<i32>,
    squared: bool,
) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
    let objective = objective(&problem, squared)?;
    let centers = problem.centers_under(objective.metric(), centers)?;
    let labels = to_labels(&labels, problem.dataset.get().shape.0, centers.len())?;
    let totals = problem.run_under(objective.metric(), |ctx, data| {
        qframe_core::Partition::measure(ctx, data, centers, labels, objective.clone())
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
    let rows = problem.run_under(objective.metric(), |ctx, data| {
        let count = count.get().min(data.len());
        qframe_core::partition::worst_rows(ctx, data, (centers, labels, objective.clone()), count)
    })?;
    Ok(from_indices(problem.py(), rows))
}

/// The partition whose cluster `i` is cluster `order[i]` of the given one.
#[pyfunction]
fn reorder(
    problem: Job,
    partition: &Partition,
    order: PyReadonlyArray1<i64>,
) -> PyResult<Partition> {
    let order: Vec<usize> = row_major(&order)?.iter().map(|&old| old as usize).collect();
    let old = partition.of(&problem)?;
    let metric = old.objective.metric();
    let inner = problem.run_under(metric, |ctx, data| old.reorder(ctx, data, &order))?;
    let copies = partition.copies.as_ref().map(|copies| copies.select(order));
    Ok(Partition { copies, ..Partition::new(&problem, inner) })
}

/// The column of a precomputed matrix that each centre stands for.
#[pyfunction]
fn center_indices<'py>(problem: Job<'py>, centers: &Bound<PyAny>) -> PyResult<Vector<'py, i64>> {
    let centers = problem.centers_under(Some(&Precomputed), centers)?;
    Ok(from_indices(problem.py(), precomputed::indices(&centers).collect()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Partition>()?;
    module.add_function(wrap_pyfunction!(assign, module)?)?;
    module.add_function(wrap_pyfunction!(measure, module)?)?;
    module.add_function(wrap_pyfunction!(worst_rows, module)?)?;
    module.add_function(wrap_pyfunction!(reorder, module)?)?;
    module.add_function(wrap_pyfunction!(center_indices, module)?)
}
