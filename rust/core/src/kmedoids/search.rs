//! The swap search. Each pass picks a pool of candidates by successive halving, and then swaps
//! them in for as long as the loss falls.

use rand::RngExt;

use super::score::{Candidate, score};
use super::state::State;
use crate::metric::pairwise::{LANES, Lanes, PairwiseDistances, Tile};
use crate::{Context, Result, Rng, memory};

/// Tiles that share one reading of the rows.
const TILES_PER_TASK: usize = 4;
/// Each round of halving keeps one candidate in this many, and uses this many times the rows.
const REDUCTION: usize = 4;
/// Up to this many rows, every candidate is scored on every row, whatever the budget.
const MAX_EXHAUSTIVE_ROWS: usize = 2000;
/// Where scores are estimates, gains below this share of the loss do not prolong the search.
const TOLERANCE: f64 = 2e-5;
/// A pass that gains less than this share of the loss leaves the clusters much as they were, so its
/// pool is still good for kicks.
const SMALL_GAIN: f64 = 0.02;
/// Kicks end after this many in a row that each add over a fifth of a cluster's mean loss.
const MAX_FAILED_KICKS: usize = 4;

/// Which swaps to look for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Any row in place of any medoid.
    AnyMedoid,
    /// Rows in place of their own medoids.
    OwnMedoid,
}

struct Pool {
    candidates: Vec<Candidate>,
    tiles: Vec<Tile>,
    /// Whether the tiles hold their distances to all rows.
    stored: bool,
}

/// A swap: the change in loss, the cluster that loses its medoid, and the row that takes over.
type Swap = (f32, usize, u32);

pub struct Search<'a> {
    ctx: &'a Context<'a>,
    distances: &'a PairwiseDistances<'a>,
    rng: &'a mut Rng,
    /// Roughly the nanoseconds that one round of halving may take.
    budget: usize,
    /// Roughly the nanoseconds spent so far, counted rather than timed so that runs repeat.
    spent: usize,
    pub passes: usize,
}

impl<'a> Search<'a> {
    pub fn new(
        ctx: &'a Context,
        distances: &'a PairwiseDistances,
        budget: usize,
        rng: &'a mut Rng,
    ) -> Self {
        Self { ctx, distances, rng, budget, spent: 0, passes: 0 }
    }

    /// Swaps until a pass over all candidates finds nothing, or for `max_passes`. Returns the
    /// outcome and whether it converged. Up to `kicks` forced swaps try to leave the first optimum.
    pub fn run(
        &mut self,
        mut state: State,
        scope: Scope,
        mut kicks: usize,
        max_passes: usize,
    ) -> Result<(State, bool)> {
        while state.loss > 0.0 {
            if self.passes == max_passes {
                return Ok((state, false));
            }
            self.passes += 1;
            self.ctx.report(self.passes, self.passes + 2)?;
            let (before, spent) = (state.loss, self.spent);
            let (mut pool, exhaustive) = self.successive_halving(&state, scope)?;
            let over_budget = scope == Scope::AnyMedoid && self.spent - spent > 5 * self.budget;
            let tolerance = if exhaustive { 0.0 } else { TOLERANCE };
            state = self.descend(state, &mut pool, Scope::AnyMedoid, tolerance)?;
            let small_gain = state.loss >= before * (1.0 - SMALL_GAIN);
            if small_gain {
                state = self.kick(state, &mut pool, std::mem::take(&mut kicks))?;
            }
            if state.loss >= before * (1.0 - 5.0 * tolerance)
                || (small_gain && over_budget && !exhaustive)
            {
                break;
            }
        }
        Ok((state, true))
    }

    /// How many pairs of a candidate and a row one round may score.
    fn max_pairs(&self) -> usize {
        self.budget / self.distances.line_cost * LANES
    }

