"""A table in parts, on a Dask cluster."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.cli.conftest import GROUPS, HEADER, ROWS, finish, start, text

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def parts(command):
    """Uneven parts: the first is empty, and one holds only a row with a gap."""
    rows = np.array(ROWS, float).tolist()
    rows.insert(12, [None, 1.0, 2.0])
    table = pl.DataFrame(rows, HEADER, orient="row").with_row_index("id")
    os.mkdir("parts")
    slices = {1: table[:0], 2: table[:12], 9: table[12:13], 10: table[13:]}
    for number, part in slices.items():
        part.write_parquet(f"parts/part.{number}.parquet")
    return table, [f"part.{number}.parquet" for number in slices]


def test_parts_are_clustered_and_written_back(command, address, parts):
    table, names = parts
    outputs = ["-o", "out", "--save", "model", "--report", "page.html", "--json"]
    outcome = command("run", "parts/*.parquet", "--scheduler", address, *outputs)
    outcome.assert_clean()
    assert "1 row with missing values" in outcome.err
    written = pl.concat([pl.read_parquet(Path("out", name)) for name in names])
    assert written.drop("cluster").equals(table)
    assert written["cluster"].to_list() == [*GROUPS[:12], None, *GROUPS[12:]]
    assert command("predict", "model", "parts/part.2.parquet").status == 0
    assert "exists" in command("run", "parts", "--scheduler", address, "-o", "out").error


def test_without_an_address_the_command_starts_its_own_workers(parts):
    outcome = finish(start("run", "parts", "-k", 3, "--json", "-o", "out"))
    outcome.assert_clean()
    assert sorted(os.listdir("out")) == sorted(parts[1])
    assert all(line.startswith("qframe: ") for line in outcome.err.splitlines())


def test_parts_give_what_one_file_gives(command, address, parts):
    parts[0].write_parquet("whole.parquet")
    options = ["-k", 3, "--refine", "kmedoids", "--weights", "height", "--log", "income", "--json"]
    whole = command("run", "whole.parquet", *options).json
    found = command("run", "parts", "--scheduler", address, *options).json
    assert found["medoid_cells"] == whole["medoid_cells"]
    assert [int(cells["id"]) for cells in found["medoid_cells"]] == found["medoid_rows"]
    np.testing.assert_allclose(found["sizes"], whole["sizes"])


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (text([HEADER, ["12 kg", "1", "2"], *ROWS]), "b.csv, line 2, column 'height'"),
        (text().replace("score", "points"), "b.csv has no column 'score'"),
    ],
    ids=["cell", "column"],
)
def test_a_faulty_part_is_named(command, address, second, cause):
    Path("a.csv").write_text(text())
    Path("b.csv").write_text(second)
    assert cause in command("run", "*.csv", "--scheduler", address, "-o", "out").error
    assert sorted(os.listdir()) == ["a.csv", "b.csv"]
