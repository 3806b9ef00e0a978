"""Shapley effects, and first-order and total Sobol indices, from a table of runs."""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence

import numpy as np
import pandas as pd

from plomfx.estimate import Estimate
from plomfx.learning.dataset import Dataset, number_groups
from plomfx.learning.fitted import serial_blas
from plomfx.learning.sensitivity.experiment import Experiment
from plomfx.learning.sensitivity.input_law import find_blocks
from plomfx.learning.sensitivity.shares import Variances
from plomfx.surrogates import GaussianProcess, TableRows

MAX_INPUTS, MAX_OUTPUTS, MAX_ROWS = 50, 200, GaussianProcess.most_rows
UNEXPLAINED = "(unexplained)"
_COLUMNS = [kind + end for kind in ("first", "total", "shapley") for end in ("", "_low", "_high")]
_EXPERIMENTS = 4


def sensitivity_indices(
    dataset: Dataset,
    inputs: Sequence[Hashable],
    outputs: Sequence[Hashable] | None,
    groups: np.ndarray,
    rng: np.random.Generator,
    advance: Callable[[], None] = lambda: None,
) -> pd.DataFrame:
    """Return the shares of each output's variance by input, with their 95 % intervals.

    With c(S) = Var E[Y | X_S] / Var Y under the inputs' own joint law, the first-order index of
    input i is c({i}), the total one is c(all) − c(all but i), and the Shapley effect is the mean
    gain in c from adding i, over all orders of the inputs. A Gaussian process through the rows
    gives E[Y | X], and what it leaves has a row of its own. The variance of a factor is the sum of
    those of its levels' indicators.
    """
    (x, y), factors = dataset.roles(inputs, outputs), dataset.factors
    if outputs is None:
        y = np.array([k for k in y if k not in factors] or y)
    count = sum(len(factors[k].levels) if k in factors else 1 for k in y)
    if len(x) > MAX_INPUTS or count > MAX_OUTPUTS or len(groups) > MAX_ROWS:
        raise ValueError(
            f"sensitivity takes up to {MAX_INPUTS} inputs, {MAX_OUTPUTS} outputs "
            f"and {MAX_ROWS:,} rows"
        )
    values, names = dataset.values[:, x], dataset.columns[x]
    own = dataset.factors_among(x)
    blocks = find_blocks(values, own, rng)
    experiments = [Experiment.draw(blocks, rng) for _ in range(_EXPERIMENTS)]
    has_labels = groups.max() < number_groups(dataset.values).max()
    rows = TableRows.of(values, own, groups if has_labels else None)
    tables = {}
    for k in y:
        column = dataset.values[:, k]
        parts = factors[k].indicators(column) if k in factors else column[:, None]
        parts = parts / (np.nanmax(np.abs(parts)) or 1)
        varying = (part for part in parts.T if np.nanmin(part) < np.nanmax(part))
        found = [Variances.of(part, rows, blocks, experiments, rng) for part in varying]
        shares = np.zeros((3, 3, len(x) + 1))
        if found:
            shares = functools.reduce(operator.add, found).shares(experiments, groups)
        table = shares[[1, 2, 0]].reshape(len(_COLUMNS), -1).T
        tables[dataset.columns[k]] = pd.DataFrame(table, [*names, UNEXPLAINED], _COLUMNS)
        advance()
    result = pd.concat(tables, names=["output", "input"])
    result.attrs["notices"] = _notices([names[block.columns] for block in blocks])
    return result


@serial_blas
def variance_shares(
    runs: pd.DataFrame, inputs: Sequence[str], outputs: Sequence[str], rng: np.random.Generator
) -> pd.DataFrame:
    """Return ``sensitivity_indices`` of a study's own runs, which need no search for mistakes."""
    dataset = Dataset.read(runs[[*inputs, *outputs]], plain=True)
    groups = number_groups(dataset.values, runs["realization"])
    read = [name for name in inputs if name in dataset.columns]
    return sensitivity_indices(dataset, read, outputs, groups, rng)


def with_intervals(indices: pd.DataFrame) -> pd.DataFrame:
    """Return what ``PLoM.sensitivity`` gave as text, with each share beside its interval."""
    return pd.DataFrame(
        {
            kind: [f"{Estimate(*row):.3f}" for row in indices.filter(like=kind).to_numpy()]
            for kind in ("shapley", "first", "total")
        },
        indices.index,
    )


def _notices(blocks: Sequence[pd.Index]) -> list[str]:
    listed = "; ".join(", ".join(map(str, names)) for names in blocks if len(names) > 1)
    notice = (
        f"These inputs depend on each other in the data: {listed}. Rank them by their Shapley "
        "effects. An effect that they share counts in the first-order index of each, and in the "
        "total index of none. The data cannot say which of them is its cause."
    )
    return [notice] if listed else []
