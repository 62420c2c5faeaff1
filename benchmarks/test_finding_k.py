"""Finding k on the twenty public sets, against a sweep of k-means scored by the silhouette."""

import pytest

from benchmarks.finding_k import METHODS, PUBLIC, public, silhouette_sweep, sweep_limit


@pytest.mark.parametrize(("init", "fewest_right"), [("auto", 20), ("qho", 19)], ids=["auto", "qho"])
def test_finding_k(race, tiny, init, fewest_right):
    sets = [public(name) for name in (("x1",) if tiny else PUBLIC)]

    def count_right(method):
        return lambda: sum(method(X, sweep_limit(k)) == k for X, k in sets)

    peers = {"silhouette sweep": count_right(silhouette_sweep)}
    scores = race(count_right(METHODS[init]), peers, score=float)
    assert scores["qframe"] >= min(fewest_right, len(sets))
