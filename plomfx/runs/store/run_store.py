"""A study's plans and outcomes, as they are written and asked for."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from plomfx.io import FieldMesh
from plomfx.runs.lies_on import LIES_ON, RECORDED_INPUTS
from plomfx.runs.run import Inputs, Outcome, Run
from plomfx.runs.store.arrays import Arrays, array_allowance, array_rows, shared_row
from plomfx.runs.store.checks import RunCheck, check_row, read_checks
from plomfx.runs.store.database import Database, Step
from plomfx.runs.store.plans import encode_inputs, for_each_run
from plomfx.runs.store.schema import cause_and_log
from plomfx.runs.store.tables import decode_all, joined, tabulate, users_table
from plomfx.runs.watching.dependencies import STORE_NAME
from plomfx.runs.watching.trace import Site

_TABLE = """SELECT run, batch, stage, realization, mirrored, fidelity, weight, coalesce(cause, ''),
    inputs, coalesce(outputs, '{}') FROM runs"""
_PLAN = "INSERT INTO runs VALUES (?,?,?,?,?,?,?,?,'pending',NULL,NULL,NULL,NULL)"
_ARRAY = "INSERT OR REPLACE INTO arrays VALUES (?,?,?,?,?,?)"
_SHARED = "INSERT OR IGNORE INTO arrays VALUES (?,?,?,?,?,?)"
_CHECK = "INSERT INTO checks VALUES (?,?,?,?)"
_OUTCOME = "UPDATE runs SET status = ?, outputs = ?, cause = ?, log = ?, seconds = ? WHERE run = ?"


class RunStore:
    """A batch is written before it starts and a run when it ends, so any stop can be resumed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.settings = database.settings
        #: Where the runs take place, and what checks each outcome before it is stored.
        self.site: Site | None = None
        self.review: Callable[[Run, Outcome], Outcome] = lambda _, outcome: outcome
        self.on_planning: Callable[[], object] = bool
        #: Whether a run is asked for its arrays, and what hears of each outcome once it is stored.
        self.is_tallied: Callable[[Run], bool] = lambda _: False
        self.on_stored: Callable[[Run, Outcome], object] = lambda *_: None
        #: Whether a stored run's design may be run again, as the present question's rules decide.
        self.may_repeat: Callable[[Inputs], bool] = lambda _: True
        #: The table of the runs before the first pending one, which need not be read again.
        self._settled = pd.DataFrame()
        #: The fidelities of which a checked run has succeeded since the store was opened.
        self._checked = set[int]()
        #: Those of which a check found a wrong solution. Each of their runs needs its own check.
        self._suspect = {x.fidelity for x in self.checks() if x.check.remedy}

    @classmethod
    @contextmanager
    def open(
        cls, folder: str | Path | None, settings: Mapping[str, Any], proposed_seed: int
    ) -> Iterator["RunStore"]:
        """Open or make the store of ``folder``, or a temporary one, for this process alone.

        Stored runs are accepted only if their settings equal ``settings``. If those have no
        "seed", the stored one is taken, and a new store gets ``proposed_seed``.
        """
        path = None
        if folder is not None:
            Path(folder).mkdir(parents=True, exist_ok=True)
            path = Path(folder, STORE_NAME).absolute()
        database = Database(path, {"seed": proposed_seed, **settings})
        with database.held():
            store = cls(database)
            for name, value in json.loads(json.dumps(settings)).items():
                if store.settings.get(name) != value:
                    raise ValueError(
                        f"{folder} holds a study with {name} {store.settings.get(name)}, "
                        f"not {value}; choose another folder"
                    )
            yield store

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    def remember(self, name: str, value: Any) -> None:
        """Add a setting, or replace one."""
        self.remember_all({name: value})

    def remember_all(self, settings: Mapping[str, Any], forget: Iterable[str] = ()) -> None:
        """Add, replace and remove several settings. They are written with the next plan or run."""
        self._database.remember(settings, forget)

    def declare(self, layouts: Mapping[str, Any], recorded_inputs: Sequence[str]) -> None:
        """Keep what the arrays lie on. It alters no run, so it may change when a study resumes."""
        lies_on = dict(layouts)
        for name, layout in layouts.items():
            if isinstance(layout, FieldMesh):
                row = shared_row(layout.packed())
                lies_on[name] = {"mesh": row[1]}
                if lies_on[name] != self.settings.get(LIES_ON, {}).get(name):
                    self._database.write((_SHARED, [row]))
        if lies_on or LIES_ON in self.settings:
            self.remember(LIES_ON, lies_on)
        if recorded_inputs and not self.planned():
            self.remember(RECORDED_INPUTS, list(recorded_inputs))

    def input_names(self) -> set[str]:
        """Return the names in the runs' designs."""
        query = "SELECT DISTINCT key FROM runs, json_each(inputs)"
        return {name for (name,) in self._database.query(query)}

    def plan(
        self,
        stage: str | Sequence[str],
        designs: Sequence[Inputs],
        realizations: Iterable[int],
        *,
        fidelities: ArrayLike = 0,
        weights: ArrayLike = 1.0,
    ) -> None:
        """Add a batch of runs that are still to be executed.

        There is one stage, fidelity and weight for all of them, or one for each. If the setting
        "antithetic" is true, the odd realizations are planned as mirror images.
        """
        count, first = len(designs), self.planned()
        numbers, has_pairs = [*map(int, realizations)], bool(self.settings.get("antithetic"))
        last = self._database.query("SELECT batch FROM runs WHERE run = ?", first - 1)
        columns = (
            range(first, first + count),
            [last[0][0] + 1 if last else 0] * count,
            [stage] * count if isinstance(stage, str) else [*map(str, stage)],
            for_each_run(count, fidelities, "fidelity", int),
            numbers,
            [has_pairs and number % 2 == 1 for number in numbers],
            for_each_run(count, weights, "weight", float),
            encode_inputs(designs),
        )
        rows = list(zip(*columns, strict=True))
        self.on_planning()
        self._database.write((_PLAN, rows))

    def replan(self, numbers: Iterable[int], stage: str, designs: Sequence[Inputs]) -> None:
        """Give some pending runs another stage and other designs."""
        pairs = zip(encode_inputs(designs), map(int, numbers), strict=True)
        rows = [(stage, *pair) for pair in pairs]
        self._database.write(("UPDATE runs SET stage = ?, inputs = ? WHERE run = ?", rows))

    def planned(self) -> int:
        """Return the number of runs, finished or not."""
        return self._database.value("SELECT coalesce(max(run) + 1, 0) FROM runs")

    def numbers(self, stage: str) -> dict[tuple[str, int, int], int]:
        """Return the number of each run of a stage, by its inputs, realization and fidelity."""
        query = "SELECT inputs, realization, fidelity, run FROM runs WHERE stage = ?"
        return {row[:3]: row[3] for row in self._database.query(query, stage)}

    def pending_count(self) -> int:
        query = "SELECT count(*) FROM runs WHERE run >= ? AND status = 'pending'"
        return self._database.value(query, len(self._settled))

    def pending(self) -> list[Run]:
        """Return the runs that are still to be executed.

        The first of each fidelity is to be checked, until one such has succeeded. That begins anew
        whenever a study is resumed, which may be with another solver. Once a check has needed a
        remedy, every run of its fidelity is checked.
        """
        if runs := self._runs("run >= ? AND status = 'pending' ORDER BY run", len(self._settled)):
            self._database.prepare_to_write()
        return runs

    def latest_success(self, fidelity: int = 0) -> Run | None:
        """Return the last run of a fidelity that gave outputs, and that may be repeated."""
        runs = self._runs("status = 'done' AND fidelity = ? ORDER BY run DESC", fidelity)
        return next((run for run in runs if self.may_repeat(run.design)), None)

    def successes(self) -> dict[int, tuple[Run, Outcome]]:
        """Return each tallied run that gave outputs, with those and its seconds, by its number."""
        runs = self._runs("status = 'done' ORDER BY run")
        query = "SELECT outputs, seconds FROM runs WHERE status = 'done' ORDER BY run"
        return {
            run.number: (run, Outcome(json.loads(outputs), seconds))
            for run, (outputs, seconds) in zip(runs, self._database.query(query), strict=True)
            if run.is_tallied
        }

    def _runs(self, condition: str, *values: int) -> list[Run]:
        query = "SELECT run, realization, mirrored, stage, fidelity, weight, inputs FROM runs"
        rows = self._database.query(f"{query} WHERE {condition}", *values)
        designs = decode_all(row[-1] for row in rows)
        allowance = array_allowance(self.planned(), self._database.path is not None)
        runs, seed, checked = [], self.seed, set(self._checked)
        for row, design in zip(rows, designs, strict=True):
            number, realization, mirrored, stage, fidelity, weight, _ = row
            is_checked = fidelity not in checked or fidelity in self._suspect
            checked.add(fidelity)
            labels = number, design, seed, realization, bool(mirrored), stage, self.site
            run = Run(*labels, fidelity, weight, is_checked, allowance)
            runs.append(dataclasses.replace(run, is_tallied=True) if self.is_tallied(run) else run)
        return runs

    def record(self, run: Run, outcome: Outcome) -> None:
        """Store the outcome of a pending run, once it has passed the review."""
        self.write(run, self.review(run, outcome))

    def write(self, run: Run, outcome: Outcome) -> None:
        """Store the outcome of a pending run with no review.

        If a check finds a wrong solution, the unchecked runs beside it are to be made again.
        """
        number, fidelity = run.number, run.fidelity
        if fidelity in self._suspect:
            if not run.is_checked:
                return
        elif outcome.checks and any(x.remedy for x in outcome.checks):
            query = "SELECT run FROM runs WHERE run > ? AND fidelity = ? AND status != 'pending'"
            self.reopen(x for (x,) in self._database.query(query, number, fidelity))
            self._suspect.add(fidelity)
        row: tuple[Any, ...] = (
            "done",
            json.dumps(outcome.outputs),
            None,
            None,
            outcome.seconds,
            number,
        )
        if outcome.failure:
            row = "failed", None, *cause_and_log(outcome.failure), outcome.seconds, number
        if outcome.arrays or outcome.checks:
            arrays, shared = array_rows(number, {} if outcome.failure else outcome.arrays)
            self._database.write(
                (_OUTCOME, [row]),
                (_ARRAY, arrays),
                (_SHARED, shared),
                (_CHECK, [check_row(number, check) for check in outcome.checks]),
            )
        else:
            self._database.write_row(_OUTCOME, row)
        if run.is_checked and not outcome.failure:
            self._checked.add(fidelity)
        self.on_stored(run, outcome)

    def reweigh(self, weights: Mapping[int, float]) -> None:
        """Give some runs new weights, by their numbers."""
        self._settled = pd.DataFrame()
        rows = [(weight, number) for number, weight in weights.items()]
        self._database.write(("UPDATE runs SET weight = ? WHERE run = ?", rows))

    def reopen(self, numbers: Iterable[int]) -> None:
        """Make some runs pending again."""
        self._reopen(list(numbers))

    def forget_failures(self) -> None:
        """Make the failed runs pending again."""
        self.reopen(self.failures())

    def take_back(self, failed: Iterable[int]) -> None:
        """Make some failed runs pending again, and drop the last batches if nothing in them ended.

        Those batches were planned around the failures. The earliest of the runs keeps its batch.
        """
        numbers = sorted(failed)
        last = "SELECT max(batch) FROM runs WHERE status != 'pending' OR run = ?"
        self._reopen(numbers, (f"DELETE FROM runs WHERE batch > ({last})", [numbers[:1]]))

    def _reopen(self, numbers: Sequence[int], *then: Step) -> None:
        if rows := [[int(number)] for number in numbers]:
            self._settled = pd.DataFrame()
            self._database.write(
                (_OUTCOME, [["pending", None, None, None, None, *row] for row in rows]),
                ("DELETE FROM arrays WHERE run = ?", rows),
                ("DELETE FROM checks WHERE run = ?", rows),
                *then,
            )

    def drop_plans(self) -> None:
        """Drop the runs that were planned after the last one that ended."""
        last = self._database.value("SELECT max(run) FROM runs WHERE status != 'pending'")
        if last is not None and last + 1 < self.planned():
            self._database.write(("DELETE FROM runs WHERE run > ?", [[last]]))

    def finished(self) -> pd.DataFrame:
        """Return the planners' table of the runs that have ended, in the order of the plan."""
        start = len(self._settled)
        query = f"{_TABLE} WHERE run >= ? AND status != 'pending' ORDER BY run"
        rows = self._database.query(query, start)
        count = next((i for i, row in enumerate(rows) if row[0] != start + i), len(rows))
        if count or not start:
            self._settled = joined(self._settled, tabulate(rows[:count]))
        return (
            joined(self._settled, tabulate(rows[count:])) if rows[count:] else self._settled.copy()
        )

    def in_progress(self) -> pd.DataFrame:
        """Return the planners' table of the runs that are planned and have not ended."""
        query = f"{_TABLE} WHERE run >= ? AND status = 'pending' ORDER BY run"
        return tabulate(self._database.query(query, len(self._settled)))

    def table(self) -> pd.DataFrame:
        """Return the finished runs as users see them, in the order of the plan."""
        return users_table(self.finished())

    def arrays(self, numbers: Sequence[int]) -> Arrays:
        """Return those outputs of some runs that are arrays."""
        return Arrays(self._database, numbers)

    def failures(self) -> dict[int, str]:
        """Return the cause and the log of each failed run, by its number."""
        query = "SELECT run, cause, log FROM runs WHERE status = 'failed' ORDER BY run"
        rows = self._database.query(query)
        return {run: cause if log is None else f"{cause}\n{log}" for run, cause, log in rows}

    def checks(self) -> list[RunCheck]:
        """Return a check for each fidelity and subject: the worst with a remedy, or the first."""
        return read_checks(self._database)

    def simulator_seconds(self) -> float:
        """Return the time that all finished runs took."""
        return self._database.value("SELECT total(seconds) FROM runs")
