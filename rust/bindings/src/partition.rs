//! Partitions that only native code can make, so the host can trust one without another pass.

use std::borrow::Cow;
use std::num::NonZero;

use numpy::prelude::*;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use qframe_core::metric::precomputed::{self, Precomputed};
use qframe_core::partition::Objective;
use qframe_core::{Matrix, memory};

use crate::arrays::{Indices, Labels, Table, Vector, row_major, to_indices};
use crate::dataset::Dataset;
use crate::errors::{guarded, input_error, to_python};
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
                    guarded(|| Cow::Owned(data.gather(precomputed::indices(centers))))
                })
            }
            (copies, _) => Ok(Cow::Borrowed(copies.as_ref().unwrap_or(centers))),
        }
    }
}

#[pymethods]
impl Partition {
    #[getter]
    fn centers(&self, py: Python) -> PyResult<Table> {
        let rows = self.center_rows(py)?;
        guarded(|| Table(rows.into_owned()))
    }

    #[getter]
    fn labels(&self) -> PyResult<Labels> {
        guarded(|| Labels(memory::copy(&self.inner.labels)))
    }

    #[getter]
    fn sizes(&self) -> Vector {
        Vector(self.inner.sizes.clone())
    }

    #[getter]
    fn errors(&self) -> Vector {
        Vector(self.inner.errors.clone())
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
pub fn assign(problem: Job, centers: &Bound<PyAny>, squared: bool) -> PyResult<Partition> {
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
pub fn measure(
    problem: Job,
    centers: &Bound<PyAny>,
    labels: PyReadonlyArray1<i32>,
    squared: bool,
) -> PyResult<(Vector, Vector)> {
    let objective = objective(&problem, squared)?;
    let centers = problem.centers_under(objective.metric(), centers)?;
    let labels = problem.labels(&labels, centers.len())?;
    let totals = problem.run_under(objective.metric(), |ctx, data| {
        qframe_core::Partition::measure(ctx, data, centers, labels, objective.clone())
    })?;
    Ok((Vector(totals.sizes), Vector(totals.errors)))
}

/// Up to `count` different rows that cost most where they are, costliest first.
#[pyfunction]
pub fn worst_rows(problem: Job, partition: &Partition, count: NonZero<usize>) -> PyResult<Indices> {
    let qframe_core::Partition { centers, labels, objective, .. } = partition.of(&problem)?;
    let rows = problem.run_under(objective.metric(), |ctx, data| {
        let count = count.get().min(data.len());
        qframe_core::partition::worst_rows(ctx, data, (centers, labels, objective.metric()), count)
    })?;
    Ok(Indices(rows))
}

/// The partition whose cluster `i` is cluster `order[i]` of the given one.
#[pyfunction]
pub fn reorder(
    problem: Job,
    partition: &Partition,
    order: PyReadonlyArray1<i64>,
) -> PyResult<Partition> {
    let order = to_indices(&order)?;
    let old = partition.of(&problem)?;
    let metric = old.objective.metric();
    let inner = problem.run_under(metric, |ctx, data| old.reorder(ctx, data, &order))?;
    let copies = guarded(|| partition.copies.as_ref().map(|copies| copies.select(order)))?;
    Ok(Partition { copies, ..Partition::new(&problem, inner) })
}

/// The column of a precomputed matrix that each centre stands for.
#[pyfunction]
pub fn center_indices(problem: Job, centers: &Bound<PyAny>) -> PyResult<Indices> {
    let centers = problem.centers_under(Some(&Precomputed), centers)?;
    Ok(Indices(precomputed::indices(&centers).collect()))
}
