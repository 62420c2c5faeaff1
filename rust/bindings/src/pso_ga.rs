//! The particle swarm.

use pyo3::prelude::*;
use qframe_core::data::sampling::rng;
use qframe_core::init::pso_ga as swarm;
use qframe_core::init::pso_ga::Settings;

use crate::arrays::{Table, from_matrix};
use crate::job::Job;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    particles: usize,
    max_rounds: usize,
    patience: usize,
    inertia: f64,
    cognitive: f64,
    social: f64,
    reduction: bool,
    summary_size: Option<usize>,
    spread: f64,
    static_rounds: usize,
    genetic: bool,
    mutation: f64,
}

/// The best and the mean SSE, and the number of active rows.
type Round = (f64, f64, usize);

/// The centres, the rounds, and the number of distances measured.
#[pyfunction]
fn pso_ga(
    problem: Job<'_>,
    k: usize,
    options: Options,
    seed: u64,
) -> PyResult<(Table<'_>, Vec<Round>, u64)> {
    let usual_size = swarm::usual_summary_size(problem.dataset.get().shape.1, k, problem.effort()?);
    let settings = Settings {
        particles: options.particles,
        max_rounds: options.max_rounds,
        patience: options.patience,
        inertia: options.inertia,
        cognitive: options.cognitive,
        social: options.social,
        reduction: options.reduction,
        summary_size: options.summary_size.unwrap_or(usual_size),
        spread: options.spread,
        static_rounds: options.static_rounds,
        genetic: options.genetic,
        mutation: options.mutation,
    };
    let flight = problem.run(|ctx, data| swarm::pso_ga(ctx, data, k, settings, &mut rng(seed)))?;
    let rounds = flight.rounds.iter().map(|r| (r.best_sse, r.mean_sse, r.active_rows)).collect();
    Ok((from_matrix(problem.py(), flight.centers)?, rounds, flight.distances))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(pso_ga, module)?)
}
