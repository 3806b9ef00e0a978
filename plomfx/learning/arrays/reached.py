"""Statistics of curves that end, at each entry from the drawn curves that reach it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

#: An entry that a smaller share of the curves reach has no statistics.
LEAST_REACH = 0.05


@dataclass(frozen=True, eq=False)
class Reached:
    """Its methods are :class:`Conditional`'s. Each result has the shape (points, ...)."""

    #: With shape (points, draws, ...), and NaN beyond a curve's ends.
    draws: np.ndarray
    #: The share of the draws that reach each entry.
    reach: np.ndarray
    #: At each point, half of the 95 % intervals of the mean, in deviations, and of log std.
    doubts: np.ndarray

    def mean(self) -> np.ndarray:
        offsets = self.draws - (middle := self.quantile(0.5))[:, None]
        return middle + np.nansum(offsets, axis=1) / self._counts

    def std(self) -> np.ndarray:
        return np.sqrt(np.nansum((self.draws - self.mean()[:, None]) ** 2, axis=1) / self._counts)

    def quantile(self, probability: float) -> np.ndarray:
        ranks = np.nan_to_num(probability * (self._counts - 1))[:, None]
        below, above = (
            np.take_along_axis(self._ordered, f(ranks).astype(int), axis=1)[:, 0]
            for f in (np.floor, np.ceil)
        )
        return below + probability * (self._counts - 1) % 1 * (above - below)

    def exceedance(self, level: Any) -> np.ndarray:
        chances = (self.draws > level).sum(axis=1) / self._counts
        return np.where(np.isnan(level), np.nan, chances)

    def interval(self, statistic: str, *arguments: Any) -> list[np.ndarray]:
        """Fewer real runs reach an entry that fewer drawn ones do."""
        value, scale = getattr(self, statistic)(*arguments), np.sqrt(self.reach.clip(LEAST_REACH))
        shift, spread = (x.reshape(-1, *[1] * (value.ndim - 1)) / scale for x in self.doubts)
        if statistic == "std":
            return [value * np.exp(side * spread) for side in (-1, 1)]
        if statistic == "exceedance":
            score = special.ndtri(value.clip(0.5 / self._counts, 1 - 0.5 / self._counts))
            low, high = (special.ndtr(score + x * np.hypot(shift, score * spread)) for x in (-1, 1))
            return [np.minimum(low, value), np.maximum(high, value)]
        score = special.ndtri(arguments[0]) if arguments else 0
        half = self.std() * np.hypot(shift, score * spread)
        return [self._signed(value + side * half) for side in (-1, 1)]

    def whole_band(self, probability: float) -> list[np.ndarray]:
        """Widen the band of single entries about the median, until it holds whole curves."""
        low, middle, high = (self.quantile(0.5 + x * probability / 2) for x in (-1, 0, 1))
        # Where one side is all but flat, as under a ceiling, it would decide for all entries.
        sides = [np.maximum(x, (high - low) / 4)[:, None] for x in (middle - low, high - middle)]
        offsets = self.draws - middle[:, None]
        widths = np.where(offsets < 0, *sides)
        needed = np.divide(np.abs(offsets), widths, out=np.zeros(widths.shape), where=widths > 0)
        furthest = np.fmax.reduce(needed.reshape(*needed.shape[:2], -1), axis=2, initial=1)
        factor = np.quantile(furthest, probability, axis=1).reshape(-1, *[1] * (middle.ndim - 1))
        return [
            self._signed(middle + k * factor * x[:, 0]) for k, x in zip((-1, 1), sides, strict=True)
        ]

    def _signed(self, values: np.ndarray) -> np.ndarray:
        """Keep the sign that all draws have."""
        low = -np.inf if (self.draws < 0).any() else 0
        return values.clip(low, np.inf if (self.draws > 0).any() else 0)

    @cached_property
    def _ordered(self) -> np.ndarray:
        return np.sort(self.draws, axis=1)

    @cached_property
    def _counts(self) -> np.ndarray:
        counts = np.sum(~np.isnan(self.draws), axis=1)
        return np.where(counts >= LEAST_REACH * self.draws.shape[1], counts, np.nan)
