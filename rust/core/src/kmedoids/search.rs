//! The swap search: a race picks a pool of candidates, and a descent swaps them in while that pays.

use rand::RngExt;

use super::score::{Candidate, score};
use super::state::State;
use crate::metric::pairwise::{LANES, Lanes, PairwiseDistances, Tile};
use crate::{Context, Result, Rng};

/// Tiles that share one reading of the rows.
const TILES_A_TASK: usize = 4;
/// Each heat of a race keeps one candidate in this many, and uses this many times the rows.
const THINNING: usize = 4;
/// A heat may always score all pairs of this many rows.
const ALWAYS_EXHAUSTIVE: usize = 2000;
/// Where scores are estimates, gains below this share of the loss do not prolong the search.
const NEGLIGIBLE: f64 = 2e-5;
/// A pass that gains less than this share leaves the clusters much as they were, so its pool is
/// still a good one.
const MODEST: f64 = 0.02;
/// Kicks end after this many in a row that each cost a fifth of a cluster's loss or more.
const HOPELESS_KICKS: usize = 4;

/// Which swaps to look for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Any row in place of any medoid.
    Anywhere,
    /// Rows in place of their own medoids.
    Home,
}

struct Pool {
    candidates: Vec<Candidate>,
    tiles: Vec<Tile>,
    stored: bool,
}

/// A swap: the change in loss, the cluster that loses its medoid, and the row that takes over.
type Swap = (f32, usize, u32);

pub struct Search<'a> {
    ctx: &'a Context<'a>,
    space: &'a PairwiseDistances<'a>,
    rng: &'a mut Rng,
    /// Roughly the nanoseconds that one heat may take.
    budget: usize,
    /// Roughly the nanoseconds spent so far, counted rather than timed so that runs repeat.
    spent: usize,
    pub passes: usize,
}

impl<'a> Search<'a> {
    pub fn new(
        ctx: &'a Context,
        space: &'a PairwiseDistances,
        budget: usize,
        rng: &'a mut Rng,
    ) -> Self {
        Self { ctx, space, rng, budget, spent: 0, passes: 0 }
    }

