"""`qframe run`."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import qframe
from qframe._pipeline import Plan
from qframe._util.errors import import_extra
from qframe.cli import advice, features, loading, parts, presenting, restating, settings, writing
from qframe.cli.findings import Findings
from qframe.cli.reading import Format
from qframe.cli.terminal import note


def main(options: Namespace) -> None:
    paths = parts.expand(options.files)
    targets = {"-o": options.output, "--report": options.report, "--save": options.save}
    writing.check_targets(targets, paths)
    presenting.check_extras(options)
    refine = [name for name in settings.refiners(options) if name != "none"]
    method = settings.method(options, paths[0]) | {"init": options.init, "refine": refine}
    # A misspelt name should not have to wait for a large file to be read.
    with restating.library_messages("the table"):
        plan = Plan.of(options.init, refine, method["init_options"], method["refine_options"])
        plan.check(options.metric, weighted=options.weights is not None, sparse=False)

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
        if options.output.is_dir():
            raise ValueError(f"-o {options.output} is a directory; name a file in it")
    table = loading.read(path, options)
    found = features.select(table, settings.choice(options))
    loading.announce(found.usage, options.k)
    with restating.about(table, found.usage):
        result = qframe.run(found.rows, sample_weight=found.weights, **method)
    if options.output:
        writing.note_label_name(table.names)
        writing.write(table, found, result.labels, options.output)
    look_up = partial(table.look_up, but=[*found.usage.columns, *options.exclude])
    return Findings(path.name, result, found.usage, look_up, advice.on(table, found, result))


def _conclude(findings: Findings, options: Namespace) -> None:
    if options.save:
        findings.model.save(options.save)
    for path in (options.output, options.save):
        if path:
            note(f"wrote {path}")
    presenting.present(findings, options)
