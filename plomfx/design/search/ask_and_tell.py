"""The search for users who make the runs themselves: ask and tell."""

import numbers
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from plomfx.design.experiments.confirmation import usual_confirmations
from plomfx.design.experiments.planning import MOST_CANDIDATES
from plomfx.design.experiments.rows import is_empty, is_proposed
from plomfx.design.experiments.search import TableSearch
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.search.driving import check_budget, check_method
from plomfx.design.search.schedule import least_budget
from plomfx.design.search.told_runs import SimulatorSearch
from plomfx.design.table import checked_columns
from plomfx.runs import choose_seed

_LABELS = ["stage", "realization"]
_LIBRARIES = ThreadpoolController()


@dataclass
class Search:
    """Proposes batches of designs, and takes their results. ``runs`` is all that resuming needs.

    With a table of experiments, candidates or a number of confirmations, each run is taken as
    costly: it goes where most is to be gained, in digits that can be set. Otherwise the runs are
    planned as ``optimize`` plans a simulator's.

    Args:
        budget: The most runs to propose in all. Rows that no search proposed are free.
        runs: The rows that exist, or an empty table. A row without outputs is pending, unless it
            has a cause in a column named ``failure``.
        candidates: A table of the only designs to propose. Each is proposed once.
        confirmations: The last runs of the budget, which repeat the best design to confirm it.
            By default 4 to 30 for means, 60 % for other statistics, and none with candidates.
        method: "sequential" or "plom", as for ``optimize``. "plom" plans only a simulator's runs.
    """

    problem: DesignProblem
    budget: int = 200
    random_state: int | None = None
    runs: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    candidates: pd.DataFrame | None = field(default=None, repr=False)
    confirmations: int | None = None
    method: str = "sequential"
    #: Sentences about the last batch, such as that it repeats a design, and about the table.
    notices: list[str] = field(default_factory=list, init=False, repr=False)

    def __post_init__(self) -> None:
        self.random_state = self._seed = choose_seed(self.random_state)
        if self.candidates is not None:
            self.candidates = pd.DataFrame(self.candidates)
            if len(self.candidates) > MOST_CANDIDATES:
                count = len(self.candidates)
                raise ValueError(
                    f"{count:,} candidates are more than the limit {MOST_CANDIDATES:,}"
                )
        given = pd.DataFrame(self.runs)
        table = checked_columns(self.problem, given)
        is_search = is_proposed(table) & ~is_empty(self.problem, table)
        is_table = not is_search.all() if len(given) else len(given.columns) > 0
        self._is_table = is_table or self.candidates is not None or self.confirmations is not None
        check_method(self.method)
        if self._is_table and self.method != "sequential":
            raise ValueError(
                f"method={self.method!r} plans a simulator's runs, so it takes no candidates, "
                "no confirmations and no rows but those that a search proposed"
            )
        check_budget(self.budget, 1 if self._is_table else least_budget(self.problem), None)
        if not (isinstance(kept := self.confirmations or 0, numbers.Integral) and kept >= 0):
            raise ValueError(f"confirmations must be a whole number from 0: {kept!r}")
        #: The rows that were asked for and not told, indexed by the number of the call.
        self._asked: pd.DataFrame = pd.DataFrame(columns=[*self.problem.variables, *_LABELS])
        #: The calls of ask so far, and the last one of which a row has been told.
        self._calls: int = 0
        self._answered: int = 0
        self.runs = table if self._is_table else pd.DataFrame()
        if not self._is_table:
            self.tell(given)

    def ask(self, count: int, pending: Any = None) -> pd.DataFrame:
        """Return up to ``count`` designs to run next, or no rows once the search is over.

        Keep their ``stage``, which is "verify" where they repeat a design to confirm it. Give each
        run its own random numbers: ``realization`` is a seed. Candidates keep their row labels.

        Args:
            pending: The rows in progress; by default, those that were asked for and not yet told.
                They count towards the budget, and are not proposed again. With these, no rows may
                also mean that the search waits for them.
        """
        if not (isinstance(count, numbers.Integral) and count >= 1):
            raise ValueError(f"the count must lie between 1 and the budget {self.budget}: {count}")
        self._calls += 1
        if pending is not None:
            rows = self._without_told(pd.DataFrame(pending))
            self._asked = rows.set_axis([self._calls] * len(rows)) if len(rows) else self._asked[:0]
            # A caller who has nothing in progress is not waited for, until rows are named again.
            self._answered = self._calls - (len(rows) > 0)
        awaited = self._asked[self._asked.index > self._answered]
        # A simulator's run that is not told with its batch has crashed. An experiment may be slow.
        pending = self._asked if self._is_table else awaited
        with _LIBRARIES.limit(limits=1, user_api="blas"):
            batch, self.notices = self._way.propose(self.runs, pending, count, len(awaited) > 0)
        if len(new := batch.set_axis([self._calls] * len(batch))):
            self._asked = pd.concat([self._asked, new]) if len(self._asked) else new
        return batch

    def tell(self, runs: Any) -> None:
        """Add finished runs: the rows that ``ask`` gave, with a column for each output.

        Tell a run that failed too, with NaN as its outputs. A row that is told again counts once.
        """
        if not len(new := checked_columns(self.problem, runs).reset_index(drop=True)):
            return
        places = self._places(new)
        if "stage" not in new and (places >= 0).any():
            labels = self._asked.reset_index(drop=True).reindex(places, columns=_LABELS)
            new = new.join(labels.reset_index(drop=True).drop(columns=list(new), errors="ignore"))
        self.runs = self._way.told(self.runs, new)
        calls = self._asked.index[places[places >= 0]]
        self._answered = max(self._answered, calls.max()) if len(calls) else self._calls
        self._asked = self._asked[~np.isin(np.arange(len(self._asked)), places)]

    def result(self) -> Result:
        """Return the confirmed design, or the best interpolated one before that."""
        return self._way.result(self.runs, self._asked)

    @property
    def _way(self) -> TableSearch | SimulatorSearch:
        problem, confirmations = self.problem, self.confirmations
        if not self._is_table:
            return SimulatorSearch(problem, self.budget, self._seed, self.method)
        if confirmations is None:
            confirmations = usual_confirmations(problem, self.budget, self.candidates is not None)
        return TableSearch(problem, self.budget, self._seed, confirmations, self.candidates)

    def _without_told(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return pending rows, each once, without any that the table has by now."""
        for name in self.problem.variables if len(rows) else ():
            if name not in rows:
                raise ValueError(f"pending rows must be as ask gave them, but lack {name!r}")
        rows = rows[[name for name in (*self.problem.variables, *_LABELS) if name in rows]]
        if (numbers := rows.get("realization")) is None:
            return rows
        is_known = numbers.duplicated() | numbers.isin(self.runs.get("realization", ()))
        return rows[~is_known | numbers.isna()]

    def _places(self, rows: pd.DataFrame) -> np.ndarray:
        """Return each row's position among those that were asked for, or −1.

        A row is known by its realization, or else by its design.
        """
        asked, space = self._asked, self.problem.space
        if "stage" in rows and "realization" in rows:
            by_number = {number: k for k, number in enumerate(asked.get("realization", ()))}
            return np.array([by_number.get(number, -1) for number in rows["realization"]])
        by_design: dict[tuple[float, ...], list[int]] = {}
        for place, design in enumerate(space.codes(asked)):
            by_design.setdefault(tuple(design), []).append(place)
        return np.array([(by_design.get(tuple(x)) or [-1]).pop(0) for x in space.codes(rows)])
