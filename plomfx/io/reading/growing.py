"""A table that a user adds rows to: it may have none yet, and the new ones may be wider."""

from collections.abc import Sequence

import pandas as pd

from plomfx.io.reading.cells import Row, is_comment, is_number
from plomfx.io.reading.shape import filled
from plomfx.io.table import Table


def empty_table(rows: list[Row]) -> Table | None:
    """Return the table of a file that has at most a header."""
    if len(rows) > 1 or any(is_number(cell) for _, cells in rows for cell in cells):
        return None
    names = list(dict.fromkeys(filled(rows[0][1]))) if rows else []
    return Table(pd.DataFrame(columns=names, dtype=float))


def with_added_columns(rows: list[Row], added: Sequence[str]) -> list[Row]:
    """Give the header and the earlier rows the last columns that later rows have brought along."""
    headers = (row for row in rows if len(filled(row[1])) > 1 and not is_comment(row[1]))
    if (header := next(headers, None)) is None:
        return rows
    line, names = header
    names = names[: max(k for k, name in enumerate(names) if name.strip()) + 1]
    if [name.strip().lower() for name in names[-len(added) :]] != list(added):
        if not any(len(filled(cells[len(names) :])) == len(added) for _, cells in rows):
            return rows
        names = (*names, *added)
    old = len(names) - len(added)
    return [
        (n, names if n == line else (*cells, *[""] * len(added) * (len(cells) == old)))
        for n, cells in rows
    ]
