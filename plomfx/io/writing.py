"""Writing a table block by block, in the format that its suffix names."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.io.files import replacing

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " ", ".dat": " "}
_SUFFIXES = (*_SEPARATORS, ".xlsx", ".npy", ".mat")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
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


def write_table(path: str | Path, blocks: Iterable[pd.DataFrame], rows: int) -> None:
    """Write one or more ``blocks`` with ``rows`` rows in all. Only .mat needs all in memory."""
    path, blocks = Path(path), iter(blocks)
    first, suffix = next(blocks), path.suffix.lower()
    check_output(path, rows, first.shape[1])
    blocks = itertools.chain([first], blocks)
    with replacing(path) as scratch:
        if suffix == ".npy":
            with open(scratch, "wb") as binary:
                header = {"descr": "<f8", "fortran_order": False, "shape": (rows, first.shape[1])}
                np.lib.format.write_array_header_1_0(binary, header)
                for block in blocks:
                    binary.write(block.to_numpy("<f8").tobytes())
        elif suffix == ".mat":
            from scipy.io import savemat

            names = np.array([str(name) for name in first], dtype=object)
            savemat(
                scratch,
                {"data": pd.concat(blocks).to_numpy(float), "names": names},
                appendmat=False,
            )
        elif suffix == ".xlsx":
            _write_sheet(scratch, first.columns, blocks)
        else:
            with open(scratch, "w", encoding="utf-8", newline="") as text:
                for block in blocks:
                    titles = [_as_text(name) for name in block] if block is first else False
                    words = {
                        name: block[name].map(_as_text)
                        for name in block.select_dtypes(exclude=["number", "bool"])
                    }
                    block.assign(**words).to_csv(
                        text, sep=_SEPARATORS[suffix], index=False, header=titles
                    )


def _as_text(name: object) -> str:
    """Quote a name that a spreadsheet would take for a formula."""
    return f"'{name}" if str(name).startswith(_FORMULA_STARTS) else str(name)


def _write_sheet(path: Path, names: Iterable[object], blocks: Iterator[pd.DataFrame]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def text(value: object) -> object:
        cell = WriteOnlyCell(sheet, "".join(filter(str.isprintable, str(value))))
        cell.data_type = "s"
        return cell

    def cell_of(value: Any) -> object:
        """A sheet has no NaN or infinity."""
        if pd.isna(value):
            return None
        return text(value) if isinstance(value, str) or value in (np.inf, -np.inf) else value

    sheet.append([text(name) for name in names])
    for block in blocks:
        for row in block.itertuples(index=False, name=None):
            sheet.append([cell_of(x) for x in row])
    book.save(path)
