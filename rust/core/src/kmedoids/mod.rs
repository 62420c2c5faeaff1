//! k-medoids by swap search, under any metric, in memory linear in the number of rows.
//!
//! Distances are computed as they are needed, in `f32` ([`PairwiseDistances`]). A [`state`] holds
//! each row's distances to its two nearest medoids, from which one pass gives the [`score`] of a
//! candidate against all medoids. The [`search`] makes the swaps that lower the loss. Large data
//! is searched in a sample first.

mod score;
mod search;
mod state;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rand::RngExt;

use self::search::{Scope, Search};
use self::state::State;
use crate::kmeans::lloyd::Fit;
use crate::metric::pairwise::PairwiseDistances;
use crate::partition::Objective;
use crate::quality::spreads;
use crate::runtime::error::require;
use crate::{Context, Data, Effort, Matrix, Metric, Partition, Result, Rng};

/// Up to this many rows, `f64` distances cost too little to be worth avoiding.
const MAX_EXACT_ROWS: usize = 32;

/// How long to search.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The most passes over all candidates.
    pub max_iter: usize,
    /// The most forced swaps that are tried as a way out of a local optimum.
    pub kicks: usize,
    /// Roughly the nanoseconds that scoring all candidates once may take before it is sampled.
    budget: usize,
    /// Data of over twice this many rows is searched in a sample of this size first.
    sample_size: usize,
}

impl Limits {
    pub fn new(effort: Effort, rows: usize, k: usize, max_iter: usize) -> Self {
        let (kicks, budget, sample_size) = match effort {
            Effort::Fast => (0, 4_000_000, 4000.max(30 * k)),
            // The first few kicks bring most of the gain; on few rows, more would dominate.
            Effort::Balanced => ((rows / 100).clamp(4, 36), 16_000_000, 12_000.max(60 * k)),
            Effort::Best => (200, 200_000_000, 30_000.max(200 * k)),
        };
        Self { max_iter, kicks, budget, sample_size }
    }
}

/// Searches from the rows nearest to `start`. Returns the medoids' rows and their clustering.
pub fn kmedoids(
    ctx: &Context,
    data: &Data,
    metric: &Arc<dyn Metric>,
    start: Matrix,
    limits: Limits,
    rng: &mut Rng,
) -> Result<(Vec<usize>, Fit)> {
    require(u32::try_from(data.len()).is_ok(), || "k-medoids takes fewer than 2^32 rows".into())?;
    let assign = |rows: &[usize]| {
        let centers = metric.centers_at(data, rows.iter().copied());
        Partition::assign(ctx, data, centers, Objective::Distances(metric.clone()))
    };
    let mut rows = nearest_rows(ctx, data, metric, start)?;
    let (mut iterations, mut converged, mut precise) = (0, true, false);
    if data.len() > MAX_EXACT_ROWS
        && let Some(distances) = PairwiseDistances::rounded(ctx, data, &**metric, None)?
    {
        let state;
        (state, iterations, converged) = improve(ctx, &distances, &rows, limits, rng)?;
        precise =
            distances.is_precise(state.clusters.iter().map(|c| (c.medoid, c.weight)), state.loss);
        let found: Vec<usize> = state.clusters.iter().map(|c| c.medoid as usize).collect();
        if precise || assign(&found)?.inertia() < assign(&rows)?.inertia() {
            rows = found;
        }
    }
    let mut partition = assign(&rows)?;
    let unit = partition.inertia() / partition.sizes.iter().sum::<f64>();
    // If rounded coordinates were not used, or were too coarse, search on exact distances.
    if !precise && unit > 0.0 {
        let distances = PairwiseDistances::exact(ctx, data, &**metric, None, unit)?;
        let state;
        (state, iterations, converged) = improve(ctx, &distances, &rows, limits, rng)?;
        rows = state.clusters.iter().map(|c| c.medoid as usize).collect();
        partition = assign(&rows)?;
    }
    Ok((rows, Fit { partition, iterations, converged }))
}

/// The outcome of a search from `start`, its number of passes, and whether it converged.
fn improve(
    ctx: &Context,
    distances: &PairwiseDistances,
    start: &[usize],
    limits: Limits,
    rng: &mut Rng,
) -> Result<(State, usize, bool)> {
    let start: Vec<u32> = start.iter().map(|&row| row as u32).collect();
    let mut state = State::assign(ctx, distances, &start)?;
    let (mut scope, mut kicks, mut ctx) = (Scope::AnyMedoid, limits.kicks, ctx.clone());
    if distances.len() > 2 * limits.sample_size && state.loss > 0.0 {
        let medoids = search_sample(&ctx.part(0.0, 0.4), distances, &state, limits, rng)?;
        let found = State::assign(&ctx, distances, &medoids)?;
        if found.loss < state.loss {
            state = found;
        }
        (scope, kicks, ctx) = (Scope::OwnMedoid, 0, ctx.part(0.4, 1.0));
    }
    let mut search = Search::new(&ctx, distances, limits.budget, rng);
    let (state, converged) = search.run(state, scope, kicks, limits.max_iter)?;
    Ok((state, search.passes, converged))
}

/// The medoids that a search finds in a weighted sample of the rows.
fn search_sample(
    ctx: &Context,
    distances: &PairwiseDistances,
    state: &State,
    limits: Limits,
    rng: &mut Rng,
) -> Result<Vec<u32>> {
    let medoids = state.medoids();
    // The medoids come first, as candidates of no weight unless they were drawn too.
    let mut sample: Vec<(u32, f32)> = medoids.iter().map(|&medoid| (medoid, 0.0)).collect();
    let indices: HashMap<u32, usize> = medoids.iter().copied().zip(0..).collect();
    for cluster in state.sample(ctx, limits.sample_size, rng.random())?.clusters {
        for member in cluster.members {
            match indices.get(&member.position) {
                Some(&index) => sample[index].1 = member.weight,
                None => sample.push((member.position, member.weight)),
            }
        }
    }
    let subset = distances.subset(&sample);
    let start = State::assign(ctx, &subset, &(0..medoids.len() as u32).collect::<Vec<_>>())?;
    let mut search = Search::new(ctx, &subset, limits.budget, rng);
    let (found, _) = search.run(start, Scope::AnyMedoid, limits.kicks, limits.max_iter)?;
    Ok(found.clusters.iter().map(|cluster| sample[cluster.medoid as usize].0).collect())
}

/// A different row for each centre: the nearest in its cluster. A centre with no rows gets one that
/// is far from the other centres.
pub fn nearest_rows(
    ctx: &Context,
    data: &Data,
    metric: &Arc<dyn Metric>,
    centers: Matrix,
) -> Result<Vec<usize>> {
    let k = centers.len();
    require(k <= data.len(), || format!("{k} medoids need as many rows, not {}", data.len()))?;
    metric.check_shape(data)?;
    let partition = Partition::assign(ctx, data, centers, Objective::Distances(metric.clone()))?;
    let Partition { centers, labels, .. } = partition.fill_empty(ctx, data)?;
    let spreads = spreads(ctx, data, &centers, &labels, &**metric)?;
    let best: Vec<_> = spreads.iter().map(|spread| spread.nearest.map(|(_, row)| row)).collect();
    let taken: HashSet<usize> = best.iter().flatten().copied().collect();
    let mut unused = (0..data.len()).filter(|row| !taken.contains(row));
    Ok(best.into_iter().filter_map(|row| row.or_else(|| unused.next())).collect())
}
