"""Labels and weights go by position, so rows must come in one order every time."""

import dask
import numpy as np
import pandas as pd
import pytest

import qframe
from qframe.sklearn import KMeans
from tests.dask_collections.samples import frame

REORDERINGS = {
    "shuffle": lambda f: f.shuffle("key"),
    "merge": lambda f: f.merge(f[["key"]].drop_duplicates().repartition(npartitions=3), on="key"),
    "set_index": lambda f: f.assign(index=f["key"]).set_index("index"),
    "sort_values": lambda f: f.sort_values("key"),
    "optimized": lambda f: f.shuffle("key").optimize().map_partitions(pd.DataFrame.copy),
}
COLUMNS = list("abc")


@pytest.fixture(params=REORDERINGS)
def reorder(request, small):
    table = frame(small)
    table = table.assign(key=(table["a"] * 100).astype(int) % 7, w=table["b"].abs())
    with dask.config.set(scheduler="threads"):
        yield lambda: REORDERINGS[request.param](table)


def test_a_shuffle_on_disk_is_refused_wherever_rows_go_by_position(reorder, small):
    table, fitted = reorder(), qframe.run(small, 3)
    X, computed = table[COLUMNS], table[COLUMNS].compute()
    calls = [
        ("X", lambda: qframe.run(X, 3)),
        ("X", lambda: qframe.run(X.to_dask_array(), 3)),
        ("X", lambda: fitted.predict(X)),
        ("X", lambda: fitted.transform(X.values * 2)),
        ("X", lambda: KMeans(3).fit(X)),
        ("sample_weight", lambda: qframe.run(computed, 3, sample_weight=table["w"])),
        ("sample_weight", lambda: qframe.run(X.persist(), 3, sample_weight=table["w"])),
        ("labels", lambda: qframe.compare(computed, 3, labels=table["key"])),
    ]
    for parameter, call in calls:
        with pytest.raises(qframe.InputError, match=r"persist\(\)") as caught:
            call()
        assert caught.value.parameter == parameter


@pytest.mark.usefixtures("over_blocks")
@pytest.mark.parametrize("remedy", ["persist", "tasks"])
def test_with_either_remedy_each_row_gets_its_own_label_and_weight(reorder, remedy):
    with dask.config.set({"dataframe.shuffle.method": "tasks" if remedy == "tasks" else "disk"}):
        table = reorder().persist() if remedy == "persist" else reorder().optimize()
        result = qframe.run(table[COLUMNS], 6, sample_weight=table["w"])
        rows = table.compute()
        expected = result.predict(rows)
        for labels in (result.labels, result.predict(table)):
            np.testing.assert_array_equal(labels.compute(), expected)
            both = table.assign(cluster=labels).compute()
            np.testing.assert_array_equal(both["cluster"], result.predict(both))
    np.testing.assert_allclose(result.sizes, np.bincount(expected, rows["w"]))
