"""The built-in metrics: one record each, under the name by which native code knows it."""

from qframe._data.metrics.base import Metric
from qframe._data.metrics.cosine import COSINE
from qframe._data.metrics.euclidean import EUCLIDEAN
from qframe._data.metrics.haversine import HAVERSINE
from qframe._data.metrics.manhattan import MANHATTAN
from qframe._data.metrics.precomputed import PRECOMPUTED

__all__ = ["BUILT_IN", "COSINE", "EUCLIDEAN", "HAVERSINE", "METRICS", "PRECOMPUTED", "Metric"]

BUILT_IN = {m.name: m for m in (EUCLIDEAN, COSINE, MANHATTAN, HAVERSINE, PRECOMPUTED)}
METRICS = tuple(BUILT_IN)
