"""One call of a simulator."""

import dataclasses
import functools
import math
import numbers
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from plomfx.runs.streams import realization_rng

Simulator = Callable[[dict[str, float], np.random.Generator], Mapping[str, float]]


class SimulationError(RuntimeError):
    """A run raised an exception, or did not return the outputs that the study needs."""


@dataclasses.dataclass(frozen=True)
class Run:
    """A planned call. Runs with one ``realization`` get the same random numbers."""

    number: int
    design: dict[str, float]
    seed: int
    realization: int
    mirrored: bool

    def execute(
        self, simulate: Simulator, required: Sequence[str]
    ) -> tuple[dict[str, float], float]:
        """Return the simulator's numeric outputs and the seconds that it took."""
        start, rng = (
            time.perf_counter(),
            realization_rng(self.seed, self.realization, self.mirrored),
        )
        try:
            returned = simulate(dict(self.design), rng)
        except Exception as error:
            raise SimulationError(f"{self} failed: {type(error).__name__}: {error}") from error
        if not hasattr(returned, "items"):
            raise SimulationError(f"{self} returned a {type(returned).__name__}, not a dict")
        outputs = {str(name): float(x) for name, x in returned.items() if _is_number(x)}
        for name in required:
            if name not in returned:
                raise SimulationError(f"{self} returned no {name!r}, only {list(returned)}")
            if not math.isfinite(outputs.get(name, math.nan)):
                raise SimulationError(f"{self} returned {name} = {returned[name]!r}, not a number")
        return outputs, time.perf_counter() - start

    def __str__(self) -> str:
        values = ", ".join(f"{name} = {value:.6g}" for name, value in self.design.items())
        return f"run {self.number} ({values})"


def _is_number(value: object) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.ndim == 0 and value.dtype.kind in "biuf"
    return isinstance(value, numbers.Real)


def describe_simulator(simulate: Any) -> str:
    """Name a simulator with its settings, by which a stored study knows it again."""
    if isinstance(simulate, functools.partial):
        return f"{describe_simulator(simulate.func)} with {simulate.args} {simulate.keywords}"
    if dataclasses.is_dataclass(simulate):
        return repr(simulate)
    return getattr(simulate, "__qualname__", type(simulate).__qualname__)
