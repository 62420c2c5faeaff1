//! The initializers that find k from the valleys of the density.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use qframe_core::Matrix;
use qframe_core::data::sampling::rng;
use qframe_core::init::auto::{Basis, Candidate, Structure, auto};
use qframe_core::init::qho::{self, Options, Outcome, Position};

use crate::arrays::{Indices, Table, Vector};
use crate::job::Job;

/// The centres, and the details of the choice.
#[pyfunction]
pub fn find_clusters(problem: Job<'_>, seed: u64) -> PyResult<(Table, Bound<'_, PyDict>)> {
    let (py, choice) = (problem.py(), problem.run(|ctx, data| auto(ctx, data, &mut rng(seed)))?);
    let candidates = &choice.candidates;
    let column = |of: fn(&Candidate) -> f64| Vector(candidates.iter().map(of).collect());
    let evidence = PyDict::new(py);
    evidence.set_item("valley", column(|c| c.valley))?;
    evidence.set_item("silhouette", column(|c| c.validity.silhouette))?;
    evidence.set_item("calinski_harabasz", column(|c| c.validity.calinski_harabasz))?;
    let structure = match choice.structure {
        Structure::Clear => "clear",
        Structure::Weak => "weak",
        Structure::None => "none",
    };
    let basis = match choice.basis {
        Basis::Valleys => "valleys",
        Basis::Mixture => "mixture",
        Basis::Silhouette => "silhouette",
    };
    let details = PyDict::new(py);
    let ks = candidates.iter().map(|c| c.validity.k).collect();
    details.set_item("candidates", Indices(ks))?;
    details.set_item("scores", column(|c| c.score))?;
    details.set_item("evidence", evidence)?;
    details.set_item("structure", structure)?;
    details.set_item("basis", basis)?;
    details.set_item("outliers", choice.outliers)?;
    Ok((Table(choice.centers), details))
}

/// The centres, the details of the walk, and which rows are noise.
#[pyfunction]
pub fn qho_centers(
    problem: Job<'_>,
    k: Option<usize>,
    options: (Option<f64>, Option<f64>, Option<usize>, usize, f64),
    seed: u64,
) -> PyResult<(Table, Bound<'_, PyDict>, Bound<'_, PyArray1<bool>>)> {
    let (py, (scale, sigma, walkers, refusals, threshold)) = (problem.py(), options);
    let options = Options { scale, sigma, walkers, refusals, threshold };
    let Outcome { centers, walk, noise } =
        problem.run(|ctx, data| qho::qho(ctx, data, k, options, &mut rng(seed)))?;
    let positions = |all: Vec<Position>| Table(Matrix::new(all.into_flattened(), 2));
    let ([x, y], scale) = (walk.grid.corner, walk.grid.scale);
    let [width, height] = walk.grid.shape().map(|cells| cells as f64 * scale);
    let details = PyDict::new(py);
    details.set_item("peaks", Table(walk.peaks))?;
    details.set_item("grid", Table(walk.grid.density))?;
    details.set_item("grid_extent", Vector(vec![x, x + width, y, y + height]))?;
    details.set_item("plane_origin", Vector(walk.plane.origin))?;
    details.set_item("plane_axes", Table(walk.plane.directions))?;
    details.set_item("walker_starts", positions(walk.starts))?;
    details.set_item("walker_ends", positions(walk.ends))?;
    details.set_item("scale", scale)?;
    details.set_item("threshold", threshold)?;
    Ok((Table(centers), details, PyArray1::from_vec(py, noise)))
}
