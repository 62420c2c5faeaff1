"""The package works when installed away from the checkout, in each form that it is shipped in."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

from benchmarks.datasets import load

ROOT = Path(__file__).parents[1]
USE = """
import importlib.resources, numpy, qframe
assert importlib.resources.files("qframe").joinpath("py.typed").is_file()
assert importlib.resources.files("qframe").joinpath("cli/output/report.html").is_file()
print(qframe.run(numpy.load("rows.npy"), init="qho", refine="kmeans").n_clusters)
"""


def build(command, folder):
    subprocess.run(
        [sys.executable, "-m", "maturin", *command, "--out", folder], cwd=ROOT, check=True
    )
    return str(next(folder.iterdir()))


@pytest.mark.install
@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_an_installed_copy_finds_the_clusters_of_a_public_set(form, tmp_path):
    np.save(tmp_path / "rows.npy", load("s1")[0])
    source = {
        "wheel": lambda: build(["build", "--release"], tmp_path / "dist"),
        "sdist": lambda: build(["sdist"], tmp_path / "dist"),
        "git": lambda: f"git+{ROOT.as_uri()}",
    }[form]()
    venv.create(tmp_path / "env", with_pip=True)
    python = tmp_path / "env" / "bin" / "python"
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYO3_PYTHON")}
    outside = {"cwd": tmp_path, "env": environment, "check": True}
    subprocess.run([python, "-m", "pip", "install", "--quiet", source], **outside)
    assert subprocess.run(
        [python, "-c", USE], stdout=subprocess.PIPE, **outside
    ).stdout.split() == [b"15"]
