"""The tables of a run store, as docs/formats.md describes them."""

import sqlite3

FORMAT_VERSION = 2
TABLES = {
    "settings": "name TEXT PRIMARY KEY, value TEXT NOT NULL",
    "runs": """
        run INTEGER PRIMARY KEY, batch INTEGER NOT NULL, stage TEXT NOT NULL,
        fidelity INTEGER NOT NULL, realization INTEGER NOT NULL, mirrored INTEGER NOT NULL,
        weight REAL NOT NULL, inputs TEXT NOT NULL,
        status TEXT NOT NULL CHECK (status = 'pending' OR status = 'done' OR status = 'failed'),
        outputs TEXT, cause TEXT, log TEXT, seconds REAL""",
    "arrays": """
        run INTEGER NOT NULL, name TEXT NOT NULL, dtype TEXT NOT NULL, shape TEXT NOT NULL,
        checksum INTEGER NOT NULL, content BLOB NOT NULL, PRIMARY KEY (run, name)""",
    "checks": "run INTEGER NOT NULL, subject TEXT NOT NULL, value REAL, remedy TEXT NOT NULL",
}


def create_tables(connection: sqlite3.Connection, database: str = "main") -> None:
    for name, columns in TABLES.items():
        connection.execute(f"CREATE TABLE {database}.{name} ({columns})")
    connection.execute(f"PRAGMA {database}.user_version = {FORMAT_VERSION}")


def storable(text: str) -> str:
    """Escape what UTF-8 cannot hold, such as the stray bytes of a file's name."""
    return text.encode(errors="backslashreplace").decode()


def cause_and_log(failure: str) -> tuple[str, str | None]:
    """Return the first line of a failure's text, and the rest if there is any."""
    cause, has_log, log = storable(failure).partition("\n")
    return cause or "it gave no cause", log if has_log else None
