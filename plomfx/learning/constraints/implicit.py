"""Kernel surrogates of an implicit function h(η) (overview 7.55)."""

from collections.abc import Callable

import numpy as np

from plomfx.surrogates import (
    GaussianProcess,
    KernelConditional,
    Observations,
    Standardizer,
    silverman_bandwidth,
)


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


class KernelMean:
    """The published surrogate ĥ: the kernel mean of the values so far (7.55 and 7.56).

    A kernel mean flattens h, so it is stretched to fit the latest values, each left out in turn.
    That only rescales λ, and so leaves the family of laws ζ exp(−λ·ĥ) as it is.

    Args:
        points: η, with shape (count, ν).
        values: h there, with shape (count, targets).
        latest: How many of the last points follow the present law.
    """

    def __init__(self, points: np.ndarray, values: np.ndarray, latest: int) -> None:
        bandwidth = silverman_bandwidth(len(points), points.shape[1] + values.shape[1])
        self._law = KernelConditional.of(points, values, bandwidth)
        rough, own = np.empty_like(values[-latest:]), np.arange(len(points))[-latest:]
        for some, weights in self._law.weight_blocks(points[own]):
            weights[np.arange(len(weights)), own[some]] = 1e-300
            rough[some] = weights @ values / weights.sum(axis=1, keepdims=True)
        true, centred = values[own], rough - rough.mean(axis=0)
        squares = np.maximum((centred**2).sum(axis=0), 1e-300)
        stretch = np.maximum((centred * (true - true.mean(axis=0))).sum(axis=0) / squares, 1)
        self._values = true.mean(axis=0) + stretch * (values - rough.mean(axis=0))

    def values(self, points: np.ndarray) -> np.ndarray:
        return self._law.expectation(points, self._values)

    def pull(self, points: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        """Return ∇ĥ λ of 7.58: the kernel's covariance of λ·h and η, over the kernel's variance."""
        known, sums = self._law.inputs, self._values @ multipliers[:, None]
        means = self._law.expectation(points, np.hstack([sums * known, known, sums]))
        products, centres = np.hsplit(means[:, :-1], 2)
        return (products - centres * means[:, -1:]) / self._law.bandwidths**2
