//! Finds the number of clusters, and says how clear the choice was.

use crate::kmeans::plus_plus::plus_plus;
use crate::structure::group::{Group, centers};
use crate::structure::sample::NormalizedSample;
use crate::structure::split_join::{join_weakest, split_widest, test_last_valley};
use crate::structure::validity::{Scorer, ValidityScores};
use crate::structure::valley::{CERTAIN_Z, SIGNIFICANT_Z};
use crate::structure::{find_clusters, seeded_subclusters, split_mixtures};
use crate::{Context, Data, Matrix, Result, Rng};

/// How many candidates are reported on each side of the choice.
const CANDIDATES_PER_SIDE: usize = 3;
/// From this silhouette, clusters are distinct even if no valley between them is certain.
const DISTINCT_SILHOUETTE: f64 = 0.5;
/// The strength of a valley that is not significant, but more than most splits of one cluster show.
const WEAK_VALLEY_Z: f64 = 1.5;
/// The minimum by which adding or removing a boundary changes the score.
const MIN_SCORE_STEP: f64 = 0.1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Structure {
    Clear,
    Weak,
    None,
}

/// What decided the number of clusters.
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
    /// The numbers of clusters that were compared, rising.
    pub candidates: Vec<Candidate>,
}

#[derive(Debug, Clone)]
pub struct Candidate {
    /// Its `k` includes the centres on outliers.
    pub validity: ValidityScores,
    /// Highest for the choice.
    pub score: f64,
    /// The strength of the valley that this candidate has and the one before it lacks, or NaN.
    pub valley: f64,
}

pub fn auto(ctx: &Context, data: &Data, rng: &mut Rng) -> Result<Choice> {
    let search = |ctx: &Context, sample: &NormalizedSample, rng: &mut Rng| {
        let labels = oversegment(&ctx.quiet(), &sample.all, 3 * sample.all.len().isqrt() / 2, rng)?;
        let split = |ctx: &Context, group: &Group, rng: &mut Rng| {
            oversegment(ctx, group, (group.len().isqrt() / 3).min(32), rng)
        };
        let groups = find_clusters(ctx, &sample.all, &labels, &split, rng)?;
        let found = split_mixtures(&ctx.quiet(), groups, rng)?;
        Ok((found.groups.len(), found))
    };
    let (sample, found) = NormalizedSample::search(&ctx.part(0.0, 0.7), data, None, rng, search)?;
    let (k, scorer) = (found.groups.len(), Scorer::new(&found.groups, rng));
    let (valleys, validity) = nearby_candidates(&ctx.quiet(), &scorer, &found.groups)?;
    let chosen = k - validity[0].k;
    let choice = |groups: &[Group], (structure, basis), mut candidates: Vec<Candidate>| {
        let centers = sample.centers_with_outliers(groups);
        let outliers = centers.len() - groups.len();
        candidates.iter_mut().for_each(|candidate| candidate.validity.k += outliers);
        Choice { centers, outliers, structure, basis, candidates }
    };

    // The choice is doubtful if a finer clustering has a far better silhouette, or a slightly
    // better one and a weak valley.
    let is_better = |at: usize| {
        let min_ratio = if valleys[at] >= WEAK_VALLEY_Z { 1.05 } else { 1.5 };
        validity[at].silhouette > min_ratio * validity[chosen].silhouette
    };
    let is_doubtful = k > 1 && (chosen + 1..validity.len()).any(is_better);
    let rest = ctx.part(0.7, 1.0);
    if let Some(segments) = scorer.segment(&rest, &sample, &found.groups, is_doubtful, rng)? {
        let candidate = |&validity: &ValidityScores| {
            let at = validity.k.checked_sub(k - chosen).and_then(|at| valleys.get(at));
            let valley = at.copied().unwrap_or(f64::NAN);
            Candidate { validity, score: validity.score(), valley }
        };
        let candidates = segments.tried.iter().map(candidate).collect();
        return Ok(choice(&segments.groups, (Structure::Weak, Basis::Silhouette), candidates));
    }
    let is_distinct = validity[chosen].silhouette >= DISTINCT_SILHOUETTE;
    let verdict = match found.mixture_gain {
        _ if k == 1 => (Structure::None, Basis::Valleys),
        None if !is_distinct && valleys[chosen] < CERTAIN_Z => (Structure::Weak, Basis::Valleys),
        None => (Structure::Clear, Basis::Valleys),
        Some(_) if !is_distinct => (Structure::Weak, Basis::Mixture),
        Some(_) => (Structure::Clear, Basis::Mixture),
    };
    let scores = scores(&valleys, chosen, found.mixture_gain);
    let candidate =
        |at: usize| Candidate { validity: validity[at], score: scores[at], valley: valleys[at] };
    Ok(choice(&found.groups, verdict, (0..validity.len()).map(candidate).collect()))
}

/// The valley strengths and validity scores of `groups` and of a few clusterings on each side, by
/// rising k.
fn nearby_candidates(
    ctx: &Context,
    scorer: &Scorer,
    groups: &[Group],
) -> Result<(Vec<f64>, Vec<ValidityScores>)> {
    let (mut steps, mut fewer, mut more) = (Vec::new(), groups.to_vec(), groups.to_vec());
    for _ in 0..groups.len().min(CANDIDATES_PER_SIDE + 1) {
        let centers = centers(&fewer);
        let valley = if centers.len() > 1 { join_weakest(ctx, &mut fewer)? } else { f64::NAN };
        steps.insert(0, (valley, centers));
    }
    while more.len() < groups.len() + CANDIDATES_PER_SIDE && split_widest(ctx, &mut more)? {
        steps.push((test_last_valley(ctx, &more)?, centers(&more)));
    }
    let (valleys, centers): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
    let cost = groups.iter().map(|group| groups.len() * group.points.values().len()).sum();
    let validity = ctx.map(centers, cost, |centers| scorer.validity(ctx, centers))?;
    Ok((valleys, validity.into_iter().collect::<Result<_>>()?))
}

/// Splits a group into k-means cells. The seeding is not greedy, which would favour outliers.
fn oversegment(ctx: &Context, group: &Group, count: usize, rng: &mut Rng) -> Result<Vec<u32>> {
    let count = count.min(group.len() / 12).max(2);
    let weights = group.robust_weights();
    let data = group.points.as_data().with_weights(Some(&weights));
    let seeds = data.gather(plus_plus(ctx, &data, count, 1, rng)?);
    seeded_subclusters(ctx, group, seeds)
}

/// Zero for the choice. Each boundary taken away costs its evidence above the threshold, and each
/// one added costs what its evidence falls short by, in standard deviations.
fn scores(valleys: &[f64], chosen: usize, mixture_gain: Option<f64>) -> Vec<f64> {
    let min_step = mixture_gain.map_or(MIN_SCORE_STEP, |gain| (2.0 * gain).sqrt());
    let mut scores = vec![0.0; valleys.len()];
    for at in (0..chosen).rev() {
        let surplus = valleys[at + 1] - SIGNIFICANT_Z;
        scores[at] = scores[at + 1] - if surplus > 0.0 { surplus } else { min_step };
    }
    for at in chosen + 1..valleys.len() {
        scores[at] = scores[at - 1] - (SIGNIFICANT_Z - valleys[at]).max(MIN_SCORE_STEP);
    }
    scores
}
