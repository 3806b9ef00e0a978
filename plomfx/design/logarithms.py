"""Which outputs of a search to fit as their logarithms."""

import functools

import numpy as np
import pandas as pd

from plomfx.surrogates import Regression

#: An output whose largest value is this many times its least may be fitted as a logarithm.
_WIDE_RANGE = 2.0
#: A few scattered runs are enough to tell.
_TRIAL_RUNS = 80


def better_as_logarithms(
    designs: np.ndarray,
    outputs: np.ndarray,
    groups: np.ndarray,
    signs: np.ndarray,
    allowed: np.ndarray,
) -> np.ndarray:
    """Return whether each output's held-out runs are likelier on a logarithmic scale."""
    least = outputs.min(axis=0)
    is_wide = allowed & (least > 0) & (outputs.max(axis=0) > _WIDE_RANGE * least)
    is_logged = np.zeros(len(is_wide), dtype=bool)
    if is_wide.any():
        some = np.unique(designs, axis=0, return_index=True)[1]
        some = (np.sort(some) if len(some) > 8 else np.arange(len(designs)))[:_TRIAL_RUNS]
        labels = pd.factorize(groups[some])[0]
        runs = np.column_stack([labels, signs[some], designs[some], outputs[some][:, is_wide]])
        is_logged[is_wide] = _trial(tuple(map(tuple, runs.tolist())), designs.shape[1])
    return is_logged


@functools.lru_cache(maxsize=8)
def _trial(runs: tuple[tuple[float, ...], ...], variables: int) -> np.ndarray:
    """Fit both scales. A study's first runs stay the same, so it asks this again and again."""
    groups, signs, designs, outputs = np.split(np.array(runs), [1, 2, 2 + variables], axis=1)
    logs = np.log(outputs)
    both = Regression.fit_runs(
        designs,
        np.hstack([outputs, logs]),
        groups[:, 0].astype(int),
        signs[:, 0],
        "gaussian_process",
    )
    plain, logged = np.split(np.abs(both.residuals).mean(axis=0), 2)
    return logged * np.exp(logs.mean(axis=0)) < plain