    /// The most promising rows of each cluster, and whether all rows were scored on all rows.
    ///
    /// Every row is scored on a small sample, and the best go on to be scored on a larger one.
    fn successive_halving(&mut self, state: &State, scope: Scope) -> Result<(Pool, bool)> {
        let (ctx, distances) = (self.ctx, self.distances);
        let (n, k) = (distances.len(), state.clusters.len());
        let mut quota = (self.max_pairs() / (4 * n * k)).clamp(LANES / 2, 4 * LANES);
        let storable = distances.storable_tiles() * LANES / k;
        if storable >= LANES / 2 {
            quota = storable.min(4 * LANES);
        }
        let mut by_cluster = ctx.map(state.clusters.iter().enumerate(), n, |(own, cluster)| {
            memory::collect(cluster.members.iter().map(|m| Candidate::new(m.position, own)))
        })?;
        let mut size = match scope {
            Scope::AnyMedoid if n <= MAX_EXHAUSTIVE_ROWS => n,
            Scope::AnyMedoid => (self.max_pairs() / n).max(24 * k).max(256),
            Scope::OwnMedoid => 64 * k,
        };
        let exhaustive = scope == Scope::AnyMedoid && size >= n;
        // In many dimensions, scores differ by far more than the sampling error, so drop more.
        let high_dims = scope == Scope::OwnMedoid && distances.dims() >= 32;
        let reduction = if high_dims { REDUCTION * REDUCTION } else { REDUCTION };
        while by_cluster.iter().any(|candidates| candidates.len() > quota) {
            let sample =
                (size < n).then(|| state.sample(ctx, size, self.rng.random())).transpose()?;
            self.score_round(sample.as_ref().unwrap_or(state), scope, &mut by_cluster, quota)?;
            let clusters = by_cluster.iter_mut().zip(&state.clusters);
            ctx.map(clusters, 10 * n, |(candidates, cluster)| {
                let last_round = size >= n || candidates.len() < 2 * reduction * quota;
                let count = if last_round { quota } else { candidates.len() / reduction };
                keep_best(candidates, count, cluster.medoid);
            })?;
            size *= REDUCTION;
        }
        let candidates = by_cluster.concat();
        let stored = candidates.len().div_ceil(LANES) <= distances.storable_tiles();
        let cost = 4 * candidates.len() * distances.line_cost;
        let mut tiles = ctx.map(candidates.chunks(LANES), cost, |part| tile_of(distances, part))?;
        if stored {
            let members = state.clusters.iter().flat_map(|cluster| &cluster.members);
            distances.store(ctx, &mut tiles, &members.map(|m| m.position).collect::<Vec<_>>())?;
            self.spent += tiles.len() * n * distances.line_cost;
        }
        Ok((Pool { candidates, tiles, stored }, exhaustive))
    }

    /// Scores the candidates of each cluster that has more than `quota` of them.
    fn score_round(
        &mut self,
        sample: &State,
        scope: Scope,
        by_cluster: &mut [Vec<Candidate>],
        quota: usize,
    ) -> Result<()> {
        let (ctx, distances, k) = (self.ctx, self.distances, by_cluster.len());
        let cost = distances.len() * distances.len().min(256) / LANES * distances.line_cost;
        let open =
            by_cluster.iter_mut().enumerate().filter(|(_, candidates)| candidates.len() > quota);
        let step = distances.min_tiles().max(TILES_PER_TASK);
        let tasks = open.flat_map(|(own, candidates)| {
            candidates.chunks_mut(step * LANES).map(move |candidates| (own, candidates))
        });
        let lines = ctx.map(tasks, cost, |(own, candidates)| {
            let tiles: Vec<Tile> =
                candidates.chunks(LANES).map(|part| tile_of(distances, part)).collect();
            let clusters = if scope == Scope::OwnMedoid { own..own + 1 } else { 0..k };
            score(ctx, distances, (sample, clusters), &tiles, candidates)
        })?;
        self.spent += lines.into_iter().sum::<Result<usize>>()? * distances.line_cost;
        Ok(())
    }

    fn score_pool(&mut self, state: &State, pool: &mut Pool) -> Result<()> {
        let (ctx, distances, k) = (self.ctx, self.distances, state.clusters.len());
        let line_cost = if pool.stored { 3 } else { distances.line_cost };
        let step = (pool.tiles.len() / 8).clamp(1, 2 * TILES_PER_TASK).max(distances.min_tiles());
        let tasks = pool.tiles.chunks(step).zip(pool.candidates.chunks_mut(step * LANES));
        let lines =
            ctx.map(tasks, pool.tiles.len() * distances.len() * line_cost, |(tiles, part)| {
                score(ctx, distances, (state, 0..k), tiles, part)
            })?;
        self.spent += lines.into_iter().sum::<Result<usize>>()? * line_cost;
        Ok(())
    }

