"""Fuzzy c-means."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

import qframe
from qframe import Problem, Solution, checks, kernels
from qframe.typing import Floats, Indices

_CHUNK_VALUES = 1 << 18
# A cluster whose rows all lie on its centre must still own them.
_MIN_VOLUME = 1e-12


@dataclass(frozen=True)
class FuzzyAssignment(qframe.Assignment):
    """A row's membership of a cluster goes as its volume times distance ** (-2 / (m - 1))."""

    m: float
    volumes: Floats

    by_cluster = ("volumes",)

    def membership(self, problem: Problem, centers: Floats) -> Floats:
        return self.shares(_distances(problem, centers))

    def predict(self, problem: Problem, centers: Floats) -> Indices:
        return np.asarray(self._scaled(_distances(problem, centers)).argmin(axis=1))

    def shares(self, distances: Floats) -> Floats:
        scaled = self._scaled(distances)
        nearest = scaled.min(axis=1, keepdims=True)
        # Powers of these ratios cannot overflow, and a row on a centre belongs wholly to it.
        ratios = np.divide(nearest, scaled, out=np.ones_like(scaled), where=scaled > nearest)
        ratios **= 2 / (self.m - 1)
        return np.asarray(ratios / ratios.sum(axis=1, keepdims=True))

    def _scaled(self, distances: Floats) -> Floats:
        return np.asarray(distances * (self.volumes.max() / self.volumes) ** ((self.m - 1) / 2))


class _Sums(NamedTuple):
    """By cluster, with each row weighted by its membership to the power m."""

    weights: Floats
    offsets: Floats
    errors: Floats


@qframe.supports(blocks=True)
def fuzzy(
    problem: Problem,
    centers: Floats,
    *,
    m: float = 2.0,
    volumes: bool = False,
    max_iter: int = 300,
    tol: float = 1e-6,
) -> Solution:
    """Fuzzy c-means: every row belongs to every cluster, to some degree."""
    if checks.real("m", m, most=10) <= 1:
        raise ValueError(f"m must be above 1, not {m}")
    volumes, tol = checks.flag("volumes", volumes), checks.real("tol", tol)
    max_iter, sample = checks.integer("max_iter", max_iter), problem.without_blocks()
    # Equal centres would stay equal for ever; one step of Lloyd's algorithm parts them.
    centers = kernels.lloyd(sample, centers, max_iter=1).centers
    rule = FuzzyAssignment(float(m), np.full(len(centers), 1 / len(centers)))
    # Passes over all blocks are costly, so the sample goes first.
    for rows in [sample, problem] if problem.start_from_sample else [problem]:
        objective, n_iter, converged = np.inf, 0, False
        while not converged and n_iter < max_iter:
            sums = rows.reduce(partial(_visit, rule, centers), _merge)
            previous = objective
            objective = float(sums.errors @ (len(centers) * rule.volumes) ** (1 - m))
            centers = _moved(centers, sums, problem.metric)
            if volumes and sums.errors.any():
                sizes = sums.errors ** (1 / m)
                rule = FuzzyAssignment(rule.m, np.maximum(sizes / sizes.sum(), _MIN_VOLUME))
            n_iter, converged = n_iter + 1, previous - objective <= tol * objective
            problem.progress(n_iter / max_iter if rows is problem else 0)
    labels, largest = map(np.concatenate, zip(*_largest(rule, centers, sample), strict=True))
    details = {"volumes": qframe.ByCluster(rule.volumes)}
    row_details = {"cluster": qframe.ClusterNumbers(labels), "membership": largest}
    return Solution(centers, details, row_details, n_iter, converged, assignment=rule)


def _distances(problem: Problem, centers: Floats) -> Floats:
    distances = kernels.distances(problem, centers)
    # A cosine distance is half the squared distance between unit vectors.
    return np.sqrt(2 * distances) if problem.metric == "cosine" else distances


def _chunks(problem: Problem, k: int) -> Iterator[Problem]:
    """Runs of rows, short enough that their memberships take little memory."""
    step, weights = max(1, _CHUNK_VALUES // k), problem.sample_weight
    for start in range(0, problem.shape[0], step):
        rows = slice(start, start + step)
        yield problem.with_rows(problem.X[rows], None if weights is None else weights[rows])


def _visit(rule: FuzzyAssignment, centers: Floats, block: Problem) -> _Sums:
    parts = []
    for chunk in _chunks(block, len(centers)):
        distances = _distances(chunk, centers)
        pulls = rule.shares(distances) ** rule.m
        if chunk.sample_weight is not None:
            pulls *= chunk.sample_weight[:, None]
        # Measured from one of the rows, a large offset costs no precision.
        origin, weights = chunk.X[0].astype(np.float64), pulls.sum(axis=0)
        offsets = pulls.T @ (chunk.X - origin) - weights[:, None] * (centers - origin)
        parts.append(_Sums(weights, offsets, (pulls * distances**2).sum(axis=0)))
    return _merge(parts)


def _merge(parts: list[_Sums]) -> _Sums:
    return _Sums(*(np.sum(values, axis=0) for values in zip(*parts, strict=True)))


def _moved(centers: Floats, sums: _Sums, metric: str) -> Floats:
    moved = centers + sums.offsets / np.where(sums.weights > 0, sums.weights, 1)[:, None]
    if metric != "cosine":
        return moved
    lengths = np.linalg.norm(moved, axis=1, keepdims=True)
    return np.asarray(np.divide(moved, lengths, out=centers.copy(), where=lengths > 0))


def _largest(
    rule: FuzzyAssignment, centers: Floats, problem: Problem
) -> Iterator[tuple[Indices, Floats]]:
    """Each row's cluster, and its membership of that."""
    for chunk in _chunks(problem, len(centers)):
        shares = rule.membership(chunk, centers)
        yield shares.argmax(axis=1), shares.max(axis=1)
