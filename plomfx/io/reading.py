"""Reading a table from delimited text, xlsx, npy or mat. No file is ever run as code."""

import csv
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.io.names import find_name
from plomfx.io.table import Row, Table, default_names, is_number, parse_rows

#: Larger tables go as .npy, which needs no parsing.
MAX_TEXT_BYTES, MAX_CELLS = 200_000_000, 20_000_000
_SEPARATORS = ("\t", ";", "|", ",", " ")
#: Titles, comments and headers may take this many rows besides the data.
_OTHER_ROWS = 1000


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
            return _from_array(np.lib.format.open_memmap(path, "r"), max_rows)
        if suffix == ".mat":
            return _read_mat(path, sheet, max_rows)
        if suffix in (".xls", ".ods", ".numbers"):
            raise ValueError("this format is not read; save it as .xlsx or .csv")
        if size > MAX_TEXT_BYTES:
            raise ValueError(
                f"it is larger than the limit of {MAX_TEXT_BYTES // 10**6} MB; use .npy"
            )
        is_workbook = suffix in (".xlsx", ".xlsm")
        rows = _limited(
            _sheet_rows(path, sheet) if is_workbook else _text_rows(path, decimal), max_rows
        )
        return parse_rows(rows, decimal)
    except UnicodeDecodeError:
        raise ValueError(f"{path}: it is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except (ValueError, csv.Error, EOFError) as error:
        raise ValueError(f"{path}: {error}") from None


def _limited(rows: Iterable[Row], max_rows: int) -> list[Row]:
    kept, cells = [], 0
    for row in rows:
        cells += len(row[1])
        if any(row[1]):
            kept.append(row)
        if len(kept) > max_rows + _OTHER_ROWS or cells > MAX_CELLS:
            raise ValueError(f"it passes the limit of {max_rows:,} rows or {MAX_CELLS:,} cells")
    return kept


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def _text_rows(path: Path, decimal: str | None) -> Iterator[Row]:
    """Split by the separator that turns the most cells of the last lines into numbers."""
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    last = list(itertools.islice(filter(str.strip, reversed(lines)), 50))[::-1]

    def merit(separator: str) -> tuple[bool, float]:
        rows = [[c.strip() for c in cells if c.strip()] for _, cells in _split(last, separator)]
        widths = Counter(len(cells) for _, cells in _split(last, separator))
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        numbers = sum(is_number(cell) for cells in rows for cell in cells)
        return width > 1 and numbers > 0 and count >= len(rows) / 2, numbers / max(
            sum(map(len, rows)), 1
        )

    merits = {separator: merit(separator) for separator in _SEPARATORS if separator != decimal}
    # A tab or a semicolon that splits the lines is the separator; a comma may be part of a number.
    sure = [s for s in merits if s not in ", " and merits[s][0]]
    separator = sure[0] if sure else max([s for s in ", " if s in merits], key=merits.__getitem__)
    is_bare = "," not in next(filter(str.strip, lines), "") and len(last) > 1 and not decimal
    if is_bare and all(re.fullmatch(r"-?\d+,\d+", line.strip()) for line in last[1:]):
        raise ValueError(
            f"{last[-1].strip()} may be one number or two; give --decimal, or name both columns"
        )
    if not merits[separator][0]:
        separator = "\t"
    return _split((line + "\n" for line in lines), separator)


def _sheet_rows(path: Path, name: str | None) -> Iterator[Row]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError(f"it is not an xlsx workbook, or is damaged: {error}") from None
    try:
        for each in book.worksheets:
            each.reset_dimensions()
        with_numbers = {
            each.title: each
            for each in book.worksheets
            if any(
                is_number(str(x))
                for row in each.iter_rows(max_row=_OTHER_ROWS, values_only=True)
                for x in row
            )
        }
        rows = _choose(with_numbers, name, "sheet").iter_rows(values_only=True)
        # Rows leave out their trailing empty cells, so each is filled up to the widest so far.
        width = 0
        for number, row in enumerate(rows, 1):
            cells = ["" if x is None else str(x) for x in row]
            width = max([width, *(k + 1 for k, cell in enumerate(cells) if cell)])
            yield number, (cells + [""] * width)[:width]
    finally:
        book.close()


def _choose(options: dict[str, Any], name: str | None, kind: str) -> Any:
    found = find_name(name, list(options)) if name else next(iter(options), None)
    if found is None or (not name and len(options) > 1):
        raise ValueError(
            f"give --sheet to choose a {kind} with numbers; it has {list(options) or 'none'}"
        )
    return options[found]


def _read_mat(path: Path, name: str | None, max_rows: int) -> Table:
    """Take one matrix, with a cell array ``names`` if there is one, or vectors of one length."""
    from scipy.io import loadmat, matlab

    try:
        content = loadmat(path, appendmat=False, simplify_cells=True)
    except NotImplementedError:
        raise ValueError("MATLAB's -v7.3 format is not read; save it with -v7") from None
    except (matlab.MatReadError, OSError, IndexError, TypeError) as error:
        raise ValueError(f"it is not a MATLAB file, or is damaged: {error}") from None
    arrays = {
        n: x
        for n, x in content.items()
        if isinstance(x, np.ndarray) and x.dtype.kind in "biuf" and x.size > 1
    }
    shapes = {x.shape for x in arrays.values()}
    if not name and len(shapes) == 1 and len(shapes.pop()) == 1:
        return _from_array(np.column_stack(list(arrays.values())), max_rows, list(arrays))
    matrix, names = _choose(arrays, name, "variable"), np.atleast_1d(content.get("names", []))
    fits = matrix.ndim == 2 and len(names) == matrix.shape[1] and names.dtype.kind in "OU"
    return _from_array(matrix, max_rows, [str(each).strip() for each in names] if fits else None)


def _from_array(array: np.ndarray, max_rows: int, names: list[str] | None = None) -> Table:
    if array.ndim not in (1, 2) or (array.dtype.kind not in "biuf" and not array.dtype.names):
        raise ValueError(
            f"it must hold rows of real numbers, not {array.dtype} of shape {array.shape}"
        )
    if len(array) > max_rows:
        raise ValueError(
            f"it has {len(array):,} rows, and the limit is {max_rows:,}; rows are samples"
        )
    frame = pd.DataFrame(array, pd.RangeIndex(1, len(array) + 1), copy=False)
    if array.dtype.names:
        numbers = frame.select_dtypes(["number", "bool"], exclude="complex")
        return Table(numbers.astype(float), frame.drop(columns=numbers.columns))
    frame.columns = names or default_names(frame.shape[1])
    return Table(frame.astype(float))
