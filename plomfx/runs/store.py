"""The run store: a SQLite file that holds a study's settings, its plans and its finished runs."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from plomfx.runs.run import Outcome, Run
from plomfx.runs.watching.dependencies import STORE_NAME
from plomfx.runs.watching.trace import Site

FORMAT_VERSION = 1
#: The columns of a table of runs, besides the design variables and the outputs.
RUN_COLUMNS = ("run", "batch", "stage", "realization", "mirrored")
#: Where any run failed, this column has the cause, and is empty for the others.
FAILURE = "failure"

_TABLES = {"settings", "runs"}
_SCHEMA = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE runs (
        run INTEGER PRIMARY KEY, batch INTEGER NOT NULL, stage TEXT NOT NULL,
        realization INTEGER NOT NULL, design TEXT NOT NULL, outputs TEXT, seconds REAL)""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class RunStore:
    """A batch is written before it starts and a run when it ends, so any stop can be resumed."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        rows = connection.execute("SELECT name, value FROM settings")
        self.settings = {name: json.loads(value) for name, value in rows}
        #: Where the runs take place, and what checks each outcome before it is stored.
        self.site: Site | None = None
        self.review: Callable[[Run, Outcome], Outcome] = lambda _, outcome: outcome
        self.on_planning: Callable[[], object] = bool

    @classmethod
    @contextmanager
    def open(
        cls, folder: str | Path | None, settings: Mapping[str, Any], proposed_seed: int
    ) -> Iterator["RunStore"]:
        """Open or make the store of ``folder``, or one in memory, for this process alone.

        Stored runs are accepted only if their settings equal ``settings``. If those have no
        "seed", the stored one is taken, and a new store gets ``proposed_seed``.
        """
        path: str | Path = ":memory:"
        if folder is not None:
            Path(folder).mkdir(parents=True, exist_ok=True)
            path = Path(folder, STORE_NAME).absolute()
        connection = sqlite3.connect(path, timeout=2, check_same_thread=False)
        try:
            _claim(connection, {"seed": proposed_seed, **settings}, path)
            store = cls(connection)
            for name, value in json.loads(json.dumps(settings)).items():
                if store.settings.get(name) != value:
                    raise ValueError(
                        f"{folder} holds a study with {name} {store.settings.get(name)}, "
                        f"not {value}; choose another folder"
                    )
            yield store
        finally:
            connection.close()

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    def remember(self, name: str, value: Any) -> None:
        """Add a setting, or replace one."""
        self.remember_all({name: value})

    def remember_all(self, settings: Mapping[str, Any], forget: Iterable[str] = ()) -> None:
        """Add, replace and remove several settings at once."""
        rows, gone = [(name, json.dumps(x)) for name, x in settings.items()], [[x] for x in forget]
        with self._connection:
            self._connection.executemany("DELETE FROM settings WHERE name = ?", gone)
            self._connection.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
        for (name,) in gone:
            self.settings.pop(name, None)
        self.settings.update((name, json.loads(text)) for name, text in rows)

    def plan(
        self,
        stage: str | Sequence[str],
        designs: Sequence[Mapping[str, float]],
        realizations: Iterable[int],
    ) -> None:
        """Add a batch of runs that are still to be executed."""
        self.on_planning()
        query = "SELECT count(*), coalesce(max(batch) + 1, 0) FROM runs"
        first, batch = self._connection.execute(query).fetchone()
        stages = [stage] * len(designs) if isinstance(stage, str) else stage
        rows = [
            (first + i, batch, stages[i], int(realization), json.dumps(dict(design)))
            for i, (design, realization) in enumerate(zip(designs, realizations, strict=True))
        ]
        with self._connection:
            self._connection.executemany("INSERT INTO runs VALUES (?,?,?,?,?,NULL,NULL)", rows)

    def pending(self) -> list[Run]:
        return self._runs("outputs IS NULL ORDER BY run")

    def _runs(self, condition: str) -> list[Run]:
        query = f"SELECT run, design, realization, stage FROM runs WHERE {condition}"
        rows = self._connection.execute(query)
        return [
            Run(
                run,
                json.loads(design),
                self.seed,
                number,
                self._is_mirrored(number),
                stage,
                self.site,
            )
            for run, design, number, stage in rows
        ]

    def record(self, run: Run, outcome: Outcome) -> None:
        self.write(run, self.review(run, outcome))

    def write(self, run: Run, outcome: Outcome) -> None:
        """Store an outcome with no review."""
        statement = "UPDATE runs SET outputs = ?, seconds = ? WHERE run = ?"
        content = json.dumps(outcome.failure or outcome.outputs)
        with self._connection:
            self._connection.execute(statement, (content, outcome.seconds, run.number))

    def table(self) -> pd.DataFrame:
        """Return the finished runs in the order of the plan."""
        query = (
            "SELECT run, batch, stage, realization, design, outputs FROM runs "
            "WHERE outputs IS NOT NULL ORDER BY run"
        )
        records = []
        for *labels, design, outputs in self._connection.execute(query):
            labels.append(self._is_mirrored(labels[-1]))
            record = dict(zip(RUN_COLUMNS, labels, strict=True)) | json.loads(design)
            if isinstance(outcome := json.loads(outputs), str):
                record[FAILURE], outcome = outcome.partition("\n")[0], {}
            for name, value in outcome.items():
                record[f"output_{name}" if name in record or name == FAILURE else name] = value
            records.append(record)
        table = pd.DataFrame(records, columns=None if records else RUN_COLUMNS)
        return (
            table.assign(**{FAILURE: table.pop(FAILURE).fillna("")}) if FAILURE in table else table
        )

    def failures(self) -> dict[int, str]:
        """Return the cause and the log of each failed run, by its number."""
        query = """SELECT run, outputs FROM runs WHERE outputs LIKE '"%' ORDER BY run"""
        return {run: json.loads(text) for run, text in self._connection.execute(query)}

    def forget_failures(self) -> None:
        """Make the failed runs pending again."""
        with self._connection:
            self._connection.execute("""UPDATE runs SET outputs = NULL WHERE outputs LIKE '"%'""")

    def take_back(self, failed: Iterable[int]) -> None:
        """Make some failed runs pending again, and drop the last batches if nothing in them ended.

        Those batches were planned around the failures. The earliest of the runs keeps its batch.
        """
        numbers = [[number] for number in sorted(failed)]
        with self._connection:
            self._connection.executemany("UPDATE runs SET outputs = NULL WHERE run = ?", numbers)
            self._connection.execute(
                "DELETE FROM runs WHERE batch > "
                "(SELECT max(batch) FROM runs WHERE outputs IS NOT NULL OR run = ?)",
                numbers[0],
            )

    def reopen(self, numbers: Iterable[int]) -> None:
        """Make some runs pending again."""
        with self._connection:
            statement = "UPDATE runs SET outputs = NULL WHERE run = ?"
            self._connection.executemany(statement, [[number] for number in numbers])

    def drop_plans(self) -> None:
        """Drop the runs that were planned after the last one that ended."""
        with self._connection:
            self._connection.execute(
                "DELETE FROM runs WHERE run > (SELECT max(run) FROM runs WHERE outputs IS NOT NULL)"
            )

    def latest_success(self) -> Run | None:
        """Return the last run in the plan that gave outputs."""
        return next(iter(self._runs("outputs LIKE '{%' ORDER BY run DESC LIMIT 1")), None)

    def numbers(self, stage: str) -> dict[tuple[str, int], int]:
        """Return the number of each run of a stage, by its design as JSON and its realization."""
        query = "SELECT design, realization, run FROM runs WHERE stage = ?"
        return {(x, number): run for x, number, run in self._connection.execute(query, [stage])}

    def planned(self) -> int:
        return self._connection.execute("SELECT count(*) FROM runs").fetchone()[0]

    def simulator_seconds(self) -> float:
        """Return the time that all finished runs took."""
        return self._connection.execute("SELECT total(seconds) FROM runs").fetchone()[0]

    def _is_mirrored(self, realization: int) -> bool:
        return self.settings.get("antithetic", False) and realization % 2 == 1


