"""Min-cost flow by OR-Tools, which holds the GIL and is deaf to Ctrl-C until it is done.

Large networks therefore go to a process that can be killed. It runs this file as a script.
"""

import os
import pickle
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.integer[Any]]

# Networks of up to this many arcs take a small part of a second.
_FEW_ARCS = 40_000


class Solver(ExitStack):
    """Use it in a `with` block, which ends the process if one was started."""

    def flows(self, arcs: Integers, supplies: Integers) -> Integers | None:
        """The flow on each arc, or None if there is no way to meet the nodes' supplies.

        The rows of `arcs` are their tails, heads, capacities and costs.
        """
        if arcs.shape[1] <= _FEW_ARCS:
            return _solve(arcs, supplies)
        requests, answers = self._pipes
        try:
            _send((arcs, supplies), requests)
            answer: Integers | Exception | None = pickle.load(answers)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise RuntimeError("the solver's process ended without an answer") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    @cached_property
    def _pipes(self) -> tuple[Any, Any]:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )

        @self.callback
        def end() -> None:
            # Leaving the block closes the pipes, which may still hold part of a request.
            with suppress(BrokenPipeError), process:
                process.kill()

        return process.stdin, process.stdout


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _solve(arcs: Integers, supplies: Integers) -> Integers | None:
    # Imported here because qframe imports every installed plugin on its first run.
    from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

    network = SimpleMinCostFlow()
    numbers = network.add_arcs_with_capacity_and_unit_cost(*arcs)
    network.set_nodes_supplies(np.arange(len(supplies)), supplies)
    status = network.solve()
    if status == network.INFEASIBLE:
        return None
    if status != network.OPTIMAL:
        raise RuntimeError(f"the min-cost flow solver ended with {status}")
    return np.asarray(network.flows(numbers))


def _serve() -> None:
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        try:
            _send(_solve(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        except Exception as error:
            _send(error, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
