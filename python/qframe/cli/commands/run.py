"""`qframe run`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import qframe
from qframe._errors import import_extra
from qframe._pipeline import Plan
from qframe.cli import parts, presenting, settings, writing
from qframe.cli.findings import Findings, with_names
from qframe.cli.reading import Format
from qframe.cli.terminal import note


def main(options: Namespace) -> None:
    paths = parts.expand(options.files)
    targets = {"-o": options.output, "--report": options.report, "--save": options.save}
    writing.check_targets(targets, paths)
    presenting.check_extras(options)
    refine = [name for name in settings.refiners(options) if name != "none"]
    # A misspelt name should not have to wait for a large file to be read.
    Plan.of(options.init, refine, None, None).check(options.metric, weighted=False, sparse=False)
    method = settings.method(options, paths[0]) | {"init": options.init, "refine": refine}

    if options.scheduler is None and paths == options.files[:1]:
        _conclude(_run_here(paths[0], method, options), options)
    else:
        import_extra("distributed", "dask")
        from qframe.cli import scheduling

        with scheduling.run(paths, method, options) as findings:
            _conclude(findings, options)


def _run_here(path: Path, method: dict[str, Any], options: Namespace) -> Findings:
    if options.output:
        Format.of(options.output)
    table = settings.read(path, options)
    features = settings.select(table, settings.choice(options), options.metric)
    settings.announce(features.usage, options.k)
    with settings.naming_rows(table, features.usage):
        result = qframe.run(features.rows, **method)
    if options.output:
        writing.note_label_name(table.names)
        writing.write(table, features, result.labels, options.output)
    return Findings(path.name, with_names(result, features.usage.columns), features.usage)


def _conclude(findings: Findings, options: Namespace) -> None:
    if options.save:
        findings.result.save(options.save)
    for path in (options.output, options.save):
        if path:
            note(f"wrote {path}")
    presenting.present(findings, options)