    fn swapped(&mut self, state: &State, pool: &Pool, swaps: &[Swap]) -> Result<State> {
        let mut medoids = state.medoids();
        swaps.iter().for_each(|&(_, cluster, position)| medoids[cluster] = position);
        let line_cost = if pool.stored { LANES } else { self.distances.line_cost };
        self.spent += self.distances.len() * (20 + medoids.len().div_ceil(LANES) * line_cost);
        let tile = |medoids: &[u32]| {
            let stored = pool.stored.then(|| Tile::from_stored(&pool.tiles, medoids)).flatten();
            stored.unwrap_or_else(|| self.distances.tile(medoids.iter().copied()))
        };
        let tiles: Vec<_> = medoids.chunks(LANES).map(tile).collect();
        State::from_tiles(self.ctx, self.distances, &medoids, &tiles)
    }

    /// Makes swaps from the pool until they lower the loss by no more than the share `tolerance`.
    fn descend(
        &mut self,
        mut state: State,
        pool: &mut Pool,
        scope: Scope,
        tolerance: f64,
    ) -> Result<State> {
        loop {
            self.score_pool(&state, pool)?;
            let mut swaps = self.choose(&state, &pool.candidates, scope)?;
            // Each swap lowers the loss on its own. If together they do not, fewer are tried.
            let better = loop {
                if swaps.is_empty() {
                    return Ok(state);
                }
                let trial = self.swapped(&state, pool, &swaps)?;
                if trial.loss < state.loss {
                    break trial;
                }
                swaps.truncate(swaps.len() / 2);
            };
            if better.loss >= state.loss * (1.0 - tolerance) {
                return Ok(better);
            }
            state = better;
        }
    }

    /// Swaps that lower the loss and touch different clusters, best first.
    fn choose(&self, state: &State, candidates: &[Candidate], scope: Scope) -> Result<Vec<Swap>> {
        let (clusters, medoids) = (&state.clusters, state.medoids());
        let swap_other =
            |c: &Candidate| if scope == Scope::AnyMedoid { c.swap_other } else { f32::INFINITY };
        let best = |c: &Candidate| c.swap_own.min(swap_other(c));
        let mut improving: Vec<_> = candidates.iter().filter(|c| best(c) < 0.0).collect();
        improving.sort_by(|a, b| best(a).total_cmp(&best(b)));
        let mut removable = state.by_removal_loss();
        let (mut swaps, mut touched) = (Vec::new(), vec![false; clusters.len()]);
        for candidate in improving {
            let (own, other) = (candidate.own as usize, candidate.other as usize);
            if touched[own] || medoids.contains(&candidate.position) {
                continue;
            }
            self.ctx.check()?;
            touched[own] = true;
            while removable.pop_if(|cluster| touched[*cluster]).is_some() {}
            let elsewhere = match removable.last() {
                Some(_) if !touched[other] || scope == Scope::OwnMedoid => {
                    (swap_other(candidate), other)
                }
                Some(&last) => (candidate.addition + clusters[last].removal_loss as f32, last),
                None => (f32::INFINITY, own),
            };
            if elsewhere.0 < candidate.swap_own.min(0.0) {
                swaps.push((elsewhere.0, elsewhere.1, candidate.position));
                touched[elsewhere.1] = true;
                // Of two close medoids, each is cheap to remove only while the other stays.
                touched[self.neighbour(&medoids, elsewhere.1)?] = true;
            } else if candidate.swap_own < 0.0 {
                swaps.push((candidate.swap_own, own, candidate.position));
            }
        }
        Ok(swaps)
    }

    /// The cluster whose medoid is nearest to that of `cluster`.
    fn neighbour(&self, medoids: &[u32], cluster: usize) -> Result<usize> {
        let mut gaps = vec![Lanes::default(); medoids.len()];
        let tile = self.distances.tile([medoids[cluster]]);
        self.distances.measure(medoids, &[tile], &mut gaps)?;
        let others = (0..medoids.len()).filter(|&other| other != cluster);
        Ok(others.min_by(|&a, &b| gaps[a].0[0].total_cmp(&gaps[b].0[0])).unwrap_or(cluster))
    }

