"""One part of an array as μ(x) + σ(x) ε, in which ε is a whole row."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from plomfx.learning.curves.trend import Forecast, Trend, holds_groups_out
from plomfx.surrogates import LocalScale, TableRows


@dataclass(frozen=True)
class Part:
    """σ is the trend's own deviation of a new row, times a factor that held-out rows give."""

    trend: Trend
    spread: LocalScale
    #: What turns the spread into the factor, for each column.
    factors: np.ndarray
    #: ε of each row, from the others' trend. Each column has a mean square of 1, or of 0.
    shapes: np.ndarray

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
        shapes = trend.held_out(rows).standardized(values)
        spread = LocalScale.fit(features, shapes, groups)
        shapes /= spread.at(features, groups)[0]
        sizes = np.sqrt(np.einsum("ij,ij->j", shapes, shapes) / len(shapes))
        shapes /= np.where(sizes > 0, sizes, 1)
        # New rows miss by more than those that chose the settings, and few rows show σ poorly.
        count = groups.max() + 1
        optimism = 1 + (min(features.shape[1], 20) + 3) / (2 * len(rows))
        optimism *= stats.t.ppf(0.95, count - 1) / stats.norm.ppf(0.95)
        return cls(trend, spread, sizes * optimism, shapes)

    def at(self, features: np.ndarray, groups: np.ndarray) -> Forecast:
        return self._calibrated(self.trend.forecast(features, groups), features, None)

    def held_out(self, rows: TableRows) -> Forecast:
        spread = self.spread
        return self._calibrated(self.trend.held_out(rows), spread.features, spread.groups)

    def _calibrated(
        self, forecast: Forecast, features: np.ndarray, groups: np.ndarray | None
    ) -> Forecast:
        factors = self.spread.at(features, groups)[0] * self.factors
        return Forecast(forecast.means, forecast.deviations * factors, forecast.errors * factors)


def held_together(rows: TableRows) -> np.ndarray:
    return rows.held_together(True) if holds_groups_out(rows) else np.arange(len(rows))
