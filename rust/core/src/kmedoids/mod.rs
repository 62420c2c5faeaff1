//! k-medoids by swap search, under any metric, in memory linear in the number of rows.
//!
//! Distances are worked out as they are needed, in `f32` ([`PairwiseDistances`]). A [`state`] holds each row's
//! nearest two medoids, from which one pass gives the [`score`] of a row against all medoids. The
//! [`search`] makes the swaps that pay. Large data is searched in a sample first.

mod score;
mod search;
mod state;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rand::RngExt;

use self::search::{Reach, Search};
use self::state::State;
use crate::kmeans::lloyd::Fit;
use crate::metric::pairwise::PairwiseDistances;
use crate::partition::Objective;
use crate::quality::spreads;
use crate::runtime::error::require;
use crate::{Context, Data, Effort, Matrix, Metric, Partition, Result, Rng};

/// Up to this many rows, `f64` distances cost too little to be worth avoiding.
const FEW_ROWS: usize = 32;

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
    sample: usize,
}

impl Limits {
    pub fn new(effort: Effort, rows: usize, k: usize, max_iter: usize) -> Self {
        let (kicks, budget, sample) = match effort {
            Effort::Fast => (0, 4_000_000, 4000.max(30 * k)),
            // The first few kicks bring most of the gain. On few rows, more would be most of the work.
            Effort::Balanced => ((rows / 100).clamp(4, 36), 16_000_000, 12_000.max(60 * k)),
            Effort::Best => (200, 200_000_000, 30_000.max(200 * k)),
        };
        Self { max_iter, kicks, budget, sample }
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
    let (mut iterations, mut converged, mut resolved) = (0, true, false);
    if data.len() > FEW_ROWS
        && let Some(space) = PairwiseDistances::rounded(ctx, data, &**metric, None)?
    {
        let state;
        (state, iterations, converged) = improve(ctx, &space, &rows, limits, rng)?;
        resolved =
            space.is_precise(state.clusters.iter().map(|c| (c.medoid, c.weight)), state.loss);
        let found: Vec<usize> = state.clusters.iter().map(|c| c.medoid as usize).collect();
        if resolved || assign(&found)?.inertia() < assign(&rows)?.inertia() {
            rows = found;
        }
    }
    let mut partition = assign(&rows)?;
    let unit = partition.inertia() / partition.sizes.iter().sum::<f64>();
    if !resolved && unit > 0.0 {
        let space = PairwiseDistances::exact(ctx, data, &**metric, None, unit)?;
        let state;
        (state, iterations, converged) = improve(ctx, &space, &rows, limits, rng)?;
        rows = state.clusters.iter().map(|c| c.medoid as usize).collect();
        partition = assign(&rows)?;
    }
    Ok((rows, Fit { partition, iterations, converged }))
}

/// The outcome of a search from `start`, its number of passes, and whether it settled.
fn improve(
    ctx: &Context,
    space: &PairwiseDistances,
    start: &[usize],
    limits: Limits,
    rng: &mut Rng,
) -> Result<(State, usize, bool)> {
    let start: Vec<u32> = start.iter().map(|&row| row as u32).collect();
    let mut state = State::assign(ctx, space, &start)?;
    let (mut reach, mut kicks, mut ctx) = (Reach::Anywhere, limits.kicks, ctx.clone());
    if space.len() > 2 * limits.sample && state.loss > 0.0 {
        let medoids = search_sample(&ctx.part(0.0, 0.4), space, &state, limits, rng)?;
        let found = State::assign(&ctx, space, &medoids)?;
        if found.loss < state.loss {
            state = found;
        }
        (reach, kicks, ctx) = (Reach::Home, 0, ctx.part(0.4, 1.0));
    }
    let mut search = Search::new(&ctx, space, limits.budget, rng);
    let (state, converged) = search.run(state, reach, kicks, limits.max_iter)?;
    Ok((state, search.passes, converged))
}

/// The medoids that a search finds in a weighted sample of the rows.
fn search_sample(
    ctx: &Context,
    space: &PairwiseDistances,
    state: &State,
    limits: Limits,
    rng: &mut Rng,
) -> Result<Vec<u32>> {
    let medoids = state.medoids();
    // The medoids come first, as candidates of no weight unless they were drawn too.
    let mut sample: Vec<(u32, f32)> = medoids.iter().map(|&medoid| (medoid, 0.0)).collect();
    let places: HashMap<u32, usize> = medoids.iter().copied().zip(0..).collect();
    for cluster in state.sample(ctx, limits.sample, rng.random())?.clusters {
        for member in cluster.members {
            match places.get(&member.position) {
                Some(&place) => sample[place].1 = member.weight,
                None => sample.push((member.position, member.weight)),
            }
        }
    }
    let subset = space.subset(&sample);
    let start = State::assign(ctx, &subset, &(0..medoids.len() as u32).collect::<Vec<_>>())?;
    let mut search = Search::new(ctx, &subset, limits.budget, rng);
    let (found, _) = search.run(start, Reach::Anywhere, limits.kicks, limits.max_iter)?;
    Ok(found.clusters.iter().map(|cluster| sample[cluster.medoid as usize].0).collect())
}

/// A different row for each centre: the nearest of those that belong to it, or a costly one if
/// none does.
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
