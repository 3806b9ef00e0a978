"""The search for users who run the simulator themselves: ask and tell."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from plomfx.design.answer import Answer
from plomfx.design.copies import originals, without_repeated_runs
from plomfx.design.driver import optimize
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.search.deterministic import is_exact
from plomfx.design.search.driving import check_budget
from plomfx.design.search.optimum import Optimum
from plomfx.design.search.planner import VERIFY
from plomfx.design.search.schedule import Schedule, least_budget
from plomfx.design.search.sequential import Sequential
from plomfx.design.table import check_table
from plomfx.runs import FAILURE, FIDELITY, WEIGHT, choose_seed, planners_table, users_table

_PENDING = "run is pending"


@dataclass
class Search:
    """Proposes batches of designs, and takes their results. Its whole state is ``runs``.

    Args:
        budget: The most runs in all. The last of them repeat one design, to verify it.
        runs: Any runs that exist. A row without outputs is a run that failed.
    """

    problem: DesignProblem
    budget: int = 200
    random_state: int | None = None
    runs: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)

    def __post_init__(self) -> None:
        check_budget(self.budget, least_budget(self.problem), None)
        self.random_state = self._seed = choose_seed(self.random_state)
        #: The stage and the realization of each run that was last asked for, by its design.
        self._asked: dict[tuple[float, ...], list[tuple[Any, Any]]] = {}
        given, self.runs = self.runs, pd.DataFrame()
        self.tell(given)

    def ask(self, count: int, pending: Any = None) -> pd.DataFrame:
        """Return up to ``count`` designs to run next, or no rows once the search is over.

        Keep their ``stage``, and give each run its own random numbers: ``realization`` is a seed.

        Args:
            pending: Rows from earlier calls whose runs are still in progress. They count towards
                the budget, and are not proposed again. With these, no rows may also mean that the
                search waits for them.
        """
        if not 1 <= count <= self.budget:
            raise ValueError(f"the count must lie between 1 and the budget {self.budget}: {count}")
        columns = [*self.problem.variables, "stage", "realization"]
        pending = self._in_progress(pending, columns)
        every = self.problem.coded(self._labelled(pending)).assign(run=lambda rows: rows["batch"])
        is_pending = every.pop(_PENDING)
        with threadpool_limits(1, "blas"):
            batch = self._planner.propose(every[~is_pending], every[is_pending], count)
        if batch is None:
            return pd.DataFrame(columns=columns)
        designs = pd.DataFrame(map(self.problem.named, batch.designs))
        designs = designs.assign(stage=batch.stage, realization=batch.realizations)
        asked = pd.concat([pending, designs]) if len(pending) else designs
        self._asked = {
            design: list(zip(rows["stage"], rows["realization"], strict=True))
            for design, rows in asked.groupby(self.problem.variables)
        }
        return designs

    def tell(self, runs: Any) -> None:
        """Add finished runs: the rows that ``ask`` gave, with a column for each output.

        Tell a run that failed too, with NaN as its outputs. A row that is told again counts once.
        """
        if len(new := pd.DataFrame(runs)):
            every = pd.concat([self.runs, self._with_stages(check_table(self.problem, new))])
            self.runs = without_repeated_runs(self.problem, check_table(self.problem, every))

    def result(self) -> Result:
        """Return the verified design, or the best interpolated one before verification."""
        runs, planner = self._labelled(pd.DataFrame()).drop(columns=_PENDING), self._planner
        is_verified = runs["realization"][runs["stage"] == VERIFY].nunique() >= 2
        if not (len(runs) and is_exact(planner.state(self.problem.coded(runs), runs[:0], None))):
            if not is_verified:
                return optimize(self.problem, self.runs, random_state=self._seed)
            runs = self._with_untold(runs)
        how = {"method": "sequential", "seed": self._seed, "budget": self.budget, "timings": {}}
        return Result.of(
            self.problem, planner.answer(self.problem.coded(runs)), users_table(runs), **how
        )

    def _in_progress(self, pending: Any, columns: list[str]) -> pd.DataFrame:
        """Return the pending rows, without any that have been told by now."""
        if (rows := pd.DataFrame(pending)).empty:
            return rows
        if lacking := [name for name in columns if name not in rows or rows[name].isna().any()]:
            raise ValueError(f"pending rows must be as ask gave them, but lack {lacking[0]!r}")
        rows = rows[columns].drop_duplicates("realization")
        return rows[~rows["realization"].isin(self.runs.get("realization", ()))]

    def _with_stages(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Give rows that come back without their labels those that they were asked with."""
        if "stage" in rows or not self._asked:
            return rows
        designs = rows[self.problem.variables].itertuples(index=False, name=None)
        labels = [(self._asked.get(design) or [(np.nan, np.nan)]).pop(0) for design in designs]
        found = pd.DataFrame(labels, columns=["stage", "realization"])
        return rows.join(found[[name for name in found if name not in rows]])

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
        schedule = Schedule(self.problem, self.budget, self._seed, sharing=False)
        return Sequential(schedule, Optimum(tolerance=0.01))

    def _labelled(self, pending: pd.DataFrame) -> pd.DataFrame:
        """Return the runs with every label of a study's table, and verification runs in order."""
        runs = self.runs.reindex(columns=list(dict.fromkeys([*self.runs, "stage", "realization"])))
        stages = runs["stage"].astype(object).fillna("given").astype(str).str.strip().str.lower()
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
