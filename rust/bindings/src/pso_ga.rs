//! The particle swarm.

use pyo3::prelude::*;
use qframe_core::data::sampling::rng;
use qframe_core::init::pso_ga as swarm;

use crate::arrays::Table;
use crate::job::Job;

/// The best and the mean SSE, and the number of active rows.
type Round = (f64, f64, usize);

/// The centres, the rounds, and the number of distances measured.
#[pyfunction]
pub fn pso_ga(
    problem: Job,
    k: usize,
    options: Bound<PyAny>,
    seed: u64,
) -> PyResult<(Table, Vec<Round>, u64)> {
    let (dims, effort) = (problem.shape().1, problem.effort()?);
    let size: Option<usize> = options.get_item("summary_size")?.extract()?;
    let options = swarm::Options {
        particles: options.get_item("particles")?.extract()?,
        max_rounds: options.get_item("max_rounds")?.extract()?,
        patience: options.get_item("patience")?.extract()?,
        inertia: options.get_item("inertia")?.extract()?,
        cognitive: options.get_item("cognitive")?.extract()?,
        social: options.get_item("social")?.extract()?,
        reduction: options.get_item("reduction")?.extract()?,
        coreset_size: size.unwrap_or(swarm::default_coreset_size(dims, k, effort)),
        spread: options.get_item("spread")?.extract()?,
        static_rounds: options.get_item("static_rounds")?.extract()?,
        genetic: options.get_item("genetic")?.extract()?,
        mutation: options.get_item("mutation")?.extract()?,
    };
    let found = problem.run(|ctx, data| swarm::pso_ga(ctx, data, k, options, &mut rng(seed)))?;
    let rounds = found.rounds.iter().map(|r| (r.best_sse, r.mean_sse, r.active_rows)).collect();
    Ok((Table(found.centers), rounds, found.distances))
}
