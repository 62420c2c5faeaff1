"""Checks on values that lose precision, overflow, or mislead a density estimate."""

import numpy as np

from qframe.testing._samples import Array, groups, noise, same_partition
from qframe.testing._subject import Subject, require, rule


@rule()
def large_offset(subject: Subject) -> None:
    X, truth, firsts = groups()
    for dtype, offset in ((np.float32, 1e5), (np.float64, 1e9)):
        far: Array = (X + offset).astype(dtype)
        # Subtracting is exact, so the two sets differ by the offset alone.
        near = far - offset
        expected, found = (subject.run(rows, 9, rows[firsts]).labels for rows in (near, far))
        require(
            same_partition(found, expected) or same_partition(found, truth),
            f"adding {offset:g} to {dtype.__name__} rows changed the clusters",
        )


@rule()
def extreme_scale(subject: Subject) -> None:
    X, truth, firsts = groups()
    for dtype, exponents in ((np.float32, (83, -83)), (np.float64, (430, -430, 545, -565))):
        plain = X.astype(dtype)
        expected = subject.run(plain, 9, plain[firsts]).labels
        for exponent in exponents:
            scaled = np.ldexp(plain, exponent)
            where = f"{dtype.__name__} values near {2.0**exponent:.0e}"
            try:
                found = subject.run(scaled, 9, scaled[firsts]).labels
            except ValueError as error:
                require("range" in str(error), f"on {where}, {error}")
            else:
                require(
                    same_partition(found, expected) or same_partition(found, truth),
                    f"{where} changed the clusters; squares may overflow or vanish",
                )


@rule()
def narrow_types(subject: Subject) -> None:
    X = groups(300, 4).X
    for rows in (X.astype(np.float16), (X * 80).astype(np.uint8), (X * 1e6).astype(np.int64)):
        subject.run(rows, 4)
    subject.run(noise(300, 8) > 0, 4)


@rule(lambda subject: subject.is_refiner)
def long_float32_sums(subject: Subject) -> None:
    X, _, firsts = groups(60_000, 2)
    narrow = (X + 1000).astype(np.float32)
    found, expected = (
        subject.run(rows, 2, rows[firsts]) for rows in (narrow, narrow.astype(float))
    )
    error = np.abs(found.centers - expected.centers).max()
    require(error < 2e-3, f"centres from float32 rows are {error:.2g} off; sum in float64")


@rule(lambda subject: subject.is_refiner and "tol" in subject.stage.options)
def zero_tolerance(subject: Subject) -> None:
    result = subject.run(groups(spread=0.3).X, 9, options={"tol": 0})
    require(result.converged, f"tol=0 had not stopped after {result.n_iter} iterations")


@rule()
def far_outlier(subject: Subject) -> None:
    X, truth, firsts = sample = groups()
    rows = np.vstack([X, [[3e6, 2e6]]])
    labels = subject.run(rows, 10, rows[[*firsts, -1]]).labels
    if not subject.can.constrained and subject.finds(sample):
        require(same_partition(labels[:-1], truth), "one far row hid the other clusters")


@rule()
def idle_columns(subject: Subject) -> None:
    X, truth, firsts = sample = groups()
    is_able = subject.finds(sample)
    for name, column in (("constant", np.full(len(X), 7.0)), ("repeated", X[:, 0])):
        rows = np.column_stack([column, X])
        labels = subject.run(rows, 9, rows[firsts]).labels
        require(not is_able or same_partition(labels, truth), f"a {name} column hid the clusters")


@rule()
def rounded_values(subject: Subject) -> None:
    ratings = np.random.default_rng(22).uniform(0.5, 5.5, (1500, 3))
    for name, smooth in (("one Gaussian", 1.5 * noise(1500, 2)), ("a uniform box", ratings)):
        before, after = (subject.run(rows, 3).n_clusters for rows in (smooth, smooth.round()))
        require(after <= 1.5 * before, f"rounding {name} took k from {before} to {after}")
