"""What a plugin that works by blocks gets, and what the host does not take on trust."""

import dask.array as da
import numpy as np
import pytest

import qframe
from qframe import Solution, kernels
from tests.dask_collections.samples import assert_promises

pytestmark = pytest.mark.usefixtures("over_blocks")
by_blocks = qframe.supports(blocks=True)
WEIGHTS = np.arange(600) % 3


def run(small, refine, **options):
    X = da.from_array(small, ((0, 400, 1, 199), -1))
    return qframe.run(X, 6, refine=refine, sample_weight=WEIGHTS, **options)


def test_blocks_have_their_positions_the_settings_and_streams_of_their_own(small):
    def visit(block):
        rows = block.positions(np.arange(block.shape[0]))
        return [(rows, block.X, block.sample_weight, block.k, block.effort, block.rng.random())]

    @by_blocks
    def spy(problem, centers):
        seen.append(problem.reduce(visit, lambda parts: [one for part in parts for one in part]))
        return centers

    seen = []
    for seed in (0, 0, 1):
        run(small, spy, effort="best", random_state=seed)
    rows, values, weights, ks, efforts, draws = zip(*seen[0], strict=True)
    np.testing.assert_array_equal(np.concatenate(rows), np.flatnonzero(WEIGHTS))
    np.testing.assert_array_equal(np.concatenate(values), small[WEIGHTS > 0])
    np.testing.assert_array_equal(np.concatenate(weights), WEIGHTS[WEIGHTS > 0])
    assert (set(ks), set(efforts), len(set(draws))) == ({6}, {"best"}, 3)
    assert seen[0][0][-1] == seen[1][0][-1] != seen[2][0][-1]


def test_a_stage_is_told_whether_its_start_has_seen_all_blocks(small):
    @by_blocks
    def spy(problem, centers):
        seen.append(problem.start_from_sample)
        return centers

    seen = []
    run(small, [spy, "kmeans", spy, "kmeans", lambda problem, centers: centers, spy])
    run(small, spy, init=small[:6])
    assert seen == [True, False, True, False]


def moved_afterwards(problem, centers):
    solution = kernels.lloyd(problem, centers)
    solution.centers[0] += 0.5
    return solution


def totals_of_the_sample(problem, centers):
    return Solution(centers, partition=kernels.totals(problem.without_blocks(), centers))


def own_totals(problem, centers):
    totals = problem.reduce(lambda block: kernels.totals(block, centers), kernels.Totals.merge)
    return Solution(centers, partition=totals)


def medoids_in_the_sample(problem, centers):
    rows = kernels.distances(problem, centers).argmin(axis=0)
    return Solution(problem.X[rows], medoid_indices=rows)


@pytest.mark.parametrize(
    "refiner", [moved_afterwards, totals_of_the_sample, own_totals, medoids_in_the_sample]
)
def test_the_result_is_true_of_all_rows(small, refiner):
    result = run(small, by_blocks(refiner))
    assert_promises(result, small, WEIGHTS)
    if result.medoid_indices is not None:
        np.testing.assert_array_equal(result.centers, small[result.medoid_indices])


@pytest.mark.parametrize(("shift", "cause"), [(600, "from 0 to 599"), (0, "not the rows")])
def test_wrong_positions_of_medoids_are_refused(small, shift, cause):
    def wrong(problem, centers):
        return Solution(centers, medoid_positions=problem.positions(np.arange(6)) + shift)

    with pytest.raises(qframe.PluginError, match=cause):
        run(small, by_blocks(wrong))


def test_a_plugin_is_blamed_for_its_visit_but_not_for_the_blocks(small):
    with pytest.raises(qframe.PluginError, match="ZeroDivisionError"):
        run(small, by_blocks(lambda problem, centers: problem.reduce(lambda block: 1 / 0, sum)))

    def read(block):
        if reads:
            raise OSError("the disk is gone")
        return block

    reads, X = [], da.from_array(small, (200, -1)).map_blocks(read, meta=small[:0])
    with pytest.raises(OSError, match="the disk is gone"):
        qframe.run(X, 6, progress=lambda stage, _: stage == "kmeans" and reads.append(1))
