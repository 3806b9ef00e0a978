"""The objective and the constraints as functions of the design, with posterior draws."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.design.failures import FailureRisk
from plomfx.design.logarithms import Logarithms
from plomfx.design.problem import DesignProblem
from plomfx.design.randomness import Randomness
from plomfx.design.space import Features
from plomfx.design.statistics import Statistic, mean, std
from plomfx.estimate import CONFIDENCE, Estimate, are_equal
from plomfx.runs import realization_groups
from plomfx.surrogates import ErrorDraws, Regression, Surrogate

POSTERIOR_DRAWS = 100


@dataclass(frozen=True)
class Surfaces:
    """Every statistic of a problem, from the law μ(w) + σ(w) ε of each output at the design w.

    For an output that spans a wide range, that may be the law of a logarithm.
    """

    problem: DesignProblem
    #: The outputs that were fitted. Any problem on these can take the place of the first.
    outputs: list[str]
    logarithms: Logarithms
    #: Turns designs into the inputs of the regression.
    features: Features
    regression: Regression
    #: What each output's μ may be off by.
    location_errors: list[ErrorDraws]
    #: The rows that σ averages and then their perturbations, as (runs, outputs, 1 + draws).
    deviations: np.ndarray
    risk: FailureRisk
    #: The lower and the higher value of each output that has just two. Its mean gives its law.
    outcomes: Mapping[str, Sequence[float]]
    #: The index of the runs that were fitted.
    labels: pd.Index
    designs: np.ndarray
    #: This multiple of the last statistic is added to the objective, to break its ties.
    tie_break: float = 0.0

    @classmethod
    def fit(
        cls,
        problem: DesignProblem,
        runs: pd.DataFrame,
        rng: np.random.Generator,
        *,
        surrogate: str | type[Surrogate] = "auto",
    ) -> "Surfaces":
        """Fit the runs. ``surrogate`` is "auto", a class, or a name in ``SURROGATES``."""
        risk = FailureRisk.fit(problem, runs)
        randomness = Randomness.of(runs, problem.variables, problem.outputs, None)
        runs = randomness.runs
        designs, outputs = (
            runs[names].to_numpy(float) for names in (problem.variables, problem.outputs)
        )
        features = Features.of(problem.space.variables, designs)
        inputs, groups = features(designs), realization_groups(runs)
        signs = 1.0 - 2 * runs["mirrored"].to_numpy() if "mirrored" in runs else np.ones(len(runs))
        found = randomness.outcomes
        outcomes = {name: sorted(values) for name, values in found.items() if len(values) == 2}
        may_log = ~np.isin(problem.outputs, list(outcomes))
        logarithms = Logarithms.fit(inputs, outputs, groups, signs, may_log)
        regression = Regression.fit_runs(inputs, logarithms(outputs), groups, signs, surrogate)
        draws = [
            regression.surrogates[k].error_draws(POSTERIOR_DRAWS, rng) for k in range(len(may_log))
        ]
        # A wild bootstrap: all runs of one realization get the same multiplier.
        multipliers = rng.standard_normal((groups.max() + 1, 1, POSTERIOR_DRAWS))[groups]
        return cls(
            problem,
            problem.outputs,
            logarithms,
            features,
            regression,
            draws,
            regression.spread.bootstrapped(regression.inputs, multipliers),
            risk,
            outcomes,
            runs.index,
            designs,
        )

    def __call__(self, designs: np.ndarray) -> np.ndarray:
        """Return the (1 + draws, statistics, designs) values. The first is the estimate."""
        inputs = self.features(designs)
        laws = dict(zip(self.outputs, self._locations_and_scales(inputs), strict=True))
        values, risk = [], self.risk(designs)
        for statistic, worst in zip(self.problem.statistics, self.problem.worst_sides, strict=True):
            found = self._values(statistic, inputs, *laws[statistic.output])
            values.append(made_finite(statistic, statistic.at_risk(found, risk, worst), worst))
        if self.tie_break:
            values[0] = values[0] + self.tie_break * values[-1]
        return np.stack(values, axis=1)

    @property
    def roughest(self) -> pd.Index:
        """The labels of the fitted runs, from the one that the others predict worst."""
        errors = (np.abs(self.regression.residuals) / self.regression.units.scale).max(axis=1)
        return self.labels[np.argsort(-errors, kind="stable")]

    @property
    def is_smooth(self) -> bool:
        """Whether the runs lie on the surfaces, to a hundredth of each output's spread."""
        surrogates = self.regression.surrogates
        return all(surrogates[k].noise_variance < 1e-4 for k in range(len(self.outputs)))

    def mirror_correlation(self, output: str) -> float:
        """Return the correlation between an output's scatter in a run and in its mirror image."""
        return self.regression.surrogates[self.outputs.index(output)].mirror_correlation

    def visited(self) -> np.ndarray:
        """Return the distinct designs of the runs that succeeded."""
        if not self.features.are_plain:
            return np.unique(self.designs, axis=0)
        return self.regression.standardize.restore(np.unique(self.regression.inputs, axis=0))

    def typical_sample(self, design: np.ndarray, count: int) -> pd.DataFrame:
        """Return the outputs that ``count`` runs at a design would give, without the luck."""
        levels = (np.arange(count) + 0.5) / count
        inputs = self.features(design[None])
        mixtures = (self._shapes(k, inputs) for k in range(len(self.outputs)))
        shapes = [np.quantile(each, levels, axis=1) @ weights[:, 0] for each, weights in mixtures]
        means, scales = self._estimates(inputs)
        values = self.logarithms.restore(means + scales * np.transpose(shapes))
        for name, (low, high) in self.outcomes.items():
            k = self.outputs.index(name)
            share = (means[0, k] - low) / (high - low)
            values[:, k] = np.where(levels > 1 - share, high, low)
        return pd.DataFrame(values, columns=self.outputs)

    def typical_estimate(
        self, index: int, design: np.ndarray, count: int, unseen: Sequence[float] = ()
    ) -> Estimate:
        """Return what those runs would give for a statistic, with the usual share of failures."""
        statistic, worst = self.problem.statistics[index], self.problem.worst_sides[index]
        failed = min(round(count * self.risk.share_near(design)), count - 2)
        sample = self.typical_sample(design, count - failed)[statistic.output].to_numpy()
        if are_equal(sample) and not len(unseen):
            return Estimate(*statistic.of_constants(sample[:1]).repeat(3))
        sample = np.append(sample, [np.nan] * failed)
        return statistic.estimate_with_gaps(sample, worst, CONFIDENCE, unseen)

    def _estimates(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return μ and σ, each with shape (designs, outputs)."""
        return self.regression.mean(inputs), self.regression.scale(inputs)

    def _locations_and_scales(self, inputs: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each output's μ and σ, both with shape (1 + draws, designs)."""
        regression = self.regression
        queries, means = regression.standardize(inputs), regression.mean(inputs)
        scales = regression.spread.smoothers.predict(self.deviations, queries).clip(0)
        laws = []
        for k, draws in enumerate(self.location_errors):
            errors = regression.units.scale[k] * draws(queries)
            laws.append(
                (means[:, k] + np.vstack([np.zeros(len(inputs)), errors.T]), scales[:, k].T)
            )
        return laws

    def _values(
        self, statistic: Statistic, inputs: np.ndarray, location: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        if statistic.output in self.outcomes:
            return statistic.of_events(location, *self.outcomes[statistic.output])
        k = self.outputs.index(statistic.output)
        of_family = functools.partial(self._of_family, statistic, k)
        shapes, weights = self._shapes(k, inputs)
        if len(shapes) == 1:
            return of_family(location, scale, shapes[0])
        return np.einsum("sd,sid->id", weights, [of_family(location, scale, x) for x in shapes])

    def _of_family(
        self,
        statistic: Statistic,
        output: int,
        location: np.ndarray,
        scale: np.ndarray,
        shapes: np.ndarray,
    ) -> np.ndarray:
        """A shifted logarithm gives the mean and the variance, and its usual σ gives the shape."""
        own = self.logarithms.of(output)
        if not own.is_logged:
            return statistic.of_family(location, scale, shapes)
        if own.sides > 0 and not own.origins:
            return statistic.of_log_family(location, scale, shapes)
        means, stds = (x("").of_log_family(location, scale, shapes) for x in (mean, std))
        shapes = np.exp(np.median(self.regression.spread.deviations[:, output]) * shapes)
        shapes = own.sides * (shapes - shapes.mean()) / (shapes.std() or 1)
        return statistic.of_family(own.origins + own.sides * means, stds, shapes)

    def _shapes(self, output: int, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return samples of ε, one in each row, and the weight of each at each design."""
        shapes = self.regression.spread.shapes[:, output]
        return (shapes - shapes.mean())[None], np.ones((1, len(inputs)))


def made_finite(statistic: Statistic, values: np.ndarray, worst: int) -> np.ndarray:
    """Where a statistic is not defined, as a ratio to zero is not, it counts as its worst value."""
    if (is_finite := np.isfinite(values)).all():
        return values
    if not is_finite.any():
        raise ValueError(f"{statistic} is not a finite number for the values that the runs gave")
    return np.where(is_finite, values, worst * (worst * values[is_finite]).max())
