"""What every surrogate can do."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from plomfx.surrogates.observations import Observations, shuffled_groups
from plomfx.surrogates.selection import Smoothers

#: The position of one output in a table, or of several that share a surrogate.
Columns = int | list[int]
#: Maps queries to what the mean may be off by there, with shape (queries, draws).
ErrorDraws = Callable[[np.ndarray], np.ndarray]

_FOLDS, _DRAWS = 10, 50


@dataclass(frozen=True)
class Surrogate(abc.ABC):
    """The mean of an output as a function of the inputs, in standardized units.

    A subclass needs only ``fit`` and ``mean``. The other methods work by fitting it again, and may
    be overridden by something faster. None of them may depend on unseeded random numbers.
    """

    rows: Observations
    #: To take an output from another surrogate, it must be better by this many standard errors.
    required_lead: ClassVar[float] = 1
    #: Whether ``refit`` and ``mean`` also work on several outputs at once.
    takes_many_outputs: ClassVar[bool] = False
    #: Whether ``error`` rests on a model of the noise, and so misses where rows scatter more.
    models_noise: ClassVar[bool] = False

    @classmethod
    @abc.abstractmethod
    def fit(cls, rows: Observations) -> Self:
        """Fit rows with one output."""

    @abc.abstractmethod
    def mean(self, queries: np.ndarray) -> np.ndarray:
        """Return the output's mean at each row of ``queries``."""

    @classmethod
    def competes(cls, rows: Observations, are_runs: bool) -> bool:
        """Return whether to try it unasked, on a table's rows or on a search's runs."""
        return True

    def refit(self, rows: Observations) -> Self:
        """Fit rows that are like its own, so that its settings may be kept."""
        return self.fit(rows)

    @cached_property
    def held_out_errors(self) -> np.ndarray:
        """Each row's output, less the mean of a fit that did not see the row's group."""
        rows, errors = self.rows, self.rows.outputs.copy()
        folds = shuffled_groups(rows.groups) % _FOLDS
        for held in folds == np.unique(folds)[:, None]:
            errors[held] -= self.refit(rows.take(~held)).mean(rows.inputs[held])
        return errors

    @property
    def noise_shares(self) -> np.ndarray:
        """The share of each held-out error's variance that is noise, and no error of the mean."""
        return np.ones_like(self.rows.outputs)

    @property
    def noise_variance(self) -> float:
        return float(np.mean(self.held_out_errors**2))

    @property
    def mirror_correlation(self) -> float:
        """Between the noise of a run and that of its mirror image at the same inputs."""
        return 0.0

    def error(self, queries: np.ndarray) -> np.ndarray:
        """Return the standard error of the mean, with each group counted once and any bias."""
        return np.sqrt(np.mean(self._own_draws(queries) ** 2, axis=1))

    def error_draws(self, count: int, rng: np.random.Generator) -> ErrorDraws:
        """Draw functions that the true mean may differ from ``mean`` by. They can be pickled."""
        rows, errors = self.rows, self.held_out_errors[:, None]
        multipliers = rng.standard_normal((rows.groups.max() + 1, count))[rows.groups]
        outputs = self.mean(rows.inputs)[:, None] + errors * multipliers
        sets = [outputs] if self.takes_many_outputs else outputs.T
        refits = [self.refit(rows.with_outputs(each)) for each in sets]
        trend = Smoothers.select(rows.inputs, errors, rows.groups, degrees=(0,))
        return _WildBootstrap(self, refits, trend, rng.standard_normal(count))

    @cached_property
    def _own_draws(self) -> ErrorDraws:
        return self.error_draws(_DRAWS, np.random.default_rng(0))


@dataclass(frozen=True)
class _WildBootstrap:
    """Fits to rows whose errors have a random multiplier for each group.

    Those share the surrogate's bias, which shows as a trend in its held-out errors. So each draw
    also has a random multiple of that trend.
    """

    surrogate: Surrogate
    refits: list[Surrogate]
    trend: Smoothers
    multiples: np.ndarray

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        means = np.column_stack([each.mean(queries) for each in self.refits])
        bias = self.trend.predict(self.surrogate.held_out_errors[:, None], queries)
        return means - self.surrogate.mean(queries)[:, None] + bias * self.multiples
