"""The law μ(x) + σ(x) ε of one output of a table, or of its logarithm, with the errors of both."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from plomfx.design.experiments.process import Process, Sites
from plomfx.design.statistics import Statistic
from plomfx.estimate import CONFIDENCE, Z, are_equal
from plomfx.surrogates import Spread, Standardizer, evenly_spaced

#: The settings are fitted to at most this many designs.
_TUNING_SITES = 300
#: An output whose largest value is this many times its least may be fitted as a logarithm.
_WIDE_RANGE = 3
#: The relative error of σ from one Gaussian row, √(π/2 − 1).
SCALE_ERROR = 0.756
#: The degrees of freedom of the Student's law by which held-out rows are scored.
_FREEDOM = 8
#: The rows whose own errors bear on the interval at a design.
_NEAREST = 6
_SCALE_DRAWS, _CHUNK_VALUES = 24, 4_000_000


@dataclass(frozen=True, eq=False)
class Law:
    process: Process
    #: Turns the output, or its logarithm, into the process's units.
    units: Standardizer
    is_logged: bool
    #: The rows that have the output: their inputs, their values and their sites.
    inputs: np.ndarray
    values: np.ndarray
    places: np.ndarray
    #: Whether σ may vary with the design.
    is_uneven: bool = False

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        values: np.ndarray,
        vagueness: np.ndarray,
        groups: np.ndarray,
        is_uneven: bool,
        side: int,
    ) -> "Law":
        """Take the logarithm if that predicts held-out rows better, above all the good ones.

        ``side`` is 1 if large values are sought, −1 if small ones are, and otherwise 0.
        """
        sites, places = Sites.of(inputs, values, vagueness, groups)
        order = np.argsort(sites.means, kind="stable")
        some = np.isin(places, order[evenly_spaced(len(order), _TUNING_SITES)])
        may_log = 0 < _WIDE_RANGE * values.min() < values.max() and len(np.unique(values)) > 2
        trials = []
        for is_logged in (False, True)[: 1 + may_log]:
            units = Standardizer.fit(scaled := np.log(values) if is_logged else values)
            sample, own = Sites.of(inputs[some], units(scaled[some]), vagueness[some], groups[some])
            trials.append(
                cls(Process.tuned(sample), units, is_logged, inputs[some], values[some], own)
            )
        law = trials[1 if may_log and _prefers_logarithm(trials[0], trials[1], side) else 0]
        outputs = law.units(np.log(values) if law.is_logged else values)
        process = law.process.completed(Sites.of(inputs, outputs, vagueness, groups)[0])
        return cls(process, law.units, law.is_logged, inputs, values, places, is_uneven)

    @cached_property
    def outcomes(self) -> list[float]:
        """The lower and the higher value, if it only tells whether something happened."""
        found = np.unique(self.values).tolist()
        if set(found) <= {0, 1}:
            return [0.0, 1.0]
        return found if len(found) == 2 else []

    @cached_property
    def limits(self) -> tuple[float, float]:
        """What it cannot pass: 0 if no value is negative, and 1 or 100 if it is a share."""
        least, most = self.values.min(), self.values.max()
        wholes = [
            x
            for x in (1.0, 100.0)
            if 0 <= least < most == x or (0 <= least < x / 2 and 0.9 * x < most <= x)
        ]
        return 0.0 if least >= 0 else -np.inf, wholes[0] if wholes else np.inf

    @property
    def scores(self) -> np.ndarray:
        """Each row's error when its design is held out, in standard deviations."""
        return self._held_out[0]

    @property
    def predictions(self) -> np.ndarray:
        """Each row's value as it is predicted then."""
        errors = self.units.scale * self._held_out[2]
        return self.values / np.exp(errors) if self.is_logged else self.values - errors

    @property
    def log_densities(self) -> np.ndarray:
        """That of each row's value then, but for a constant. Student's law forgives a wild row."""
        deviations = self.units.scale * self._held_out[3] * self.values**self.is_logged
        return -np.log(deviations) - (_FREEDOM + 1) / 2 * np.log1p(self.scores**2 / (_FREEDOM - 2))

    @cached_property
    def explained(self) -> float:
        """The share of the variance that is predicted for designs that are held out."""
        return float(1 - np.mean(self._held_out[2] ** 2))

    @cached_property
    def shapes(self) -> np.ndarray:
        """ε for each row."""
        shapes = self._spread.shapes[:, 0] if self.is_uneven else self._held_out[1] / self._scale
        return shapes - shapes.mean()

    def at(self, inputs: np.ndarray) -> np.ndarray:
        """Return μ, its standard error, σ and the error of its logarithm, as four rows."""
        chunks = np.array_split(inputs, 1 + len(inputs) * len(self.inputs) // _CHUNK_VALUES)
        return np.hstack([self.given(x, *self.process.predict(x)[:2]) for x in chunks])

    def given(self, inputs: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return the same from the process's mean and variance there.

        The error grows where rows scatter more than the process assumes.
        """
        scales = np.full(len(inputs), self._scale)
        doubts = np.full(len(inputs), SCALE_ERROR / np.sqrt(len(self.values)))
        if self.is_uneven:
            draws = self._spread.smoothers.predict(self._deviations, inputs)[:, 0]
            scales = draws[:, 0].clip(0.02 * self._scale)
            doubts = (draws[:, 1:].std(axis=1) / scales).clip(max=1)
        errors = self._widening * np.sqrt(variances) * np.maximum(scales / self._scale, 1)
        size = self.units.scale * (not are_equal(self.values) or bool(self.outcomes))
        return np.array([self.units.mean + size * means, size * errors, size * scales, doubts])

    def evened(self, parts: np.ndarray) -> np.ndarray:
        """Return what ``at`` gave, with the error as if the scatter were the same everywhere."""
        mean, error, scale, doubt = parts
        return np.array([mean, error / self.relative(scale).clip(1), scale, doubt])

    def relative(self, scales: np.ndarray) -> np.ndarray:
        """Return σ over its overall level, or 1 where nothing scatters."""
        return np.where(scales > 0, scales / (self.units.scale * self._scale), 1)

    def versions(self, inputs: np.ndarray) -> np.ndarray:
        """Return ``at`` for one design, and then the same by the noisiest plausible process.

        The error is at least what the nearest rows' own errors call for.
        """
        parts = np.hstack([self.at(inputs), self._noisiest.at(inputs)])
        near = np.argsort(((self.inputs - inputs) ** 2).sum(axis=1), kind="stable")[:_NEAREST]
        local = np.sqrt(np.mean(self.scores[near] ** 2) / max(np.mean(self.scores**2), 1))
        parts[1, 0] = max(parts[1, 0], local * self.evened(parts)[1, 0])
        return parts

    def statistic(
        self, statistic: Statistic, location: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        if self.outcomes:
            return statistic.of_events(location, *self.outcomes)
        if not self.is_logged:
            return statistic.of_family(location, scale, self.shapes)
        # Far from the rows, the error of a logarithm would give values that no row hints at.
        least, most = np.log([self.values.min(), self.values.max()])
        ceiling = most + max((most - least) / 4, 1)
        return statistic.of_log_family(location.clip(max=ceiling), scale, self.shapes)

    def typical_sample(self, location: float, scale: float, count: int) -> np.ndarray:
        """Return the outputs that ``count`` runs would give, without the luck."""
        levels = (np.arange(count) + 0.5) / count
        if self.outcomes:
            low, high = self.outcomes
            return np.where(levels > (high - location) / (high - low), high, low)
        values = location + scale * np.quantile(self.shapes, levels)
        return np.exp(values) if self.is_logged else values

    @cached_property
    def _noisiest(self) -> "Law":
        process = self.process.noisiest()
        return self if process is self.process else replace(self, process=process, is_uneven=False)

    @cached_property
    def _held_out(self) -> tuple[np.ndarray, ...]:
        scaled = np.log(self.values) if self.is_logged else self.values
        return self.process.held_out(self.places, self.units(scaled))

    @cached_property
    def _scale(self) -> float:
        """σ is a mean of absolute residuals, which heavy tails upset less than squares."""
        return max(np.abs(self._held_out[1]).mean(), 1e-12)

    @cached_property
    def _widening(self) -> float:
        """The settings were fitted to the same rows, so the errors follow Student's law."""
        freedom = max((len(self.values) - self.inputs.shape[1]) / 4, 2)
        student = special.stdtrit(freedom, (1 + CONFIDENCE) / 2) / Z
        return student * max(np.sqrt(np.mean(self.scores**2)), 1)

    @cached_property
    def _spread(self) -> Spread:
        return Spread.fit(self.inputs, self._held_out[1][:, None], np.arange(len(self.values)))

    @cached_property
    def _deviations(self) -> np.ndarray:
        """What σ averages, and then its perturbations by a wild bootstrap."""
        multipliers = np.random.default_rng(0).standard_normal((len(self.values), 1, _SCALE_DRAWS))
        return self._spread.bootstrapped(self.inputs, multipliers)


def _prefers_logarithm(plain: Law, logged: Law, side: int) -> bool:
    """A row counts by how good it is predicted to be, and a lead must exceed its standard error."""
    ranks = (side * (plain.predictions + logged.predictions)).argsort().argsort() + 1.0
    gains = ranks ** (3 * abs(side)) * (logged.log_densities - plain.log_densities)
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))
