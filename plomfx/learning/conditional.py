"""Conditional statistics of the other columns, at given values of some."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from plomfx.estimate import Z
from plomfx.learning.supports import Supports
from plomfx.surrogates import Regression

#: Maps some queries, an output, its sorted shapes ε, their (queries, rows) weights and the number
#: of independent rows behind each query, to a result for each query.
Reducer = Callable[[slice, int, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Conditional:
    """What :meth:`plomfx.PLoM.given` returns.

    Each statistic is a DataFrame with a row for each query and a column for each other variable.
    Near a query, an output is μ + σ ε, where ε is a standardized residual of a nearby real row.
    """

    def __init__(
        self,
        regression: Regression,
        queries: pd.DataFrame,
        names: Sequence[Hashable],
        supports: Supports,
        rng: np.random.Generator,
    ) -> None:
        self._regression, self._supports = regression, supports
        self._queries, self._index = queries.to_numpy(float), queries.index
        self._names, self._rng = list(names), rng

    @property
    def from_learned_set(self) -> pd.Series:
        """Whether cross-validation preferred the learned set to the real rows, for each mean."""
        return pd.Series(self._regression.from_learned_set, self._names)

    @cached_property
    def extrapolation(self) -> pd.Series:
        """Whether each query lies outside the data's range, or in a gap between the rows."""
        rows = np.unique(self._regression.inputs, axis=0)
        queries = self._regression.standardize(self._queries)
        slack = 1e-9 + np.ptp(rows, axis=0) / len(rows)
        outside = (queries < rows.min(axis=0) - slack) | (queries > rows.max(axis=0) + slack)
        tree = KDTree(rows)
        spacing = tree.query(rows[:: 1 + len(rows) // 1000], [min(4, len(rows))])[0]
        isolated = tree.query(queries)[0] > 1.5 * np.quantile(spacing, 0.95) + 1e-9
        return pd.Series(outside.any(axis=1) | isolated, self._index, name="extrapolation")

    def mean(self) -> pd.DataFrame:
        return self._frame(self._location.clip(self._supports.low, self._supports.high))

    def std(self) -> pd.DataFrame:
        return self._frame(self._std(0))

    def quantile(self, probability: float) -> pd.DataFrame:
        return self._frame(self._quantile(probability, 0))

    def exceedance(self, level: float | Mapping[Hashable, float]) -> pd.DataFrame:
        """Return P(output > level), for one level or for a level by output name."""
        return self._exceedance(level, 0)

    def interval(
        self, statistic: str = "mean", *arguments: float
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the ends of a 95 % interval for "mean", "std", "quantile" or "exceedance".

        The width reflects the number of independent real rows, however many were learned.
        For example, ``low, high = given.interval("quantile", 0.9)``.
        """
        supports = self._supports
        ends: dict[str, Callable[[float], pd.DataFrame]] = {
            "mean": lambda z: self._frame(
                (self._location + z * self._mean_error).clip(supports.low, supports.high)
            ),
            "std": lambda z: self._frame(self._std(z)),
            "quantile": lambda z: self._frame(self._quantile(arguments[0], z)),
            "exceedance": lambda z: self._exceedance(arguments[0], z),
        }
        if statistic not in ends:
            raise ValueError(f"statistic must be one of {', '.join(ends)}, not {statistic!r}")
        if len(arguments) != (statistic in ("quantile", "exceedance")):
            raise ValueError(f"interval({statistic!r}) takes the arguments of {statistic}()")
        return ends[statistic](-Z), ends[statistic](Z)

    def band(
        self, probability: float = 0.9, *, simultaneous: bool = False
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the ends of a band that holds each output with this probability.

        With ``simultaneous``, it holds a whole row of outputs, such as a curve, instead.
        """
        _check_probability(probability)
        if not simultaneous:
            return self.quantile((1 - probability) / 2), self.quantile((1 + probability) / 2)
        shapes = self._regression.spread.shapes
        level = min(1, probability * (1 + 1 / (self._regression.groups.max() + 1)))
        below, above = np.abs(np.quantile(shapes, [0.1, 0.9], axis=0)) + 1e-12
        factor = np.quantile(np.maximum(-shapes / below, shapes / above).max(axis=1), level)
        low, high = (self._location + factor * side * self._scale for side in (-below, above))
        return self._frame(self._valid(low)), self._frame(self._valid(high))

    def density(self, name: Hashable, values: ArrayLike) -> pd.DataFrame:
        """Return one output's probability density, with a column for each of ``values``."""
        column, values = self._column(name), np.atleast_1d(np.asarray(values, dtype=float))
        shapes, width = self._regression.spread.shapes[:, column], self._widths[column]
        if not shapes.any():
            raise ValueError(f"{name!r} has no scatter, so it has no density")
        low, high = self._supports.low[column], self._supports.high[column]
        result = np.zeros((len(self._queries), len(values)))
        for some, columns, weights, _ in self._regression.shape_weights(self._queries):
            for query, row in enumerate(weights if column in columns else (), some.start):
                scale = self._scale[query, column]
                centres = (self._location[query, column] + scale * shapes).clip(low, high)
                # Mirror images at the bounds keep the whole mass inside them.
                mirrors = [2 * end - centres for end in (low, high) if np.isfinite(end)]
                for image in [centres, *mirrors]:
                    kernels = np.exp(-(((values[:, None] - image) / (scale * width)) ** 2) / 2)
                    result[query] += kernels @ row / (scale * width * np.sqrt(2 * np.pi))
        return pd.DataFrame(result * ((low <= values) & (values <= high)), self._index, values)

    def sample(self, count: int) -> pd.DataFrame:
        """Return ``count`` rows of outputs for each query, indexed by query and then by draw."""
        regression = self._regression
        uniforms = self._rng.random((len(self._queries), count))
        picks = np.empty(uniforms.shape, dtype=int)
        # One real row lends its residuals to all outputs, which keeps their dependence.
        widest = max(regression.spread.smoothers.columns.values(), key=len)
        for some, columns, weights, _ in self._regression.shape_weights(self._queries):
            for query, row in enumerate(weights if columns == widest else (), some.start):
                picks[query] = np.searchsorted(np.cumsum(row[:-1]), uniforms[query])
        shapes = regression.spread.shapes
        # Adding a little of two other rows makes new values and keeps the covariance.
        first, second = self._rng.integers(len(shapes), size=(2, *picks.shape))
        mix, centre = 0.5 * len(shapes) ** -0.2, shapes.mean(axis=0)
        noise = mix * (shapes[first] - shapes[second]) / np.sqrt(2)
        drawn = centre + np.sqrt(1 - mix**2) * (shapes[picks] - centre) + noise
        values = self._location[:, None] + self._scale[:, None] * drawn
        index = pd.MultiIndex.from_product([self._index, range(count)], names=["query", "draw"])
        return pd.DataFrame(self._valid(values.reshape(len(index), -1)), index, self._names)

    @cached_property
    def _location(self) -> np.ndarray:
        return self._regression.mean(self._queries)

    @cached_property
    def _scale(self) -> np.ndarray:
        return self._regression.scale(self._queries)

    @cached_property
    def _mean_error(self) -> np.ndarray:
        return self._regression.mean_error(self._queries)

    @cached_property
    def _widths(self) -> np.ndarray:
        shapes = self._regression.spread.shapes
        return 0.8 * shapes.std(axis=0) * len(shapes) ** -0.2

    def _std(self, z: float) -> np.ndarray:
        def reduce(
            _: slice, __: int, shapes: np.ndarray, weights: np.ndarray, rows: np.ndarray
        ) -> np.ndarray:
            second, fourth = weights @ shapes**2, weights @ shapes**4
            kurtosis = np.divide(fourth, second**2, out=np.ones_like(second), where=second > 0)
            return np.sqrt(second) * np.exp(z * np.sqrt((kurtosis - 1).clip(0) / (4 * rows)))

        return self._scale * self._reduce(reduce)

    def _quantile(self, probability: float, z: float) -> np.ndarray:
        _check_probability(probability)

        def at(shift: float) -> np.ndarray:
            def reduce(
                _: slice, __: int, shapes: np.ndarray, weights: np.ndarray, rows: np.ndarray
            ) -> np.ndarray:
                levels = _wilson(np.full(len(rows), probability), rows, shift)
                positions = np.cumsum(weights, axis=1) - weights / 2
                return np.array(
                    [np.interp(p, x, shapes) for p, x in zip(levels, positions, strict=True)]
                )

            return self._scale * self._reduce(reduce)

        offset = at(0)
        if z:
            offset += np.sign(z) * np.hypot(at(z) - offset, z * self._mean_error)
        return self._valid(self._location + offset)

    def _exceedance(self, level: float | Mapping[Hashable, float], z: float) -> pd.DataFrame:
        by_name = level if isinstance(level, Mapping) else dict.fromkeys(self._names, level)
        levels = np.zeros(len(self._names))
        levels[[self._column(name) for name in by_name]] = list(by_name.values())
        thresholds = self._supports.thresholds(levels, self._regression.outputs)

        def at(location: np.ndarray, shift: float) -> np.ndarray:
            def reduce(
                some: slice, k: int, shapes: np.ndarray, weights: np.ndarray, rows: np.ndarray
            ) -> np.ndarray:
                values = location[some, k, None] + self._scale[some, k, None] * shapes
                return _wilson(
                    (weights * (values > thresholds[k])).sum(axis=1).clip(0, 1), rows, shift
                )

            return self._reduce(reduce)

        chance = at(self._location, 0)
        if z:
            moved = at(self._location + z * self._mean_error, 0) - chance
            chance += np.sign(z) * np.hypot(moved, at(self._location, z) - chance)
        return self._frame(chance.clip(0, 1))[list(by_name)]

    def _reduce(self, reducer: Reducer) -> np.ndarray:
        result = np.empty((len(self._queries), len(self._names)))
        for some, columns, weights, rows in self._regression.shape_weights(self._queries):
            for k in columns:
                order = np.argsort(self._regression.spread.shapes[:, k])
                shapes = self._regression.spread.shapes[order, k]
                result[some, k] = reducer(some, k, shapes, weights[:, order], rows)
        return result

    def _valid(self, values: np.ndarray) -> np.ndarray:
        return self._supports.project(values, self._regression.outputs)

    def _frame(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, self._index, self._names)

    def _column(self, name: Hashable) -> int:
        if name not in self._names:
            raise ValueError(f"{name!r} is not one of the outputs: {self._names[:20]}")
        return self._names.index(name)


def _wilson(share: np.ndarray, count: np.ndarray, z: float) -> np.ndarray:
    """Return the end of Wilson's interval that is ``z`` standard errors from ``share``."""
    spread = z * np.sqrt(share * (1 - share) / count + (z / (2 * count)) ** 2)
    return (share + z**2 / (2 * count) + spread) / (1 + z**2 / count)


def _check_probability(probability: float) -> None:
    if not 0 < probability < 1:
        raise ValueError(f"a probability must lie between 0 and 1: {probability}")
