"""Rare, large values that the search met, and that the runs at one design may by luck lack."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.design.logarithms import Logarithms
from plomfx.design.space import Features
from plomfx.design.surfaces import Surfaces
from plomfx.estimate import gaussian_extreme
from plomfx.surrogates import Spread, Standardizer

#: A value counts if it is this many times as far out as a Gaussian sample's extreme would be,
_RARITY = 1.5
#: and if it is off by this share of the output's usual differences between designs. A surface's
#: own errors are seldom that large.
_SIZE = 0.25


@dataclass(frozen=True)
class Outliers:
    """Each output's residuals about its surface, without the surface's large matrices."""

    variables: list[str]
    outputs: list[str]
    logarithms: Logarithms
    features: Features
    standardize: Standardizer
    spread: Spread
    #: With shape (runs, outputs), like the spread's shapes.
    residuals: np.ndarray
    #: Each output's median distance from its median, over the designs.
    usual: np.ndarray

    @classmethod
    def of(cls, surfaces: Surfaces) -> "Outliers":
        fit = surfaces.regression
        distinct = fit.outputs[np.unique(fit.inputs, axis=0, return_index=True)[1]]
        usual = np.median(np.abs(distinct - np.median(distinct, axis=0)), axis=0)
        return cls(
            surfaces.problem.variables,
            surfaces.outputs,
            surfaces.logarithms,
            surfaces.features,
            fit.standardize,
            fit.spread,
            fit.residuals,
            usual,
        )

    def at(self, runs: pd.DataFrame, others: Sequence[pd.DataFrame]) -> dict[str, list[float]]:
        """Return, for each output, the values that the largest residuals would be at a design.

        A residual shrinks where the design's scatter is less than that of the place it came from.
        ``others`` are further series of runs, each at one design.
        """
        design = runs[self.variables].to_numpy(float)[:1]
        scales = self.spread(self.standardize(self.features(design)))
        sizes = np.minimum(np.abs(self.residuals), np.abs(self.spread.shapes) * scales)
        deviations, found = np.copysign(sizes, self.residuals), {}
        for k, name in enumerate(self.outputs):
            sample, scaled = runs[name].dropna().to_numpy(float), self.logarithms.of(k)
            if len(sample) < 2 or np.isnan(scaled(sample)).any():
                continue
            series = [scaled(each[name].to_numpy(float)) for each in others]
            series = [each for each in series if not np.isnan(each).any()]
            every = np.concatenate([deviations[:, k], *(x - np.median(x) for x in series)])
            ends = np.array([every.min(), every.max()])
            ends = ends[np.abs(ends) > _SIZE * self.usual[k]]
            centre = np.median(sample)
            values = scaled.restore(scaled(centre) + ends)
            ordinary = _RARITY * gaussian_extreme(len(sizes)) * sample.std(ddof=1)
            found[name] = values[np.abs(values - centre) > ordinary].tolist()
        return found
