"""Rows that repeat another: a run told twice, a table pasted twice, or a generator that replays."""

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.design.randomness import Randomness, has_many_digits
from plomfx.design.table import stages_of

#: Where fewer rows than this share repeat another's values, they may do so by chance, and are
#: copies only if their other columns agree too.
_PASTED_SHARE = 0.1


def may_tie_by_chance(outputs: pd.DataFrame) -> bool:
    """Return whether independent runs of one design could well give equal rows like these.

    They could if the values have few digits, or if one outcome is the usual one.
    """
    is_fine = any(has_many_digits(outputs[name].dropna().unique()) for name in outputs)
    return not is_fine or outputs.value_counts(normalize=True).iloc[0] > 0.5


def without_repeated_runs(problem: DesignProblem, runs: pd.DataFrame) -> pd.DataFrame:
    """Drop each row that has an earlier one's design, realization and outputs."""
    if "realization" not in runs:
        return runs
    keys = [name for name in ("realization", "mirrored", "stage") if name in runs]
    is_copy = runs.duplicated([*keys, *problem.variables, *problem.outputs])
    return runs[~(is_copy & runs["realization"].notna())]


def without_copies(problem: DesignProblem, runs: pd.DataFrame) -> pd.DataFrame:
    """Drop the copies from a user's table, by their realizations or else by their values."""
    runs = without_repeated_runs(problem, runs)
    has_number = runs.reindex(columns=["realization"])["realization"].notna()
    others = runs[~has_number & (stages_of(runs) != "verify")]
    is_copy = originals(problem, others) != np.arange(len(others))
    if 0 < is_copy.sum() < _PASTED_SHARE * len(others):
        is_copy &= others.astype(str).duplicated().to_numpy()
    return runs.drop(others.index[is_copy])


def originals(problem: DesignProblem, runs: pd.DataFrame) -> np.ndarray:
    """Return the position of the row that each is a copy of, or else its own.

    This judges rows by their values alone, where no realization tells them apart.
    """
    positions = pd.Series(np.arange(len(runs)), runs.index)
    randomness = Randomness.of(runs, problem.variables, problem.outputs, None)
    rows = randomness.runs[problem.variables + problem.outputs]
    if randomness.outcomes or not rows.duplicated().any():
        return positions.to_numpy()
    for _, own in rows.groupby(problem.variables):
        varying = own.loc[:, own.nunique() > 1]
        if randomness.scatters and (may_tie_by_chance(varying) if varying.size else len(own) > 4):
            continue
        keys = [own[name] for name in problem.outputs]
        positions[own.index] = positions[own.index].groupby(keys).transform("first")
    return positions.to_numpy()
