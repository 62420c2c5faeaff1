"""A progress bar never costs a run, and leaves the process as it was."""

import io
import subprocess
import sys

import pytest

import qframe
from qframe._util import progress
from tests.results import blobs


class Bare:
    """All that a logger's stand-in for a stream usually has."""

    def __init__(self):
        self.text = ""

    def write(self, text):
        self.text += text

    def flush(self):
        pass


class Broken(Bare):
    def isatty(self):
        return True

    def write(self, text):
        raise BrokenPipeError


def closed():
    (stream := io.StringIO()).close()
    return stream


@pytest.mark.parametrize("setting", [None, True])
@pytest.mark.parametrize("make", [Bare, Broken, closed, lambda: None])
def test_any_stderr_will_do(monkeypatch, make, setting):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", stream := make())
    assert qframe.run(blobs(), 3, progress=setting).n_clusters == 3
    if make is Bare:
        assert ("auto" in stream.text) == bool(setting)


def test_a_bar_leaves_the_start_method_open():
    code = """
import multiprocessing, qframe
qframe.run([[0], [1], [5]], 2, progress=True)
multiprocessing.set_start_method("spawn")
"""
    subprocess.run([sys.executable, "-c", code], check=True)
