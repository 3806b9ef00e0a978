"""Reading a table from delimited text, xlsx, npy or mat. No file is ever run as code.

``delimited`` and ``workbooks`` give rows of cells. ``layout`` finds the names and the data among
them, ``numbers`` parses the cells, ``summaries`` finds rows of statistics, and ``kinds`` decides
what each column is.
"""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.io.reading.arrays import from_array, read_mat
from plomfx.io.reading.cells import OTHER_ROWS, Row
from plomfx.io.reading.delimited import text_rows
from plomfx.io.reading.kinds import interpret
from plomfx.io.reading.layout import find_columns
from plomfx.io.reading.numbers import parse_columns
from plomfx.io.reading.summaries import without_summaries
from plomfx.io.reading.workbooks import sheet_rows
from plomfx.io.table import Table

#: Larger tables go as .npy, which needs no parsing.
MAX_TEXT_BYTES, MAX_CELLS = 200_000_000, 20_000_000


def read_table(
    path: str | Path,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    max_rows: int = 1_000_000,
) -> Table:
    """Read the table in a file, choosing the format by its suffix; any other is delimited text.

    Args:
        sheet: The sheet of a workbook, or the variable of a .mat file, where there are several.
        decimal: "." or ",", where the numbers themselves do not show it.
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
        is_workbook = suffix in (".xlsx", ".xlsm")
        rows = sheet_rows(path, sheet, notes) if is_workbook else text_rows(path, decimal, notes)
        return _table(_limited(rows, max_rows, is_workbook), decimal, notes)
    except (ValueError, csv.Error, EOFError) as error:
        raise ValueError(f"{path}: {error}") from None


def _limited(rows: Iterable[Row], max_rows: int, pad: bool) -> list[Row]:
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


def _table(rows: list[Row], decimal: str | None, notes: list[str]) -> Table:
    lines, cells = find_columns(rows, notes)
    columns = without_summaries(parse_columns(cells, lines, decimal), notes)
    content, index = interpret(columns, notes), pd.Index(columns[0].lines)
    numbers = {name: values for name, values in content.items() if values.dtype == float}
    text = {name: values for name, values in content.items() if name not in numbers}
    return Table(
        pd.DataFrame(numbers, index), pd.DataFrame(text, index, dtype=object), notes, list(content)
    )
