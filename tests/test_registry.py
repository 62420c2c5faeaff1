"""Discovery through real entry points, in a process of its own."""

import os
import subprocess
import sys

GOOD = """
import qframe
@qframe.hookimpl
def qframe_initializers():
    return {"head": lambda problem: problem.X[: problem.k], "qho": lambda problem: None}
"""
METRIC = """
import qframe
@qframe.hookimpl
def qframe_metrics():
    return {"cosine": qframe.Metric(max)}
"""
MODULES = {
    "taken_metric": METRIC,
    "no_metric": METRIC.replace("qframe.Metric(max)", "max"),
    "good": GOOD,
    "crashes": "raise RuntimeError('no licence')",
    "misspelt": GOOD.replace("qframe_initializers", "qframe_initialisers"),
    "unmarked": GOOD.replace("@qframe.hookimpl", ""),
    "listed": GOOD.replace("return {", "return [{").replace("None}", "None}]"),
    "not_callable": GOOD.replace("lambda problem: None", "3"),
}
USE = """
import warnings, numpy, qframe
X = numpy.arange(20.0).reshape(10, 2)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for init in ("head", "qho", "head"):
        assert qframe.run(X, 2, init=init).n_clusters == 2
    broken = {info.name: info.error for info in qframe.plugins() if info.error}
assert set(broken) == {
    *("crashes", "misspelt", "unmarked", "listed", "not_callable", "qho"),
    *("mine", "blank", "entry_points.txt", "cosine", "no_metric"),
}, broken
assert "not the name of a module" in broken["mine"] and "qframe.Metric" in broken["no_metric"]
assert "@qframe.hookimpl" in broken["unmarked"] and "mapping" in broken["listed"]
assert ["crashes", "broken"] in [line.split()[:2] for line in repr(qframe.plugins()).splitlines()]
assert "no licence" in broken["crashes"] and "already has" in broken["qho"]
assert len(caught) == len(broken), caught
"""


def test_broken_plugins_warn_once_are_listed_and_break_nothing_else(tmp_path):
    info = tmp_path / "some_plugins-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: some-plugins\nVersion: 1.0\n")
    entries = [*(f"{m} = {m}\n" for m in MODULES), "mine = qframe-mine\n", "blank =\n"]
    (info / "entry_points.txt").write_text("[qframe]\n" + "".join(entries))
    for package, text in {"torn": "[qframe]\nno sign", "other": "[scripts]\nno sign"}.items():
        (other := tmp_path / f"{package}-1.0.dist-info").mkdir()
        (other / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (other / "entry_points.txt").write_text(text)
    for module, source in MODULES.items():
        (tmp_path / f"{module}.py").write_text(source)
    path = os.pathsep.join([str(tmp_path), *sys.path])
    subprocess.run([sys.executable, "-c", USE], env=os.environ | {"PYTHONPATH": path}, check=True)
