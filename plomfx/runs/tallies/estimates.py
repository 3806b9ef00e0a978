"""A statistic of each entry of an array, with the interval that a single output would get."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import stats

from plomfx.estimate import CONFIDENCE, mean_interval, share_interval


class Sample(Protocol):
    """Some runs' values at each entry, with the methods of a ``Sketch``."""

    @property
    def count(self) -> int: ...

    def mean_and_variance(self) -> tuple[np.ndarray, np.ndarray]: ...

    def central_moments(self, highest: int) -> np.ndarray: ...

    def ordered(self, ranks: np.ndarray) -> np.ndarray: ...


class Estimates(NamedTuple):
    """Values with their 95 % intervals. An end that the runs cannot bound is infinite."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean_and_std(sample: Sample) -> tuple[Estimates, Estimates]:
    """The variance is a mean of squared deviations, and its interval is at least a Gaussian's."""
    count, (mean, variance) = sample.count, sample.mean_and_variance()
    _, _, m2, m3, m4, _, m6 = sample.central_moments(6)
    unbiased = count / (count - 1)
    spread = np.sqrt(unbiased * (m4 - m2**2).clip(0))
    skew = _skewness(m6 - 3 * m4 * m2 + 2 * m2**3, spread, count)
    low, high = mean_interval(variance, unbiased * spread / np.sqrt(count), skew, count)
    tails = [(1 + CONFIDENCE) / 2, (1 - CONFIDENCE) / 2]
    least, most = (count - 1) / stats.chi2.ppf(tails, count - 1)
    ends = np.minimum(low, least * variance).clip(0), np.maximum(high, most * variance)
    std = Estimates(*np.sqrt([variance, *ends]))
    skew = _skewness(m3, np.sqrt(unbiased * m2), count)
    return Estimates(mean, *mean_interval(mean, std.value / np.sqrt(count), skew, count)), std


def quantile(sample: Sample, probability: float, missing: int = 0) -> Estimates:
    """Return the median-unbiased quantile. Its interval runs between two order statistics.

    The interval allows for a sketch's bins, and for any values in the ``missing`` runs.
    """
    count, ranks = sample.count, quantile_ranks(sample.count, probability, missing)
    place, ranks = ranks[0], np.floor(ranks).astype(int)
    values, lows, highs = sample.ordered(ranks.clip(0, count - 1))
    value = values[0] + (place - ranks[0]) * (values[1] - values[0])
    low = np.minimum(value, lows[2] if ranks[2] >= 0 else -np.inf)
    return Estimates(value, low, np.maximum(value, highs[3] if ranks[3] < count else np.inf))


def quantile_ranks(count: int, probability: float, missing: int) -> np.ndarray:
    """Return a quantile's rank from 0, the next whole one, and those of its interval's ends."""
    place = np.clip((count + 1 / 3) * probability - 2 / 3, 0, count - 1)
    first, last = stats.binom.interval(CONFIDENCE, count + missing, probability)
    return np.array([place, np.ceil(place), first - 1 - missing, last])


def share(hits: np.ndarray, count: int, missing: int = 0) -> Estimates:
    """Return the share of ``count`` runs. Its interval allows for either outcome in the others."""
    distinct, places = np.unique(hits.astype(np.int64), return_inverse=True)
    low, _ = share_interval(distinct, count + missing)
    _, high = share_interval(distinct + missing, count + missing)
    return Estimates(hits / count, low[places], high[places])


def _skewness(third_moment: np.ndarray, deviation: np.ndarray, count: int) -> np.ndarray:
    """No sample's is above √n, but that of round-off may be."""
    cube = deviation**3
    skewness = np.divide(third_moment, cube, out=np.zeros_like(cube), where=cube > 0)
    return skewness.clip(-np.sqrt(count), np.sqrt(count))
