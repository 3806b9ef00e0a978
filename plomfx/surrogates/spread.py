"""The scale σ(x) and the shape ε of the scatter in Y = μ(x) + σ(x) ε."""

from dataclasses import dataclass

import numpy as np

from plomfx.surrogates.selection import Smoothers

#: The share of the overall scatter that every local scale includes, which keeps it positive.
_FLOOR = 0.02


@dataclass(frozen=True)
class Spread:
    """σ is a kernel mean of absolute residuals, which heavy tails upset less than squares."""

    smoothers: Smoothers
    #: What the smoothers average, with shape (rows, outputs).
    deviations: np.ndarray
    #: ε for each row: its residual over σ from the other groups.
    shapes: np.ndarray

    @classmethod
    def fit(
        cls, inputs: np.ndarray, residuals: np.ndarray, groups: np.ndarray, pooled: bool = False
    ) -> "Spread":
        typical, deviations = np.abs(residuals).mean(axis=0), absolute_deviations(residuals)
        relative = deviations / np.where(typical > 0, typical, 1) + (typical == 0)
        smoothers = Smoothers.select(inputs, relative, groups, (0,), _laplace_loss, pooled)
        scales = np.where(typical > 0, smoothers.predict(deviations, inputs, groups), 1)
        return cls(smoothers, deviations, residuals / scales)

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        """Return σ at standardized queries, with shape (queries, outputs)."""
        return self.smoothers.predict(self.deviations, queries)

    def bootstrapped(self, inputs: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        """Return the deviations and then a wild bootstrap of them, as (rows, outputs, 1 + draws).

        ``inputs`` are the rows' own, and ``multipliers`` have shape (rows, 1, draws).
        """
        deviations = self.deviations[:, :, None]
        noise = (deviations - self(inputs)[:, :, None]) * multipliers
        return np.concatenate([deviations, deviations + noise], axis=2)


def absolute_deviations(residuals: np.ndarray) -> np.ndarray:
    sizes = np.abs(residuals)
    sizes += _FLOOR * sizes.mean(axis=0)
    return sizes


def _laplace_loss(deviations: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return deviations / scales + np.log(scales)