    /// Swaps until a pass over all candidates finds nothing, or for `max_passes`. Returns the
    /// outcome and whether it settled. Up to `kicks` forced swaps try to leave the first optimum.
    pub fn run(
        &mut self,
        mut state: State,
        reach: Reach,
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
            let (mut pool, exhaustive) = self.race(&state, reach)?;
            let costly = reach == Reach::Anywhere && self.spent - spent > 5 * self.budget;
            let negligible = if exhaustive { 0.0 } else { NEGLIGIBLE };
            state = self.descend(state, &mut pool, Reach::Anywhere, negligible)?;
            let modest = state.loss >= before * (1.0 - MODEST);
            if modest {
                state = self.kick(state, &mut pool, std::mem::take(&mut kicks))?;
            }
            if state.loss >= before * (1.0 - 5.0 * negligible) || (modest && costly && !exhaustive)
            {
                break;
            }
        }
        Ok((state, true))
    }

    /// How many pairs of a candidate and a row one heat may score.
    fn pairs(&self) -> usize {
        self.budget / self.space.line_cost * LANES
    }

    /// The most promising rows of each cluster, and whether all rows were scored on all rows.
    ///
    /// This is successive halving: every row is scored on a small sample,
    /// and the best go on to be scored on a larger one.
    fn race(&mut self, state: &State, reach: Reach) -> Result<(Pool, bool)> {
        let (ctx, space) = (self.ctx, self.space);
        let (n, k) = (space.len(), state.clusters.len());
        let mut finalists = (self.pairs() / (4 * n * k)).clamp(LANES / 2, 4 * LANES);
        let storable = space.storable_tiles() * LANES / k;
        if storable >= LANES / 2 {
            finalists = storable.min(4 * LANES);
        }
        let mut fields = ctx.map(state.clusters.iter().enumerate(), n, |(home, cluster)| {
            cluster.members.iter().map(|m| Candidate::new(m.position, home)).collect::<Vec<_>>()
        })?;
        let mut size = match reach {
            Reach::Anywhere if n <= ALWAYS_EXHAUSTIVE => n,
            Reach::Anywhere => (self.pairs() / n).max(24 * k).max(256),
            Reach::Home => 64 * k,
        };
        let exhaustive = reach == Reach::Anywhere && size >= n;
        // In many dimensions, rows differ in how central they are by far more than a sample errs.
        let steep = reach == Reach::Home && space.dims() >= 32;
        let thinning = if steep { THINNING * THINNING } else { THINNING };
        while fields.iter().any(|field| field.len() > finalists) {
            let sample =
                (size < n).then(|| state.sample(ctx, size, self.rng.random())).transpose()?;
            self.heat(sample.as_ref().unwrap_or(state), reach, &mut fields, finalists)?;
            ctx.map(fields.iter_mut().zip(&state.clusters), 10 * n, |(field, cluster)| {
                let last_heat = size >= n || field.len() < 2 * thinning * finalists;
                keep_best(
                    field,
                    if last_heat { finalists } else { field.len() / thinning },
                    cluster.medoid,
                );
            })?;
            size *= THINNING;
        }
        let candidates = fields.concat();
        let stored = candidates.len().div_ceil(LANES) <= space.storable_tiles();
        let cost = 4 * candidates.len() * space.line_cost;
        let mut tiles = ctx.map(candidates.chunks(LANES), cost, |part| tile_of(space, part))?;
        if stored {
            let members = state.clusters.iter().flat_map(|cluster| &cluster.members);
            space.store(ctx, &mut tiles, &members.map(|m| m.position).collect::<Vec<_>>())?;
            self.spent += tiles.len() * n * space.line_cost;
        }
        Ok((Pool { candidates, tiles, stored }, exhaustive))
    }

    /// Scores the candidates of each cluster that has more than `finalists` of them.
    fn heat(
        &mut self,
        judges: &State,
        reach: Reach,
        fields: &mut [Vec<Candidate>],
        finalists: usize,
    ) -> Result<()> {
        let (ctx, space, k) = (self.ctx, self.space, fields.len());
        let cost = space.len() * space.len().min(256) / LANES * space.line_cost;
        let open = fields.iter_mut().enumerate().filter(|(_, field)| field.len() > finalists);
        let step = space.block_tiles().max(TILES_A_TASK);
        let tasks = open.flat_map(|(home, field)| {
            field.chunks_mut(step * LANES).map(move |candidates| (home, candidates))
        });
        let lines = ctx.map(tasks, cost, |(home, candidates)| {
            let tiles: Vec<Tile> =
                candidates.chunks(LANES).map(|part| tile_of(space, part)).collect();
            let clusters = if reach == Reach::Home { home..home + 1 } else { 0..k };
            score(ctx, space, (judges, clusters), &tiles, candidates)
        })?;
        self.spent += lines.into_iter().sum::<Result<usize>>()? * space.line_cost;
        Ok(())
    }

    fn score_pool(&mut self, state: &State, pool: &mut Pool) -> Result<()> {
        let (ctx, space, k) = (self.ctx, self.space, state.clusters.len());
        let line_cost = if pool.stored { 3 } else { space.line_cost };
        let step = (pool.tiles.len() / 8).clamp(1, 2 * TILES_A_TASK).max(space.block_tiles());
        let tasks = pool.tiles.chunks(step).zip(pool.candidates.chunks_mut(step * LANES));
        let lines =
            ctx.map(tasks, pool.tiles.len() * space.len() * line_cost, |(tiles, part)| {
                score(ctx, space, (state, 0..k), tiles, part)
            })?;
        self.spent += lines.into_iter().sum::<Result<usize>>()? * line_cost;
        Ok(())
    }

    fn swapped(&mut self, state: &State, pool: &Pool, swaps: &[Swap]) -> Result<State> {
        let mut medoids = state.medoids();
        swaps.iter().for_each(|&(_, cluster, position)| medoids[cluster] = position);
        let line_cost = if pool.stored { LANES } else { self.space.line_cost };
        self.spent += self.space.len() * (20 + medoids.len().div_ceil(LANES) * line_cost);
        let tile = |medoids: &[u32]| {
            let recalled = pool.stored.then(|| Tile::from_stored(&pool.tiles, medoids)).flatten();
            recalled.unwrap_or_else(|| self.space.tile(medoids.iter().copied()))
        };
        State::from_tiles(
            self.ctx,
            self.space,
            &medoids,
            &medoids.chunks(LANES).map(tile).collect::<Vec<_>>(),
        )
    }

    /// Makes swaps from the pool until they lower the loss by no more than the share `negligible`.
    fn descend(
        &mut self,
        mut state: State,
        pool: &mut Pool,
        reach: Reach,
        negligible: f64,
    ) -> Result<State> {
        loop {
            self.score_pool(&state, pool)?;
            let mut swaps = self.choose(&state, &pool.candidates, reach)?;
            // Each swap pays on its own. Together they nearly always do; if not, fewer are tried.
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
            if better.loss >= state.loss * (1.0 - negligible) {
                return Ok(better);
            }
            state = better;
        }
    }

    /// Swaps that lower the loss and touch different clusters, best first.
    fn choose(&self, state: &State, candidates: &[Candidate], reach: Reach) -> Result<Vec<Swap>> {
        let (clusters, medoids) = (&state.clusters, state.medoids());
        let away = |c: &Candidate| if reach == Reach::Anywhere { c.away } else { f32::INFINITY };
        let best = |c: &Candidate| c.at_home.min(away(c));
        let mut paying: Vec<_> = candidates.iter().filter(|c| best(c) < 0.0).collect();
        paying.sort_by(|a, b| best(a).total_cmp(&best(b)));
        let mut spare = state.by_usefulness();
        let (mut swaps, mut touched) = (Vec::new(), vec![false; clusters.len()]);
        for candidate in paying {
            let (home, other) = (candidate.home as usize, candidate.other as usize);
            if touched[home] || medoids.contains(&candidate.position) {
                continue;
            }
            self.ctx.check()?;
            touched[home] = true;
            while spare.pop_if(|cluster| touched[*cluster]).is_some() {}
            let elsewhere = match spare.last() {
                Some(_) if !touched[other] || reach == Reach::Home => (away(candidate), other),
                Some(&spare) => (candidate.added + clusters[spare].removal as f32, spare),
                None => (f32::INFINITY, home),
            };
            if elsewhere.0 < candidate.at_home.min(0.0) {
                swaps.push((elsewhere.0, elsewhere.1, candidate.position));
                touched[elsewhere.1] = true;
                // Two close medoids each look useless because of the other.
                touched[self.neighbour(&medoids, elsewhere.1)?] = true;
            } else if candidate.at_home < 0.0 {
                swaps.push((candidate.at_home, home, candidate.position));
            }
        }
        Ok(swaps)
    }

    /// The cluster whose medoid is nearest to that of `cluster`.
    fn neighbour(&self, medoids: &[u32], cluster: usize) -> Result<usize> {
        let mut gaps = vec![Lanes::default(); medoids.len()];
        self.space.measure(medoids, [(&self.space.tile([medoids[cluster]]), &mut gaps[..])])?;
        let others = (0..medoids.len()).filter(|&other| other != cluster);
        Ok(others.min_by(|&a, &b| gaps[a].0[0].total_cmp(&gaps[b].0[0])).unwrap_or(cluster))
    }

    /// Forces swaps that cost little, lets the other medoids adapt, and keeps what turns out better.
    fn kick(&mut self, mut state: State, pool: &mut Pool, count: usize) -> Result<State> {
        let limit = self.spent.saturating_add(count.saturating_mul(self.budget / 3));
        let (mut options, mut hopeless) = (None, 0);
        for _ in 0..count {
            if self.spent > limit || hopeless == HOPELESS_KICKS || state.loss == 0.0 {
                break;
            }
            if options.is_none() {
                self.score_pool(&state, pool)?;
                options = Some(cheap_moves(&state, &pool.candidates, count.isqrt()));
            }
            let Some(swap) = options.as_mut().and_then(Vec::pop) else { break };
            let forced = self.swapped(&state, pool, &[swap])?;
            let trial = self.descend(forced, pool, Reach::Home, 10.0 * NEGLIGIBLE)?;
            let far_worse = trial.loss > state.loss * (1.0 + 0.2 / state.clusters.len() as f64);
            hopeless = if far_worse { hopeless + 1 } else { 0 };
            if trial.loss < state.loss {
                state = self.descend(trial, pool, Reach::Anywhere, NEGLIGIBLE)?;
                options = None;
            }
        }
        Ok(state)
    }
}

