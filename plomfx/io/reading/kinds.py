"""Deciding whether a column holds numbers, dates or text, and saying what was reinterpreted."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from plomfx.io.names import listed
from plomfx.io.reading.cells import (
    GAP,
    NUMBER,
    WORD,
    Uncomputed,
    form_of,
    is_gap_among_words,
    label_of,
)
from plomfx.io.reading.dates import read_dates
from plomfx.io.reading.numbers import MISMARKED, Column

_LIMIT = re.compile(r"\s*[<>≤≥]")
_NEARLY_A_NUMBER = re.compile(r"(?!')\W{0,3}\d[\d.,]*(\W|$)")
_GRADE = re.compile(r"(?![OI]\d)[A-Z][A-Za-z]{0,3}-?\d\d+[A-Z]?")
#: These may be levels, as NA is beside EU, unless the table's numbers have them for gaps.
_GAP_OR_LEVEL = ("NA", "null", "Null", "NULL")
#: Numbers among words are names, as of alloys, if they are whole and take this few values.
_MOST_NUMBERED_LEVELS = 12


def interpret(columns: list[Column], notes: list[str]) -> dict[str, np.ndarray]:
    """Return each column as floats or as labels. Columns that are read alike share a note."""
    content: dict[str, np.ndarray] = {}
    readings: dict[str, list[str]] = {}
    levels = set(_GAP_OR_LEVEL)
    for column in columns:
        if (
            column.forms is not None
            and WORD not in column.forms
            and not np.isnan(column.values).all()
        ):
            levels -= {cell.strip() for cell in column.cells[column.forms == GAP]}
    for column in columns:
        content[column.name], said = _read(column, column is columns[0], levels)
        for reading in said:
            readings.setdefault(reading, []).append(repr(column.name))
    notes += [f"In {listed(names)}, {reading}." for reading, names in readings.items()]
    return content


def _read(column: Column, is_first: bool, levels: set[str]) -> tuple[np.ndarray, list[str]]:
    if column.forms is None:
        return column.values, []
    if (is_formula := np.array([isinstance(cell, Uncomputed) for cell in column.cells])).any():
        raise ValueError(
            f"{column.first(is_formula)}, a formula whose result is not stored; open the "
            "workbook in a spreadsheet program, and save it"
        )
    is_gap, is_word = column.forms == GAP, column.forms == WORD
    is_number = ~is_gap & ~is_word
    if not is_number.any():
        return _words(column, levels if is_word.any() else set())
    units = Counter(column.forms[is_number & (column.values != 0)])
    unit = units.most_common(1)[0][0] if units else NUMBER
    is_mismarked = column.forms == MISMARKED
    # A bare number among others with one unit has that unit, but 0.2 among percentages may not.
    is_alike = np.isin(column.forms, [unit] if unit == "%" else [unit, NUMBER])
    is_odd = is_word | is_mismarked | (is_number & ~is_alike & (column.values != 0))
    if not is_odd.any():
        said = _gaps(column.cells[is_gap])
        if unit == "%":
            said.append("percentages are read as fractions, so that 5% is 0.05")
        elif unit != NUMBER:
            said.append(f"the numbers are read without their unit, {unit}")
        return column.values, said
    if not _are_labels(column, is_number & ~is_odd, is_odd, is_first):
        fault = _fault(column.cells[is_odd][0], column.forms[is_odd][0], unit)
        if is_first and is_word[:2].all():
            fault += ". If such rows hold settings, delete them"
        raise ValueError(f"{column.first(is_odd)}, {fault}")
    labels, said = _labels(column, set())
    example = f"row {column.lines[is_odd.argmax()]} holds {labels[is_odd.argmax()]!r}"
    return labels, [*said, f"the numbers are read as text, since {example}"]


def _are_labels(column: Column, is_number: np.ndarray, is_odd: np.ndarray, is_first: bool) -> bool:
    """Whether a column of numbers and other cells holds names, and no measurements."""
    numbers, odd = column.values[is_number & np.isfinite(column.values)], column.cells[is_odd]
    if 2 * np.sum(column.forms == MISMARKED) > len(odd) or all(map(_LIMIT.match, odd)):
        return False
    is_whole, levels = bool((numbers % 1 == 0).all()), len(set(numbers))
    if is_first and is_whole and len(numbers) > 4 and np.median(np.diff(numbers)) == 1:
        return True  # specimens 1, 2, 2b, 3
    if any(cell.startswith("'") and form_of(cell[1:]) == WORD for cell in odd):
        return True
    if is_whole and all(re.fullmatch(r"'0\d+", cell) for cell in odd):
        return True  # samples 12 and "007"
    if is_whole and levels <= _MOST_NUMBERED_LEVELS and all(map(_GRADE.fullmatch, odd)):
        return True  # alloys 6061, 7075, Ti64
    if len(odd) >= len(numbers):
        return (is_whole and levels <= _MOST_NUMBERED_LEVELS) or levels <= max(2, 2 * len(set(odd)))
    is_repeated = levels <= min(_MOST_NUMBERED_LEVELS, len(numbers) / 2)
    return is_whole and is_repeated and len(odd) >= max(2, len(numbers) / 5)


def _fault(cell: str, form: str, unit: str) -> str:
    if form == MISMARKED:
        return "but other cells, or --decimal, give another decimal mark"
    if _LIMIT.match(cell):
        return "which is a limit and not a number; put a value in its place, or empty the cell"
    if form == WORD:
        return (
            "which is not a number; correct it, or empty the cell. "
            "If the column holds names, put ' before this one"
        )
    others = "have no unit" if unit == NUMBER else f"are in {unit}"
    return f"but the other numbers {others}; write all in one way"


def _words(column: Column, levels: set[str]) -> tuple[np.ndarray, list[str]]:
    labels, said = _labels(column, levels)
    is_filled = column.forms == WORD
    if pd.isna(labels).all():
        return labels, ["there are no values"]
    dates, reading = read_dates(pd.Series(column.cells[is_filled], column.lines[is_filled]))
    if dates is not None:
        gaps = _gaps(column.cells[~is_filled])
        return dates.reindex(column.lines).to_numpy(float), [*gaps, reading]
    sample = column.cells[is_filled][:200]
    if not reading and 2 * sum(bool(_NEARLY_A_NUMBER.match(c)) for c in sample) > len(sample):
        reading = f"cells such as {sample[0].strip()!r} are not numbers, and are read as text"
    return labels, [*said, reading] if reading else said


def _labels(column: Column, levels: set[str]) -> tuple[np.ndarray, list[str]]:
    codes, distinct = pd.factorize(column.cells)
    # Beside "+", as in the plan of a factorial design, "-" is a level.
    signs = {"-", "–"} if "+" in map(str.strip, distinct) else set()
    is_gap = np.array([is_gap_among_words(c) and c.strip() not in levels | signs for c in distinct])
    labels = np.array([label_of(cell) for cell in distinct], dtype=object)
    labels[is_gap] = None
    kept = sorted(levels.intersection(map(str.strip, distinct)))
    said = [f"{label!r} is read as a label; empty its cells if they are gaps" for label in kept]
    return labels[codes], _gaps(distinct[is_gap]) + said


def _gaps(cells: np.ndarray) -> list[str]:
    spellings = sorted({repr(cell.strip()) for cell in cells} - {"''"})
    return [f"cells with {listed(spellings)} count as empty"] if spellings else []
