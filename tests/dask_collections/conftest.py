"""Rows of two sizes, and the synchronous scheduler unless a test asks for another."""

import dask
import pytest

from tests.dask_collections.samples import LENGTHS, blobs
from tests.interfaces import small_samples


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(scope="module")
def large():
    return blobs(sum(LENGTHS))


@pytest.fixture(scope="module")
def small():
    return blobs(600)


@pytest.fixture
def over_blocks():
    """Makes `small` go the way of data that is larger than the sample."""
    with small_samples():
        yield
