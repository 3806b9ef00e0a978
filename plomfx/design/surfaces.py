"""The objective and the constraints as functions of the design, with plausible variants."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.learning import PLoM
from plomfx.learning.gaussian_process import ErrorDraws
from plomfx.learning.learned_means import LearnedMeans, learned_count
from plomfx.learning.regression import Regression

VARIANTS = 100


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
    """Every statistic of a problem, from the law μ(w) + σ(w) ε of each output at the design w."""

    problem: DesignProblem
    means: LearnedMeans
    #: What each output's μ may be off by.
    location_errors: list[ErrorDraws]
    #: Perturbations of the rows that σ averages, with shape (runs, outputs, variants).
    scale_noise: np.ndarray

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
        designs, outputs = (
            runs[names].to_numpy(float) for names in (problem.variables, problem.outputs)
        )
        groups = realization_groups(runs)
        signs = 1.0 - 2 * runs["mirrored"].to_numpy() if "mirrored" in runs else np.ones(len(runs))
        regression = Regression.fit_runs(designs, outputs, groups, signs)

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
        return cls(problem, means, draws, scale_errors[:, :, None] * multipliers)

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
        for k, name in enumerate(self.problem.outputs):
            errors = regression.units.scale[k] * self.location_errors[k](queries)
            location = locations[:, k] + np.vstack([np.zeros(len(designs)), errors.T])
            scale = scales[:, k] + np.vstack([np.zeros(len(designs)), scale_errors[:, k].T])
            laws[name] = location, scale.clip(0), self._shapes(k)
        return np.stack(
            [each.of_family(*laws[each.output]) for each in self.problem.statistics], axis=1
        )

    def typical_sample(self, design: np.ndarray, count: int) -> pd.DataFrame:
        """Return the outputs that ``count`` runs at a design would give, without the luck."""
        levels = (np.arange(count) + 0.5) / count
        shapes = [np.quantile(self._shapes(k), levels) for k in range(len(self.problem.outputs))]
        values = self.means(design[None]) + self.regression.scale(design[None]) * np.transpose(
            shapes
        )
        return pd.DataFrame(values, columns=self.problem.outputs)

    def _shapes(self, output: int) -> np.ndarray:
        shapes = self.regression.spread.shapes[:, output]
        return shapes - shapes.mean()
