"""The installed package against the conformance suite, and each start against its definition."""

import itertools

import numpy as np
import pytest

import qframe
from qframe.testing import initializer_checks

NAMES = ["canopy", "max-min", "nkaa", "sg"]


def start(X, k, name, sample_weight=None, **options):
    settings = {"init_options": options, "sample_weight": sample_weight}
    return in_order(qframe.run(X, k, init=name, refine=None, **settings).initial_centers)


def in_order(centers):
    return np.array(sorted(np.asarray(centers).tolist()))


def scatter(seed, n_rows=60):
    X = np.random.default_rng(seed).normal(size=(n_rows, 3))
    return X, np.linalg.norm(X[:, None] - X, axis=2)


def test_the_entry_point_offers_four_initializers():
    ours = [info for info in qframe.plugins() if info.package == "qframe-classics"]
    assert [(info.name, info.kind) for info in ours] == [(name, "initializer") for name in NAMES]


@pytest.mark.parametrize("check", [c for name in NAMES for c in initializer_checks(name)], ids=str)
def test_conformance(check):
    check()


@pytest.mark.parametrize("seed", range(5))
def test_max_min_adds_the_farthest_row(seed):
    X, distances = scatter(seed)

    def walk(first):
        rows = [first]
        while len(rows) < 6:
            rows.append(distances[rows].min(axis=0).argmax())
        return in_order(X[rows])

    found = start(X, 6, "max-min")
    assert any(np.array_equal(found, walk(first)) for first in range(len(X)))


@pytest.mark.parametrize("origin", ["corner", "zero"])
def test_sg_takes_the_middle_of_each_run(origin):
    X, _ = scatter(0, 35)
    lengths = np.linalg.norm(X - (X.min(axis=0) if origin == "corner" else 0), axis=1)
    expected = X[np.argsort(lengths).reshape(5, 7)[:, 3]]
    np.testing.assert_array_equal(start(X, 5, "sg", origin=origin), in_order(expected))


def test_sg_counts_a_weight_as_repeats():
    X, _ = scatter(0)
    counts = np.arange(len(X)) % 4 + 1
    np.testing.assert_array_equal(start(X, 4, "sg", counts), start(X.repeat(counts, 0), 4, "sg"))


@pytest.mark.parametrize("seed", range(5))
def test_nkaa_grows_groups_from_the_closest_pairs(seed):
    X, distances = scatter(seed)
    left, means = set(range(len(X))), []
    for _ in range(4):
        group = list(min(itertools.combinations(left, 2), key=distances.__getitem__))
        while len(group) < 0.75 * len(X) / 4:
            group.append(min(left - set(group), key=lambda row: distances[row, group].min()))
        left -= set(group)
        means.append(X[group].mean(axis=0))
    np.testing.assert_allclose(start(X, 4, "nkaa"), in_order(means))


@pytest.mark.parametrize("name", ["canopy", "nkaa"])
def test_a_sample_of_many_rows_finds_separate_groups(name):
    places = 30 * np.eye(4)
    X = np.random.default_rng(0).normal(size=(20_000, 4)) + np.tile(places, (5000, 1))
    np.testing.assert_array_equal(in_order(start(X, 4, name).round(-1)), in_order(places))


def test_a_looser_canopy_takes_in_more_rows():
    X = np.array([[0.0], [1], [100], [101]])
    np.testing.assert_array_equal(start(X, 2, "canopy"), [[0.5], [100.5]])
    result = qframe.run(X, 2, init="canopy", init_options={"loose": 2})
    np.testing.assert_array_equal(result.initial_centers, [[50.5], [50.5]])


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [("canopy", "loose", 0.5), ("nkaa", "share", 2), ("sg", "origin", 0)],
)
def test_a_bad_option_is_named(name, option, value):
    with pytest.raises(ValueError, match=f"{option} must be"):
        start(scatter(0)[0], 3, name, **{option: value})
