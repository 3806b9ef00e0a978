"""The surfaces of ``method="plom"``: kernel conditionals of the rows that PLoM learns from runs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from plomfx.design.problem import DesignProblem
from plomfx.design.surfaces import POSTERIOR_DRAWS, Surfaces
from plomfx.learning import MIN_BANDWIDTH, PLoM
from plomfx.surrogates import LearnedLaw, Regression, Surrogate

#: Learned rows may leave the runs' surface by this share of the scatter there, which adds about
#: 6 % to it.
_MOST_BLUR = 0.35
#: With that blur, so many learned matrices add 3 % to the variance of a kernel mean.
_MATRICES = 4


@dataclass(frozen=True, kw_only=True)
class LearnedSurfaces(Surfaces):
    """Every value comes from the learned set. The real runs give the bandwidths and the errors.

    The errors are those of the default's surfaces, which grow with the distance from the runs.
    Resampling a kernel regression shows only the noise, and nothing of what lies between them.
    """

    #: The learned rows: the designs' features and then the outputs, as logarithms where fitted so.
    rows: np.ndarray
    #: s, of PLoM's kernel density.
    bandwidth: float
    laws: list[LearnedLaw]
    #: For each draw, the multiple of the learned μ's distance from the runs' own that it is off by.
    doubts: np.ndarray

    @classmethod
    def fit(
        cls,
        problem: DesignProblem,
        runs: pd.DataFrame,
        rng: np.random.Generator,
        *,
        surrogate: str | type[Surrogate] = "auto",
    ) -> "LearnedSurfaces":
        real = Surfaces.fit(problem, runs, rng, surrogate=surrogate)
        regression, features = real.regression, real.features(real.designs)
        rows, near, bandwidth = _learn(regression, features, rng)
        inputs, outputs = np.hsplit(rows, [features.shape[1]])
        inputs = regression.standardize(inputs).reshape(*near.shape, -1)
        laws = [
            LearnedLaw.fit(regression, k, inputs, values.reshape(near.shape), near)
            for k, values in enumerate(outputs.T)
        ]
        doubts = np.append(0, rng.standard_normal(POSTERIOR_DRAWS))
        return cls(**vars(real), rows=rows, bandwidth=bandwidth, laws=laws, doubts=doubts)

    @property
    def learned(self) -> np.ndarray:
        """The learned rows, with the designs' features and then the outputs."""
        features, outputs = np.hsplit(self.rows, [len(self.features.names)])
        return np.hstack([features, self.logarithms.restore(outputs)])

    def _estimates(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        queries = self.regression.standardize(inputs)
        means = np.column_stack([law.mean(queries) for law in self.laws])
        return means, np.column_stack([law.scale(queries) for law in self.laws])

    def _locations_and_scales(self, inputs: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        means, scales = self._estimates(inputs)
        return [
            (
                mean + (location - location[0]) + self.doubts[:, None] * (mean - location[0]),
                (scale + (sizes - sizes[0])).clip(0),
            )
            for mean, scale, (location, sizes) in zip(
                means.T, scales.T, super()._locations_and_scales(inputs), strict=True
            )
        ]

    def _shapes(self, output: int, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shapes = self.laws[output].shapes
        return shapes.outputs, shapes.weights(self.regression.standardize(inputs)).T


def _learn(
    real: Regression, features: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return learned rows, the (matrices, runs) number of the run nearest to each, and s.

    PLoM's kernel blurs a curved surface. So it narrows until that is small beside what the runs
    leave unexplained, which itself falls as the search closes in.
    """
    count, bandwidth = len(features), None
    runs = KDTree(np.hstack([real.inputs, real.units(real.outputs)]))
    offsets = real.outputs - real.mean(features)
    allowed = _MOST_BLUR * real.scale(features) + 1e-6 * real.units.scale
    while True:
        model = PLoM(bandwidth=bandwidth, plain=True, random_state=rng)
        model.fit(np.hstack([features, real.outputs]), groups=real.groups)
        rows = np.asarray(model.sample(_MATRICES * count))
        inputs, outputs = np.hsplit(rows, [features.shape[1]])
        near = runs.query(np.hstack([real.standardize(inputs), real.units(outputs)]))[1]
        moves = (outputs - real.mean(inputs) - offsets[near]) / allowed[near]
        blur = np.sqrt((moves**2).mean(axis=0).max())
        if blur <= 1 or model.bandwidth_ <= MIN_BANDWIDTH:
            return rows, near.reshape(-1, count), float(model.bandwidth_)
        bandwidth = max(0.7 * model.bandwidth_ / blur, MIN_BANDWIDTH)
