"""The objective and the constraints as functions of the design, with plausible variants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.design.failures import FailureRisk
from plomfx.design.problem import DesignProblem
from plomfx.design.randomness import Randomness
from plomfx.design.statistics import Statistic
from plomfx.estimate import CONFIDENCE, Estimate, are_equal
from plomfx.learning import PLoM
from plomfx.surrogates.gaussian_process import ErrorDraws
from plomfx.surrogates.learned_means import LearnedMeans, learned_count
from plomfx.surrogates.regression import Regression

VARIANTS = 100
#: An output whose largest value is this many times its least may be fitted as a logarithm.
_WIDE_RANGE = 2.0
_TRIAL_RUNS = 80


def realization_groups(runs: pd.DataFrame) -> np.ndarray:
    """Number the independent realizations from 0; a mirror image belongs with its original."""
    if "realization" not in runs:
        return np.arange(len(runs))
    labels = runs["realization"]
    return pd.factorize(
        labels - runs["mirrored"] if "mirrored" in runs else labels, use_na_sentinel=False
    )[0]


@dataclass(frozen=True)
class Surfaces:
    """Every statistic of a problem, from the law μ(w) + σ(w) ε of each output at the design w.

    For a positive output that spans a wide range, that may be the law of its logarithm.
    """

    problem: DesignProblem
    #: The outputs that were fitted. Any problem on these can take the place of the first.
    outputs: list[str]
    is_logged: np.ndarray
    means: LearnedMeans
    #: What each output's μ may be off by.
    location_errors: list[ErrorDraws]
    #: Perturbations of the rows that σ averages, with shape (runs, outputs, variants).
    scale_noise: np.ndarray
    risk: FailureRisk
    #: The lower and the higher value of each output that has just two. Its mean gives its law.
    outcomes: Mapping[str, Sequence[float]]
    #: The index of the runs that were fitted.
    labels: pd.Index
    #: This multiple of the last statistic is added to the objective, to break its ties.
    tie_break: float = 0.0

    @classmethod
    def fit(
        cls,
        problem: DesignProblem,
        runs: pd.DataFrame,
        rng: np.random.Generator,
        *,
        consult_learned: bool = True,
    ) -> "Surfaces":
        """Fit the runs. With ``consult_learned``, PLoM's learned set competes for each mean."""
        risk = FailureRisk.fit(problem, runs)
        randomness = Randomness.of(runs, problem.variables, problem.outputs, None)
        runs = randomness.runs
        designs, outputs = (
            runs[names].to_numpy(float) for names in (problem.variables, problem.outputs)
        )
        groups = realization_groups(runs)
        signs = 1.0 - 2 * runs["mirrored"].to_numpy() if "mirrored" in runs else np.ones(len(runs))
        found = randomness.outcomes
        outcomes = {name: sorted(values) for name, values in found.items() if len(values) == 2}
        may_log = ~np.isin(problem.outputs, list(outcomes))
        is_logged, regression = _fit_on_best_scale(designs, outputs, groups, signs, may_log)
        outputs = regression.outputs

        def learn(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            model = PLoM(random_state=rng).fit(
                np.hstack([designs, outputs])[rows], groups=groups[rows]
            )
            learned = np.asarray(model.sample(learned_count(rows.sum())))
            return learned[:, : designs.shape[1]], learned[:, designs.shape[1] :]

        means = LearnedMeans.choose(regression, learn if consult_learned else None)
        draws = [process.error_draws(VARIANTS, rng) for process in regression.processes.values()]
        # A wild bootstrap: all runs of one realization get the same multiplier.
        multipliers = rng.standard_normal((groups.max() + 1, 1, VARIANTS))[groups]
        scale_errors = regression.spread.deviations - regression.scale(designs)
        return cls(
            problem,
            problem.outputs,
            is_logged,
            means,
            draws,
            scale_errors[:, :, None] * multipliers,
            risk,
            outcomes,
            runs.index,
        )

    @property
    def regression(self) -> Regression:
        return self.means.regression

    def __call__(self, designs: np.ndarray) -> np.ndarray:
        """Return the (1 + variants, statistics, designs) values. The first is the estimate."""
        regression = self.regression
        queries = regression.standardize(designs)
        locations, scales = self.means(designs), regression.scale(designs)
        scale_errors = regression.spread.smoothers.predict(self.scale_noise, queries)
        laws = {}
        for k, name in enumerate(self.outputs):
            errors = regression.units.scale[k] * self.location_errors[k](queries)
            location = locations[:, k] + np.vstack([np.zeros(len(designs)), errors.T])
            scale = scales[:, k] + np.vstack([np.zeros(len(designs)), scale_errors[:, k].T])
            laws[name] = location, scale.clip(0), self._shapes(k)
        risk, problem = self.risk(designs), self.problem
        values = [
            _made_finite(
                each, each.at_risk(self._values(each, *laws[each.output]), risk, worst), worst
            )
            for each, worst in zip(problem.statistics, problem.worst_sides, strict=True)
        ]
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
        return all(each.noise_variance < 1e-4 for each in self.regression.processes.values())

    def visited(self) -> np.ndarray:
        """Return the distinct designs of the runs that succeeded."""
        units = self.regression.standardize
        return np.unique(self.regression.inputs, axis=0) * units.scale + units.mean

    def typical_sample(self, design: np.ndarray, count: int) -> pd.DataFrame:
        """Return the outputs that ``count`` runs at a design would give, without the luck."""
        levels = (np.arange(count) + 0.5) / count
        shapes = [np.quantile(self._shapes(k), levels) for k in range(len(self.outputs))]
        values = self.means(design[None]) + self.regression.scale(design[None]) * np.transpose(
            shapes
        )
        np.exp(values, out=values, where=self.is_logged)
        for name, (low, high) in self.outcomes.items():
            k = self.outputs.index(name)
            share = (self.means(design[None])[0, k] - low) / (high - low)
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

    def _values(
        self, statistic: Statistic, location: np.ndarray, scale: np.ndarray, shapes: np.ndarray
    ) -> np.ndarray:
        if statistic.output in self.outcomes:
            return statistic.of_events(location, *self.outcomes[statistic.output])
        if self.is_logged[self.outputs.index(statistic.output)]:
            return statistic.of_log_family(location, scale, shapes)
        return statistic.of_family(location, scale, shapes)

    def _shapes(self, output: int) -> np.ndarray:
        shapes = self.regression.spread.shapes[:, output]
        return shapes - shapes.mean()


def _made_finite(statistic: Statistic, values: np.ndarray, worst: int) -> np.ndarray:
    """Where a statistic is not defined, as a ratio to zero is not, it counts as its worst value."""
    if (is_finite := np.isfinite(values)).all():
        return values
    if not is_finite.any():
        raise ValueError(f"{statistic} is not a finite number for the values that the runs gave")
    return np.where(is_finite, values, worst * (worst * values[is_finite]).max())


def _fit_on_best_scale(
    designs: np.ndarray,
    outputs: np.ndarray,
    groups: np.ndarray,
    signs: np.ndarray,
    may_log: np.ndarray,
) -> tuple[np.ndarray, Regression]:
    """Take the logarithm of each output whose held-out runs are likelier on that scale."""
    is_logged = np.zeros(outputs.shape[1], dtype=bool)
    wide = np.flatnonzero(
        may_log
        & (outputs.min(axis=0) > 0)
        & (outputs.max(axis=0) > _WIDE_RANGE * outputs.min(axis=0))
    )
    logs = np.log(outputs[:, wide])
    if len(wide):
        # A few scattered runs are enough to tell.
        some = np.unique(designs, axis=0, return_index=True)[1]
        some = (
            np.sort(some)[:_TRIAL_RUNS] if len(some) > 8 else np.arange(len(designs))[:_TRIAL_RUNS]
        )
        both = np.hstack([outputs[:, wide], logs])[some]
        trial = Regression.fit_runs(designs[some], both, pd.factorize(groups[some])[0], signs[some])
        plain, logged = np.split(np.abs(trial.residuals).mean(axis=0), 2)
        is_logged[wide] = logged * np.exp(logs[some].mean(axis=0)) < plain
    values = np.log(outputs, out=outputs.copy(), where=is_logged)
    return is_logged, Regression.fit_runs(designs, values, groups, signs)
