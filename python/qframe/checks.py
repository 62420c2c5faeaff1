"""Checks on a plugin's options. Each returns the value, or raises an error that names it."""

from qframe._util.checks import choice, flag, integer, real

__all__ = ["choice", "flag", "integer", "real"]
