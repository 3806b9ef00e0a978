"""The SQLite file of a run store: claiming it, and changing it in whole steps."""

import contextlib
import json
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from plomfx.runs.store import migration
from plomfx.runs.store.schema import FORMAT_VERSION, TABLES, create_tables

#: A statement, and the values for each time that it is executed.
Step = tuple[str, Iterable[Sequence[Any]]]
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
        settings: Those of a new store. One in which no run has ended counts as new. With None, the
            store is only read, and other processes may read it too.
    """

    def __init__(self, path: Path | None, settings: Mapping[str, Any] | None) -> None:
        self.path, self._is_outdated, self._has_written = path, False, False
        #: The JSON of the settings that go with the next transaction. None removes one.
        self._unsaved: dict[str, str | None] = {}
        #: The rows that a temporary store has yet to write, by their statement.
        self._waiting: dict[str, list[Sequence[Any]]] = {}
        try:
            self._connection = sqlite3.connect(path or "", timeout=2, check_same_thread=False)
            self._close = weakref.finalize(self, self._connection.close)
            with contextlib.ExitStack() as on_error:
                on_error.callback(self._close)
                self._claim(settings)
                rows = self.query("SELECT name, value FROM settings")
                self.settings = {name: json.loads(value) for name, value in rows}
                on_error.pop_all()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                remedy = "; it can be read once that ends or is stopped" * (settings is None)
                raise ValueError(f"{path} is in use by another running study{remedy}") from None
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise
            raise ValueError(f"cannot use {path} as a run store: {error}") from None

    def _claim(self, settings: Mapping[str, Any] | None) -> None:
        self.query("PRAGMA locking_mode = EXCLUSIVE")
        with self._connection as connection:
            self.query("BEGIN" if settings is None else "BEGIN EXCLUSIVE")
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
                if settings is None:
                    raise ValueError(f"{self.path} holds no finished run")
                for name in names:
                    self.query(f"DROP TABLE {name}")
                create_tables(connection)
                rows = [(name, json.dumps(value)) for name, value in settings.items()]
                connection.executemany("INSERT INTO settings VALUES (?, ?)", rows)
            elif version == 1:
                migration.translate(connection)
                self._is_outdated = True

    def query(self, statement: str, *values: Any) -> list[Any]:
        if self._waiting:
            self.write()
        return self._connection.execute(statement, values).fetchall()

    def value(self, statement: str, *values: Any) -> Any:
        return self.query(statement, *values)[0][0]

    def remember(self, settings: Mapping[str, Any], forget: Iterable[str]) -> None:
        for name in self.settings.keys() & set(forget):
            del self.settings[name]
            self._unsaved[name] = None
        for name, value in settings.items():
            text = json.dumps(value)
            if name not in self.settings or text != json.dumps(self.settings[name]):
                self.settings[name], self._unsaved[name] = json.loads(text), text

    def write(self, *steps: Step) -> None:
        """Take some steps, all or none, together with the new settings and any migration."""
        connection = self._connection
        # A temporary store is never resumed, so it is spared the commits.
        with connection if self.path else contextlib.nullcontext():
            if self._is_outdated:
                connection.execute("BEGIN EXCLUSIVE")
                migration.move_into_file(connection)
            for name, text in self._unsaved.items():
                connection.execute("DELETE FROM settings WHERE name = ?", [name])
                if text is not None:
                    connection.execute("INSERT INTO settings VALUES (?, ?)", [name, text])
            for statement, rows in *self._waiting.items(), *steps:
                connection.executemany(statement, rows)
        self._is_outdated, self._has_written, self._unsaved, self._waiting = False, True, {}, {}

    def write_row(self, statement: str, row: Sequence[Any]) -> None:
        """Write one small row. A temporary store collects them until it is next used."""
        if self.path:
            self.write((statement, [row]))
        else:
            self._waiting.setdefault(statement, []).append(row)

    def prepare_to_write(self) -> None:
        """Raise now if the file cannot be written, and not when a run has been made in vain."""
        if not self._has_written:
            self._unsaved["seed"] = json.dumps(self.settings["seed"])
            self.write()

    def close(self) -> None:
        self._close()

    @property
    def is_open(self) -> bool:
        return self._close.alive

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Give the file up after the block. If that succeeds, the file gets the present format."""
        has_succeeded = False
        try:
            yield
            has_succeeded = True
        finally:
            try:
                if self._unsaved and has_succeeded:
                    self.write()
                elif self._unsaved or has_succeeded:
                    # This must hide no error, nor fail a study that only read a read-only folder.
                    with contextlib.suppress(sqlite3.OperationalError):
                        self.write()
            finally:
                if self.path:
                    self._close()
