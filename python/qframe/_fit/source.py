"""Where the rows of a run are: the driver's view of them, and the case of rows in memory."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from qframe._data import reading
from qframe._fit.request import Request
from qframe._model.model import Model
from qframe._model.preparation import Preparation
from qframe._model.record import Training
from qframe._plugins.problem import Problem, Reduce
from qframe._util.threads import thread_count
from qframe.typing import Floats, Indices, Labels


class Source(Protocol):
    """Rows in one block or in many."""

    n_columns: int
    columns: tuple[str, ...] | None
    # The rows that stages see, once `survey` has chosen them.
    training: Training

    @property
    def n_rows(self) -> int | None:
        """None until a pass has counted them."""

    def reducer(self, preparation: Preparation) -> Reduce:
        """Passes over all blocks, as prepared."""

    def survey(self, preparation: Preparation, k: int | None) -> Source:
        """Choose the rows that stages see. Returns the source to go on with."""

    def problem(self, preparation: Preparation) -> Problem:
        """Those rows as a problem, which reaches all blocks."""

    def take(self, positions: Indices) -> Floats:
        """Some rows as they came."""

    def labels(self, model: Model, known: Labels | None) -> Labels:
        """The label of every row. Those of the problem's rows may be `known`."""

    def details(self) -> dict[str, dict[str, Any]]:
        """What the source adds to `Result.details`."""


class MemorySource:
    """An array, a frame or a sparse matrix: one block, which stages see whole."""

    def __init__(self, X: Any, sample_weight: Any, request: Request) -> None:
        rows, self.columns = reading.read_rows(X)
        self.n_rows, self.n_columns = rows.shape
        weights = (
            None if sample_weight is None else reading.read_weights(sample_weight, self.n_rows)
        )
        self.training, self._n_threads = Training(rows, weights), thread_count(request.n_threads)

    def reducer(self, preparation: Preparation) -> Reduce:
        return self.problem(preparation).reduce

    def survey(self, preparation: Preparation, k: int | None) -> Source:
        return self

    def problem(self, preparation: Preparation) -> Problem:
        training = self.training
        return preparation.training_problem(training.rows, training.weights, self._n_threads)

    def take(self, positions: Indices) -> Floats:
        return self.training.rows[positions].astype(np.float64)

    def labels(self, model: Model, known: Labels | None) -> Labels:
        if known is not None and len(known) == self.n_rows:
            return known
        labels, weights = model.predict(self.training.rows, self._n_threads), self.training.weights
        if known is not None and weights is not None:
            labels[weights > 0] = known
        return labels

    def details(self) -> dict[str, dict[str, Any]]:
        return {}
