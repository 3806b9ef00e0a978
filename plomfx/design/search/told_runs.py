"""Asking and telling for a simulator: the default planner, on runs as a user hands them back."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.design.answer import Answer
from plomfx.design.copies import originals, without_repeated_runs
from plomfx.design.driver import optimize
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.search.deterministic import is_exact
from plomfx.design.search.optimum import Optimum
from plomfx.design.search.planner import VERIFY
from plomfx.design.search.schedule import Schedule
from plomfx.design.search.sequential import Sequential
from plomfx.design.table import check_table, stages_of
from plomfx.runs import FAILURE, FIDELITY, WEIGHT, planners_table, users_table

_PENDING = "run is pending"


@dataclass(frozen=True)
class SimulatorSearch:
    problem: DesignProblem
    budget: int
    seed: int
    method: str

    def propose(
        self, runs: pd.DataFrame, pending: pd.DataFrame, count: int, must_wait: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        """Return the next rows, and sentences about them. It always waits for pending rows."""
        problem = self.problem
        if count > self.budget:
            raise ValueError(f"the count must lie between 1 and the budget {self.budget}: {count}")
        columns = [*problem.variables, "stage", "realization"]
        for name in columns if len(pending) else ():
            if name not in pending or pending[name].isna().any():
                raise ValueError(f"pending rows must be as ask gave them, but lack {name!r}")
        every = problem.coded(self._labelled(runs, pending)).assign(run=lambda rows: rows["batch"])
        is_pending = every.pop(_PENDING)
        if (batch := self._planner.propose(every[~is_pending], every[is_pending], count)) is None:
            return pd.DataFrame(columns=columns), []
        designs = pd.DataFrame(map(problem.named, batch.designs))
        notices = ["These runs repeat one design, to confirm it."] * (batch.stage == VERIFY)
        return designs.assign(stage=batch.stage, realization=batch.realizations), notices

    def told(self, runs: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
        every = check_table(self.problem, pd.concat([runs, check_table(self.problem, new)]))
        return without_repeated_runs(self.problem, every).reset_index(drop=True)

    def result(self, told: pd.DataFrame, pending: pd.DataFrame) -> Result:
        problem, planner = self.problem, self._planner
        runs = self._labelled(told, pending[:0]).drop(columns=_PENDING)
        is_verified = runs["realization"][runs["stage"] == VERIFY].nunique() >= 2
        if not (len(runs) and is_exact(planner.state(problem.coded(runs), runs[:0], None))):
            if not is_verified:
                return optimize(problem, told, random_state=self.seed)
            runs = self._with_untold(runs)
        how = {"method": self.method, "seed": self.seed, "budget": self.budget, "timings": {}}
        return Result.of(problem, planner.answer(problem.coded(runs)), users_table(runs), **how)

    def _with_untold(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Add a failed row for each gap in a verification's numbers, since a crash leaves one."""
        gaps = runs["realization"].diff().shift(-1) - 1
        keys = runs[["stage", *self.problem.variables]]
        is_inside = (keys == keys.shift(-1)).all(axis=1) & (runs["stage"] == VERIFY)
        counts = gaps.where(is_inside, 0).clip(0).astype(int)
        # Numbers with no order, such as the user's own seeds, tell nothing.
        if not 0 < counts.sum() <= 10 * self.budget or not (gaps[is_inside] == 0).any():
            return runs
        untold = runs.loc[
            runs.index.repeat(counts), [*keys, "realization", "batch", "mirrored", FIDELITY, WEIGHT]
        ]
        untold["realization"] += untold.groupby(level=0).cumcount() + 1
        untold[FAILURE] = "it was asked for, and not told"
        every = pd.concat([runs, untold]).sort_values("realization", kind="stable")
        return check_table(self.problem, every)

    @property
    def _planner(self) -> Sequential[Answer]:
        schedule = Schedule(self.problem, self.budget, self.seed, method=self.method, sharing=False)
        return Sequential(schedule, Optimum(tolerance=0.01))

    def _labelled(self, told: pd.DataFrame, pending: pd.DataFrame) -> pd.DataFrame:
        """Return the runs with every label of a study's table, and verification runs in order."""
        runs = told.reindex(columns=list(dict.fromkeys([*told, "stage", "realization"])))
        stages = stages_of(runs)
        unused = np.nan_to_num(runs["realization"].min()) - len(runs) + np.arange(len(runs))
        if len(runs):
            # Equal rows of a verification are repeats that were asked for, not copies.
            unused = np.where(stages == VERIFY, unused, unused[originals(self.problem, runs)])
        numbers = runs["realization"].fillna(pd.Series(unused, runs.index)).astype(int)
        runs = runs.assign(
            stage=stages, realization=numbers + max(-numbers.max() - 1, 0) if len(runs) else numbers
        )
        runs[_PENDING] = False
        if len(pending):
            pending = pending.assign(**{_PENDING: True})
            runs = pd.concat([runs, pending]) if len(runs) else pending
        runs = planners_table(runs.sort_values("realization", kind="stable", ignore_index=True))
        if not self.problem.has_only_averages:
            # A cheap model can stand in for the full one only in an average.
            runs["stage"] = runs["stage"].mask(runs[FIDELITY] > 0, "given")
        return runs.assign(batch=np.arange(len(runs)), mirrored=runs.get("mirrored", 0) == 1)
