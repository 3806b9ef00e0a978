"""What every statistic can do, and a limit on one."""

import abc
import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from plomfx.design.statistics.tabulation import tabulated
from plomfx.estimate import CONFIDENCE, Estimate, are_equal, gaussian_extreme


@dataclass(frozen=True, eq=False)
class Statistic(abc.ABC):
    """A number that sums up one output. Comparing it with a limit makes a constraint.

    A subclass needs only ``estimate``. The other methods hold for any statistic as they are, and
    may be overridden by something faster or sharper.
    """

    output: str
    #: The values that it can take.
    range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    #: Whether a value counts the same however extreme it is, as it does in a quantile.
    is_robust: ClassVar[bool] = False
    #: Whether it is a rising function of the mean of one term, and needs no scatter to mean
    #: something. Only then do mirrored pairs and a cheap model's runs serve to verify it.
    is_average: ClassVar[bool] = False
    #: Whether adding a constant to the output moves it.
    shifts_with_output: ClassVar[bool] = True
    #: Whether it is in the unit of its output, as a mean is and a probability is not.
    has_output_unit: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        for base in cls.__bases__:
            if not issubclass(base, Statistic) or inspect.isabstract(base):
                continue
            if base.of_family is not Statistic.of_family and cls.estimate is not base.estimate:
                raise TypeError(
                    f"{cls.__name__} has an estimate of its own, but the search would still treat "
                    f"it as {base.__name__}; derive it from plomfx.design.Statistic instead"
                )

    @abc.abstractmethod
    def estimate(self, sample: np.ndarray, confidence: float = CONFIDENCE) -> Estimate:
        """Estimate it from two or more independent values of the output."""

    def value(self, sample: np.ndarray) -> float:
        """Return the estimate without its interval. A search calls this thousands of times."""
        return self._nominal(sample, CONFIDENCE).value

    def estimate_with_gaps(
        self, sample: np.ndarray, worst: int, confidence: float, unseen: Sequence[float] = ()
    ) -> Estimate:
        """As ``estimate``, where NaN stands for a run that failed, and so may have had any value.

        The value is that of the runs that succeeded, and the interval is unbounded wherever the
        others could move it. Unless ``worst`` is 0, the value of a probability or a quantile
        instead counts a failed run as extreme on that side. ``unseen`` are values that can occur,
        though the sample lacks them.
        """
        failed = np.isnan(sample).reshape(len(sample), -1).any(axis=1)
        if (~failed).sum() < 2:
            return Estimate(np.nan, *self.range)
        if failed.any():
            return self._with_failures(sample, failed, worst, confidence)
        return self._with_unseen(sample, confidence, unseen)

    def of_constants(self, values: np.ndarray) -> np.ndarray:
        """Return its value for outputs that do not scatter."""
        return np.array([self._of_law(np.full(16, x)) for x in values])

    def of_family(self, location: np.ndarray, scale: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """Return its value for μ + σ ε, where ε has zero mean and is one of ``shapes``."""
        return tabulated(lambda mu, sigma: self._of_law(mu + sigma * shapes), location, scale)

    def of_log_family(
        self, location: np.ndarray, scale: np.ndarray, shapes: np.ndarray
    ) -> np.ndarray:
        """Return its value for exp(μ + σ ε)."""
        return tabulated(
            lambda mu, sigma: self._of_law(np.exp(mu + sigma * shapes)), location, scale
        )

    def of_events(self, means: np.ndarray, low: float, high: float) -> np.ndarray:
        """Return its value for outputs with these means, that are either ``low`` or ``high``."""
        shares, levels = np.linspace(0, 1, 51), (np.arange(200) + 0.5) / 200
        values = [self._of_law(np.where(levels < share, high, low)) for share in shares]
        return np.interp((means - low) / (high - low), shares, values)

    def at_risk(self, values: np.ndarray, risk: np.ndarray, worst: int) -> np.ndarray:
        """Return what ``values`` become where runs fail with the chance ``risk``."""
        return values

    def terms(self, sample: np.ndarray) -> list[np.ndarray]:
        """Return the functions of the output whose means determine it, if there are such."""
        return []

    def of_means(self, *means: np.ndarray) -> np.ndarray:
        """Return its value from the mean of each of its ``terms``."""
        return means[0]

    def half_width_at(self, constraint: "Constraint", runs: int) -> float | None:
        """Return how far inside a limit the estimate from ``runs`` must lie to be confirmed.

        It is None unless that follows from the limit alone, whatever the output's law.
        """
        return None

    def runs_to_confirm(self, constraint: "Constraint", value: float, least: int) -> int | None:
        """Return the runs that would confirm a limit, if that follows from the value alone."""
        return None

    def level_of(self, constraint: "Constraint") -> float:
        """Return the number in a limit on it that has the output's unit."""
        return constraint.limit

    def with_level(self, constraint: "Constraint", level: float) -> "Constraint":
        """Return a limit on it, with another such number."""
        return Constraint(self, level, constraint.is_upper)

    def runs_to_bound(self, is_upper: bool) -> int | None:
        """Return the fewest runs that bound it on one side, if a number of runs is sure to."""
        return None

    def about_side(self, worst: int) -> str:
        """Return a sentence if it ignores the values on the side ``worst``, and otherwise ""."""
        return ""

    def output_behind(self, value: float, sample: np.ndarray, worst: int) -> float:
        """Return the output of a run that would stand for this ``value``, for a report to show."""
        return float(np.quantile(sample, 0.5 + 0.45 * worst))

    def describe_behind(self, sample: np.ndarray, worst: int) -> str:
        """Say what that run is, where the statistic is no place among the outputs."""
        return f"stands for {self}"

    def is_place(self, value: float, sample: np.ndarray) -> bool:
        """Return whether this ``value`` is a place among the outputs, as a quantile is."""
        return self.has_output_unit and self.output_behind(value, sample, 1) == value

    def limit_on_output(self, constraint: "Constraint") -> "Constraint":
        """Return an equivalent limit in the output's own unit, or else the same one."""
        return constraint

    def _of_law(self, values: np.ndarray) -> float:
        """Return its value for a law that the search supposes, or NaN if it has none there."""
        try:
            with np.errstate(all="ignore"):
                return self.value(values)
        except ArithmeticError:
            return np.nan

    def _nominal(self, sample: np.ndarray, confidence: float) -> Estimate:
        """Estimate it as if the sample showed the tails well. An end that is NaN bounds nothing."""
        found = self.estimate(sample.copy(), confidence)
        if not isinstance(found, Estimate) or found.low > found.high:
            raise ValueError(
                f"the estimate of {self} must be a plomfx.Estimate(value, low, high), "
                f"with low <= high, not {found!r}"
            )
        if math.isnan(found.value):
            return Estimate(np.nan, *self.range)
        least, most = self.range
        return Estimate(found.value, np.fmax(found.low, least), np.fmin(found.high, most))

    def _with_failures(
        self, sample: np.ndarray, failed: np.ndarray, worst: int, confidence: float
    ) -> Estimate:
        return Estimate(self.value(sample[~failed]), *self.range)

    def _with_unseen(
        self, sample: np.ndarray, confidence: float, unseen: Sequence[float]
    ) -> Estimate:
        """Allow for one more extreme value, since one may move it by any amount.

        Where a sample's extreme is too far out for Gaussian scatter, the runs may by luck hold too
        few such values. Equal values bound nothing, and neither do values that all count the same,
        such as excesses over a level that none reaches.
        """
        found, rows = self._nominal(sample, confidence), sample.reshape(len(sample), -1)
        is_blind = sample.ndim == 1 and found.low == found.high and not are_equal(sample)
        if is_blind or are_equal(np.append(sample, unseen)):
            return Estimate(found.value, *self.range)
        low, high, means = found.low, found.high, rows.mean(axis=1)
        extremes = [np.full(rows.shape[1], value) for value in unseen]
        for row in () if are_equal(means) else (means.argmin(), means.argmax()):
            if abs(means[row] - means.mean()) > gaussian_extreme(len(means)) * means.std(ddof=1):
                extremes.append(rows[row])
        for extreme in extremes:
            longer = np.vstack([rows, extreme]).reshape(-1, *sample.shape[1:])
            if (moved := self._nominal(longer, confidence)).value > found.value:
                high = max(high, moved.high)
            elif moved.value < found.value:
                low = min(low, moved.low)
        return Estimate(found.value, low, high)

    def __le__(self, limit: float) -> "Constraint":
        return Constraint(self, float(limit), is_upper=True)

    def __ge__(self, limit: float) -> "Constraint":
        return Constraint(self, float(limit), is_upper=False)

    __lt__, __gt__ = __le__, __ge__

    def __eq__(self, other: object) -> bool:
        """The text holds every parameter, also of a subclass that is not a dataclass."""
        return type(other) is type(self) and str(other) == str(self)

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, vars(self).values()))})"


