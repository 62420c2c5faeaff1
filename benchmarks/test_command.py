"""The command, from a CSV file to a labelled one, with each runner's start-up included."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

K = 10
PEER = f"""
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

table = pd.read_csv(sys.argv[1], engine=sys.argv[3])
X = StandardScaler().fit_transform(table.filter(regex="^x"))
table["cluster"] = KMeans({K}, random_state=0).fit(X).labels_
table.to_csv(sys.argv[2], index=False)
"""


@pytest.mark.parametrize("kind", ["numbers", "mixed"])
def test_command(race, tiny, tmp_path, kind):
    n_rows, n_columns = 600 if tiny else 1_000_000, 8 if kind == "numbers" else 4
    rng = np.random.default_rng(0)
    means = rng.normal(0, 5, (K, n_columns))
    X = (means[rng.integers(K, size=n_rows)] + rng.normal(size=(n_rows, n_columns))).round(4)
    table = pl.DataFrame(X, [f"x{column}" for column in range(n_columns)], orient="row")
    if kind == "mixed":
        table = table.with_row_index("id").with_columns(
            city=pl.Series(["Oslo", "Lima", "New York"]).gather(rng.integers(3, size=n_rows)),
            day=pl.Series(rng.integers(19_000, 20_000, n_rows)).cast(pl.Date),
        )
    source = tmp_path / "in.csv"
    table.write_csv(source)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)

    def runner(name, arguments):
        def run():
            subprocess.run([sys.executable, *arguments(out)], check=True, capture_output=True)
            return out

        out = tmp_path / f"{name}.csv"
        return run

    def sse(out):
        labels = pl.read_csv(out, columns=["cluster"]).to_series().to_numpy()
        return sum(scaled[labels == c].var(axis=0).sum() * (labels == c).sum() for c in range(K))

    ours = runner("ours", lambda out: ["-m", "qframe", "run", source, "-k", str(K), "-o", out])
    peers = {
        f"pandas ({engine}) + sklearn": runner(
            engine, lambda out, engine=engine: ["-c", PEER, source, out, engine]
        )
        for engine in (["c"] if tiny else ["c", "pyarrow"])
    }
    scores = race(ours, peers, score=sse)
    assert scores["qframe"] <= 1.01 * min(scores.values())
