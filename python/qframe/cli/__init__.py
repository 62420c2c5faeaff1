"""The `qframe` command. Each subcommand imports what it needs, to keep start-up short.

Data flows one way. `reading` makes a `Table` of a file's cells, `features` picks a matrix of
numbers from it, and the library clusters that. `writing` puts the labels beside the cells, and
`findings` restates the result for the terminal and the report.
"""

import importlib
import os
import sys
import warnings
from collections.abc import Sequence

import qframe
from qframe._util.errors import import_extra
from qframe.cli import arguments, terminal

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    parser = arguments.parser()
    options = parser.parse_args(argv)
    if options.version:
        print(f"qframe {qframe.__version__}")
        return 0
    if options.command is None:
        parser.print_help()
        return 2
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: terminal.note(f"warning: {message}")
            if options.command != "plugins":
                import_extra("polars", "cli")
            importlib.import_module(f"qframe.cli.commands.{options.command}").main(options)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes again on exit, and would complain of the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        terminal.note(f"error: {_reason(error)}")
        return 1
    return 0


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__
