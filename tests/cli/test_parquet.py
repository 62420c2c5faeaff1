"""Parquet columns that are not clustered pass through unchanged."""

import gzip
import os
import struct
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cli.conftest import GROUPS, HEADER, ROWS, cells_of

KEY = UUID("12345678-1234-5678-1234-567812345678")
LONG = "-" + "1234567890" * 5 + ".000000001"
LAST = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
ORDERED = pa.DictionaryArray.from_arrays(
    pa.array([2, None], pa.int8()), ["low", "unused", "high"], ordered=True
)
# Each holds a value and a null. Its text is None if the type has no text form.
COLUMNS = {
    "uuid": (pa.array([KEY.bytes, None], pa.uuid()), str(KEY)),
    "json": (pa.array(['{"a": 1}', None], pa.json_()), '{"a": 1}'),
    "ordered": (ORDERED, "high"),
    "offset": (pa.array([1, None], pa.timestamp("ms", "+05:30")), "1970-01-01T05:30:00.001+0530"),
    "west": (
        pa.array([1, None], pa.timestamp("ns", "-03:30")),
        "1969-12-31T20:30:00.000000001-0330",
    ),
    "zone": (pa.array([0, None], pa.timestamp("ms", "Mars/Base")), "1970-01-01T00:00:00.000+0000"),
    "last": (
        pa.array([LAST, None], pa.timestamp("ms", "Asia/Tokyo")),
        "+10000-01-01T08:59:59.000+0900",
    ),
    "long": (pa.array([Decimal(LONG), None], pa.decimal256(70, 9)), LONG),
    "small": (pa.array([Decimal("-1e-9"), None], pa.decimal256(20, 9)), "-0.000000001"),
    "time": (pa.array([1, None], pa.time32("ms")), "00:00:00.001000000"),
    "duration": (pa.array([90, None], pa.duration("s")), "PT1M30S"),
    "forever": (pa.array([86_400 * 10**12, None], pa.duration("ms")), "P1000000000D"),
    "unsigned": (pa.array([2**64 - 1, None], pa.uint64()), str(2**64 - 1)),
    "null": (pa.nulls(2), ""),
    "infinite": (pa.array([2**63 - 1, None], pa.timestamp("us")), None),
    "infinite day": (pa.array([2**31 - 1, None], pa.date32()), None),
    "unmarked text": (pa.array([b"=caf\xc3\xa9", None]), "'=caf\xe9"),
    "blob": (pa.array([b"\xff", None]), None),
    "invalid text": (pa.array([b"\xff", None]).view(pa.string()), None),
    "bytes": (pa.array([b"\xff\x00", None], pa.binary(2)), None),
    "map": (pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())), None),
    "list": (pa.array([[0], None], pa.list_(pa.timestamp("ms", "+05:30"))), None),
    "struct": (pa.array([{"a": Decimal(1)}, None], pa.struct({"a": pa.decimal256(70)})), None),
}
HISTORY = pa.struct({"on": pa.list_(pa.timestamp("us"))})
CLUSTERED = ["--columns", ",".join(HEADER), "-k", 3]


def save(columns, path="in.parquet", **options):
    """The sample, beside columns whose values are repeated to its length."""
    numbers = dict(zip(HEADER, np.array(ROWS, float).T, strict=True))
    others = {name: cells.take(np.arange(30) % len(cells)) for name, cells in columns.items()}
    pq.write_table(pa.table(others | numbers), path, **options)


def assert_copied(source, copy, unit="us"):
    before, after = (
        pq.ParquetFile(path, coerce_int96_timestamp_unit=unit, arrow_extensions_enabled=True)
        for path in (source, copy)
    )
    assert list(after.schema)[:-1] == list(before.schema)
    assert after.read().drop_columns("cluster").equals(before.read())
    assert after.read()["cluster"].to_pylist() == GROUPS


@pytest.mark.parametrize("store_schema", [True, False])
def test_every_type_is_copied(command, store_schema):
    save({name: cells for name, (cells, _) in COLUMNS.items()}, store_schema=store_schema)
    options = ["--refine", "kmedoids", "--save", "model", "--json"]
    found = command("run", "in.parquet", *CLUSTERED, *options, "-o", "run.parquet").json
    assert list(found["medoid_cells"][0]) == list(COLUMNS)
    assert command("predict", "model", "in.parquet", "-o", "predict.parquet").status == 0
    assert_copied("in.parquet", "run.parquet")
    assert_copied("in.parquet", "predict.parquet")


@pytest.mark.parametrize("name", COLUMNS)
def test_a_type_is_written_as_exact_text_or_refused(command, name):
    cells, expected = COLUMNS[name]
    save({name: cells})
    command("run", "in.parquet", *CLUSTERED, "--save", "model")
    if expected is None:
        for target in [[], ["-o", "out.csv"]]:
            assert f"column {name!r}" in command("predict", "model", "in.parquet", *target).error
        assert sorted(os.listdir()) == ["in.parquet", "model"]
    else:
        assert command("predict", "model", "in.parquet", "-o", "out.csv").status == 0
        assert [row[0] for row in cells_of("out.csv")[:3]] == [name, expected, ""]