def succeeded(runs: pd.DataFrame) -> pd.Series:
    """Return whether each row of a table of runs has its outputs."""
    return runs[FAILURE] == "" if FAILURE in runs else pd.Series(True, runs.index)


def _claim(connection: sqlite3.Connection, settings: Mapping[str, Any], path: str | Path) -> None:
    """Lock the file until the connection closes, and set it up if it holds no finished run."""
    try:
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        with connection:
            connection.execute("BEGIN EXCLUSIVE")
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            if version <= FORMAT_VERSION and {x for (x,) in names} != (
                _TABLES if version else set()
            ):
                raise ValueError(f"{path} is not a run store of plomfx; choose another folder")
            if version == 0:
                for statement in _SCHEMA:
                    connection.execute(statement)
            # Until a run has ended there is nothing to keep, so any settings may take over.
            finished = "SELECT 1 FROM runs WHERE outputs IS NOT NULL"
            if version <= FORMAT_VERSION and not connection.execute(finished).fetchone():
                connection.execute("DELETE FROM runs")
                connection.execute("DELETE FROM settings")
                rows = [(name, json.dumps(value)) for name, value in settings.items()]
                connection.executemany("INSERT INTO settings VALUES (?, ?)", rows)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise ValueError(f"{path} is in use by another running study") from None
        raise ValueError(f"cannot use {path} as a run store: {error}") from None
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} has format {version}, from a newer plomfx; upgrade to open it")
