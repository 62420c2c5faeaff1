"""Prints findings, and writes the report if one was asked for."""

from argparse import Namespace

from qframe._util.errors import import_extra
from qframe.cli import terminal
from qframe.cli.findings import Findings


def check_extras(options: Namespace) -> None:
    """Miss a package before the work, not after it."""
    if options.report:
        import_extra("jinja2", "cli")
        import_extra("matplotlib", "cli")


def present(findings: Findings, options: Namespace) -> None:
    if options.report:
        from qframe.cli import report

        report.write(findings, options.report)
        terminal.note(f"wrote {options.report}")
    if options.json:
        terminal.show_json(findings.record())
    else:
        terminal.show(findings.text())
    terminal.note(*findings.advice)
