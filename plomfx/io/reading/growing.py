"""A table that a user adds rows to: it may have none yet, and the new ones may be wider."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from plomfx.io.names import find_name
from plomfx.io.reading.cells import Row, is_comment, is_number
from plomfx.io.reading.shape import filled, padded
from plomfx.io.table import Table

#: The last cells of a proposed row, for which the table's header may have no names.
RECORDS = ("stage", "realization", "failure")
_FAILURE = RECORDS[-1]
_FAILED = re.compile(
    r"\s*((run|test) )?(fail(ed|ure)?|crash(ed)?|abort(ed)?|error|broken?|burn(t|ed)|diverged)\b",
    re.I,
)


def tells_of_failure(cell: object) -> bool:
    """Whether a cell has a word such as "failed" in the place of a result."""
    return isinstance(cell, str) and bool(_FAILED.match(cell))


def empty_table(rows: list[Row]) -> Table | None:
    """Return the table of a file that has at most a header."""
    if len(rows) > 1 or any(is_number(cell) for _, cells in rows for cell in cells):
        return None
    names = list(dict.fromkeys(filled(rows[0][1]))) if rows else []
    return Table(pd.DataFrame(columns=names, dtype=float))


@dataclass(frozen=True)
class Growth:
    """How to know the proposed rows and the failed ones in a table of experiments."""

    stages: Sequence[str]
    outputs: Sequence[str]

    def aligned(self, rows: list[Row]) -> list[Row]:
        """Put each row's stage, realization and cause of failure in columns with those names."""
        headers = [row for row in rows if len(filled(row[1])) > 1 and not is_comment(row[1])]
        if not headers:
            return rows
        named = (row for row in headers if any(find_name(x, row[1]) for x in self.outputs))
        line, header = next(named, headers[0])
        header = header[: _length(header)]
        names = [name.strip().lower() for name in header]
        outputs = [k for k, name in enumerate(header) if find_name(name, self.outputs)]
        old = next((_length(cells) for n, cells in headers if n > line), 0)
        strays = {n: k for n, cells in rows if n > line and (k := self._stray(cells, names, old))}
        # A row may end where the table did before it got these columns.
        least = min(
            [len(names), *strays.values(), *(names.index(x) for x in RECORDS if x in names)]
        )
        parts = {
            n: _parted(cells, names, strays.get(n), outputs)
            for n, cells in rows
            if n > line and len(cells) >= least
        }
        added = [x for x in RECORDS if x not in names and any(x in r for _, r in parts.values())]
        width = max([len(names), *(_length(parts[n][0]) for n in strays if n in parts)])
        columns = [*padded(tuple(names), width), *added]

        def whole(n: int, cells: tuple[str, ...]) -> tuple[str, ...]:
            if n >= line and cells[:least] == header[:least]:
                return (*padded(header, width), *added)
            if n not in parts:
                return cells
            cells, records = parts[n]
            own = zip(columns, padded(cells[:width], len(columns)), strict=True)
            return (*(records.get(name, cell) for name, cell in own), *filled(cells[width:]))

        is_plain = least == len(names) and not any(records for _, records in parts.values())
        return rows if is_plain else [(n, whole(n, cells)) for n, cells in rows]

    def _stray(self, cells: tuple[str, ...], names: list[str], old: int) -> int | None:
        """Return the position of a stage and its realization, if the header does not name them.

        It may have been given other names there, beyond the ``old`` cells of the first row.
        """
        for k in reversed(range(1, len(cells) - 1)):
            if cells[k].strip().lower() in self.stages and is_number(cells[k + 1]):
                first, second = padded(tuple(names[k:]), 2)
                is_renamed = k >= old and second == _FAILURE and first != RECORDS[0]
                return k if first in ("", _FAILURE) or not second or is_renamed else None
        return None


def _parted(
    cells: tuple[str, ...], names: list[str], stray: int | None, outputs: list[int]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return a row without the records that stand in other columns, and those by their names."""
    places: list[tuple[int, str]] = []
    if stray:
        count = 2 if any(names[stray + 2 : stray + 3]) else 3
        places += zip(range(stray, len(cells)), RECORDS[:count], strict=False)
    places += [(k, _FAILURE) for k in outputs if k < len(cells) and tells_of_failure(cells[k])]
    records = {name: cells[k] for k, name in places if cells[k].strip()}
    return tuple("" if k in dict(places) else x for k, x in enumerate(cells)), records


def _length(cells: tuple[str, ...]) -> int:
    """Return that of a row without its empty last cells."""
    return max((k + 1 for k, cell in enumerate(cells) if cell.strip()), default=0)
