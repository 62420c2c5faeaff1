"""Runs the Python samples of every page, and follows the plugin tutorial."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import qframe

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("plugins/*/README.md")]
FENCE = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
RUN_STDIN = "import sys; exec(compile(sys.stdin.buffer.read(), sys.argv.pop(), 'exec'))"


def blocks(page):
    """The language, first line number and text of each fenced block."""
    text = page.read_text(encoding="utf-8")
    for found in FENCE.finditer(text):
        yield found[1], text.count("\n", 0, found.start(2)), textwrap.dedent(found[2])


def script(page):
    """A page's Python blocks, each at its own line, so that a traceback points into the page."""
    source = ""
    for language, line, code in blocks(page):
        if language == "python":
            source += "\n" * (line - source.count("\n")) + code
    return source


def python(*arguments, cwd, source="", **variables):
    environment = os.environ | {"MPLBACKEND": "Agg"} | variables
    streams = {"input": source, "capture_output": True, "encoding": "utf-8"}
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=environment, **streams)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "page", sorted(filter(script, PAGES)), ids=lambda page: page.relative_to(ROOT).as_posix()
)
def test_the_samples_run(page, tmp_path):
    installed = {info.package for info in qframe.plugins()}
    if page.parent.parent == ROOT / "plugins" and page.parent.name not in installed:
        pytest.skip(f"needs: pip install ./plugins/{page.parent.name}")
    python("-c", RUN_STDIN, page, cwd=tmp_path, source=script(page))


def test_a_broken_sample_fails_at_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 0\n```\n```sh\nls\n```\n- item\n  ```python\n  1 / x\n  ```\n")
    with pytest.raises(AssertionError, match=r'(?s)page\.md", line 9.*ZeroDivisionError'):
        python("-c", RUN_STDIN, page, cwd=tmp_path, source=script(page))


def test_the_tutorial_ends_in_an_installed_plugin(tmp_path):
    folder, site = tmp_path / "folder", tmp_path / "site"
    folder.mkdir()
    for _, _, code in blocks(ROOT / "docs/plugins.md"):
        if named := re.match(r"# (\w+\.(?:py|toml))\n", code):
            (folder / named[1]).write_text(code, encoding="utf-8")
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    python("-m", "pip", "install", *offline, "--target", site, ".", cwd=folder)
    (folder / "qframe_tryouts.py").unlink()
    path = os.pathsep.join([str(site), *sys.path])
    python("-m", "pytest", cwd=folder, PYTHONPATH=path)
