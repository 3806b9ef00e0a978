"""The laws of outputs at points, in the user's units. Every statistic is read from these."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plomfx.surrogates.tables.mixture import Mixture

#: Moments of whole numbers are summed over this many values to either side of the mean.
_SUMMED = 32
#: The probabilities whose quantiles give the CRPS.
_LEVELS = (np.arange(100) + 0.5) / 100


@dataclass(frozen=True)
class Scatter:
    """The continuous part of some laws, and how well the rows determine it."""

    mixture: Mixture
    #: All these have shape (laws, 1). Whether the mixture is the law of the logarithm.
    is_logged: np.ndarray
    #: The standard error of the mixture's position.
    error: np.ndarray
    #: The independent rows behind its shape.
    rows: np.ndarray
    #: The share of its variance over ``rows`` that is the further variance of its mean.
    sampled: np.ndarray
    #: The standard deviation that the real rows show, if smoothing has made the mixture's differ.
    real_std: np.ndarray | None = None

    @classmethod
    def normal(cls, count: int, mean: float, std: float, is_logged: bool, rows: float) -> "Scatter":
        ones = np.ones((count, 1))
        mixture = Mixture.of(ones, mean * ones, std * ones)
        return cls(mixture, is_logged & (ones > 0), 0 * ones, rows * ones, ones)


@dataclass(frozen=True)
class Law:
    """Each row is a law: point masses, and a ``Scatter`` with the rest of the probability.

    Arguments and results have a row for each law, and any number of columns.
    """

    scatter: Scatter
    #: The point masses' values in rising order, and their probabilities, as (laws, atoms).
    atoms: np.ndarray
    shares: np.ndarray
    #: All these have shape (laws, 1). Whether the scatter is rounded to whole numbers.
    is_whole: np.ndarray
    low: np.ndarray
    high: np.ndarray
    #: The independent rows behind the point masses, if they are not the scatter's.
    mass_rows: np.ndarray | None = None
    #: The scatter is moved by this many standard errors.
    shift: float = 0

    @classmethod
    def certain(cls, values: np.ndarray) -> "Law":
        values = values.reshape(-1, 1)
        ones, scatter = np.ones_like(values), Scatter.normal(len(values), 0, 1, False, 1e30)
        return cls(scatter, values, ones, ones < 0, -np.inf * ones, np.inf * ones)

    def take(self, rows: slice) -> "Law":
        def taken(whole: Any) -> Any:
            if not isinstance(whole, Law | Scatter | Mixture):
                return np.ascontiguousarray(whole[rows]) if np.ndim(whole) else whole
            return type(whole)(*(taken(getattr(whole, x.name)) for x in dataclasses.fields(whole)))

        return taken(self)

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The (laws, 1) means and standard deviations."""
        is_logged = self.scatter.is_logged[:, 0]
        mean, variance = self._mixture.moments()
        if is_logged.any():
            mean, variance = np.where(
                is_logged, self._mixture.moments_of_exponential(), [mean, variance]
            )
        if (is_narrow := self.is_whole[:, 0] & (variance < (_SUMMED / 8) ** 2)).any():
            centre, steps = np.rint(mean), np.arange(-_SUMMED, _SUMMED + 1)
            tails = self._tail(centre[:, None] + steps[:-1])
            masses = -np.diff(tails, prepend=1, append=0)
            summed = centre + masses @ steps, masses @ steps**2 - (masses @ steps) ** 2
            mean, variance = np.where(is_narrow, summed, [mean, variance])
        means = np.column_stack([self.atoms, mean])
        weights = np.hstack([self.shares, self.rest])
        mean = (weights * means).sum(axis=1, keepdims=True)
        between = (weights * np.where(weights > 0, means - mean, 0) ** 2).sum(axis=1, keepdims=True)
        return mean, np.sqrt(between + self.rest * variance.clip(0)[:, None])

    def exceedance(self, levels: np.ndarray) -> np.ndarray:
        """Return P(Y > level)."""
        above = (self.shares[:, None] * (self.atoms[:, None] > levels[..., None])).sum(axis=2)
        return (above + self.rest * self._tail(levels)).clip(0, 1)

    def quantile(self, probabilities: np.ndarray) -> np.ndarray:
        probabilities = np.broadcast_to(probabilities, (len(self.low), probabilities.shape[1]))
        ends = np.cumsum(self.shares, axis=1) + self.rest * (1 - self._tail(self.atoms))
        passed = np.zeros(probabilities.shape)
        for end, share in zip(ends.T[..., None], self.shares.T[..., None], strict=True):
            passed += share * (probabilities > end)
        own = ((probabilities - passed) / np.maximum(self.rest, 1e-300)).clip(0, 1)
        values = self.restore(self._mixture.quantile(own))
        for atom, end, share in zip(
            *(x.T[..., None] for x in (self.atoms, ends, self.shares)), strict=True
        ):
            is_reached = (probabilities > end - share - 1e-12) & (share > 0)
            values = np.where(
                is_reached & ((probabilities <= end) | (self.rest == 0)), atom, values
            )
        return values

    def masses(self, values: np.ndarray) -> np.ndarray:
        """Return the point mass at each of some values."""
        return (self.shares[:, None] * (self.atoms[:, None] == values[:, None])).sum(axis=2)

    def mean_end(self, means: np.ndarray, z: float) -> np.ndarray:
        """Return the end of the mean's interval that is ``z`` standard errors from ``means``.

        This and the next three add two errors in squares: the scatter's position's, and that of a
        sample of ``scatter.rows`` rows.
        """
        (mean, std), scatter = self.moments, self.scatter
        moved = self._shifted(z).moments[0] - mean
        sampled = z * std * np.sqrt(scatter.sampled / scatter.rows)
        if self.atoms.size:
            # A class that was seldom seen nearby may well be more likely than it seems.
            furthest = self.atoms.max(axis=1) if z > 0 else self.atoms.min(axis=1)
            rows = scatter.rows if self.mass_rows is None else self.mass_rows
            unseen = (np.sign(z) * (furthest[:, None] - mean)).clip(0) * z**2 / (rows + z**2)
            sampled = np.hypot(sampled, unseen * (std > 0) * self.shares.any(axis=1, keepdims=True))
        ends = (means + np.sign(z) * np.hypot(moved, sampled)).clip(self.low, self.high)
        return np.maximum(ends, means) if z > 0 else np.minimum(ends, means)

    def outermost(self, end: Callable[["Law"], np.ndarray], z: float) -> np.ndarray:
        """Return an interval's ``end``, which also holds for the spread that the real rows show."""
        mixture, real_std = self.scatter.mixture, self.scatter.real_std
        if not z or real_std is None:
            return end(self)
        means, variances = (x[:, None] for x in mixture.moments())
        ratios = (real_std / np.sqrt(variances + 1e-300)).clip(1e-3, 1e3)
        centres, widths = means + ratios * (mixture.centres - means), ratios * mixture.widths
        mixture = dataclasses.replace(mixture, centres=centres, widths=widths)
        other = dataclasses.replace(
            self, scatter=dataclasses.replace(self.scatter, mixture=mixture)
        )
        return (np.maximum if z > 0 else np.minimum)(end(self), end(other))

    def std_end(self, z: float) -> np.ndarray:
        """A normal law has a kurtosis of 3, and the others' is read from their quantiles."""
        mean, std = self.moments
        squares = ((self.quantile(_LEVELS[None]) - mean) / np.where(std > 0, std, 1)) ** 2
        kurtosis = np.maximum(3, np.mean(squares**2, axis=1, keepdims=True) / 0.92)
        surface = (self._shifted(1).moments[0] - mean) ** 2 / np.where(std > 0, std**2, 1)
        end = std * np.exp(z * np.sqrt((kurtosis - 1) / (4 * self.scatter.rows)))
        return end if z > 0 else end * np.sqrt((1 - surface).clip(0))

    def quantile_end(self, probability: float, z: float) -> np.ndarray:
        level = np.full_like(self.low, probability)
        quantile = self.quantile(level)
        if not z:
            return quantile
        moved = self._shifted(z).quantile(level) - quantile
        sampled = self.quantile(_wilson(level, self.scatter.rows, z)) - quantile
        ends = quantile + np.sign(z) * np.hypot(moved, sampled)
        ends = np.where(self.is_whole, np.rint(ends), ends).clip(self.low, self.high)
        return np.where(self.rest > 0, ends, quantile + sampled)

    def exceedance_end(self, levels: np.ndarray, z: float) -> np.ndarray:
        chance = self.exceedance(levels)
        if not z:
            return chance
        moved = self._shifted(z).exceedance(levels) - chance
        sampled = _wilson(chance, self.scatter.rows, z) - chance
        return (chance + np.sign(z) * np.hypot(moved, sampled)).clip(0, 1)

    def density(self, values: np.ndarray) -> np.ndarray:
        """Leave out the point masses, and spread each whole number's over its unit interval."""
        values = np.broadcast_to(values, (len(self.low), values.shape[1]))
        slopes = np.where(self.scatter.is_logged, np.where(values > 0, values, np.inf), 1)
        densities = self._mixture.density(self._transformed(values)) / slopes
        if self.is_whole.any():
            masses = self._tail(np.rint(values) - 1) - self._tail(np.rint(values))
            densities = np.where(self.is_whole, masses, densities)
        return self.rest * densities

    def crps(self, values: np.ndarray) -> np.ndarray:
        """Return ∫ (F(y) − 1[y ≥ value])² dy, as twice the mean pinball loss of the quantiles."""
        misses = values - self.quantile(_LEVELS[None])
        return 2 * np.mean(misses * (_LEVELS - (misses < 0)), axis=1, keepdims=True)

    def stretched(self, factor: float) -> np.ndarray:
        """Return the scatter's 10 and 90 % quantiles, this many times as far from its median."""
        quantiles = self._mixture.quantile(np.tile([0.5, 0.1, 0.9], (len(self.low), 1)))
        ends = self.restore(quantiles[:, :1] + factor * (quantiles[:, 1:] - quantiles[:, :1]))
        return np.where(self.rest > 0.01, ends, np.nan)

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Return the valid outputs that correspond to values of the mixture."""
        values = np.where(self.scatter.is_logged, np.exp(values.clip(-700, 200)), values)
        return np.where(self.is_whole, np.rint(values) + 0.0, values).clip(self.low, self.high)

    @cached_property
    def rest(self) -> np.ndarray:
        """The probability of the scatter."""
        rest = 1 - self.shares.sum(axis=1, keepdims=True)
        return np.where(rest > 1e-12, rest, 0)

    @cached_property
    def _mixture(self) -> Mixture:
        low, high = self.low - self.is_whole / 2, self.high + self.is_whole / 2
        shift = self.shift * self.scatter.error
        return self.scatter.mixture.within(self._transformed(low), self._transformed(high), shift)

    def _shifted(self, errors: float) -> "Law":
        return dataclasses.replace(self, shift=errors)

    def _tail(self, levels: np.ndarray) -> np.ndarray:
        levels = np.where(self.is_whole, np.floor(levels) + 0.5, levels)
        return self._mixture.exceedance(self._transformed(levels))

    def _transformed(self, values: np.ndarray) -> np.ndarray:
        logarithms = np.log(values, out=np.full(values.shape, -np.inf), where=values > 0)
        return np.where(self.scatter.is_logged, logarithms, values)


def _wilson(share: np.ndarray, count: np.ndarray, z: float) -> np.ndarray:
    """Return the end of Wilson's interval that is ``z`` standard errors from ``share``."""
    spread = z * np.sqrt(share * (1 - share) / count + (z / (2 * count)) ** 2)
    return (share + z**2 / (2 * count) + spread) / (1 + z**2 / count)
