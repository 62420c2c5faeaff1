"""The sum of absolute differences."""

from qframe._data.metrics.base import Metric

MANHATTAN = Metric(None, name="manhattan", triangle_inequality=True)
