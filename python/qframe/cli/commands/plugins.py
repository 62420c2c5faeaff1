"""`qframe plugins`."""

from argparse import Namespace
from dataclasses import asdict

import qframe
from qframe._util.table import Layout
from qframe.cli import terminal

_TITLES = {
    "initializer": "Initializers (--init)",
    "refiner": "Refiners (--refine)",
    "metric": "Metrics of plugins (--metric)",
    "broken": "Failed to load",
}


def main(options: Namespace) -> None:
    installed = [*qframe.plugins(), *qframe.plugins("metric")]
    if options.json:
        terminal.show_json([asdict(plugin) for plugin in installed])
        return
    sections = []
    for kind, title in _TITLES.items():
        if plugins := [plugin for plugin in installed if plugin.kind == kind]:
            columns = {
                "name": [plugin.name for plugin in plugins],
                "package": [plugin.package for plugin in plugins],
                "about": [plugin.error or plugin.summary for plugin in plugins],
            }
            sections.append(Layout(title, list(columns.items()), worded=columns).text())
    terminal.show("\n\n".join(sections))
