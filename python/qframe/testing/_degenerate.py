"""Checks on data that is tiny, repeated or weighted, and on poor starts."""

import numpy as np

from qframe.testing._samples import distance_matrix, groups, noise
from qframe.testing._subject import Subject, require, rule


@rule()
def few_rows(subject: Subject) -> None:
    for n_rows, k in ((1, 1), (2, 1), (3, 2), (12, 11), (12, 12)):
        subject.run(noise(n_rows, 2), k)


@rule()
def one_cluster(subject: Subject) -> None:
    subject.run(groups(200, 4).X, 1)
    require(subject.run(np.full((50, 3), 2.5), 1).inertia == 0, "equal rows have an error")


@rule()
def one_column_and_many(subject: Subject) -> None:
    subject.run(groups(200, 4).X[:, :1], 2)
    subject.run(groups(40, 4, n_columns=150).X, 4)


@rule()
def few_distinct_rows(subject: Subject) -> None:
    X = np.tile(noise(5, 3), (40, 1))
    subject.run(X, 4)
    found = subject.run(X, 6, may_warn=True).n_clusters
    right = found <= 5 if subject.without_k else found == 5
    require(right, f"five distinct rows gave {found} clusters")


@rule()
def mostly_duplicates(subject: Subject) -> None:
    X = groups(600, 4).X
    X[60:] = X[0]
    subject.run(X, 4)


@rule(lambda subject: subject.is_refiner)
def empty_cluster(subject: Subject) -> None:
    X, _, firsts = groups(300, 4)
    for spare in ([80.0, 80.0], X[firsts[0]]):
        subject.run(X, 4, np.vstack([X[firsts[:3]], spare]))


@rule(lambda subject: subject.can.weights)
def zero_weight(subject: Subject) -> None:
    X = groups(300, 4).X
    weights = np.geomspace(0.01, 100, len(X))
    without = subject.run(X, 4, sample_weight=weights)
    beside = subject.run(np.vstack([X, [[1e6, 1e6]]]), 4, sample_weight=np.append(weights, 0))
    require(np.array_equal(without.centers, beside.centers), "a row of weight 0 moved the centres")


@rule(lambda subject: subject.is_refiner and subject.can.weights)
def integer_weights(subject: Subject) -> None:
    X, _, firsts = groups(120, 4)
    counts = np.random.default_rng(23).integers(1, 4, len(X)) ** 3
    weighted = subject.run(X, 4, X[firsts], sample_weight=counts)
    repeated = subject.run(np.repeat(X, counts, axis=0), 4, X[firsts])
    matched = repeated.centers[repeated.predict(weighted.centers)]
    require(
        np.allclose(weighted.centers, matched, rtol=0, atol=1e-6),
        "weights and repeated rows gave different centres; "
        "use problem.sample_weight, or declare supports(weights=False)",
    )


@rule(lambda subject: subject.is_refiner and not subject.can.constrained)
def medoid_swaps(subject: Subject) -> None:
    X = noise(12, 2)
    result = subject.run(X, 3, X[np.argsort(X[:, 0])[:3]])
    if result.medoid_indices is None:
        return
    distances = distance_matrix(X, result.metric)
    for place, medoid in enumerate(result.medoid_indices):
        others = distances[np.delete(result.medoid_indices, place)].min(axis=0)
        losses = np.minimum(distances, others).sum(axis=1)
        require(
            losses.min() >= result.inertia * (1 - 1e-9),
            f"swapping medoid {medoid} for row {losses.argmin()} lowers the loss",
        )


@rule(lambda subject: subject.without_k)
def max_clusters(subject: Subject) -> None:
    X = groups().X
    found = subject.run(X, None, max_clusters=3, may_warn=True).n_clusters
    require(found <= 3, f"{found} clusters under max_clusters=3")
