"""The array types that plugins meet, for their annotations."""

from qframe._types import Floats, Indices, Labels, Rows

__all__ = ["Floats", "Indices", "Labels", "Rows"]
