from contextlib import nullcontext

import pytest

from tests.interfaces import INTERFACES, small_samples


@pytest.fixture
def fit(request):
    """The interface that `through` chose, called as `fit(X, k, **arguments of run)`."""
    with small_samples() if request.param.endswith("sampled") else nullcontext():
        yield INTERFACES[request.param]
