"""Statistics of a tail: a quantile, the mean beyond one, and the probability of a level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from plomfx.design.statistics.moments import Equivariant, Moment
from plomfx.design.statistics.statistic import Constraint, Statistic
from plomfx.estimate import CONFIDENCE, Estimate, estimate_mean, estimate_share


class _Count(Statistic):
    """A statistic that depends only on how many values lie on each side of some level."""

    is_robust = True

    def _with_failures(
        self, sample: np.ndarray, failed: np.ndarray, worst: int, confidence: float
    ) -> Estimate:
        sides = {s: self.estimate(np.where(failed, s * 1e300, sample), confidence) for s in (-1, 1)}
        value = sides[worst].value if worst else self.value(sample[~failed])
        ends = np.array([value, min(value, sides[-1].low), max(value, sides[1].high)])
        return Estimate(*np.where(np.abs(ends) > 1e200, np.copysign(np.inf, ends), ends))

    def _with_unseen(
        self, sample: np.ndarray, confidence: float, unseen: Sequence[float]
    ) -> Estimate:
        return self.estimate(sample, confidence)


@dataclass(frozen=True)
class _Tail(Equivariant):
    probability: float

    def __post_init__(self) -> None:
        if not 0 < self.probability < 1:
            raise ValueError(f"the probability must lie between 0 and 1 in {self}")

    def runs_to_bound(self, is_upper: bool) -> int:
        tail = 1 - self.probability if is_upper else self.probability
        return math.ceil(math.log((1 - CONFIDENCE) / 2) / math.log1p(-tail))


class quantile(_Tail, _Count):
    """The value that Y stays below with the given probability."""

    def value(self, sample: np.ndarray) -> float:
        return float(np.quantile(sample, self.probability, method="median_unbiased"))

    def estimate(self, sample: np.ndarray, confidence: float = CONFIDENCE) -> Estimate:
        """The interval runs between order statistics, and holds for any distribution."""
        ordered = np.concatenate([[-np.inf], np.sort(sample), [np.inf]])
        low, high = stats.binom.interval(confidence, len(sample), self.probability)
        value = self.value(sample)
        return Estimate(value, min(value, ordered[int(low)]), max(value, ordered[int(high) + 1]))


class cvar(_Tail, Moment):
    """The mean of Y beyond its quantile: above it, or below it for a probability under 0.5."""

    @property
    def side(self) -> int:
        """1 for the upper tail, and −1 for the lower."""
        return 1 if self.probability >= 0.5 else -1

    def about_side(self, worst: int) -> str:
        if worst == self.side:
            return ""
        own, other = ("highest", "lowest")[:: self.side]
        return (
            f"{self} is the mean of the {own} {100 * self._tail:.10g} % of {self.output}, which "
            f"are the favourable ones here. For the {other}, give a probability "
            f"{'below' if self.side > 0 else 'above'} 0.5."
        )

    @property
    def _tail(self) -> float:
        return min(self.probability, 1 - self.probability)

    def _nominal(self, sample: np.ndarray, confidence: float) -> Estimate:
        found = self._of_upper_tail(self.side * sample, confidence)
        return found if self.side > 0 else Estimate(-found.value, -found.high, -found.low)

    def _of_upper_tail(self, sample: np.ndarray, confidence: float) -> Estimate:
        """It is the mean of q + max(Y − q, 0) / (1 − p), and needs three values in the tail."""
        tail, probability = self._tail, max(self.probability, 1 - self.probability)
        threshold = np.quantile(sample, probability, method="inverted_cdf")
        estimate = estimate_mean(threshold + (sample - threshold).clip(0) / tail, confidence)
        if len(sample) * tail < 3:
            floor = quantile(self.output, probability).estimate(sample, confidence).low
            return Estimate(estimate.value, floor, np.inf)
        # Only the values in the tail tell how wide it is.
        t = special.stdtrit([len(sample) * tail - 1, len(sample) - 1], (1 + confidence) / 2)
        high = estimate.value + (estimate.high - estimate.value) * t[0] / t[1]
        # A tail of equal values does not show that nothing lies beyond it.
        return Estimate(estimate.value, estimate.low, high if sample.max() > threshold else np.inf)


@dataclass(frozen=True)
class exceedance(_Count):
    """P(Y > level)."""

    level: float
    range = (0, 1)

    def __post_init__(self) -> None:
        if not math.isfinite(self.level):
            raise ValueError(f"the level must be finite in {self}")

    def estimate(self, sample: np.ndarray, confidence: float = CONFIDENCE) -> Estimate:
        return estimate_share(sample > self.level, confidence)

    def of_constants(self, values: np.ndarray) -> np.ndarray:
        return 1.0 * (values > self.level)

    def of_family(self, location: np.ndarray, scale: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        needed = (self.level - location) / np.maximum(scale, 1e-150)
        return np.interp(needed, np.sort(shapes), np.linspace(1, 0, len(shapes)))

    def of_log_family(
        self, location: np.ndarray, scale: np.ndarray, shapes: np.ndarray
    ) -> np.ndarray:
        logged = exceedance(self.output, math.log(max(self.level, 1e-300)))
        return logged.of_family(location, scale, shapes)

    def at_risk(self, values: np.ndarray, risk: np.ndarray, worst: int) -> np.ndarray:
        """A failed run counts as the worse outcome."""
        return values + risk * ((worst > 0) - values)

    def terms(self, sample: np.ndarray) -> list[np.ndarray]:
        return [self.of_constants(sample)]

    def output_behind(self, value: float, sample: np.ndarray, worst: int) -> float:
        """It is the median of the runs on the worse side of the level, if there are any."""
        beyond = sample[(sample > self.level) == (worst > 0)]
        return float(np.median(beyond)) if len(beyond) else self.level

    def describe_behind(self, sample: np.ndarray, worst: int) -> str:
        side = f"{self.output} {'>' if worst > 0 else '<='} {self.level:.12g}"
        if count := np.sum((sample > self.level) == (worst > 0)):
            return (
                f"is the median of the {count:,} with {side}" if count > 1 else f"alone has {side}"
            )
        return f"comes nearest to {side}, which no run reaches"

    def limit_on_output(self, constraint: Constraint) -> Constraint:
        """P(Y > level) ≤ p says that the quantile at 1 − p is at most the level."""
        probability = round(min(max(1 - constraint.limit, 1e-12), 1 - 1e-12), 12)
        return Constraint(quantile(self.output, probability), self.level, constraint.is_upper)

    def level_of(self, constraint: Constraint) -> float:
        return self.level

    def with_level(self, constraint: Constraint, level: float) -> Constraint:
        return Constraint(exceedance(self.output, level), constraint.limit, constraint.is_upper)

    def half_width_at(self, constraint: Constraint, runs: int) -> float:
        allowed = constraint.limit if constraint.is_upper else 1 - constraint.limit
        most = stats.binom.ppf((1 - CONFIDENCE) / 2, runs, np.clip(allowed, 0, 1)) - 0.5
        return allowed - most / runs if most > 0 else np.inf

    def runs_to_confirm(self, constraint: Constraint, value: float, least: int) -> int:
        counts = np.unique(np.geomspace(least, 1e13, 3000).round())
        rate, limit = (x if constraint.is_upper else 1 - x for x in (value, constraint.limit))
        highs = special.betaincinv(rate * counts + 1, (1 - rate) * counts, (1 + CONFIDENCE) / 2)
        return int(counts[np.argmax(highs <= limit)])
