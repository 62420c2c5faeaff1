"""Checks that a plugin does what it declares, and does it the same way every time."""

import tempfile

import numpy as np

from qframe import METRICS
from qframe._plugins.problem import EFFORTS
from qframe.testing._samples import Array, distance_matrix, groups, noise, same_partition
from qframe.testing._subject import Subject, require, require_identical, rule


@rule(any_metric=True)
def declared_metrics(subject: Subject) -> None:
    X = groups(240, 4).X
    for metric in subject.can.metrics or METRICS:
        rows = distance_matrix(X, "euclidean") if metric == "precomputed" else X
        first, second = (subject.run(rows, 4, metric=metric) for _ in range(2))
        require_identical(first, second, f"under {metric!r}, a second run with the same seed")


@rule()
def every_effort(subject: Subject) -> None:
    for effort in EFFORTS:
        subject.run(groups(300, 4, n_columns=5).X, 4, effort=effort)


@rule()
def same_seed(subject: Subject) -> None:
    first, second = (subject.run(noise(300, 3), 7, random_state=5) for _ in range(2))
    require_identical(first, second, "a second run with the same seed (draw from problem.rng)")


@rule()
def thread_counts(subject: Subject) -> None:
    for n_rows, n_columns, dtype in ((40_000, 2, np.float64), (10_000, 24, np.float32)):
        X = groups(n_rows, 6, n_columns, spread=0.2).X.astype(dtype)
        alone = subject.run(X, 6, n_threads=1)
        for n_threads in (2, 7):
            shared = subject.run(X, 6, n_threads=n_threads)
            require_identical(alone, shared, f"going from 1 to {n_threads} threads")


@rule()
def array_layouts(subject: Subject) -> None:
    X = groups(200, 4, n_columns=3).X
    weights = np.linspace(1, 2, len(X)) if subject.can.weights else None
    expected = subject.run(X.copy(), 4, sample_weight=weights)
    with tempfile.TemporaryFile() as file:
        mapped = np.memmap(file, X.dtype, "w+", shape=X.shape)
        mapped[:] = X
        for name, rows in (_layouts(X) | {"memory-mapped": mapped}).items():
            given = None if weights is None else weights.copy()
            result = subject.run(rows, 4, sample_weight=given)
            require_identical(expected, result, f"{name} input")
            require(np.array_equal(rows, X), f"{name} input was written to")
            require(np.all(given == weights), "the weights were written to")


@rule(lambda subject: subject.can.sparse and subject.metric == "euclidean")
def sparse_rows(subject: Subject) -> None:
    from scipy.sparse import csr_array

    groups_only, truth, firsts = groups(300, 4)
    X = np.insert(groups_only, [0, 1, 2], 0, axis=1)
    # Each row's entries are stored backwards, under 64-bit indices.
    entries = (groups_only[:, ::-1].ravel(), np.tile([3, 1], len(X)), 2 * np.arange(len(X) + 1))
    unsorted = csr_array(entries, shape=X.shape)
    expected, found = (subject.run(rows, 4, X[firsts]).labels for rows in (X, unsorted))
    require(
        same_partition(found, expected) or same_partition(found, truth),
        "sparse and dense rows gave different clusters",
    )


def _layouts(X: Array) -> dict[str, Array]:
    misaligned = np.empty(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    misaligned[:] = X
    return {
        "C-ordered": X.copy(),
        "Fortran-ordered": np.asfortranarray(X),
        "strided": np.repeat(X, 2, axis=1)[:, ::2],
        "reversed": X[::-1, ::-1].copy()[::-1, ::-1],
        "misaligned": misaligned,
        "big-endian": X.astype(">f8"),
        "read-only": np.frombuffer(X.tobytes()).reshape(X.shape),
    }
