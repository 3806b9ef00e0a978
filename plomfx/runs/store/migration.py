"""From run store format 1 to format 2.

The runs are first translated into temporary tables, which hide the file's own from every query. So
a study can read them, and be refused, while the file stays as it was. One transaction then moves
them into the file.
"""

import json
import sqlite3
from typing import Any

from plomfx.runs.store.schema import TABLES, cause_and_log, create_tables

FORMAT_1_TABLES = {"settings", "runs"}
#: The first release stated a folder's one question in these settings.
_QUESTION = ("bounds", "objective", "constraints", "integers", "second objective", "points")
_SOURCE, _CHEAP = "source: ", "cheap "


def translate(connection: sqlite3.Connection) -> None:
    """Fill temporary tables of format 2 from the file's tables of format 1."""
    rows = connection.execute("SELECT name, value FROM main.settings")
    settings = _settings({name: json.loads(value) for name, value in rows})
    create_tables(connection, "temp")
    connection.executemany(
        "INSERT INTO temp.settings VALUES (?, ?)",
        [(name, json.dumps(value)) for name, value in settings.items()],
    )
    connection.executemany(
        "INSERT INTO temp.runs VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)",
        (_run(settings, *row) for row in connection.execute("SELECT * FROM main.runs")),
    )


def move_into_file(connection: sqlite3.Connection) -> None:
    """Replace the file's tables by the temporary ones, within the caller's transaction."""
    for name in FORMAT_1_TABLES:
        connection.execute(f"DROP TABLE main.{name}")
    create_tables(connection)
    for name in TABLES:
        connection.execute(f"INSERT INTO main.{name} SELECT * FROM temp.{name}")
        connection.execute(f"DROP TABLE temp.{name}")


def _settings(old: dict[str, Any]) -> dict[str, Any]:
    new = {name: x for name, x in old.items() if not name.startswith(_SOURCE)}
    if sources := {name.removeprefix(_SOURCE): x for name, x in old.items() if name not in new}:
        new["sources"] = sources
    for name, kind in old.get("left out", {}).items():
        if kind.startswith(("an array", "a list", "a tuple")):
            new["left out"][name] = f"{kind}, which an earlier release did not keep"
    if "objective" in old:
        new.setdefault("questions", [[0, {name: old[name] for name in _QUESTION if name in old}]])
    if "second objective" in old:
        new = {"method": "sequential", "variables": list(old["bounds"])} | new
    return new


def _run(
    settings: dict[str, Any],
    run: int,
    batch: int,
    stage: str,
    realization: int,
    design: str,
    outputs: str | None,
    seconds: float | None,
) -> tuple[Any, ...]:
    # Only a search had a cheap model. Any other study may call its stages what it likes.
    is_cheap = "questions" in settings and stage.startswith(_CHEAP)
    is_mirrored = bool(settings.get("antithetic")) and realization % 2 == 1
    outcome: tuple[str | None, ...] = "pending", None, None, None
    if outputs is not None and outputs.startswith('"'):
        outcome = "failed", None, *cause_and_log(json.loads(outputs))
    elif outputs is not None:
        outcome = "done", outputs, None, None
    stage = stage.removeprefix(_CHEAP) if is_cheap else stage
    return run, batch, stage, is_cheap, realization, is_mirrored, 1.0, design, *outcome, seconds