def test_only_numbers_are_clustered_and_any_cell_can_be_shown(command):
    save({name: cells[:1] for name, (cells, _) in COLUMNS.items()})
    found = command("run", "in.parquet", "-k", 3, "--refine", "kmedoids", "--json").json
    assert found["columns"] == ["long", "small", "unsigned", *HEADER]
    assert found["left_out"]["offset"] == "dates or times"
    assert found["left_out"]["bytes"] == "type fixed_size_binary[2]"
    assert found["medoid_cells"][0]["uuid"] == str(KEY)


def test_int96_keeps_its_range_and_its_nanoseconds(command):
    dates = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(1969, 7, 20, 20, 17, 40, 5)]
    columns = {
        "until": pa.array(dates),
        "history": pa.array([[("a", {"on": dates})]], pa.map_(pa.string(), HISTORY)),
        "tick": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns")),
    }
    save(columns, use_deprecated_int96_timestamps=True)
    command("run", "in.parquet", "-k", 3, "--json", "-o", "out.parquet").assert_clean()
    for unit in ["us", "ns"]:
        assert_copied("in.parquet", "out.parquet", unit)
    del columns["history"]
    save(columns, use_deprecated_int96_timestamps=True)
    command("run", "in.parquet", "-k", 3, "-o", "out.csv")
    rows = cells_of("out.csv")[1:4]
    assert [datetime.fromisoformat(row[0]) for row in rows] == dates
    assert rows[0][1] == "2023-11-14T22:13:20.123456789"


def test_int96_with_a_negative_time_of_day_is_read(command):
    """pyarrow 22 and older store the last hour of 1969 as -1 hour into 1970."""
    options = {"compression": "none", "use_deprecated_int96_timestamps": True}
    save({"born": pa.array([datetime(1969, 12, 31, 23)])}, **options)
    hour, day = 3600 * 10**9, 2_440_587
    usual, negative = struct.pack("<qi", 23 * hour, day), struct.pack("<qi", -hour, day + 1)
    before, after = Path("in.parquet").read_bytes().split(usual)
    Path("in.parquet").write_bytes(before + negative + after)
    command("run", "in.parquet", "-k", 3, "-o", "out.csv")
    assert cells_of("out.csv")[1][0] == "1969-12-31T23:00:00.000000"


def test_a_type_that_pyarrow_lacks_is_not_called_damage(command):
    pl.DataFrame({"a": pl.Series([1, 2], dtype=pl.Int128)}).write_parquet("in.parquet")
    assert "pyarrow cannot read" in command("run", "in.parquet").error


def test_pandas_gets_its_dtypes_back(command):
    frame = pd.DataFrame(np.array(ROWS, float), columns=[0, 1, 2])
    frame[3] = pd.array([2**60 + 1, None] * 15, "Int64")
    frame[4] = pd.period_range("2020-01", periods=30, freq="M")
    frame.to_parquet("in.parquet")
    outcome = command("run", "in.parquet", "-k", 3, "--exclude", "3", "--json", "-o", "out.parquet")
    outcome.assert_clean(["0", "1", "2"])
    written = pd.read_parquet("out.parquet").drop(columns="cluster")
    pd.testing.assert_frame_equal(written, frame.rename(columns=str))


def test_polars_gets_its_dtypes_back(command):
    frame = pl.DataFrame(np.array(ROWS, float), HEADER).with_columns(
        size=pl.lit("s", pl.Enum(["s", "m", "l"])), kind=pl.lit("a", pl.Categorical)
    )
    spark = "org.apache.spark.sql.parquet.row.metadata"
    frame.write_parquet("in.parquet", metadata={"owner": "Ann", spark: "{}"})
    command("run", "in.parquet", "-k", 3, "--json", "-o", "out.parquet").assert_clean()
    assert pl.read_parquet("out.parquet").drop("cluster").schema == frame.schema
    assert pl.read_parquet_metadata("out.parquet").keys() == {"owner", "ARROW:schema"}


def test_decimals_are_numbers_in_an_array(command):
    save({"price": pa.array([Decimal("1.5")])})
    command("run", "in.parquet", *CLUSTERED, "-o", "out.npy")
    assert np.load("out.npy")[0].tolist() == [1.5, *map(float, ROWS[0]), GROUPS[0]]


def test_text_does_not_become_a_formula(command):
    formulas = ["=1+1", "@SUM(1)", "+A1", "-2+3", "-E1", " =1", "\t=1", "\r=1", "\uff1d1"]
    harmless = ["-5", "+1.5e-3", "-", "a=b", "'quoted", "two\n=lines"]
    cells = pa.array(formulas + harmless)
    save({"=name": cells, "a\r=b": cells.dictionary_encode(), "-1": pa.array([-5])})
    command("run", "in.parquet", *CLUSTERED, "--save", "model", "-o", "out.csv")
    header, *rows = cells_of("out.csv")
    assert header[:3] == ["'=name", "a\r=b", "-1"]
    expected = [f"'{cell}" for cell in formulas] + harmless
    assert [row[:3] for row in rows[:15]] == [[cell, cell, "-5"] for cell in expected]
    assert command("predict", "model", "in.parquet").out.count("'=1+1") == 4
    command("predict", "model", "in.parquet", "-o", "out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()) == Path("out.csv").read_bytes()
