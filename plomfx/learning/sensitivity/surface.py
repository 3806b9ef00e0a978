"""An output's mean as a function of a table's inputs, which may have factors and gaps."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.columns import Factor, is_logarithmic
from plomfx.learning.sensitivity.input_law import Block, fill_gaps
from plomfx.surrogates import GaussianProcess, Observations, Standardizer

_FILLS = 16


@dataclass(frozen=True)
class Features:
    """What a Gaussian process sees of the inputs: logarithms and indicators, standardized."""

    factors: Mapping[int, Factor]
    is_logged: np.ndarray
    standardize: Standardizer

    @classmethod
    def fit(cls, inputs: np.ndarray, factors: Mapping[int, Factor]) -> "Features":
        is_logged = np.array(
            [k not in factors and is_logarithmic(x) for k, x in enumerate(inputs.T)]
        )
        raw = pd.DataFrame(_expand(inputs, factors, is_logged))
        return cls(factors, is_logged, Standardizer.fit(raw.fillna(raw.median()).to_numpy()))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.standardize(_expand(inputs, self.factors, self.is_logged))

    @property
    def owners(self) -> np.ndarray:
        """The input that each feature comes from."""
        inputs = range(len(self.is_logged))
        return np.repeat(
            inputs, [len(self.factors[k].levels) if k in self.factors else 1 for k in inputs]
        )


def _expand(inputs: np.ndarray, factors: Mapping[int, Factor], is_logged: np.ndarray) -> np.ndarray:
    values = np.log(inputs, out=inputs.copy(), where=is_logged)
    return np.column_stack(
        [factors[k].indicators(x) if k in factors else x for k, x in enumerate(values.T)]
    )


@dataclass(frozen=True)
class Rows:
    """A table's inputs, ready for any output."""

    features: Features
    #: The features of each row. Those of a gap are their mean over the ``fills``.
    values: np.ndarray
    groups: np.ndarray
    has_gap: np.ndarray
    #: The features of several copies of the rows with gaps, drawn from the inputs' law.
    fills: np.ndarray

    @classmethod
    def of(
        cls,
        inputs: np.ndarray,
        factors: Mapping[int, Factor],
        groups: np.ndarray,
        blocks: Sequence[Block],
        rng: np.random.Generator,
    ) -> "Rows":
        features, has_gap = Features.fit(inputs, factors), np.isnan(inputs).any(axis=1)
        values = features(inputs)
        fills = features(fill_gaps(np.tile(inputs[has_gap], (_FILLS, 1)), blocks, rng))
        fills = fills.reshape(_FILLS, has_gap.sum(), values.shape[1])
        values[has_gap] = fills.mean(axis=0)
        return cls(features, values, groups, has_gap, fills)

    def fit(self, y: np.ndarray, present: np.ndarray) -> tuple[GaussianProcess, np.ndarray]:
        """Fit an output of the ``present`` rows, and also return those of them that tell its noise.

        A gap adds noise to its row, as much as the fills change the output.
        """
        rows = Observations.of(self.values[present], y, pd.factorize(self.groups[present])[0])
        whole = ~self.has_gap[present]
        if whole.all() or whole.sum() < min(len(y) / 2, 3 * self.values.shape[1]):
            return GaussianProcess.fit(rows), np.ones(len(y), bool)
        first = GaussianProcess.fit(rows.take(whole))
        spread = np.var([first.mean(each) for each in self.fills], axis=0, ddof=1)
        # So few fills may agree by chance.
        spread = (spread + spread.mean() / 4)[present[self.has_gap]]
        scales = np.ones(len(y))
        scales[~whole] = np.sqrt(1 + spread / first.noise_variance)
        return GaussianProcess(dataclasses.replace(rows, scales=scales), first.settings), whole
