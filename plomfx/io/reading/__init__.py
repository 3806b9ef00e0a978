"""Reading a table from delimited text, xlsx, npy or mat. No file is ever run as code.

``delimited`` and ``workbooks`` give rows of cells. ``layout`` finds the names and the data among
them, ``short_rows`` completes rows, ``numbers`` parses the cells, ``summaries`` and ``group_means``
find rows of statistics, and ``kinds`` decides what each column is.
"""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.io.reading.arrays import from_array, read_mat
from plomfx.io.reading.cells import OTHER_ROWS, Row
from plomfx.io.reading.delimited import find_separator, read_lines, text_rows
from plomfx.io.reading.growing import Growth, empty_table
from plomfx.io.reading.kinds import interpret
from plomfx.io.reading.layout import find_columns
from plomfx.io.reading.marks import with_known_labels, with_quoted_labels
from plomfx.io.reading.numbers import Column, decimal_mark, parse_columns
from plomfx.io.reading.summaries import without_summaries
from plomfx.io.reading.workbooks import sheet_rows
from plomfx.io.table import Dialect, Table

#: Larger tables go as .npy, which needs no parsing.
MAX_TEXT_BYTES, MAX_CELLS = 200_000_000, 20_000_000
_HEAD_LINES = 50


def read_table(
    path: str | Path,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    max_rows: int = 1_000_000,
    growth: Growth | None = None,
    labels: Mapping[str, Sequence[str]] | None = None,
) -> Table:
    """Read the table in a file, choosing the format by its suffix; any other is delimited text.

    Args:
        sheet: The sheet of a workbook, or the variable of a .mat file, where there are several.
        decimal: "." or ",", where the numbers themselves do not show it.
        growth: For a table of experiments, which proposed rows are pasted below. Such a table may
            also have no rows yet.
        labels: The columns to read as text, each with the labels that it may hold.
    """
    path = Path(path)
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    suffix, size = path.suffix.lower(), path.stat().st_size
    try:
        if suffix == ".npy":
            return from_array(np.lib.format.open_memmap(path, "r"), max_rows)
        if suffix == ".mat":
            return read_mat(path, sheet, max_rows)
        if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
            raise ValueError("this format is not read; save it as .xlsx or .csv")
        if size > MAX_TEXT_BYTES:
            raise ValueError(
                f"it is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB; use .npy"
            )
        notes: list[str] = []
        if suffix in (".xlsx", ".xlsm"):
            separator = ""
            rows = _limited(sheet_rows(path, sheet, notes), max_rows, pad=True)
        else:
            lines = read_lines(path, notes)
            separator = find_separator(lines, decimal)
            lines = with_quoted_labels(lines, separator, notes)
            is_long = 5 * _HEAD_LINES < len(lines) <= max_rows + OTHER_ROWS
            in_bulk = is_long and not (decimal or labels or growth)
            if in_bulk and (columns := _plain_columns(lines, separator, notes)):
                return _table(columns, notes, Dialect(separator))
            rows = _limited(text_rows(lines, separator), max_rows)
        if growth and (empty := empty_table(rows)):
            return replace(empty, dialect=Dialect(separator) if rows and separator else None)
        rows = growth.aligned(rows) if growth else rows
        columns, mark = _columns(rows, separator, decimal, labels or {}, notes)
        return _table(columns, notes, Dialect(separator, mark) if separator else None)
    except (ValueError, csv.Error, EOFError) as error:
        raise ValueError(f"{path}: {error}") from None


def _limited(rows: Iterable[Row], max_rows: int, pad: bool = False) -> list[Row]:
    """Return the rows that are not empty. ``pad`` gives all the length of the longest."""
    kept, cells, width = [], 0, 0
    for row in rows:
        if pad:
            width = max(width, len(row[1]))
        if any(map(str.strip, row[1])):
            kept.append(row)
        cells += len(row[1])
        if len(kept) > max_rows + OTHER_ROWS or cells > MAX_CELLS or width * len(kept) > MAX_CELLS:
            raise ValueError(f"it passes the limit of {max_rows:,} rows or {MAX_CELLS:,} cells")
    return [(n, (*row, *[""] * (width - len(row)))) for n, row in kept] if pad else kept


def _columns(
    rows: list[Row],
    separator: str,
    decimal: str | None,
    labels: Mapping[str, Sequence[str]],
    notes: list[str],
) -> tuple[list[Column], str]:
    """Also return the decimal mark."""
    lines, cells = find_columns(rows, separator, notes)
    cells = with_known_labels(cells, labels)
    mark = decimal or decimal_mark(cells, lines)
    return parse_columns(cells, lines, mark), mark


def _plain_columns(lines: list[str], separator: str, notes: list[str]) -> list[Column]:
    """Read in bulk a file that has nothing but plain numbers below its header, or return none."""
    said: list[str] = []
    try:
        top = _limited(text_rows(lines[:_HEAD_LINES], separator), _HEAD_LINES)
        head, _ = _columns(top, separator, None, {}, said)
        if len(lines) * len(head) > MAX_CELLS or any(each.forms is not None for each in head):
            return []
        end = next(i for i in range(len(lines), 0, -1) if lines[i - 1].strip())
        rows = np.arange(head[0].lines[0], end + 1)
        values = np.loadtxt(
            lines[rows[0] - 1 : end], delimiter=separator.strip(" ") or None, comments=None, ndmin=2
        )
    except (ValueError, csv.Error):
        return []
    if values.shape != (len(rows), len(head)):
        return []
    notes += said
    return [Column(each.name, rows, x, x, None) for each, x in zip(head, values.T, strict=True)]


def _table(columns: list[Column], notes: list[str], dialect: Dialect | None) -> Table:
    columns = without_summaries(columns, notes)
    content, index = interpret(columns, notes), pd.Index(columns[0].lines)
    numbers = {name: values for name, values in content.items() if values.dtype == float}
    text = {name: values for name, values in content.items() if name not in numbers}
    return Table(
        pd.DataFrame(numbers, index),
        pd.DataFrame(text, index, dtype=object),
        notes,
        list(content),
        dialect,
    )
