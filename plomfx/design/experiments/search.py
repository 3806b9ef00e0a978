"""Asking and telling on a table of experiments."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.design.experiments.conclusion import table_result
from plomfx.design.experiments.peaks import read_experiments
from plomfx.design.experiments.planning import Planning
from plomfx.design.experiments.rows import is_empty, is_proposed
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.table import NO_OUTPUTS, with_failures

#: This many pending rows at the table's end are a batch in progress, and hardly all failures.
_BATCH = 3


@dataclass(frozen=True, eq=False)
class TableSearch:
    problem: DesignProblem
    budget: int
    seed: int
    confirmations: int
    candidates: pd.DataFrame | None

    def propose(
        self, runs: pd.DataFrame, pending: pd.DataFrame, count: int, must_wait: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        """Return the next rows, and sentences about them and about the table."""
        problem = self.problem
        rows = read_experiments(problem, _appended(runs, pending))
        last = is_empty(problem, runs)[is_proposed(runs)][-_BATCH:]
        must_wait |= last.sum() == _BATCH
        planning = Planning(rows, self.budget, self.confirmations, self.seed, self.candidates)
        plan = planning.plan(count, must_wait)
        numbers = rows.table.reindex(columns=["realization"])["realization"]
        first = int(np.fmax(pd.to_numeric(numbers, errors="coerce").astype(float).max() + 1, 0))
        records = [
            problem.named(design) | {"stage": stage, "realization": first + k}
            for k, (design, stage) in enumerate(zip(plan.designs, plan.stages, strict=True))
        ]
        batch = pd.DataFrame(records, plan.labels, [*problem.variables, "stage", "realization"])
        return batch, [*plan.notices, *rows.notices]

    def told(self, runs: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
        """Return the table with finished rows, which take the place of their pending ones."""
        problem = self.problem
        new = with_failures(problem, new, np.where(is_empty(problem, new), NO_OUTPUTS, ""))
        if (is_waiting := is_empty(problem, runs)).any():
            waiting = runs[is_waiting]
            old, fresh = (_numbered_designs(problem, each) for each in (waiting, new))
            is_told = old.isin(fresh)
            if "realization" in waiting and "realization" in new:
                is_told |= waiting["realization"].isin(new["realization"].dropna()).to_numpy()
            runs = runs.drop(waiting.index[is_told])
        return _appended(runs, new)

    def result(self, runs: pd.DataFrame, pending: pd.DataFrame) -> Result:
        return table_result(self.problem, _appended(runs, pending), self.seed, self.budget)


def _appended(runs: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The table's rows keep their labels, and the new ones are numbered on from them."""
    if not len(new):
        return runs
    labels = runs.index[[isinstance(label, int | np.integer) for label in runs.index]]
    first = labels.max() + 1 if len(labels) else len(runs)
    new = new.set_axis(range(first, first + len(new)))
    return pd.concat([runs, new]) if len(runs) else new


def _numbered_designs(problem: DesignProblem, rows: pd.DataFrame) -> pd.MultiIndex:
    """Return each row's design, with the number of rows before it that have the same."""
    designs = pd.DataFrame(problem.space.codes(rows))
    return pd.MultiIndex.from_frame(
        designs.assign(repeat=designs.groupby(list(designs)).cumcount())
    )
