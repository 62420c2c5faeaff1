"""qframe as scikit-learn estimators."""

from qframe._util.errors import import_extra

import_extra("sklearn", "sklearn")

from qframe.sklearn._estimators import Clusterer, KMeans, KMedoids  # noqa: E402
from qframe.sklearn._init import as_init  # noqa: E402

__all__ = ["Clusterer", "KMeans", "KMedoids", "as_init"]
