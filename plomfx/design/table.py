"""Checking a user's table of runs."""

from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.io.finite import require_finite
from plomfx.io.names import unknown_name
from plomfx.runs import FAILURE, WEIGHT, succeeded

NO_OUTPUTS = "it has no outputs"
_NO_FAILURE = ("0", "0.0", "false", "no", "none", "-")


def checked_columns(problem: DesignProblem, table: Any) -> pd.DataFrame:
    """Return a copy that has the problem's columns, and a label of its own for each row."""
    runs = pd.DataFrame(table).copy()
    if not runs.index.is_unique or runs.index.nlevels > 1:
        runs = runs.reset_index(drop=True)
    for name in problem.variables + problem.outputs:
        if name not in runs:
            if not len(runs):
                runs[name] = np.nan
                continue
            raise ValueError(f"in the table, {unknown_name('column', name, runs)}")
        if name not in problem.choices and not isinstance(runs[name].dtype, np.dtypes.Float64DType):
            numbers = pd.to_numeric(runs[name], errors="coerce")
            for row, cell in runs[name][numbers.isna()].dropna().items():
                raise ValueError(
                    f"the table's column {name!r} does not hold numbers: row {row} has {cell!r}"
                )
            runs[name] = numbers.astype(float) if numbers.hasnans else numbers
    if WEIGHT in runs and runs[WEIGHT].nunique() > 1:
        raise ValueError(
            f"the rows differ in {WEIGHT!r}, so they are no fair sample of the outputs' law, which "
            "a search needs; if they are one, remove that column"
        )
    return runs


def with_failures(problem: DesignProblem, runs: pd.DataFrame, causes: np.ndarray) -> pd.DataFrame:
    """Add a cause, or "", to each row that has none. A row that has failed loses its outputs."""
    if FAILURE not in runs and not (causes != "").any():
        return runs
    given = runs.reindex(columns=[FAILURE])[FAILURE].astype(object)
    given = given.where(given.notna(), "").astype(str).str.strip()
    runs = runs.assign(**{FAILURE: given.mask(given.str.lower().isin(["", *_NO_FAILURE]), causes)})
    runs[problem.outputs] = runs[problem.outputs].where(succeeded(runs), axis=0)
    return runs


def check_table(problem: DesignProblem, table: Any) -> pd.DataFrame:
    """Return a copy of a simulator's runs, in which one that lacks an output has failed."""
    runs = checked_columns(problem, table).reset_index(drop=True)
    require_finite(problem.designs_of(runs), runs.index, pd.Index(problem.variables))
    missing = ~np.isfinite(runs[problem.outputs].to_numpy(float)).all(axis=1)
    return with_failures(problem, runs, np.where(missing, NO_OUTPUTS, ""))


def stages_of(runs: pd.DataFrame) -> pd.Series:
    """Return each row's stage in plain letters. One that has none was given."""
    stages = runs.reindex(columns=["stage"])["stage"].astype(object)
    return stages.where(stages.notna(), "given").astype(str).str.strip().str.lower()
