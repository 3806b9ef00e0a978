"""The rows of a sheet in an xlsx workbook."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from plomfx.io.reading.arrays import choose
from plomfx.io.reading.cells import (
    LABEL_FORMAT,
    OTHER_ROWS,
    Row,
    SheetNumber,
    Uncomputed,
    is_number,
)

_MOST_UNPACKED_BYTES = 2_000_000_000
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_RESULT = re.compile(rb"(?:</f>|<f [^>]*/>)<v>(?!0<)")


def sheet_rows(path: Path, name: str | None, notes: list[str]) -> Iterator[Row]:
    """Yield rows without their empty ends. A cell merged over several rows stands in each."""
    import openpyxl
    from openpyxl.utils import column_index_from_string

    try:
        with ExitStack() as stack:
            archive = stack.enter_context(zipfile.ZipFile(path))
            if sum(part.file_size for part in archive.filelist) > _MOST_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {_MOST_UNPACKED_BYTES // 10**9} GB")

            def book(results: bool) -> Any:
                opened = openpyxl.load_workbook(path, read_only=True, data_only=results)
                for each in opened.worksheets:
                    each.reset_dimensions()
                return stack.enter_context(closing(opened))

            sheet = _sheet(book(results=True), name)
            # In the mode that streams, openpyxl tells nothing of merged cells.
            source = archive.read(sheet._worksheet_path)
            merged: dict[int, dict[int, int]] = {}
            for letters, top, bottom in _MERGED.findall(source):
                column = column_index_from_string(letters.decode()) - 1
                merged.setdefault(int(top), {})[column] = int(bottom)
            rows: Iterator[list[str]] = ([_text(cell) for cell in row] for row in sheet.iter_rows())
            if _FORMULA.search(source):
                # Some programs store 0 for every formula, and ask for them to be computed.
                is_stale = not _RESULT.search(source) and any(
                    b'fullCalcOnLoad="1"' in archive.read(part)
                    for part in archive.namelist()
                    if part.endswith("workbook.xml")
                )
                rows = _with_formulas(sheet, book(results=False)[sheet.title], is_stale)
            yield from _unmerged(rows, merged, notes)
    except (zipfile.BadZipFile, KeyError, ParseError) as error:
        raise ValueError(f"it is not an xlsx workbook, or is damaged: {error}") from None


def _sheet(book: Any, name: str | None) -> Any:
    """Return the named sheet, or else the only visible one that has numbers."""
    sheets = [each for each in book.worksheets if name or each.sheet_state == "visible"]
    if not name and len(sheets) > 1:
        sheets = [
            each
            for each in sheets
            if any(
                is_number(str(value))
                for row in each.iter_rows(max_row=OTHER_ROWS, values_only=True)
                for value in row
            )
        ] or sheets
    return choose({each.title: each for each in sheets}, name, "sheet")


def _text(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float):
        return SheetNumber(value)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(value, str) and cell.number_format == LABEL_FORMAT:
        return f"'{value}"
    return "" if value is None else str(value)


def _with_formulas(results: Any, formulas: Any, is_stale: bool) -> Iterator[list[str]]:
    for row, written in zip(results.iter_rows(), formulas.iter_rows(), strict=True):
        yield [
            # A formula whose result is empty text has no value either, but the type "str".
            Uncomputed(formula.value if isinstance(formula.value, str) else "=")
            if formula.data_type == "f"
            and cell.data_type == "n"
            and (is_stale or cell.value is None)
            else _text(cell)
            for cell, formula in zip(row, written, strict=True)
        ]


def _unmerged(
    rows: Iterator[list[str]], merged: dict[int, dict[int, int]], notes: list[str]
) -> Iterator[Row]:
    """``merged`` gives the last row of each merged cell, by its first row and its column."""
    running: dict[int, tuple[int, str]] = {}
    note = "A cell that is merged over several rows counts for each of them."
    for number, cells in enumerate(rows, 1):
        running = {k: each for k, each in running.items() if each[0] >= number}
        for k, (_, cell) in running.items():
            cells += [""] * (k + 1 - len(cells))
            cells[k] = cell
        if running and note not in notes:
            notes.append(note)
        running |= {k: (n, cells[k]) for k, n in merged.get(number, {}).items() if k < len(cells)}
        while cells and not cells[-1]:
            cells.pop()
        yield number, tuple(cells)
