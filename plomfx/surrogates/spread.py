"""The scale σ(x) and the shape ε of the scatter in Y = μ(x) + σ(x) ε."""

from dataclasses import dataclass

import numpy as np

from plomfx.surrogates.selection import Smoothers
from plomfx.surrogates.smoother import CHUNK_VALUES, Smoother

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
    groups: np.ndarray

    @classmethod
    def fit(cls, inputs: np.ndarray, residuals: np.ndarray, groups: np.ndarray) -> "Spread":
        typical = np.abs(residuals).mean(axis=0)
        deviations = np.abs(residuals) + _FLOOR * typical
        relative = deviations / np.where(typical > 0, typical, 1) + (typical == 0)
        smoothers = Smoothers.select(inputs, relative, groups, degrees=(0,), loss=_laplace_loss)
        scales = np.where(typical > 0, smoothers.predict(deviations, inputs, groups), 1)
        return cls(smoothers, deviations, residuals / scales, groups)

    def evened(self) -> tuple["Spread", np.ndarray, np.ndarray]:
        """Return the spread that is the same everywhere, and the rows' losses under both."""
        inputs, groups, deviations = self.smoothers.inputs, self.groups, self.deviations
        flat = Smoother(0, (np.inf,) * inputs.shape[1])
        even = Smoothers(inputs, {flat: list(range(deviations.shape[1]))})
        own, other = (
            x.predict(deviations, inputs, groups) + 1e-300 for x in (self.smoothers, even)
        )
        losses = (_laplace_loss(deviations, x).mean(axis=1) for x in (own, other))
        return Spread(even, deviations, self.shapes * own / other, groups), *losses

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        """Return σ at standardized queries, with shape (queries, outputs)."""
        return self.smoothers.predict(self.deviations, queries)

    def with_rows(
        self, queries: np.ndarray, groups: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return σ, and the effective number of rows in it. Each query leaves out its group."""
        scales, rows = np.empty((2, len(queries), self.deviations.shape[1]))
        inputs, step = self.smoothers.inputs, max(1, CHUNK_VALUES // len(self.groups))
        for smoother, columns in self.smoothers.columns.items():
            for some in (slice(start, start + step) for start in range(0, len(queries), step)):
                own = None if groups is None else groups[some]
                weights = smoother.weights(inputs, queries[some], self.groups, own)
                scales[some, columns] = weights @ self.deviations[:, columns]
                rows[some, columns] = 1 / np.einsum("ij,ij->i", weights, weights)[:, None]
        return scales, rows


def _laplace_loss(deviations: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return deviations / scales + np.log(scales)
