"""Statistics at each entry of an array, and a band that holds whole arrays.

The entries are taken in blocks, so the memory does not grow with the runs times the entries.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plomfx.estimate import share_interval
from plomfx.runs.tallies import estimates

_BLOCK_VALUES = 2**18
#: The simultaneous band follows the mean of this share of the runs, on each side.
_TAIL = 0.1
#: Where nearly all runs agree, it gets this share of the array's usual scatter instead.
_FLOOR = 0.02


@dataclass(frozen=True)
class _Ordered:
    """Sorted values with shape (runs, entries), as an exact ``estimates.Sample``."""

    values: np.ndarray

    @property
    def count(self) -> int:
        return len(self.values)

    def mean_and_variance(self) -> tuple[np.ndarray, np.ndarray]:
        return self.values.mean(axis=0), self.values.var(axis=0, ddof=1)

    def central_moments(self, highest: int) -> np.ndarray:
        deviations, terms = self.values - self.values.mean(axis=0), np.ones(self.values.shape)
        moments = np.empty((highest + 1, terms.shape[1]))
        for moment in moments:
            moment[:] = terms.mean(axis=0)
            terms *= deviations
        return moments

    def ordered(self, ranks: np.ndarray) -> np.ndarray:
        return np.array([self.values[ranks]] * 3)


def pointwise(values: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the runs that have each entry, and its statistics with shape (5, 3, entries).

    They are the mean, the standard deviation, the median and the ends of the central band, each
    with its interval. A quantile's allows for any value in the runs that lack the entry.
    """
    counts, found = np.zeros(values.shape[1], int), np.full((5, 3, values.shape[1]), np.nan)
    rests = np.full((2, values.shape[1]), np.nan)
    for entries, ordered in _groups(values, 1):
        counts[entries] = count = len(ordered)
        rests[:, entries] = _rests(ordered)
        for row, p in enumerate((0.5, (1 - level) / 2, (1 + level) / 2), 2):
            found[row][:, entries] = estimates.quantile(_Ordered(ordered), p, len(values) - count)
        if count == 1:
            found[0][:, entries] = ordered + np.array([0, -np.inf, np.inf])[:, None]
            continue
        # Sixth powers must neither overflow nor vanish, in any unit.
        middle, size = ordered[count // 2], ordered[-1] - ordered[0]
        scaled = _Ordered((ordered - middle) / np.where(size, size, 1))
        mean, std = estimates.mean_and_std(scaled)
        found[0][:, entries], found[1][:, entries] = middle + size * mean, size * std
    _allow_for_rare_departures(counts, found, *rests)
    return counts, found


def _rests(ordered: np.ndarray) -> np.ndarray:
    """Return a least or greatest value that most runs share, and how far the others leave it."""
    middle = ordered[len(ordered) // 2]
    leaving = np.count_nonzero(ordered != middle, axis=0)
    rests = (middle == ordered[0]) != (middle == ordered[-1])
    rests &= len(ordered) - leaving > 1
    return np.where(rests, [middle, (ordered - middle).sum(axis=0) / leaving.clip(1)], np.nan)


def _allow_for_rare_departures(
    counts: np.ndarray, found: np.ndarray, rests: np.ndarray, departures: np.ndarray
) -> None:
    """Widen the intervals of the mean and the standard deviation where all runs agree so far.

    That is, if some runs leave that same value at other entries, as at a contact. A share of
    runs too small to have been seen may then do so here, by as much as is usual there.
    """
    mean, std = found[:2]
    agree = (std[0] == 0) & np.isin(mean[0], rests)
    share = share_interval(0, counts[agree])[1]
    departures = departures[np.isin(rests, mean[0, agree])]
    for side, sign in ((1, -1), (2, 1)):
        if len(sizes := sign * departures[sign * departures > 0]):
            mean[side, agree] += sign * share * np.median(sizes)
            std[2, agree] = np.maximum(std[2, agree], np.sqrt(share) * np.median(sizes))


def runs_needed(level: float) -> int:
    """Return the fewest runs that bound a simultaneous band."""
    return max(math.ceil(round(level / (1 - level), 9)), 3)


def simultaneous(values: np.ndarray, level: float, std: np.ndarray) -> np.ndarray:
    """Return the (2, entries) edges between which a whole new run lies with probability ``level``.

    They are m − λ s₋ and m + λ s₊. At each entry, m is the median, and s₋ and s₊ are how far the
    means of the two tails lie from it. Each run has a least λ that holds it in the band of the
    other runs. The ⌈(n + 1) level⌉-th of those is the jackknife's conformal choice.
    """
    usual, scores = np.nan_to_num(std).mean(), np.full(len(values), np.nan)
    middles, sides = np.zeros(values.shape[1]), np.full((2, values.shape[1]), np.inf)
    for entries, ordered in _groups(values, runs_needed(level)):
        count, tail = len(ordered), math.ceil(_TAIL * len(ordered))
        middles[entries] = middle = ordered[[(count - 1) // 2, count // 2]].mean(axis=0)
        size = np.abs(middle)
        floor = _FLOOR * np.where(size, np.minimum(size, usual), usual) + 4 * np.spacing(size)
        ordered, own = ordered - middle, values[:, entries] - middle
        low, high = ordered[:tail].mean(axis=0), ordered[-tail:].mean(axis=0)
        sides[:, entries] = -low + floor, high + floor
        # The same three without each run in turn, whose place the next one in order takes.
        ranks = (count - 2) // 2, (count - 1) // 2
        centre = sum(np.where(ordered[k] < own, ordered[k], ordered[k + 1]) for k in ranks) / 2
        low = low + (ordered[tail] - own).clip(0) / tail
        high = high - (own - ordered[-tail - 1]).clip(0) / tail
        reach = np.abs(np.where(own > centre, high, low) - centre) + floor
        scores = np.fmax(scores, np.fmax.reduce(np.abs(own - centre) / reach, axis=1))
    scores = np.sort(scores[~np.isnan(scores)])
    rank = math.ceil(round((len(scores) + 1) * level, 9))
    factor = scores[rank - 1] if rank <= len(scores) else np.inf
    widths = np.multiply(factor, sides, out=sides, where=np.isfinite(sides))
    edges = middles + [[-1], [1]] * widths
    return np.where(np.isfinite(edges), edges.clip(*_furthest(values)), edges)


def _furthest(values: np.ndarray) -> tuple[float, float]:
    """Return how low and how high a band may go: as far beyond the runs' most extreme value as
    that is beyond their median extreme, and not past zero.

    Where narrow peaks move, λ is huge, so that the band holds one where no run had any.
    """
    lows, highs = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    low, high = np.nanmin(lows), np.nanmax(highs)
    least = low - (np.nanmedian(lows) - low) - _FLOOR * (high - low)
    most = high + (high - np.nanmedian(highs)) + _FLOOR * (high - low)
    return max(least, 0) if low >= 0 else least, min(most, 0) if high <= 0 else most


def _groups(values: np.ndarray, least: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield entries that the same number of runs have, at least ``least``, and their values."""
    width = max(_BLOCK_VALUES // len(values), 16)
    for first in range(0, values.shape[1], width):
        ordered = np.sort(values[:, first : first + width], axis=0)
        counts = np.count_nonzero(ordered == ordered, axis=0)
        for count in np.unique(counts[counts >= least]):
            own = np.flatnonzero(counts == count)
            yield first + own, ordered[:count].take(own, axis=1)
