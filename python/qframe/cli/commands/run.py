"""`qframe run`."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import qframe
from qframe._pipeline import Plan
from qframe._util.errors import import_extra
from qframe.cli.columns import features
from qframe.cli.commands import shared
from qframe.cli.output import advice, labelled, messages, targets
from qframe.cli.output.result import Findings
from qframe.cli.reading import parts
from qframe.cli.reading.formats import Format
from qframe.cli.terminal import note


def main(options: Namespace) -> None:
    paths = parts.expand(options.files)
    outputs = {"-o": options.output, "--report": options.report, "--save": options.save}
    targets.check(outputs, paths)
    shared.check_extras(options)
    refine = [name for name in shared.refiners(options) if name != "none"]
    method = shared.method(options, paths[0]) | {"init": options.init, "refine": refine}
    # A misspelt name should not have to wait for a large file to be read.
    with messages.library_messages("the table"):
        plan = Plan.of(options.init, refine, method["init_options"], method["refine_options"])
        plan.check(options.metric, weighted=options.weights is not None, sparse=False)

    if options.scheduler is None and paths == options.files[:1]:
        _conclude(_run_here(paths[0], method, options), options)
    else:
        import_extra("distributed", "dask")
        from qframe.cli.commands import run_parts

        with run_parts.run(paths, method, options) as findings:
            _conclude(findings, options)


def _run_here(path: Path, method: dict[str, Any], options: Namespace) -> Findings:
    if options.output:
        Format.of(options.output)
        if options.output.is_dir():
            raise ValueError(f"-o {options.output} is a directory; name a file in it")
    table = shared.read(path, options)
    found = features.select(table, shared.choice(options))
    shared.announce(found.usage, options.k)
    with messages.about(table, found.usage):
        result = qframe.run(found.rows, sample_weight=found.weights, **method)
    if options.output:
        labelled.note_label_name(table.names)
        labelled.write(table, found, result.labels, options.output)
    look_up = partial(table.look_up, but=[*found.usage.columns, *options.exclude])
    return Findings(path.name, result, found.usage, look_up, advice.on(table, found, result))


def _conclude(findings: Findings, options: Namespace) -> None:
    if options.save:
        findings.model.save(options.save)
    for path in (options.output, options.save):
        if path:
            note(f"wrote {path}")
    shared.present(findings, options)
