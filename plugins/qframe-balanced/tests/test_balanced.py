"""The installed package against the conformance suite, and against an independent exact solver."""

import pickle
import subprocess

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import qframe
from qframe.testing import refiner_checks
from qframe_balanced import _solver
from qframe_balanced._assignment import Assignment, Sizes, assign
from qframe_balanced._solver import Solver


def lopsided(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    places = np.array([[1, 1], [9, 1], [1, 9], [30, 30]])
    return places[rng.choice(4, n_rows, p=[0.6, 0.25, 0.1, 0.05])] + rng.normal(size=(n_rows, 2))


def fit(X, k, metric="euclidean", **options):
    return qframe.run(X, k, refine="balanced", metric=metric, refine_options=options)


def least_cost(costs, sizes):
    """By matching rows to seats, of which those below the minimum carry a large reward."""
    n_rows, k = costs.shape
    reward = np.tile(np.arange(sizes.most) < sizes.least, k) * costs.max() * (k + 1)
    _, seats = linear_sum_assignment(costs.repeat(sizes.most, axis=1) - reward)
    return costs[np.arange(n_rows), seats // sizes.most].sum()


def test_the_entry_point_offers_the_refiner():
    ours = [info for info in qframe.plugins() if info.package == "qframe-balanced"]
    assert [(info.name, info.kind) for info in ours] == [("balanced", "refiner")]


@pytest.mark.parametrize("check", refiner_checks("balanced"), ids=str)
def test_conformance(check):
    check()


@pytest.mark.parametrize("seed", range(24))
def test_the_assignment_is_optimal_from_any_start(seed):
    rng = np.random.default_rng(seed)
    n_rows, k = rng.integers(100, 700), rng.integers(2, 16)
    X = lopsided(n_rows, seed).round(seed % 3)
    costs = ((X[:, None] - X[rng.choice(n_rows, k)]) ** 2).sum(axis=2)
    sizes = Sizes(max(n_rows // k - rng.choice([0, 5, 99]), 0), n_rows // k + rng.choice([1, 20]))
    expected = least_cost(costs, sizes)
    for start in (None, Assignment(rng.integers(k, size=n_rows), rng.normal(0, 50, k))):
        labels, _ = assign(costs, sizes, rng, Solver(), start)
        counts = np.bincount(labels, minlength=k)
        assert sizes.least <= counts.min() <= counts.max() <= sizes.most
        assert costs[np.arange(n_rows), labels].sum() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("n_rows", [402, 30_001])
def test_sizes_are_equal_by_default(n_rows):
    result = fit(lopsided(n_rows), 4)
    assert np.ptp(np.bincount(result.labels)) == 1
    assert result.converged


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("limits", [{"size_min": 60}, {"size_max": 120}], ids=str)
def test_the_result_is_a_fixed_point_within_the_limits(limits, metric):
    X = lopsided(400)
    result = fit(X, 4, metric, **limits)
    sizes = Sizes(limits.get("size_min", 1), limits.get("size_max", len(X)))
    assert sizes.least <= result.sizes.min() <= result.sizes.max() <= sizes.most
    rows = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    costs = ((rows[:, None] - result.centers) ** 2).sum(axis=2)
    assert costs[np.arange(len(X)), result.labels].sum() == pytest.approx(least_cost(costs, sizes))


def test_limits_that_do_not_bind_give_k_means():
    X = lopsided(400)
    np.testing.assert_array_equal(fit(X, 4, size_min=0).labels, qframe.run(X, 4).labels)


def test_the_limits_hold_when_iterations_run_out():
    result = fit(lopsided(400), 4, max_iter=1)
    assert (list(result.sizes), result.n_iter, result.converged) == ([100] * 4, 1, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size_min": 26}, "needs 104 rows"),
        ({"size_max": 24}, "fits 96 rows"),
        ({"size_min": 2.5}, "size_min must be an integer"),
        ({"max_iter": 0}, "max_iter must be"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        fit(lopsided(100), 4, **options)


def test_weights_and_huge_problems_are_refused():
    X = lopsided(20_000)
    with pytest.raises(ValueError, match="does not support sample_weight"):
        qframe.run(X, 4, refine="balanced", sample_weight=np.ones(len(X)))
    with pytest.raises(ValueError, match=r"about 4\.5 GiB"):
        qframe.run(X, init=X[:10_000], refine="balanced")


@pytest.fixture
def processes(monkeypatch):
    """Sends every network to the solver's process, and lists those that were started."""
    started, start = [], subprocess.Popen
    monkeypatch.setattr(_solver, "_FEW_ARCS", 0)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1]
    )
    return started


def test_the_solvers_process_gives_the_same_answer_and_ends_with_the_run(request):
    expected = fit(lopsided(400), 4).labels
    processes = request.getfixturevalue("processes")
    np.testing.assert_array_equal(fit(lopsided(400), 4).labels, expected)
    assert [process.poll() is not None for process in processes] == [True]


def test_ctrl_c_while_waiting_ends_the_solvers_process(processes, monkeypatch):
    def interrupt(pipe):
        raise KeyboardInterrupt

    monkeypatch.setattr(pickle, "load", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(lopsided(400), 4)
    assert processes[0].wait(60) != 0
