"""The objective and the constraints as functions of the design, with resampled copies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.learning import PLoM
from plomfx.learning.learned_means import LearnedMeans, learned_count
from plomfx.learning.regression import Regression

RESAMPLES = 100


def realization_groups(runs: pd.DataFrame) -> np.ndarray:
    """Number the realizations from 0. Without that column, each run is its own."""
    if "realization" not in runs:
        return np.arange(len(runs))
    return pd.factorize(runs["realization"], use_na_sentinel=False)[0]


@dataclass(frozen=True)
class Surfaces:
    """Every statistic of a problem, from the law μ(w) + σ(w) ε of each output at the design w."""

    problem: DesignProblem
    means: LearnedMeans
    #: Perturbations of the rows that μ and σ smooth, with shape (runs, outputs, resamples).
    location_noise: np.ndarray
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
        regression = Regression.fit(designs, outputs, groups, remove_effects=True)

        def learn(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            model = PLoM(random_state=rng).fit(
                np.hstack([designs, outputs])[rows], groups=groups[rows]
            )
            learned = np.asarray(model.sample(learned_count(rows.sum())))
            return learned[:, : designs.shape[1]], learned[:, designs.shape[1] :]

        means = LearnedMeans.choose(regression, learn if consult_learned else None)
        # A wild bootstrap: all runs of one realization get the same multiplier.
        own, shared = rng.standard_normal((2, groups.max() + 1, RESAMPLES))[:, groups]
        level = regression.effects.T @ shared / len(runs)
        location_noise = (regression.residuals - regression.effects)[:, :, None] * own[:, None]
        scale_errors = regression.deviations - regression.scale(designs)
        return cls(
            problem, means, location_noise + level, scale_errors[:, :, None] * shared[:, None]
        )

    @property
    def regression(self) -> Regression:
        return self.means.regression

    def __call__(self, designs: np.ndarray) -> np.ndarray:
        """Return the (1 + resamples, statistics, designs) values. The first is the estimate."""
        regression = self.regression
        queries = regression.standardize(designs)

        def copies(estimate: np.ndarray, noise: np.ndarray) -> np.ndarray:
            return np.concatenate([estimate[:, :, None], estimate[:, :, None] + noise], axis=2).T

        location = copies(
            self.means(designs), regression.location.predict(self.location_noise, queries)
        )
        scale = copies(
            regression.scale(designs), regression.spread.predict(self.scale_noise, queries)
        )
        values = []
        for statistic in self.problem.statistics:
            k = self.problem.outputs.index(statistic.output)
            values.append(statistic.of_family(location[:, k], scale[:, k].clip(0), self._shapes(k)))
        return np.stack(values, axis=1)

    def typical_sample(self, design: np.ndarray, count: int) -> pd.DataFrame:
        """Return the outputs that ``count`` runs at a design would give, without the luck."""
        levels = (np.arange(count) + 0.5) / count
        shapes = [np.quantile(self._shapes(k), levels) for k in range(len(self.problem.outputs))]
        values = self.means(design[None]) + self.regression.scale(design[None]) * np.transpose(
            shapes
        )
        return pd.DataFrame(values, columns=self.problem.outputs)

    def _shapes(self, output: int) -> np.ndarray:
        shapes = self.regression.shapes[:, output]
        return shapes - shapes.mean()
