"""The `qframe` command. Each subcommand imports what it needs, to keep start-up short.

Data flows one way: `reading` makes a `Table` of a file's cells, `columns` picks a matrix of numbers
from it, the library clusters that, and `output` writes and shows the result. `commands` joins the
steps. Each of these packages imports only those before it.
"""

import importlib
import os
import signal
import sys
import warnings
from collections.abc import Sequence

import qframe
from qframe._util.errors import import_extra
from qframe.cli import arguments, signals, terminal

_INTERRUPTED, _PIPE_CLOSED, _TERMINATED = 130, 141, 143


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    # With standard error closed, `print` would send notes to standard output.
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    try:
        with signals.raised(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: terminal.note(f"warning: {message}")
            return _dispatch(argv)
    except KeyboardInterrupt as stop:
        # A second Ctrl-C while Python exits would print a traceback.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        terminated = isinstance(stop, signals.Terminated)
        terminal.note("terminated" if terminated else "interrupted")
        return _TERMINATED if terminated else _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        terminal.note(f"error: {_reason(error)}")
        return 1
    finally:
        terminal.flush()


def _dispatch(argv: Sequence[str] | None) -> int:
    parser = arguments.parser()
    options = parser.parse_args(argv)
    if sys.stdout is None and not (options.command == "predict" and options.output):
        raise OSError("standard output is closed; to discard it, send it to /dev/null")
    if options.version:
        terminal.show(f"qframe {qframe.__version__}")
        return 0
    if options.command is None:
        parser.print_help()
        return 2
    if options.command != "plugins":
        import_extra("polars", "cli")
    importlib.import_module(f"qframe.cli.commands.{options.command}").main(options)
    return 0


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__
