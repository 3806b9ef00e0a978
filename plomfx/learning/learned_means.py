"""Conditional means from the learned set, for the outputs on which it beats the real rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plomfx.learning.regression import Regression
from plomfx.learning.selection import Smoothers, clearly_lower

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
    #: Whether each output's mean comes from the learned set.
    chosen: np.ndarray
    #: The learned inputs, standardized, and the learned outputs. Empty if no output is chosen.
    inputs: np.ndarray
    outputs: np.ndarray

    @classmethod
    def choose(cls, regression: Regression, learn: Learn | None) -> "LearnedMeans":
        """Compare the same smoothers on real and on learned rows, against held-out groups."""
        location, targets = regression.location, regression.targets
        chosen = np.zeros(targets.shape[1], dtype=bool)
        if learn is not None and regression.groups.max() + 1 >= MIN_GROUPS:
            held = held_out_rows(regression.groups)

            def errors(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
                smoothers = Smoothers(inputs, location.columns)
                predictions = smoothers.predict(outputs - targets[0], location.inputs[held])
                scale = np.maximum(np.ptp(targets, axis=0), np.finfo(float).tiny)
                return (((targets[held] - targets[0] - predictions) / scale) ** 2).T

            inputs, outputs = learn(~held)
            learned = errors(regression.standardize(inputs), outputs)
            real = errors(location.inputs[~held], targets[~held])
            chosen[:] = [clearly_lower(*pair, errors=2) for pair in zip(learned, real, strict=True)]
            if chosen.any():
                inputs, outputs = learn(np.ones_like(held))
                return cls(regression, chosen, regression.standardize(inputs), outputs)
        return cls(regression, chosen, location.inputs[:0], targets[:0])

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        """Return μ, with shape (queries, outputs)."""
        means = self.regression.mean(queries)
        if self.chosen.any():
            wanted = {
                smoother: kept
                for smoother, columns in self.regression.location.columns.items()
                if (kept := [column for column in columns if self.chosen[column]])
            }
            standardized = self.regression.standardize(queries)
            learned = Smoothers(self.inputs, wanted).predict(self.outputs, standardized)
            means[:, self.chosen] = learned[:, self.chosen]
        return means