fn tile_of(space: &PairwiseDistances, candidates: &[Candidate]) -> Tile {
    space.tile(candidates.iter().map(|candidate| candidate.position))
}

/// Swaps worth forcing, cheapest last: some that cost least as things stand, and the moves
/// of the `count` least useful medoids into the `count` clusters that most want another.
fn cheap_moves(state: &State, candidates: &[Candidate], count: usize) -> Vec<Swap> {
    let mut wanted: Vec<&Candidate> = candidates.iter().filter(|c| c.added < 0.0).collect();
    wanted.sort_by(|a, b| a.home.cmp(&b.home).then(a.added.total_cmp(&b.added)));
    wanted.dedup_by_key(|candidate| candidate.home);
    wanted.sort_by(|a, b| a.added.total_cmp(&b.added));
    let mut slight: Vec<&Candidate> =
        candidates.iter().filter(|c| c.added < 0.0 && c.away.is_finite()).collect();
    slight
        .sort_by(|a, b| (a.home, a.other).cmp(&(b.home, b.other)).then(a.away.total_cmp(&b.away)));
    slight.dedup_by_key(|candidate| (candidate.home, candidate.other));
    slight.sort_by(|a, b| a.away.total_cmp(&b.away));
    let mut moves: Vec<Swap> =
        slight.iter().take(3 * count).map(|c| (c.away, c.other as usize, c.position)).collect();
    for &spare in state.by_usefulness().iter().rev().take(count) {
        let removal = state.clusters[spare].removal as f32;
        let elsewhere = wanted.iter().filter(|candidate| candidate.home as usize != spare);
        moves.extend(elsewhere.take(count).map(|c| (c.added + removal, spare, c.position)));
    }
    moves.sort_by(|a, b| b.0.total_cmp(&a.0));
    moves
}

/// Keeps `count` of a cluster's candidates: its medoid, the best to replace that, and as many of
/// the best to replace another.
fn keep_best(field: &mut Vec<Candidate>, count: usize, medoid: u32) {
    if field.len() <= count {
        return;
    }
    let at_home = |c: &Candidate| if c.position == medoid { f32::NEG_INFINITY } else { c.at_home };
    field.select_nth_unstable_by(count / 2, |a, b| at_home(a).total_cmp(&at_home(b)));
    field[count / 2..].select_nth_unstable_by(count - count / 2, |a, b| {
        a.away.total_cmp(&b.away).then(a.at_home.total_cmp(&b.at_home))
    });
    field.truncate(count);
}
