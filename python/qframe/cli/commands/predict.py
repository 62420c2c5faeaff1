"""`qframe predict`."""

from argparse import Namespace

import qframe
from qframe._table import counted
from qframe.cli import features, settings, writing
from qframe.cli.features import Choice
from qframe.cli.table import numbered_names
from qframe.cli.terminal import note


def main(options: Namespace) -> None:
    writing.check_targets({"-o": options.output}, [options.file, options.model])
    model = qframe.load(options.model)
    table = settings.read(options.file, options)
    width, names = model.centers.shape[1], model.columns
    # Names that were made up for a file without a header cannot be looked for in one that has.
    made_up = names is None or list(names) == numbered_names(width)
    shared = names is not None and set(names) <= set(table.names)
    if not shared and (made_up or table.header is None) and len(table.names) == width:
        if names is not None:
            note("the model and the file share no column names, so columns are taken in order")
        names = tuple(table.names)
    found = features.select(table, Choice(names, decimal=options.decimal))
    settings.announce(found.usage, None)
    with settings.naming_rows(table, found.usage):
        labels = model.predict(found.rows)
    writing.note_label_name(table.names)
    writing.write(table, found, labels, options.output)
    if options.output:
        note(f"wrote {options.output} with clusters for {counted(len(labels), 'row')}")
