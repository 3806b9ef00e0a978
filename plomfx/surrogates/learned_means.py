"""Conditional means from the learned set, for the outputs on which it beats the real rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plomfx.surrogates.regression import Regression
from plomfx.surrogates.selection import Smoothers, clearly_lower

#: Maps a mask on the real rows to the inputs and the outputs of rows learned from those alone.
Learn = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

#: With fewer independent rows than this, a held-out fifth could not tell the two apart.
MIN_GROUPS = 25


def learned_count(rows: int) -> int:
    """Return how many rows to learn for conditional means."""
    return max(2 * rows, min(8 * rows, 5000))


def held_out_rows(groups: np.ndarray) -> np.ndarray:
    """Return a mask on a fixed, scattered fifth of the groups."""
    return np.random.default_rng(0).permutation(groups.max() + 1)[groups] % 5 == 0


@dataclass(frozen=True)
class LearnedMeans:
    regression: Regression
    #: Local polynomials on the learned rows, for the outputs that take their mean from those.
    smoothers: Smoothers
    #: The learned rows' standardized outputs.
    outputs: np.ndarray

    @classmethod
    def choose(cls, regression: Regression, learn: Learn | None) -> "LearnedMeans":
        """Keep the learned set where it clearly predicts held-out groups better."""
        inputs, outputs, groups = (
            regression.inputs,
            regression.units(regression.outputs),
            regression.groups,
        )
        if learn is not None and groups.max() + 1 >= MIN_GROUPS:
            columns = (
                regression.smoothers.columns or Smoothers.select(inputs, outputs, groups).columns
            )

            def learned(rows: np.ndarray) -> tuple[Smoothers, np.ndarray]:
                x, y = learn(rows)
                return Smoothers(regression.standardize(x), columns), regression.units(y)

            held = held_out_rows(groups)
            smoothers, values = learned(~held)
            errors = outputs[held] - smoothers.predict(values, inputs[held])
            real = regression.residuals[held] / regression.units.scale
            if better := set(np.flatnonzero(clearly_lower(errors**2, real**2, errors=2)).tolist()):
                smoothers, values = learned(np.ones_like(held))
                return cls(regression, smoothers.restricted(better), values)
        return cls(regression, Smoothers(inputs, {}), outputs)

    @property
    def chosen(self) -> np.ndarray:
        """Whether each output's mean comes from the learned set."""
        served = [k for columns in self.smoothers.columns.values() for k in columns]
        return np.isin(np.arange(self.outputs.shape[1]), served)

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        """Return μ, with shape (queries, outputs)."""
        regression = self.regression
        learned = self.smoothers.predict(self.outputs, regression.standardize(queries))
        learned = regression.units.mean + regression.units.scale * learned
        return np.where(self.chosen, learned, regression.mean(queries))
