"""Density peaks against pydpc."""

import numpy as np
import pytest

import qframe


def test_data_mass(race, dataset):
    pydpc = pytest.importorskip("pydpc")
    X = dataset("a3")

    def with_pydpc():
        # It leaves the choice of centres to the eye, so it is told how many there are.
        graph = pydpc.Cluster(X, autoplot=False)
        return X[np.argsort(graph.density * graph.delta)[-50:]]

    race(
        lambda: qframe.run(X, init="data-mass", refine=None).centers,
        {"pydpc": with_pydpc},
    )
