"""A value with its confidence interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

CONFIDENCE = 0.95
#: The standard errors from an estimate to an end of its interval.
Z = special.ndtri((1 + CONFIDENCE) / 2)
#: Numbers that differ by less than this share get no further digits for it.
_ROUND_OFF = 1e-9


@dataclass(frozen=True)
class Estimate:
    """A value with its 95 % interval. An end that the runs cannot bound is infinite."""

    value: float
    low: float
    high: float

    def __post_init__(self) -> None:
        for name, number in vars(self).items():
            object.__setattr__(self, name, float(number))

    def sqrt(self) -> "Estimate":
        return Estimate(*np.sqrt(np.maximum([self.value, self.low, self.high], 0)))

    def digits(self, limit: float | None = None) -> int:
        """Return the digits that tell its ends apart, and on which side of a limit each lies."""
        return digits_for([self.value, self.low, self.high], limit)

    def __format__(self, style: str) -> str:
        style = style or f".{self.digits()}g"
        value, low, high = (format(x, style) for x in (self.value, self.low, self.high))
        return f"{value} [{low}, {high}]"

    def __str__(self) -> str:
        return format(self)


def digits_for(numbers: ArrayLike, limit: float | None = None) -> int:
    """Return four, or the significant digits that show the numbers' range and a limit's side."""
    values, digits = np.asarray(numbers, float), 4
    if not len(values := values[np.isfinite(values)]):
        return digits
    size, width = np.abs(values).max(), np.ptp(values)
    if width > _ROUND_OFF * size:
        digits = max(digits, int(np.floor(np.log10(size)) - np.floor(np.log10(width / 3))) + 1)
    while limit is not None and digits < 12:
        if all(np.sign(float(f"{x:.{digits}g}") - limit) == np.sign(x - limit) for x in values):
            break
        digits += 1
    return digits


def are_equal(values: np.ndarray) -> bool:
    """Return whether the values differ by no more than round-off."""
    return bool(np.ptp(values) <= 1e-13 * np.abs(values).max())


def gaussian_extreme(count: int) -> float:
    """Return the standard deviations that a Gaussian sample's largest value seldom passes.

    It is the one-sided critical value of Grubbs's test, at 5 %.
    """
    if count < 3:
        return np.inf
    t = special.stdtrit(count - 2, 1 - (1 - CONFIDENCE) / count)
    return (count - 1) * t / np.sqrt(count * (count - 2 + t**2))


def estimate_mean(sample: np.ndarray, confidence: float = CONFIDENCE) -> Estimate:
    """Student's interval, with the end on the side of any skew pushed out (Johnson, 1978).

    The rows of a two-dimensional sample are dependent values, and count once.
    """
    sample = sample.reshape(len(sample), -1).mean(axis=1)
    count, value = len(sample), sample[0] + (sample - sample[0]).mean()
    deviation = (sample - value).std(ddof=1)
    if deviation == 0:
        return Estimate(value, value, value)
    error = max(deviation / np.sqrt(count), 4 * np.spacing(np.abs(sample).max()))
    skewness = np.mean(((sample - value) / deviation) ** 3)
    return Estimate(value, *mean_interval(value, error, skewness, count, confidence))


def mean_interval(
    value: Any, error: Any, skewness: Any, count: int, confidence: float = CONFIDENCE
) -> tuple[Any, Any]:
    """Return that interval from a mean and its standard error, or from arrays of them."""
    t = special.stdtrit(count - 1, (1 + confidence) / 2)
    shift = skewness * (2 * t**2 + 1) / (6 * np.sqrt(count))
    return value - (t - np.minimum(shift, 0)) * error, value + (t + np.maximum(shift, 0)) * error


def estimate_share(events: np.ndarray, confidence: float = CONFIDENCE) -> Estimate:
    """Return the share of true ``events``, with Clopper and Pearson's interval."""
    count, hits = len(events), int(events.sum())
    return Estimate(hits / count, *share_interval(hits, count, confidence))


def share_interval(hits: Any, count: int, confidence: float = CONFIDENCE) -> tuple[Any, Any]:
    """Return that interval from the number of events, or from an array of such numbers."""
    tail = (1 - confidence) / 2
    low = np.where(hits > 0, special.betaincinv(hits, count - hits + 1, tail), 0)
    return low, np.where(hits < count, special.betaincinv(hits + 1, count - hits, 1 - tail), 1)
