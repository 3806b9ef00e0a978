"""First-order and total Sobol indices, from a table of runs."""

import warnings
from collections.abc import Callable, Hashable, Sequence

import numpy as np
import pandas as pd
from scipy import special
from scipy.stats import qmc

from plomfx.learning.partition import dependent_pairs
from plomfx.surrogates import GaussianProcess, Observations, Standardizer

MAX_INPUTS, MAX_OUTPUTS, MAX_ROWS = 50, 200, GaussianProcess.most_rows
UNEXPLAINED = "(unexplained)"
_POINTS, _REPLICATE_POINTS, _REPLICATES = 8192, 512, 30


def sobol_indices(
    inputs: pd.DataFrame,
    outputs: pd.DataFrame,
    learned_inputs: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
    advance: Callable[[], None] = lambda: None,
) -> pd.DataFrame:
    """Return the indices of each output and input, with the ends of their 95 % intervals.

    Each input is drawn from its learned marginal, and a Gaussian process through the real rows
    gives the output. The shares are of the output's whole variance, so what the inputs do not
    explain has a row of its own. The intervals come from resampling the real rows' inputs
    together with drawing from the process's posterior.
    """
    size = inputs.shape[1]
    if size > MAX_INPUTS or outputs.shape[1] > MAX_OUTPUTS or len(inputs) > MAX_ROWS:
        raise ValueError(
            f"sensitivity takes up to {MAX_INPUTS} inputs, {MAX_OUTPUTS} outputs "
            f"and {MAX_ROWS:,} rows"
        )
    _warn_of_dependence(inputs.iloc[np.unique(groups, return_index=True)[1]])
    standardize = Standardizer.fit(inputs.to_numpy())
    real = standardize(inputs.to_numpy())
    uniforms = qmc.Sobol(2 * size, rng=rng).random(_POINTS).reshape(_POINTS, 2, size)
    points = _pick_and_freeze(standardize(learned_inputs), uniforms)
    members = list(pd.Series(groups).groupby(groups).indices.values())
    resamples = [
        np.concatenate([members[g] for g in rng.integers(len(members), size=len(members))])
        for _ in range(_REPLICATES)
    ]
    tables = {}
    for name, column in outputs.items():
        y = Standardizer.fit(column.to_numpy()[:, None])(column.to_numpy()[:, None])[:, 0]
        process = GaussianProcess.fit(Observations.of(real, y, groups))
        errors, shares = process.held_out_errors, process.noise_shares
        noise, draws = errors**2 * shares, process.error_draws(_REPLICATES, rng)
        replicates = []
        for i, rows in enumerate(resamples):
            # Fresh points for each replicate put the quadrature's error into the interval too.
            start = i * _REPLICATE_POINTS % _POINTS
            some = _pick_and_freeze(real[rows], uniforms[start : start + _REPLICATE_POINTS])
            replicates.append(_shares(draws.path(i, some), size, noise[rows].mean()))
        # The mean function is smoother than the truth, which its variance must allow for.
        value = _shares(process.mean(points), size, np.mean(errors**2))
        half_width = special.stdtrit(_REPLICATES - 1, 0.975) * np.sqrt(
            np.mean((replicates - value) ** 2, axis=0)
        )
        ends = (
            np.stack([value, value - half_width, value + half_width], axis=1).clip(0, 1) * y.any()
        )
        labels = [f"{kind}{end}" for kind in ("first", "total") for end in ("", "_low", "_high")]
        tables[name] = pd.DataFrame(ends.reshape(6, -1).T, [*inputs.columns, UNEXPLAINED], labels)
        advance()
    return pd.concat(tables, names=["output", "input"])


def _pick_and_freeze(marginals: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Stack the samples A and B, and then A with each input in turn taken from B."""
    size = marginals.shape[1]
    both = np.sort(marginals, axis=0)[(uniforms * len(marginals)).astype(int), np.arange(size)]
    swaps = np.vstack([np.zeros(size), np.ones(size), np.eye(size)]).astype(bool)
    return np.where(swaps[:, None], both[:, 1], both[:, 0]).reshape(-1, size)


def _shares(values: np.ndarray, size: int, noise: float) -> np.ndarray:
    """Return the first-order (Saltelli) and total (Jansen) shares, with shape (2, inputs + 1)."""
    a, b, *swapped = (values - values.mean()).reshape(size + 2, -1)
    changes = np.array(swapped) - a
    first, total = (changes * b).mean(axis=1), (changes**2).mean(axis=1) / 2
    return np.array([[*np.minimum(first, total), noise], [*total, noise]]) / (
        values.var() + noise + 1e-300
    )


def _warn_of_dependence(inputs: pd.DataFrame) -> None:
    names: Sequence[Hashable] = list(inputs.columns)
    pairs = np.argwhere(np.triu(dependent_pairs(inputs.to_numpy(), level=1e-3)))
    if len(pairs):
        listed = ", ".join(f"{names[i]!r} and {names[j]!r}" for i, j in pairs[:5])
        warnings.warn(
            f"the inputs {listed} are dependent in the data. The indices describe inputs that vary "
            "independently, and so reach into combinations that the data do not have",
            stacklevel=4,
        )
