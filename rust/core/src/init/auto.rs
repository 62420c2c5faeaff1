//! Finds the number of clusters, and says how clear the choice was.

use crate::kmeans::plus_plus::plus_plus;
use crate::structure::group::{Group, centers};
use crate::structure::indices::{Indices, Judge};
use crate::structure::ladder::{join_weakest, last_valley, split_widest};
use crate::structure::sample::Sample;
use crate::structure::valley::{CERTAIN, SIGNIFICANT};
use crate::structure::{discover, pieces_around, with_mixtures};
use crate::{Context, Data, Matrix, Result, Rng};

/// How many candidates are reported on each side of the choice.
const SIDE: usize = 3;
/// From this silhouette, clusters are distinct even if no valley between them is certain.
const DISTINCT: f64 = 0.5;
/// The strength of a valley that is far from proof, but more than most cuts of one cluster show.
const HINT: f64 = 1.5;
/// The least that a boundary counts for, or against, in the scores.
const SLIGHT: f64 = 0.1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Structure {
    Clear,
    Weak,
    None,
}

/// What settled the number of clusters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    Valleys,
    Mixture,
    Silhouette,
}

#[derive(Debug, Clone)]
pub struct Choice {
    pub centers: Matrix,
    /// How many of the centres, the last ones, sit on far outliers.
    pub outliers: usize,
    pub structure: Structure,
    pub basis: Basis,
    /// The numbers of clusters that were weighed, rising.
    pub candidates: Vec<Candidate>,
}

#[derive(Debug, Clone)]
pub struct Candidate {
    /// Outliers' centres included.
    pub k: usize,
    /// Highest for the choice.
    pub score: f64,
    /// The strength of the valley that this candidate has and the one before it lacks, or NaN.
    pub valley: f64,
    pub silhouette: f64,
    pub calinski_harabasz: f64,
}

impl Candidate {
    fn new(indices: Indices, score: f64, valley: f64) -> Self {
        let Indices { k, silhouette, calinski_harabasz } = indices;
        Self { k, score, valley, silhouette, calinski_harabasz }
    }
}

pub fn auto(ctx: &Context, data: &Data, rng: &mut Rng) -> Result<Choice> {
    let (sample, found) =
        Sample::grow(&ctx.part(0.0, 0.7), data, None, rng, |ctx, sample, rng| {
            let labels = cut(&ctx.quiet(), &sample.all, 3 * sample.all.len().isqrt() / 2, rng)?;
            let cut = |ctx: &Context, group: &Group, rng: &mut Rng| {
                cut(ctx, group, (group.len().isqrt() / 3).min(32), rng)
            };
            let groups = discover(ctx, &sample.all, &labels, &cut, rng)?;
            let found = with_mixtures(&ctx.quiet(), groups, rng)?;
            Ok((found.groups.len(), found))
        })?;
    let (k, judge) = (found.groups.len(), Judge::new(&found.groups, rng));
    let (valleys, indices) = around(&ctx.quiet(), &judge, &found.groups)?;
    let chosen = k - indices[0].k;
    let choice = |groups: &[Group], (structure, basis), mut candidates: Vec<Candidate>| {
        let centers = sample.centers_with_outliers(groups);
        let outliers = centers.len() - groups.len();
        candidates.iter_mut().for_each(|candidate| candidate.k += outliers);
        Choice { centers, outliers, structure, basis, candidates }
    };

    // A finer clustering casts doubt if the silhouette prefers it by far, or with a hint of a valley.
    let rivals = |at: usize| {
        let lead = if valleys[at] >= HINT { 1.05 } else { 1.5 };
        indices[at].silhouette > lead * indices[chosen].silhouette
    };
    let is_doubtful = k > 1 && (chosen + 1..indices.len()).any(rivals);
    let rest = ctx.part(0.7, 1.0);
    if let Some(segments) = judge.segment(&rest, &sample, &found.groups, is_doubtful, rng)? {
        let candidate = |&indices: &Indices| {
            let at = indices.k.checked_sub(k - chosen).and_then(|at| valleys.get(at));
            Candidate::new(indices, indices.score(), at.copied().unwrap_or(f64::NAN))
        };
        let candidates = segments.tried.iter().map(candidate).collect();
        return Ok(choice(&segments.groups, (Structure::Weak, Basis::Silhouette), candidates));
    }
    let is_distinct = indices[chosen].silhouette >= DISTINCT;
    let verdict = match found.mixture_gain {
        _ if k == 1 => (Structure::None, Basis::Valleys),
        None if !is_distinct && valleys[chosen] < CERTAIN => (Structure::Weak, Basis::Valleys),
        None => (Structure::Clear, Basis::Valleys),
        Some(_) if !is_distinct => (Structure::Weak, Basis::Mixture),
        Some(_) => (Structure::Clear, Basis::Mixture),
    };
    let scores = scores(&valleys, chosen, found.mixture_gain);
    let candidate = |at: usize| Candidate::new(indices[at], scores[at], valleys[at]);
    Ok(choice(&found.groups, verdict, (0..indices.len()).map(candidate).collect()))
}

/// The valleys and indices of `groups` and of a few clusterings on each side, in rising order.
fn around(ctx: &Context, judge: &Judge, groups: &[Group]) -> Result<(Vec<f64>, Vec<Indices>)> {
    let (mut steps, mut fewer, mut more) = (Vec::new(), groups.to_vec(), groups.to_vec());
    for _ in 0..groups.len().min(SIDE + 1) {
        let centers = centers(&fewer);
        let valley = if centers.len() > 1 { join_weakest(ctx, &mut fewer)? } else { f64::NAN };
        steps.insert(0, (valley, centers));
    }
    while more.len() < groups.len() + SIDE && split_widest(ctx, &mut more)? {
        steps.push((last_valley(ctx, &more)?, centers(&more)));
    }
    let (valleys, centers): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
    let cost = groups.iter().map(|group| groups.len() * group.points.values().len()).sum();
    let indices = ctx.map(centers, cost, |centers| judge.indices(ctx, centers))?;
    Ok((valleys, indices.into_iter().collect::<Result<_>>()?))
}

/// Cuts a group into k-means cells. The seeding is not greedy, which would favour outliers.
fn cut(ctx: &Context, group: &Group, count: usize, rng: &mut Rng) -> Result<Vec<u32>> {
    let count = count.min(group.len() / 12).max(2);
    let weights = group.tempered_weights();
    let data = group.points.as_data().with_weights(Some(&weights));
    let seeds = data.gather(plus_plus(ctx, &data, count, 1, rng)?);
    pieces_around(ctx, group, seeds)
}

/// Zero for the choice. Each boundary taken away costs its evidence above the threshold, and each
/// one added costs what its evidence falls short by, in standard deviations.
fn scores(valleys: &[f64], chosen: usize, mixture_gain: Option<f64>) -> Vec<f64> {
    let least = mixture_gain.map_or(SLIGHT, |gain| (2.0 * gain).sqrt());
    let mut scores = vec![0.0; valleys.len()];
    for rung in (0..chosen).rev() {
        let surplus = valleys[rung + 1] - SIGNIFICANT;
        scores[rung] = scores[rung + 1] - if surplus > 0.0 { surplus } else { least };
    }
    for rung in chosen + 1..valleys.len() {
        scores[rung] = scores[rung - 1] - (SIGNIFICANT - valleys[rung]).max(SLIGHT);
    }
    scores
}