@dataclass(frozen=True)
class Constraint:
    """``statistic <= limit``, or ``statistic >= limit``."""

    statistic: Statistic
    limit: float
    is_upper: bool

    def __post_init__(self) -> None:
        if not math.isfinite(self.limit):
            raise ValueError(f"the limit on {self.statistic} must be finite: {self.limit}")

    @property
    def sign(self) -> int:
        """The sign of ``statistic - limit`` when the constraint is violated."""
        return 1 if self.is_upper else -1

    def worst(self, estimate: Estimate) -> float:
        """Return the end of the interval on the side of violation."""
        return estimate.high if self.is_upper else estimate.low

    def holds(self, estimate: Estimate) -> bool | None:
        """Return the verdict of the whole interval, or None if the limit lies inside it."""
        verdicts = {self.sign * (end - self.limit) <= 0 for end in (estimate.low, estimate.high)}
        return verdicts.pop() if len(verdicts) == 1 else None

    def runs_needed(self, estimate: Estimate, runs: int, interpolated: bool = False) -> int | None:
        """Return about how many runs at the design would show that it holds, if any would.

        An ``interpolated`` interval does not tell what runs at the design would give.
        """
        slack = self.sign * (self.limit - estimate.value)
        if not slack > 0:
            return None
        if (known := self.statistic.runs_to_confirm(self, estimate.value, runs)) or interpolated:
            return known
        if np.isfinite(half_width := abs(self.worst(estimate) - estimate.value)):
            return math.ceil(runs * (half_width / slack) ** 2)
        least = self.statistic.runs_to_bound(self.is_upper)
        return least and max(least, runs + 1)

    def __bool__(self) -> bool:
        raise TypeError("write a two-sided limit as two constraints")

    def __str__(self) -> str:
        return f"{self.statistic} {'<=' if self.is_upper else '>='} {self.limit:.12g}"