    /// Iterated local search: forces a cheap swap, descends, and keeps the outcome if it is better.
    fn kick(&mut self, mut state: State, pool: &mut Pool, count: usize) -> Result<State> {
        let limit = self.spent.saturating_add(count.saturating_mul(self.budget / 3));
        let (mut options, mut failed) = (None, 0);
        for _ in 0..count {
            if self.spent > limit || failed == MAX_FAILED_KICKS || state.loss == 0.0 {
                break;
            }
            if options.is_none() {
                self.score_pool(&state, pool)?;
                options = Some(kick_swaps(&state, &pool.candidates, count.isqrt()));
            }
            let Some(swap) = options.as_mut().and_then(Vec::pop) else { break };
            let forced = self.swapped(&state, pool, &[swap])?;
            let trial = self.descend(forced, pool, Scope::OwnMedoid, 10.0 * TOLERANCE)?;
            let far_worse = trial.loss > state.loss * (1.0 + 0.2 / state.clusters.len() as f64);
            failed = if far_worse { failed + 1 } else { 0 };
            if trial.loss < state.loss {
                state = self.descend(trial, pool, Scope::AnyMedoid, TOLERANCE)?;
                options = None;
            }
        }
        Ok(state)
    }
}

fn tile_of(distances: &PairwiseDistances, candidates: &[Candidate]) -> Tile {
    distances.tile(candidates.iter().map(|candidate| candidate.position))
}

/// Swaps worth forcing, cheapest last: those between clusters that raise the loss least, and moves
/// of the `count` medoids of least removal loss into the `count` clusters that gain most from one.
fn kick_swaps(state: &State, candidates: &[Candidate], count: usize) -> Vec<Swap> {
    let mut gainful: Vec<&Candidate> = candidates.iter().filter(|c| c.addition < 0.0).collect();
    gainful.sort_by(|a, b| a.own.cmp(&b.own).then(a.addition.total_cmp(&b.addition)));
    gainful.dedup_by_key(|candidate| candidate.own);
    gainful.sort_by(|a, b| a.addition.total_cmp(&b.addition));
    let mut between: Vec<&Candidate> =
        candidates.iter().filter(|c| c.addition < 0.0 && c.swap_other.is_finite()).collect();
    between.sort_by(|a, b| {
        (a.own, a.other).cmp(&(b.own, b.other)).then(a.swap_other.total_cmp(&b.swap_other))
    });
    between.dedup_by_key(|candidate| (candidate.own, candidate.other));
    between.sort_by(|a, b| a.swap_other.total_cmp(&b.swap_other));
    let swap = |c: &&Candidate| (c.swap_other, c.other as usize, c.position);
    let mut moves: Vec<Swap> = between.iter().take(3 * count).map(swap).collect();
    for &cluster in state.by_removal_loss().iter().rev().take(count) {
        let removal_loss = state.clusters[cluster].removal_loss as f32;
        let elsewhere = gainful.iter().filter(|c| c.own as usize != cluster).take(count);
        moves.extend(elsewhere.map(|c| (c.addition + removal_loss, cluster, c.position)));
    }
    moves.sort_by(|a, b| b.0.total_cmp(&a.0));
    moves
}

/// Keeps `count` of a cluster's candidates: its medoid, the best to replace that, and as many of
/// the best to replace another.
fn keep_best(candidates: &mut Vec<Candidate>, count: usize, medoid: u32) {
    if candidates.len() <= count {
        return;
    }
    let swap_own =
        |c: &Candidate| if c.position == medoid { f32::NEG_INFINITY } else { c.swap_own };
    candidates.select_nth_unstable_by(count / 2, |a, b| swap_own(a).total_cmp(&swap_own(b)));
    candidates[count / 2..].select_nth_unstable_by(count - count / 2, |a, b| {
        a.swap_other.total_cmp(&b.swap_other).then(a.swap_own.total_cmp(&b.swap_own))
    });
    candidates.truncate(count);
}
