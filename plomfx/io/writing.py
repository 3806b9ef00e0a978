"""Writing a table block by block, in the format that its suffix names."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.io.files import replacing
from plomfx.io.names import listed
from plomfx.io.reading.cells import COMMENT_MARKS, LABEL_FORMAT, is_formula, is_number, needs_guard
from plomfx.io.reading.marks import can_be_quoted
from plomfx.io.reading.summaries import is_summary_label
from plomfx.io.table import Dialect

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " ", ".dat": " "}
_SUFFIXES = (*_SEPARATORS, ".xlsx", ".npy", ".mat")
#: What UTF-8 or a sheet's XML cannot hold.
_UNWRITABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
#: Stands for a quote that pandas must not double. No label holds it.
_QUOTE = "\x01"
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384
_MAT_VALUES = 250_000_000


def check_output(path: Path, rows: int = 0, columns: int = 0) -> None:
    """Refuse, before any work, a table that could not be written to ``path``."""
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise ValueError(f"the name {path.name!r} must end in one of {' '.join(_SUFFIXES)}")
    if suffix == ".xlsx" and (rows > _SHEET_ROWS or columns > _SHEET_COLUMNS):
        raise ValueError(
            f"a sheet holds {_SHEET_ROWS:,} × {_SHEET_COLUMNS:,} cells; use .csv or .npy"
        )
    if suffix == ".mat" and rows * columns > _MAT_VALUES:
        raise ValueError(f"a .mat file holds {_MAT_VALUES:,} numbers; use .csv or .npy")


def write_table(
    path: str | Path, blocks: Iterable[pd.DataFrame], rows: int, dialect: Dialect | None = None
) -> None:
    """Write one or more ``blocks`` with ``rows`` rows in all. Only .mat needs all in memory.

    A text file has the ``dialect``, or else the one that its suffix names.
    """
    path, blocks = Path(path), iter(blocks)
    first, suffix = next(blocks), path.suffix.lower()
    check_output(path, rows, first.shape[1])
    blocks = itertools.chain([first], blocks)
    names = [_writable(str(name)) for name in first]
    guarded = _guarded_names(names, _text_columns(first))
    with replacing(path) as scratch:
        if suffix == ".npy":
            with open(scratch, "wb") as binary:
                header = {"descr": "<f8", "fortran_order": False, "shape": (rows, first.shape[1])}
                np.lib.format.write_array_header_1_0(binary, header)
                for block in blocks:
                    binary.write(_numbers(block, suffix).tobytes())
        elif suffix == ".mat":
            from scipy.io import savemat

            data = np.concatenate([_numbers(block, suffix) for block in blocks])
            content = {"data": data, "names": np.array(names, dtype=object)}
            savemat(scratch, content, appendmat=False)
        elif suffix == ".xlsx":
            _write_sheet(scratch, names, guarded, blocks)
        else:
            _write_text(scratch, names, guarded, blocks, dialect or Dialect(_SEPARATORS[suffix]))


def _writable(text: str) -> str:
    return _UNWRITABLE.sub("\ufffd", re.sub(r"\r\n?", "\n", text))


def _text_columns(block: pd.DataFrame) -> list[int]:
    """Return the positions of the columns that hold any text."""
    return [
        k
        for k, dtype in enumerate(block.dtypes)
        if dtype.kind == "O" and any(isinstance(cell, str) for cell in block.iloc[:, k])
    ]


def _numbers(block: pd.DataFrame, suffix: str) -> np.ndarray:
    if text := [repr(block.columns[k]) for k in _text_columns(block)]:
        raise ValueError(
            f"a {suffix} table holds only numbers, not the text in {listed(text)}; "
            "use .csv or .xlsx"
        )
    return block.to_numpy("<f8", na_value=np.nan)


def _guarded_names(names: list[str], text_columns: list[int]) -> set[str]:
    """Return the names that would be read as a formula, a comment or a row of numbers."""
    guarded = {name for name in names if is_formula(name) or name.startswith("'")}
    guarded |= {names[k] for k in text_columns if is_number(names[k])}
    looks_like_data = all(map(is_number, names)) and names != list(map(str, range(len(names))))
    if names and (names[0].startswith(COMMENT_MARKS) or looks_like_data):
        guarded.add(names[0])
    return guarded


def _with_labels(block: pd.DataFrame, write: Callable[[str, bool], object]) -> pd.DataFrame:
    """Replace each text by what ``write`` makes of it, and of whether it needs a guard."""
    block = block.copy(deep=False)
    for k in _text_columns(block):
        cells = block.iloc[:, k].tolist()
        # A label alone marks a summary only as the first cell of its row.
        leads = block.iloc[:, :k].isna().all(axis=1).any()
        written = {
            label: write(
                text, needs_guard(text) or (leads and count == 1 and is_summary_label(text))
            )
            for label, count in Counter(c for c in cells if isinstance(c, str)).items()
            if (text := _writable(label)).strip()
        }
        labels = [written.get(cell) if isinstance(cell, str) else cell for cell in cells]
        block.isetitem(k, pd.Series(labels, block.index, dtype=object))
    return block


def _write_text(
    path: Path,
    names: list[str],
    guarded: set[str],
    blocks: Iterator[pd.DataFrame],
    dialect: Dialect,
) -> None:
    separator = dialect.separator

    def write(text: str, is_guarded: bool) -> str:
        return f"'{text}" if is_guarded else text

    def quote(text: str, is_guarded: bool) -> str:
        is_quoted = is_guarded and can_be_quoted(text, separator)
        return f"{_QUOTE}{text}{_QUOTE}" if is_quoted else write(text, is_guarded)

    header = [write(name, name in guarded) for name in names]
    with open(path, "w", encoding="utf-8", newline="") as file:
        for i, block in enumerate(blocks):
            labels = (cell for k in _text_columns(block) for cell in block.iloc[:, k])
            # A tab separates cells as a space does, but is not quoted as one is.
            has_tab = separator == " " and any("\t" in str(text) for text in (*names, *labels))
            # Quotes tell a label from a number only beside a number that has none.
            if not i:
                has_number = block[:1].select_dtypes("number").notna().any(axis=None)
            text = _with_labels(block, quote if has_number else write).to_csv(
                sep=separator,
                decimal=dialect.decimal,
                # Between spaces, or alone in its row, an empty cell would vanish.
                na_rep="nan" if separator == " " or len(names) == 1 else "",
                quoting=csv.QUOTE_NONNUMERIC if has_tab else csv.QUOTE_MINIMAL,
                index=False,
                header=False if i else header,
            )
            file.write(text.replace(_QUOTE, '"'))


def _write_sheet(
    path: Path, names: list[str], guarded: set[str], blocks: Iterator[pd.DataFrame]
) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def text_cell(text: str, is_guarded: bool) -> object:
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"
        if is_guarded:
            cell.number_format = LABEL_FORMAT
        return cell

    def cell_of(value: Any) -> object:
        """A sheet has no NaN or infinity."""
        if isinstance(value, tuple):
            return text_cell(*value)
        if pd.isna(value):
            return None
        if value in (np.inf, -np.inf):
            return text_cell(str(value), False)
        if isinstance(value, float) and float(f"{value:.16g}") != value:
            # openpyxl writes a float with 16 digits, and text as it is.
            value = WriteOnlyCell(sheet, repr(float(value)))
            value.data_type = "n"
        return value

    sheet.append([text_cell(name, name in guarded) for name in names])
    for block in blocks:
        for row in _with_labels(block, lambda *label: label).itertuples(index=False, name=None):
            sheet.append([cell_of(x) for x in row])
    book.save(path)
