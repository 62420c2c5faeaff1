"""Interruptions, full disks, closed pipes, threads, damaged files and faulty plugins."""

import json
import os
import signal
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.cli.conftest import HEADER, ROWS, finish, start, text

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
# Python ignores the signal for an oversized file, so a write fails as it does on a full disk.
SMALL_DISK = """
import resource, signal, sys
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
"""


@posix
def test_ctrl_c_ends_a_long_run_quietly(command):
    np.save("in.npy", np.random.default_rng(0).random((200_000, 16), np.float32))
    Path("out.csv").write_text("earlier")
    # A shell's background jobs inherit an ignored SIGINT.
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    options = ["-k", 5000, "--effort", "best", "-o", "out.csv"]
    process = start("run", "in.npy", *options, prelude=prelude)
    assert "using 16 columns" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    outcome = finish(process)
    assert (outcome.status, outcome.out, outcome.err) == (130, "", "")
    assert Path("out.csv").read_text() == "earlier"


@posix
@pytest.mark.parametrize(
    ("option", "name"), [("-o", "out.csv"), ("-o", "out.parquet"), ("--save", "model")]
)
def test_a_full_disk_leaves_the_earlier_file(sample, option, name):
    Path(name).write_text("earlier")
    error = finish(start("run", sample, option, name, prelude=SMALL_DISK)).error
    assert "File too large" in error
    assert Path(name).read_text() == "earlier"
    assert sorted(os.listdir()) == [sample, name]


@posix
def test_a_killed_write_leaves_the_earlier_file(sample):
    Path("out.csv").write_text("earlier")
    prelude = SMALL_DISK + "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"
    assert finish(start("run", sample, "-o", "out.csv", prelude=prelude)).status == -signal.SIGXFSZ
    assert Path("out.csv").read_text() == "earlier"


@posix
def test_a_closed_pipe_ends_the_command_quietly(command, sample):
    command("run", sample, "--save", "model")
    Path("new.csv").write_text(text([HEADER, *ROWS * 1000]))
    process = start("predict", "model", "new.csv", PYTHONUNBUFFERED="1")
    assert process.stdout.readline() == "height,income,score,cluster\n"
    process.stdout.close()
    with process:
        assert "error" not in process.stderr.read().lower()
    assert process.returncode == 141


def test_the_number_of_threads_changes_nothing(command, monkeypatch):
    np.save("in.npy", np.random.default_rng(0).random((60_000, 3)))
    outputs = set()
    for threads in "127":
        monkeypatch.setenv("QFRAME_NUM_THREADS", threads)
        outputs.add(json.dumps(command("run", "in.npy", "-k", 8, "--json").json))
    assert len(outputs) == 1


def test_a_damaged_foreign_or_newer_model_is_refused(command, sample):
    command("run", sample, "--save", "model")
    Path("cut").write_bytes(Path("model").read_bytes()[:-40])
    np.savez("foreign.npz", X=np.array([{}]))
    with zipfile.ZipFile("model") as model, zipfile.ZipFile("newer", "w") as newer:
        for name in model.namelist():
            content = model.read(name)
            if name.endswith(".json"):
                content = json.dumps(json.loads(content) | {"version": 99})
            newer.writestr(name, content)
    causes = {"cut": "truncated", "foreign.npz": "not a qframe model", "newer": "upgrade"}
    for name, cause in causes.items():
        assert cause in command("predict", name, sample).error


def test_a_damaged_parquet_file_is_named(command):
    pl.DataFrame(np.array(ROWS, float)).write_parquet("whole.parquet", compression="uncompressed")
    whole = Path("whole.parquet").read_bytes()
    for damaged in [whole[:-9], whole[:4] + bytes(200) + whole[204:], whole[:50] + whole[-600:]]:
        Path("in.parquet").write_bytes(damaged)
        assert "in.parquet is not a whole Parquet file" in command("run", "in.parquet").error


@pytest.mark.parametrize("body", ["1 / 0", "[[float('nan')] * 3] * 3"])
def test_a_faulty_plugin_is_named(sample, body):
    Path("faulty.py").write_text(
        "import qframe\n"
        f"qframe_initializers = qframe.hookimpl(lambda: {{'shaky': lambda problem: {body}}})"
    )
    os.mkdir("faulty-1.dist-info")
    Path("faulty-1.dist-info/METADATA").write_text("Name: faulty\nVersion: 1\n")
    Path("faulty-1.dist-info/entry_points.txt").write_text("[qframe]\nfaulty = faulty\n")
    error = finish(start("run", sample, "-k", 3, "--init", "shaky")).error
    assert "initializer 'shaky'" in error
    assert "ZeroDivisionError" in error or "NaN" in error
