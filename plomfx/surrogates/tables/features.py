"""What a surrogate sees of a table's inputs: logarithms, indicators, and no gaps."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from plomfx.columns import Factor, is_logarithmic
from plomfx.surrogates.observations import Standardizer, evenly_spaced

#: With more inputs than this, all keep their own scale, and a spectrum is cut to its components.
_FEW_INPUTS, _MOST_FEATURES = 30, 200
#: Logarithms stop at this share of the least positive value.
_FLOOR = 1e-4


@dataclass(frozen=True)
class Features:
    """Maps inputs, with factors as their codes, to standardized features. Gaps stay NaN."""

    factors: Mapping[int, Factor]
    is_logged: np.ndarray
    #: Where a logged input has zeros, a third of its least positive value is added to it.
    offsets: np.ndarray
    floors: np.ndarray
    standardize: Standardizer
    #: The principal axes that very many inputs are projected on.
    axes: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        factors: Mapping[int, Factor] | None = None,
        is_logged: np.ndarray | None = None,
    ) -> "Features":
        """``factors`` are by position. The data decide on logarithms, unless ``is_logged`` does."""
        factors, width = dict(factors or {}), inputs.shape[1]
        if is_logged is None:
            is_logged = np.zeros(width, bool)
            if width <= _MOST_FEATURES:
                is_logged[:] = [_spans_decades(column) for column in inputs.T]
        is_logged = is_logged & ~np.isin(np.arange(width), list(factors))
        least = np.min(inputs, axis=0, where=inputs > 0, initial=np.inf)
        offsets = np.where(is_logged & (inputs == 0).any(axis=0), least / 3, 0)
        plain = cls(factors, is_logged, offsets, _FLOOR * least, Standardizer.fit(inputs))
        values = plain._expanded(inputs)
        means = np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
        values = np.where(np.isnan(values), means, values)
        standardize = Standardizer.fit(values)
        # Two levels lie as far apart as two typical values of a number, however rare they are.
        standardize.scale[width - len(factors) :] = 0.7
        axes = _principal_axes(standardize(values)) if width > _FEW_INPUTS else None
        return dataclasses.replace(plain, standardize=standardize, axes=axes)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        values = self.unprojected(inputs)
        return values if self.axes is None else values @ self.axes

    def unprojected(self, inputs: np.ndarray) -> np.ndarray:
        return self.standardize(self._expanded(inputs))

    def _expanded(self, inputs: np.ndarray) -> np.ndarray:
        values, logged = np.array(inputs, dtype=float), self.is_logged
        values[:, logged] = np.log(
            np.maximum(values[:, logged] + self.offsets[logged], self.floors[logged])
        )
        flags = [factor.indicators(values[:, k]) for k, factor in self.factors.items()]
        return np.column_stack([np.delete(values, list(self.factors), axis=1), *flags])


def plausible_fills(values: np.ndarray, features: np.ndarray, count: int) -> np.ndarray:
    """Return (count, rows, columns) copies of ``values`` with each gap filled from a similar row.

    Rows are compared by the ``features`` that both have.
    """
    copies, is_known = np.repeat(values[None], count, axis=0), ~np.isnan(values)
    has = (~np.isnan(features)).astype(float)
    features = np.nan_to_num(features)
    squares = features**2
    for row in np.flatnonzero(~is_known.all(axis=1)):
        shared = has @ has[row]
        distances = squares @ has[row] + has @ squares[row] - 2 * features @ features[row]
        # A feature that the other row lacks counts as a typical difference.
        order = np.argsort(distances + 2 * (shared[row] - shared), kind="stable")
        gaps = np.flatnonzero(~is_known[row])
        usable = is_known[np.ix_(order, gaps)]
        ranks = np.arange(count)[:, None] % np.maximum(usable.sum(axis=0), 1)
        donors = np.take_along_axis(np.argsort(~usable, axis=0, kind="stable"), ranks, axis=0)
        copies[:, row, gaps] = np.nan_to_num(values[order[donors], gaps])
    return copies


def _spans_decades(column: np.ndarray) -> bool:
    """A series of doses may begin with zero."""
    if (column == 0).any():
        return not (column < 0).any() and is_logarithmic(column[column > 0], least_ratio=100)
    return is_logarithmic(column)


def _principal_axes(values: np.ndarray) -> np.ndarray | None:
    """Return the axes of inputs that are very many, or that vary in few directions."""
    rows = values[evenly_spaced(len(values), 500)]
    _, deviations, axes = np.linalg.svd(rows / np.sqrt(len(rows)), full_matrices=False)
    if not deviations[0]:
        return axes[:1].T
    shares = np.cumsum(deviations**2) / np.sum(deviations**2)
    if shares[min(_FEW_INPUTS, len(shares) // 3)] > 0.99:
        # What matters in a spectrum often lies in its lesser components, so each gets one size.
        count = min(_FEW_INPUTS, 1 + len(values) // 4, 1 + np.sum(shares < 1 - 1e-6))
        return axes[:count].T / deviations[:count]
    return axes[:_MOST_FEATURES].T / deviations[0] if values.shape[1] > _MOST_FEATURES else None
