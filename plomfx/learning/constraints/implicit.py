"""A kernel surrogate of an implicit function h(η) (overview 7.55)."""

from collections.abc import Callable

import numpy as np

from plomfx.surrogates import GaussianProcess, Observations, Standardizer


class KernelSurrogate:
    """A weighted sum of kernels at the points evaluated so far.

    The weights are a Gaussian process's. The paper's kernel mean flattens h, which would leave
    the targets short by its bias.
    """

    def __init__(self, function: Callable[[np.ndarray], np.ndarray]) -> None:
        self._function = function
        self._scores: list[np.ndarray] = []
        self._values: list[np.ndarray] = []
        self._processes: list[GaussianProcess] = []

    def evaluate(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Call the true function, keep its values, and return what the surrogate missed them by."""
        values = self._function(rows)
        self._scores.append(scores)
        self._values.append(values)
        return values - self(scores) if self._processes else values

    def refit(self) -> None:
        scores, values = np.vstack(self._scores), np.vstack(self._values)
        self._units = Standardizer.fit(values)
        rows = (Observations.of(scores, y) for y in self._units(values).T)
        self._processes = [GaussianProcess.fit(each) for each in rows]

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        standard = np.column_stack([process.mean(scores) for process in self._processes])
        return self._units.restore(standard)
