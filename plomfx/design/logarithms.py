"""Which outputs of a search to fit as their logarithms."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.surrogates import Regression

#: An output whose largest value is this many times its least may be fitted as a logarithm.
_WIDE_RANGE = 2.0
#: So may another, if its first runs reach this many times as far to one side of their median as to
#: the other. Later runs crowd, which would make any output look so.
_LOPSIDED, _FIRST_RUNS = 30, 20
#: Its origin lies beyond the nearer end, by this share of the median's distance from there.
_CLEARANCE = 0.1
#: A few scattered runs are enough to tell.
_TRIAL_RUNS = 80


@dataclass(frozen=True)
class Logarithms:
    """Takes each output y as it is, or as log(side × (y − origin)).

    The origin is 0 for a positive output. Another serves a margin, such as 1 − stress / strength.
    """

    is_logged: np.ndarray
    sides: np.ndarray
    origins: np.ndarray

    @classmethod
    def fit(
        cls,
        designs: np.ndarray,
        outputs: np.ndarray,
        groups: np.ndarray,
        signs: np.ndarray,
        allowed: np.ndarray | bool = True,
        wide_range: float = _WIDE_RANGE,
    ) -> "Logarithms":
        """Take the logarithms on whose scale held-out runs are likelier."""
        some = np.unique(designs, axis=0, return_index=True)[1]
        some = (np.sort(some) if len(some) > 8 else np.arange(len(designs)))[:_TRIAL_RUNS]
        least, most = outputs.min(axis=0), outputs.max(axis=0)
        is_wide = (least > 0) & (most > wide_range * least)
        below, above = np.diff(np.quantile(outputs[some[:_FIRST_RUNS]], [0, 0.5, 1], 0), axis=0)
        near, far = np.minimum(below, above), np.maximum(below, above)
        is_shifted = ~is_wide & (far > _LOPSIDED * near) & (near > 1e-9 * np.abs(outputs).min(0))
        sides = np.where(is_shifted & (below > above), -1.0, 1.0)

        def origins(values: np.ndarray) -> np.ndarray:
            return is_shifted * sides * ((sides * values).min(axis=0) - _CLEARANCE * near)

        if (is_logged := allowed & (is_wide | is_shifted)).any():
            sizes = (sides * (outputs[some] - origins(outputs[some])))[:, is_logged]
            runs = np.column_stack([pd.factorize(groups[some])[0], signs[some], designs[some]])
            runs = np.hstack([runs, sizes])
            is_better, is_foreseen = _trial(tuple(map(tuple, runs.tolist())), designs.shape[1])
            is_logged[is_logged.copy()] = is_better & (is_foreseen | is_wide[is_logged])
        return cls(is_logged, sides, origins(outputs))

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        """Return the (..., outputs) values as they are fitted. Beyond an origin they are NaN."""
        sizes = self.sides * (outputs - self.origins)
        return np.where(self.is_logged, np.log(np.where(sizes > 0, sizes, np.nan)), outputs)

    def restore(self, values: np.ndarray) -> np.ndarray:
        sizes = np.exp(np.where(self.is_logged, values, 0))
        return np.where(self.is_logged, self.origins + self.sides * sizes, values)

    def of(self, output: int) -> "Logarithms":
        """Return those of one output, which take its values in any shape."""
        return Logarithms(self.is_logged[output], self.sides[output], self.origins[output])


@functools.lru_cache(maxsize=8)
def _trial(runs: tuple[tuple[float, ...], ...], variables: int) -> tuple[np.ndarray, np.ndarray]:
    """Return if logarithms predict better, and if they put the largest value down to its design.

    A study's first runs stay the same, so it asks this again and again.
    """
    groups, signs, designs, outputs = np.split(np.array(runs), [1, 2, 2 + variables], axis=1)
    logs = np.log(outputs)
    both = Regression.fit_runs(
        designs,
        np.hstack([outputs, logs]),
        groups[:, 0].astype(int),
        signs[:, 0],
        "gaussian_process",
    )
    plain, logged = np.split(np.abs(both.residuals), 2, axis=1)
    misses = logged[logs.argmax(axis=0), np.arange(logs.shape[1])]
    return (
        logged.mean(axis=0) * np.exp(logs.mean(axis=0)) < plain.mean(axis=0),
        misses < 0.75 * (logs.max(axis=0) - np.median(logs, axis=0)),
    )
