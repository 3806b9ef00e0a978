"""Whether a row of numbers is a statistic of other rows, to the digits that it has."""

from decimal import Decimal

import numpy as np

#: A row with no known label is a summary if a specimen would agree so well less often than this.
_CHANCE = 1e-5


def statistics_of(block: np.ndarray) -> np.ndarray:
    """Return a row for each statistic. The third is the standard deviation."""
    count = np.isfinite(block).sum(axis=0)
    mean, deviation = np.nanmean(block, axis=0), np.nanstd(block, axis=0, ddof=1)
    low, *quartiles, high = np.nanpercentile(block, [0, 25, 50, 75, 100], axis=0)
    spreads = [deviation**2, deviation / count**0.5, deviation / mean, 100 * deviation / mean]
    return np.array(
        [
            *(mean, mean * count, deviation, np.nanstd(block, axis=0)),
            *(*spreads, count, low, *quartiles, high, high - low),
        ]
    )


def _rounding(row: np.ndarray) -> np.ndarray:
    """Return how far each number may be from what it was rounded from."""
    powers = [Decimal(repr(x)).normalize().as_tuple().exponent for x in row.tolist()]
    steps = np.array([10.0 ** min(p, 0) if isinstance(p, int) else np.nan for p in powers])
    return 0.51 * steps + 1e-9 * np.abs(row)


def agrees(row: np.ndarray, statistics: np.ndarray) -> bool:
    """Whether nearly all of a row's numbers are one statistic, of cells that may be rounded."""
    filled = np.isfinite(row)
    near = np.abs(statistics - row) <= _rounding(row) + 0.01 * statistics[2]
    return bool(filled.any() and near[:, filled].mean(axis=1).max() >= 0.9)


def is_beyond_chance(row: np.ndarray, block: np.ndarray) -> bool:
    """Whether a row is the mean, sum or deviation of a block, as no specimen would be.

    The centre of a planned design is its mean too, so a column that is planned tells nothing.
    """
    mean, deviation, rounding = np.nanmean(block, axis=0), np.nanstd(block, axis=0), _rounding(row)
    count, filled = np.isfinite(block).sum(axis=0), np.isfinite(row)
    statistics = np.array([mean, mean * count, deviation, deviation * np.sqrt(count / (count - 1))])
    if not (np.abs(statistics - row) <= rounding)[:, filled].all(axis=1).any():
        return False
    middle = (np.nanmin(block, axis=0) + np.nanmax(block, axis=0)) / 2
    is_measured = np.array([len(np.unique(x)) > 5 for x in block.T]) & (
        abs(middle - row) > rounding
    )
    return bool(np.prod(np.minimum(rounding / deviation, 1)[filled & is_measured]) < _CHANCE)


def chance_of_mean(row: np.ndarray, block: np.ndarray) -> float | None:
    """Return how often a specimen would be as near to a small group's mean or deviation as ``row``.

    Return None if the row is neither. A number midway between planned levels tells nothing.
    """
    mean, deviation = np.nanmean(block, axis=0), np.nanstd(block, axis=0, ddof=1)
    rounding, filled = _rounding(row), np.isfinite(row)
    if not (np.abs([mean - row, deviation - row]) <= rounding)[:, filled].all(axis=1).any():
        return None
    middle = (np.nanmin(block, axis=0) + np.nanmax(block, axis=0)) / 2
    # The mean of two replicates is always midway, but unlike a pending test it has an outcome.
    is_measured = (abs(middle - row) > rounding) | (len(block) == 2 and filled[-1])
    return float(np.prod(np.fmin(rounding / deviation, 1)[filled & is_measured]))
