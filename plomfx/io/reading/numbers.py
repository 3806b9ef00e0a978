"""Turning cells into numbers, with one decimal mark for the whole table."""

import re
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from plomfx.io.reading.cells import GAP, NUMBER, WORD, SheetNumber, parse_cell

#: The form of a number that is written with the other decimal mark.
MISMARKED = "<mismarked>"
_GROUPED = {mark: re.compile(rf"-?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
_HUNDREDS = re.compile(r"\s*-?[1-9]\d\d\s*")
_OTHER = {".": ",", ",": "."}


@dataclass(frozen=True)
class Column:
    name: str
    lines: np.ndarray
    #: Each cell's text. Where all are plain numbers, these may stand in for it.
    cells: np.ndarray
    #: Each cell's number, or NaN.
    values: np.ndarray
    #: Each cell's form, or None where all are plain numbers.
    forms: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Column":
        forms = None if self.forms is None else self.forms[rows]
        return Column(self.name, self.lines[rows], self.cells[rows], self.values[rows], forms)

    def first(self, where: np.ndarray) -> str:
        """Say where the first of some cells is, and what it holds."""
        i = where.argmax()
        return f"row {self.lines[i]}, column {self.name!r} holds {self.cells[i].strip()!r}"


def parse_columns(columns: dict[str, np.ndarray], lines: np.ndarray, mark: str) -> list[Column]:
    """The decimal ``mark`` is "." or ","."""
    plain = {name: _plain(cells) for name, cells in columns.items()}
    parsed = []
    for name, cells in columns.items():
        values, forms = plain[name], None
        if mark == ",":
            text = "\0".join(cells)
            commas = np.array(text.replace(",", ".").split("\0"), dtype=object)
            values = None if "." in text else _plain(commas)
        if values is None:
            values, forms = _parse(cells, mark)
        parsed.append(Column(name, lines, cells, values, forms))
    return parsed


def _plain(cells: np.ndarray) -> np.ndarray | None:
    """Return the numbers, if every cell is empty or one as Python writes it."""
    try:
        values = cells.astype(float)
    except ValueError:
        is_empty = cells == ""
        if is_empty.all() or not is_empty.any():
            return None
        return _plain(np.where(is_empty, "nan", cells))
    # Python reads the label 1_2 as 12.
    return None if "_" in "".join(cells.tolist()) else values


def _parse(cells: np.ndarray, mark: str) -> tuple[np.ndarray, np.ndarray]:
    codes, distinct = pd.factorize(cells)
    forms, values = zip(*(_number(cell, mark) for cell in distinct), strict=True)
    numbers, kinds = np.array(values)[codes], np.array(forms, dtype=object)[codes]
    if mark == ",":
        is_exact = np.array([isinstance(cell, SheetNumber) for cell in cells])
        numbers[is_exact], kinds[is_exact] = cells[is_exact].astype(float), NUMBER
    return numbers, kinds


def _number(cell: str, mark: str) -> tuple[str, float]:
    form, text = parse_cell(cell)
    if form in (GAP, WORD):
        return form, np.nan
    whole, *fraction = text.split(mark)
    if _GROUPED[_OTHER[mark]].fullmatch(whole):
        whole = whole.replace(_OTHER[mark], "")
    if len(fraction) > 1 or _OTHER[mark] in "".join([whole, *fraction]):
        return MISMARKED, np.nan
    value = float(".".join([whole, *fraction]))
    return form, float(Decimal(repr(value)) / 100) if form == "%" else value


def decimal_mark(columns: dict[str, np.ndarray], lines: np.ndarray) -> str:
    """Return the decimal mark that the cells show, or refuse if 1,234 could be read both ways."""
    doubtful = None
    for name, cells in columns.items():
        if not re.search("[.,]", "".join(cells.tolist())):
            continue
        forms = [parse_cell(cell)[0] for cell in cells[:: max(1, len(cells) // 50)]]
        if 2 * forms.count(WORD) > len(forms) - forms.count(GAP):
            continue
        # A point may mark thousands too, if 1.234 stands beside 950.
        has_hundreds = any(map(_HUNDREDS.fullmatch, cells[:1000]))
        for line, cell in zip(lines, cells, strict=True):
            if isinstance(cell, SheetNumber) or not ("." in cell or "," in cell):
                continue
            text = parse_cell(cell)[1]
            marks = re.findall("[.,]", text)
            if marks and not _GROUPED[marks[-1]].fullmatch(text):
                return marks[-1]
            if len(marks) > 1:
                return _OTHER[marks[-1]]
            if marks and not doubtful and (marks == [","] or has_hundreds):
                doubtful = f"row {line}, column {name!r} holds {cell.strip()}, where {marks[0]!r}"
    if doubtful:
        raise ValueError(f"{doubtful} may mark decimals or thousands; give --decimal")
    return "."
