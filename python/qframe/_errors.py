"""Errors and warnings."""

import importlib
import os
import sys
import warnings
from types import ModuleType

_PACKAGE = os.path.dirname(__file__) + os.sep


class PluginError(ValueError):
    """An initializer or refiner raised, or returned something that it must not."""

    __module__ = "qframe"


class ClusteringWarning(UserWarning):
    """The result is valid, but it is not quite what was asked for."""

    __module__ = "qframe"


def warn(message: str) -> None:
    """Issue a `ClusteringWarning` that points at the first caller outside this package."""
    frame, level = sys._getframe(1), 2
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ClusteringWarning, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {module}, from the '{extra}' extra of qframe-cluster; "
            f'in a clone of qframe, run: pip install ".[{extra}]"'
        ) from error
