"""Checking a user's table of runs."""

import re
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.io.finite import require_finite
from plomfx.io.names import unknown_name
from plomfx.io.reading.growing import tells_of_failure
from plomfx.runs import FAILURE, WEIGHT, succeeded

NO_OUTPUTS = "it has no outputs"
#: The stage of a run that repeats an outlier, to see whether it is real.
CHECK = "check"
#: Those of the rows that a search proposes.
STAGES = ("explore", "refine", CHECK, "verify")
_NO_FAILURE = re.compile(
    r"0|0\.0|false|no?|none|-|n/?a|ok(ay)?|pass(ed)?|success(ful)?|succeeded|good|fine|done", re.I
)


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
            if name in problem.outputs and (said := runs[name].map(tells_of_failure)).any():
                runs[FAILURE] = np.where(said, runs[name], failures_of(runs))
                runs[name] = runs[name].mask(said.astype(bool))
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
    given = failures_of(runs)
    runs = runs.assign(**{FAILURE: np.where(given == "", causes, given).tolist()})
    runs[problem.outputs] = runs[problem.outputs].where(succeeded(runs), axis=0)
    return runs


def check_table(problem: DesignProblem, table: Any) -> pd.DataFrame:
    """Return a copy of a simulator's runs, in which one that lacks an output has failed."""
    runs = checked_columns(problem, table).reset_index(drop=True)
    require_finite(problem.designs_of(runs), runs.index, pd.Index(problem.variables))
    missing = ~np.isfinite(runs[problem.outputs].to_numpy(float)).all(axis=1)
    return with_failures(problem, runs, np.where(missing, NO_OUTPUTS, ""))


def failures_of(runs: pd.DataFrame) -> np.ndarray:
    """Return each row's cause of failure, or ""."""
    return np.array([x * (not _NO_FAILURE.fullmatch(x)) for x in _words(runs, FAILURE)], object)


def stages_of(runs: pd.DataFrame) -> np.ndarray:
    """Return each row's stage in small letters. One that has none was given.

    In a column with a lab's own words, only a row with a realization has a stage of the search.
    """
    stages = np.array([word.lower() or "given" for word in _words(runs, "stage")], object)
    if not set(stages) <= {*STAGES, "given"}:
        has_none = np.array(_words(runs, "realization"), object) == ""
        stages[np.isin(stages, STAGES) & has_none] = "given"
    return stages


def _words(runs: pd.DataFrame, name: str) -> list[str]:
    if name not in runs:
        return [""] * len(runs)
    return [str(cell).strip() for cell in runs[name].to_numpy(object, na_value="")]
