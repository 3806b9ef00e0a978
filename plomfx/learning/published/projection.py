"""Between H and some of the data's columns: their values, their derivatives, and back again."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plomfx.learning.published.fitted import PublishedFit

#: A direction of H that moves the columns by less than this share of the strongest is not seen.
_UNSEEN = 1e-7
#: One below this share shows only noise, if it puts the measurements this many deviations out.
_FAINT, _IMPLAUSIBLE = 0.01, 10.0
_GAP_SWEEPS = 30


@dataclass(frozen=True)
class Columns:
    """Cells as a function of η: x̄ + η V of 7.27, or its exponential for a positive column."""

    mean: np.ndarray
    #: V, with shape (ν, columns).
    loadings: np.ndarray
    logged: np.ndarray
    #: A pull grows no further once a logarithm passes this. Else exp(−λ·h) could outgrow the
    #: kernels' tails, and a larger mean or variance of a positive column would have no solution.
    ceiling: np.ndarray

    @classmethod
    def of(cls, fit: PublishedFit, positions: np.ndarray | slice = slice(None)) -> Self:
        reduction, logged = fit.reduction, fit.dataset.logarithmic[positions]
        logarithms = reduction.data[:, positions][:, logged]
        ceiling = logarithms.max(axis=0) + logarithms.std(axis=0)
        return cls(reduction.mean[positions], reduction.loadings(positions), logged, ceiling)

    def cells(self, points: np.ndarray, for_pull: bool = False) -> np.ndarray:
        cells = points @ self.loadings + self.mean
        logarithms = np.minimum(cells[:, self.logged], self.ceiling if for_pull else 700)
        cells[:, self.logged] = np.exp(logarithms)
        return cells

    def chain_rule(self, cells: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
        """Turn derivatives by the cells into derivatives by η."""
        if self.logged.any():
            derivatives = derivatives * np.where(self.logged, cells, 1)
        return derivatives @ self.loadings.T


@dataclass(frozen=True)
class Projection:
    """The least-squares η of measured cells, with each column in units of its range.

    The columns may leave some directions of H open. Soize's projection sets those to zero, which
    a target would then enforce. Here they are left out, and so stay free.
    """

    mean: np.ndarray
    scale: np.ndarray
    #: The directions that are kept, with shape (ν, count). If all are, these are H's own axes.
    axes: np.ndarray
    #: What a step along each does to the scaled columns, with shape (count, columns).
    effects: np.ndarray

    @classmethod
    def of(cls, fit: PublishedFit, positions: np.ndarray, measured: np.ndarray) -> Self:
        """``measured`` has rows of those columns, or of their logarithms, and may have gaps."""
        columns, ranges = Columns.of(fit, positions), np.ptp(fit.reduction.data[:, positions], 0)
        scale = np.where(ranges > 0, ranges, np.inf)
        axes, sizes, shapes = np.linalg.svd(columns.loadings / scale, full_matrices=False)
        along = np.nan_to_num((measured - columns.mean) / scale) @ shapes.T
        is_noise = np.sqrt((along**2).mean(axis=0)) > _IMPLAUSIBLE * sizes
        is_kept = sizes > sizes[0] * np.where(is_noise, _FAINT, _UNSEEN)
        if not is_kept.any():
            raise ValueError("the columns with a target are constant in the data")
        axes = np.eye(len(axes)) if is_kept.sum() == len(axes) else axes[:, is_kept]
        return cls(columns.mean, scale, axes, axes.T @ columns.loadings / scale)

    @property
    def coordinates(self) -> Columns:
        """The kept directions, as if they were columns."""
        count = self.axes.shape[1]
        return Columns(np.zeros(count), self.axes, np.zeros(count, bool), np.zeros(0))

    @cached_property
    def inverse(self) -> np.ndarray:
        """The matrix that takes complete rows, less their mean, to the ``coordinates``."""
        return np.linalg.pinv(self.effects) / self.scale[:, None]

    def complete(self, measured: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the ``coordinates`` of rows with gaps.

        What a row's gaps leave open is drawn from the normal law that fits all the rows, in which
        the prior counts as one row. The draws and that law are updated in turn.
        """
        scaled, unit = (measured - self.mean) / self.scale, np.eye(self.axes.shape[1])
        points, open_parts = np.nan_to_num(measured - self.mean) @ self.inverse, {}
        # Nothing is read from a direction that is much fainter than any in a whole row.
        faintest = 0.1 / np.linalg.norm(self.inverse * self.scale[:, None], 2)
        for row in np.flatnonzero(np.isnan(measured).any(axis=1)):
            seen = ~np.isnan(measured[row])
            axes, sizes, shapes = np.linalg.svd(self.effects[:, seen], full_matrices=False)
            is_read = sizes > faintest
            points[row] = axes[:, is_read] @ (shapes[is_read] @ scaled[row, seen] / sizes[is_read])
            if is_read.sum() < len(unit):
                open_parts[row] = unit - axes[:, is_read] @ axes[:, is_read].T
        rows, free = list(open_parts), np.array(list(open_parts.values()))
        for _ in range(_GAP_SWEEPS if rows else 0):
            mean = points.sum(axis=0) / (len(points) + 1)
            offsets = points - mean
            precision = np.linalg.inv((unit + offsets.T @ offsets) / (len(points) + 1))
            noise = rng.standard_normal((len(rows), len(unit))) @ np.linalg.cholesky(precision).T
            forces = free @ (noise - offsets[rows] @ precision)[..., None]
            points[rows] += np.linalg.solve(free @ precision @ free + unit - free, forces)[..., 0]
        return points
