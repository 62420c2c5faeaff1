import csv
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from qframe.cli import main

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, files and limits")
# A shell's background jobs inherit an ignored SIGINT.
FOREGROUND = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
STOPS = [(signal.SIGINT, "qframe: interrupted\n"), (signal.SIGTERM, "qframe: terminated\n")]

HEADER = ["height", "income", "score"]
GROUPS = [0] * 14 + [1] * 10 + [2] * 6
np.random.default_rng(0).shuffle(GROUPS)


def _rows():
    rng = np.random.default_rng(1)
    means = np.array([[150, 20_000, -1], [170, 35_000, 0.5], [190, 50_000, 2]])
    values = means[GROUPS] + rng.normal(size=(len(GROUPS), 3)) * [1, 400, 0.05]
    return [[f"{a:.2f}", f"{b:.0f}", f"{c:.3f}"] for a, b, c in values]


ROWS = _rows()
CENTERS = np.array([np.array(ROWS, float)[np.equal(GROUPS, g)].mean(axis=0) for g in range(3)])
LABELS = [str(group) for group in GROUPS]


def text(rows=(HEADER, *ROWS), separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def with_column(name, cells):
    """The sample with another column in front."""
    return [[name, *HEADER], *([str(cell), *row] for cell, row in zip(cells, ROWS, strict=True))]


def cells_of(path, separator=",", encoding="utf-8"):
    with open(path, newline="", encoding=encoding) as file:
        return list(csv.reader(file, delimiter=separator))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The message of a failure, which is the last line and the only one of its kind."""
        assert self.status != 0
        assert self.out == ""
        assert all(line.startswith("qframe: ") for line in self.err.splitlines())
        last = self.err.splitlines()[-1]
        assert last.startswith("qframe: error: ")
        return last

    def assert_clean(self, columns=HEADER):
        """The result is that of the sample, saved without any quirk."""
        found = self.json
        assert (found["n_rows"], found["columns"], found["sizes"]) == (30, columns, [14, 10, 6])
        np.testing.assert_allclose(found["centers"], CENTERS)


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capfd.readouterr())

    return run


@pytest.fixture
def cluster(command):
    """Saves text, bytes or rows of cells as a file, and finds three clusters in it."""

    def run(content, *arguments, name="in.csv"):
        if isinstance(content, list):
            with open(name, "w", newline="", encoding="utf-8") as file:
                csv.writer(file, lineterminator="\n").writerows(content)
        else:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return command("run", name, "-k", 3, "--json", *arguments)

    return run


@pytest.fixture
def sample(command):
    Path("in.csv").write_text(text())
    return "in.csv"


def start(*arguments, prelude="", redirect="", **environment):
    """The command as a process of its own, which first runs the code in `prelude`.

    `redirect` is for a shell, as in `>> log`.
    """
    code = (
        f"{prelude}\nimport runpy; runpy.run_module('qframe', run_name='__main__', alter_sys=True)"
    )
    shell = ["sh", "-c", f'exec "$@" {redirect}', "sh"] if redirect else []
    return subprocess.Popen(
        [*shell, sys.executable, "-c", code, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | environment,
    )


def finish(process):
    try:
        out, err = process.communicate(timeout=120)
    finally:
        process.kill()
    return Outcome(process.returncode, out, err)
