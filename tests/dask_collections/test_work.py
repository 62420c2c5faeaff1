"""What is read, how often, and on how many threads."""

import dask.array as da
import numpy as np
import pytest

import qframe
from qframe import kernels
from tests.dask_collections.samples import unknown


@pytest.fixture
def reads():
    return []


def counted(X, lengths, reads):
    def note(block):
        reads.append(len(block))
        return block

    return da.from_array(X, (lengths, -1)).map_blocks(note, meta=X[:0])


@pytest.mark.parametrize("refine", ["kmeans", "kmedoids"])
@pytest.mark.parametrize("weights", [None, np.linspace(1, 2, 600)], ids=["plain", "weighted"])
def test_rows_that_fit_the_sample_are_read_once_and_run_as_in_memory(small, reads, refine, weights):
    shared = {"refine": refine, "sample_weight": weights}
    result = qframe.run(counted(small, (0, 400, 1, 199), reads), **shared)
    expected = qframe.run(small, **shared)
    np.testing.assert_array_equal(result.labels.compute(), expected.labels)
    np.testing.assert_array_equal(result.centers, expected.centers)
    np.testing.assert_array_equal(result.medoid_indices, expected.medoid_indices)
    assert list(result.summary()) == list(expected.summary())
    assert (result.details["dask"]["passes"], sum(reads)) == (1, len(small))
    assert result.labels.chunks == ((0, 400, 1, 199),)


@pytest.mark.parametrize("known", [True, False])
def test_rows_and_weights_from_one_source_read_it_once_a_pass(over_blocks, small, reads, known):
    table = counted(np.column_stack([small, np.linspace(1, 2, len(small))]), 200, reads)
    X = table[:, :3] if known else unknown(table[:, :3])
    result = qframe.run(X, 6, sample_weight=table[:, 3])
    assert sum(reads) == result.details["dask"]["passes"] * len(small)


def test_predictions_are_lazy_and_the_same_work_is_done_once(small, reads):
    X, one, other = counted(small, 200, reads), qframe.run(small, 5), qframe.run(small, 6)
    scaled = qframe.run(small, 5, standardize=True)
    made = [one.predict(X), other.predict(X), scaled.predict(X), one.transform(X)]
    made += [one.predict(X + 1), one.predict(X.rechunk((100, -1)))]
    assert len({array.name for array in made}) == len(made)
    assert one.predict(X).name == made[0].name
    assert not reads
    made[0][:10].compute()
    assert reads == [200]


@pytest.mark.parametrize(
    ("n_blocks", "asked", "granted"), [(1, None, 8), (4, None, 2), (12, None, 1), (12, 3, 3)]
)
def test_blocks_share_the_threads(small, monkeypatch, n_blocks, asked, granted):
    def spy(problem, *arguments):
        seen.add(problem.n_threads)
        return summarize(problem, *arguments)

    seen, summarize = set(), kernels.summarize
    monkeypatch.setenv("QFRAME_NUM_THREADS", "8")
    monkeypatch.setattr(kernels, "summarize", spy)
    qframe.run(da.from_array(small, (len(small) // n_blocks, -1)), 6, n_threads=asked)
    assert seen == {granted}


def test_rows_are_counted_past_two_to_the_31(small):
    bad = da.from_array(np.array([[0, 0, 0], [0, np.nan, 0]]))
    X = da.concatenate([da.zeros((2**32, 3), chunks=(2**28, 3)), bad])
    with pytest.raises(ValueError, match=f"row {2**32 + 1}, column 1"):
        qframe.run(small, 6).predict(X)[-1].compute()
