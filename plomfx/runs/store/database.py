"""The SQLite file of a run store: claiming it, and changing it in whole steps."""

import contextlib
import json
import sqlite3
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from plomfx.runs.store import migration
from plomfx.runs.store.schema import FORMAT_VERSION, TABLES, create_tables

#: For each format, its tables, and what tells a finished run.
_FORMATS = {
    0: (set[str](), ""),
    1: (migration.FORMAT_1_TABLES, "outputs IS NOT NULL"),
    2: (set(TABLES), "status != 'pending'"),
}


class Database:
    """A store's file, locked for this process alone until it is closed.

    With no ``path`` it is SQLite's own temporary file, which reaches the disk only when it outgrows
    a cache of a few megabytes, and which lasts as long as this object.

    Args:
        settings: Those of a new store. One in which no run has ended counts as new.
    """

    def __init__(self, path: Path | None, settings: Mapping[str, Any]) -> None:
        self.path, self._is_outdated = path, False
        try:
            self._connection = sqlite3.connect(path or "", timeout=2, check_same_thread=False)
            self._close = weakref.finalize(self, self._connection.close)
            with contextlib.ExitStack() as on_error:
                on_error.callback(self._close)
                self._claim(settings)
                on_error.pop_all()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise ValueError(f"{path} is in use by another running study") from None
            raise ValueError(f"cannot use {path} as a run store: {error}") from None

    def _claim(self, settings: Mapping[str, Any]) -> None:
        self.query("PRAGMA locking_mode = EXCLUSIVE")
        with self._connection as connection:
            self.query("BEGIN EXCLUSIVE")
            if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
                raise ValueError(
                    f"{self.path} has format {version}, from a newer plomfx; upgrade to open it"
                )
            tables, is_finished = _FORMATS.get(version, (None, ""))
            names = {x for (x,) in self.query("SELECT name FROM sqlite_master WHERE type='table'")}
            if names != tables:
                raise ValueError(f"{self.path} is not a run store of plomfx; choose another folder")
            if not (
                names and self.value(f"SELECT EXISTS (SELECT 1 FROM runs WHERE {is_finished})")
            ):
                for name in names:
                    self.query(f"DROP TABLE {name}")
                create_tables(connection)
                rows = [(name, json.dumps(value)) for name, value in settings.items()]
                connection.executemany("INSERT INTO settings VALUES (?, ?)", rows)
            elif version == 1:
                migration.translate(connection)
                self._is_outdated = True

    def query(self, statement: str, *values: Any) -> list[Any]:
        return self._connection.execute(statement, values).fetchall()

    def value(self, statement: str, *values: Any) -> Any:
        return self.query(statement, *values)[0][0]

    def transaction(self) -> sqlite3.Connection:
        """Return a context whose changes are made whole or not at all, in the present format."""
        if self._is_outdated:
            with self._connection as connection:
                connection.execute("BEGIN EXCLUSIVE")
                migration.move_into_file(connection)
            self._is_outdated = False
        return self._connection

    @property
    def is_open(self) -> bool:
        return self._close.alive

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Give the file up after the block. If that succeeds, the file gets the present format."""
        try:
            yield
            # A study that had nothing to write may well lie in a folder that cannot be written.
            with contextlib.suppress(sqlite3.OperationalError):
                self.transaction()
        finally:
            if self.path:
                self._close()
