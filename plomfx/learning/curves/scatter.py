"""One part of an array as μ(x) + σ(x) ε, in which ε is a whole row."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from plomfx.learning.curves.trend import Forecast, Trend, holds_groups_out
from plomfx.surrogates import LocalScale, Standardizer, TableRows, clearly_lower, evenly_spaced

_LEAST_ENTRIES, _JUDGED_ENTRIES, _FURTHEST = 30, 500, 2.5
_MOST_GROWTH = 1.5


@dataclass(frozen=True)
class Part:
    """σ is the trend's own deviation of a new row, times a factor that held-out rows give."""

    trend: Trend
    spread: LocalScale
    level: "LevelScale | None"
    #: What turns the spread into the factor, for each column.
    factors: np.ndarray
    #: ε of each row, from the others' trend. Each column has a mean square of 1, or of 0.
    shapes: np.ndarray
    #: For each column, the σ at which its largest ε gives a miss larger than any that was seen.
    ceilings: np.ndarray

    @classmethod
    def fit(
        cls,
        rows: TableRows,
        features: np.ndarray,
        values: np.ndarray,
        scales: np.ndarray,
        method: str,
        is_curve: bool,
    ) -> "Part":
        trend, groups = (
            Trend.fit(rows, features, values, scales, method, is_curve),
            held_together(rows),
        )
        held = trend.held_out(rows)
        shapes = held.standardized(values)
        largest = (np.abs(values - held.means).max(axis=0) / scales).max() * scales
        if level := LevelScale.find(held.means, values, shapes, groups):
            shapes /= level.at(held.means)
        del held
        spread = LocalScale.fit(features, shapes, groups)
        shapes /= spread.at(features, groups)[0]
        sizes = np.sqrt(np.einsum("ij,ij->j", shapes, shapes) / len(shapes))
        shapes /= np.where(sizes > 0, sizes, 1)
        # New rows miss by more than those that chose the settings, and few rows show σ poorly.
        count = groups.max() + 1
        optimism = 1 + (min(features.shape[1], 20) + 3) / (2 * len(rows))
        optimism *= stats.t.ppf(0.95, count - 1) / stats.norm.ppf(0.95)
        ceilings = _MOST_GROWTH * optimism * largest / np.abs(shapes).max(axis=0).clip(1)
        return cls(trend, spread, level, sizes * optimism, shapes, ceilings)

    def at(self, features: np.ndarray, groups: np.ndarray) -> Forecast:
        return self._calibrated(self.trend.forecast(features, groups), features, None)

    def held_out(self, rows: TableRows) -> Forecast:
        spread = self.spread
        return self._calibrated(self.trend.held_out(rows), spread.features, spread.groups)

    def _calibrated(
        self, forecast: Forecast, features: np.ndarray, groups: np.ndarray | None
    ) -> Forecast:
        factors = self.spread.at(features, groups)[0] * self.factors
        if self.level:
            factors *= self.level.at(forecast.means)
        # An entry that few rows disturb has wild ε. The trend's own doubt may pass the ceiling.
        factors = np.minimum(factors, (self.ceilings / (forecast.deviations + 1e-300)).clip(1))
        return Forecast(forecast.means, forecast.deviations * factors, forecast.errors * factors)


@dataclass(frozen=True)
class LevelScale:
    """σ ∝ exp(a z + b |z|), with z an entry's standardized mean: it scatters where a spot is."""

    standardize: Standardizer
    slopes: np.ndarray

    @classmethod
    def find(
        cls, means: np.ndarray, values: np.ndarray, shapes: np.ndarray, groups: np.ndarray
    ) -> "LevelScale | None":
        """Fit it to all entries at once by Laplace's likelihood, if that clearly gains."""
        if means.shape[1] < _LEAST_ENTRIES:
            return None
        some, slopes = evenly_spaced(means.shape[1], _JUDGED_ENTRIES), np.zeros(2)
        terms = _terms(_levels(means[:, some], values[:, some])(means[:, some]))
        terms -= terms.mean(axis=0)
        sizes, inverse = np.abs(shapes[:, some]) + 1e-9, np.linalg.pinv(terms.reshape(-1, 2))

        def relative(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            scales = np.exp(terms @ slopes)
            scales *= (sizes / scales).mean(axis=0)
            return sizes / scales, np.bincount(groups, (sizes / scales + np.log(scales)).mean(1))

        for _ in range(6):
            slopes += (inverse @ (relative(slopes)[0].ravel() - 1)).clip(-0.3, 0.3)
        is_better = clearly_lower(relative(slopes)[1], relative(0 * slopes)[1], errors=3)
        return cls(_levels(means, values), slopes) if is_better else None

    def at(self, means: np.ndarray) -> np.ndarray:
        return np.exp(_terms(self.standardize(means)) @ self.slopes)


def _levels(means: np.ndarray, values: np.ndarray) -> Standardizer:
    """Return what turns held-out means into z, in units no smaller than their misses.

    Such a mean moves a little against its own row. With no trend, z would be that row's ε.
    """
    standardize = Standardizer.fit(means)
    return replace(standardize, scale=np.maximum(standardize.scale, (values - means).std(axis=0)))


def _terms(levels: np.ndarray) -> np.ndarray:
    return np.stack([levels, np.abs(levels)], axis=-1).clip(-_FURTHEST, _FURTHEST)


def held_together(rows: TableRows) -> np.ndarray:
    return rows.held_together(True) if holds_groups_out(rows) else np.arange(len(rows))
