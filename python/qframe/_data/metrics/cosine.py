"""One minus the cosine: half the squared distance between rows at unit length."""

from qframe._data.metrics.base import Metric


class Cosine(Metric):
    has_mean = spherical = True


COSINE = Cosine(None, name="cosine")
