"""A table that a solver wrote. Nobody reads notes within a run, so no row of numbers is dropped."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plomfx.io.names import find_name, unknown_name
from plomfx.io.reading.cells import GAP, TOUCHING, form_of
from plomfx.io.reading.delimited import BETWEEN_NAMES
from plomfx.io.reading.header import is_units
from plomfx.runs.commands.readings import STARTS_AS_NUMBER, bare_number, cleaned

_COMMENT = re.compile(r"(?:[#%!@&]|//)+\s*")
_RULE = re.compile(r"[\s|+:]*[-=_]{3}[-=_\s|+:]*|[()]")
_MESSAGE = re.compile(r"\W*(?:warning|error|note|info)\b", re.IGNORECASE)
#: Between spaces, brackets and bars only group the cells. Fortran's stars touch their neighbours.
_CELL = re.compile(r'"[^"]*"|\*{2,}|-?nan\(\w*\)|(?:[^\s"()|*]|\*(?!\*))+')
_DECIMAL_COMMAS = re.compile(r"[-+\d]+(?:,[-+\deE]+)?(?:\s+[-+\d]+(?:,[-+\deE]+)?)+")
_LONE_NUMBER = re.compile(r"(?<![\w.])[-+]?[\d.]+(?:[eEdD][-+]?\d+)?")
_SAMPLE_LINES = 200


class _Line(NamedTuple):
    number: int
    text: str
    #: Each cell's number, NaN for a gap, or else its text. A comment has none.
    cells: list[float | str]

    @property
    def words(self) -> tuple[bool, ...]:
        return tuple(isinstance(x, str) and not x.startswith("**") for x in self.cells)

    @property
    def starts_as_number(self) -> bool:
        return any(isinstance(x, float) or STARTS_AS_NUMBER.match(x) for x in self.cells[:1])

    def fault(self, cause: str) -> ValueError:
        return ValueError(f"{cause}, in line {self.number}: {self.text.strip()[:200]!r}")


class SolverTable:
    """The rows of a text that are laid out alike, and the names above them.

    Args:
        under: A pattern for the headings of the blocks of rows to take, where there are others.
    """

    def __init__(self, text: str, under: str | None = None) -> None:
        texts = cleaned(text).split("\n")
        self._separator, self._has_decimal_commas = _dialect(texts)
        if self._separator in ",;" and _ends_its_rows(self._separator, texts):
            texts = [text.rstrip().removesuffix(self._separator) for text in texts]
        lines = [
            _Line(number, text, self._cells(text))
            for number, text in enumerate(texts, 1)
            if text.strip() and not _RULE.fullmatch(text)
        ]
        lines = lines if under is None else _under(lines, under)
        self._rows, self._above = _rows(lines, is_chosen=under is not None)
        self._width = len(self._rows[0].cells)

    def columns(self, wanted: Sequence[str | int] | None) -> list[np.ndarray]:
        """Return some columns, by their names or their numbers from 1, or else all."""
        named = [each for each in wanted or () if isinstance(each, str)]
        rows, names = self._rows, self._names(named)
        if named and not names:
            # A first row such as "0 1" is a header only if a column is named by it.
            rows, names = rows[1:], self._split(rows[0].text)
            if not any(find_name(each, names) for each in named):
                raise ValueError(
                    f"no line above its rows names its {self._width} columns; give their numbers"
                )
        columns = []
        for each in wanted or range(1, self._width + 1):
            place = self._place(each, names)
            for row in (row for row in rows if isinstance(row.cells[place], str)):
                name = names[place] if names else place + 1
                what = "text, and not only numbers" if row.words[place] else "an overflow's stars"
                raise row.fault(f"the column {name!r} holds {what}")
            columns.append(np.array([row.cells[place] for row in rows], float))
        return columns

    def _place(self, column: str | int, names: list[str]) -> int:
        if isinstance(column, int):
            if not 1 <= column <= self._width:
                raise ValueError(f"it has no column {column}, only {self._width}")
            return column - 1
        if (name := find_name(column, names)) is None:
            raise ValueError(unknown_name("column", column, names))
        if names.count(name) > 1:
            raise ValueError(f"more than one column is named {name!r}; give its number")
        return names.index(name)

    def _names(self, wanted: list[str]) -> list[str]:
        """Those in the nearest line above the rows that has one for each column, past any units."""
        found = [x for line in self._above for x in [*self._names_in(line.text)][:1]]
        near = found[-1:]
        while len(near) < len(found) and is_units(near[-1]):
            near.append(found[-1 - len(near)])
        # Names such as t and N may be units too.
        near.sort(key=lambda names: all(is_units([name]) for name in names))
        fitting = [names for names in near if all(find_name(x, names) for x in wanted)]
        return next(iter(fitting + near), [])

    def _names_in(self, text: str) -> Iterator[list[str]]:
        text = re.sub(rf"^ *(?:{_COMMENT.pattern}|(?i:variables) *=)", "", text)
        ways = [self._split(text), *(x.split(text.strip(" \t|")) for x in BETWEEN_NAMES)]
        for names in [*ways, text.split(), re.findall('"([^"]*)"', text)]:
            if len(names) == self._width:
                yield [name.strip(' "|') for name in names]

    def _split(self, text: str) -> list[str]:
        if self._separator != " ":
            cells = next(csv.reader([text], delimiter=self._separator, skipinitialspace=True))
            return [cell.strip() for cell in cells]
        return [cell.strip('"') for cell in _CELL.findall(text)]

    def _cells(self, text: str) -> list[float | str]:
        if _COMMENT.match(text.lstrip()):
            return []
        text = text.partition(" #")[0]
        text = text.replace(",", ".") if self._has_decimal_commas else text
        try:
            return [*map(float, text.split(self._separator.strip(" ") or None))]
        except ValueError:
            return [each for cell in self._split(text) for each in self._values(cell)]

    def _values(self, cell: str) -> list[float | str]:
        if (number := bare_number(cell)) is not None:
            return [number]
        if self._separator == " " and len(parts := TOUCHING.split(cell)) > 1:
            numbers = [x for x in map(bare_number, parts) if x is not None]
            return [*numbers] if len(numbers) == len(parts) else [cell]
        return [math.nan if form_of(cell) == GAP else cell]


def _dialect(texts: list[str]) -> tuple[str, bool]:
    """Return the separator of the cells, and whether a comma marks decimals."""
    rows = [x for x in texts if STARTS_AS_NUMBER.match(x.lstrip(' \t"(|'))]
    rows = rows or [x for x in texts if re.search(r"\d", x) and not _COMMENT.match(x.lstrip())]
    rows = [x.partition(" #")[0] for x in rows[:: 1 + len(rows) // _SAMPLE_LINES]]

    def have(mark: str) -> bool:
        return 2 * sum(mark in row for row in rows) > len(rows)

    if have(";"):
        return ";", True
    with_commas = [row.strip() for row in rows if "," in row]
    has_decimal_commas = bool(with_commas) and all(map(_DECIMAL_COMMAS.fullmatch, with_commas))
    if have(",") and not has_decimal_commas:
        if "," not in texts[0] and all(re.fullmatch(r"\s*-?\d+,\d+\s*", row) for row in rows):
            raise ValueError(f"{rows[0].strip()} may be one number or two; write decimal points")
        return ",", False
    # Tabs that only align the numbers leave some cell empty in every line, or part only some.
    tabs = {row.count("\t") for row in rows}
    is_tabbed = have("\t") and len(tabs) == 1
    is_tabbed &= not any(re.search(r"[\d.)] +[-+(\d.]|\(", row) for row in rows)
    alike = (text.split("\t") for text in texts if text.count("\t") in tabs)
    is_tabbed = is_tabbed and any(all(map(str.strip, cells)) for cells in alike)
    return "\t" if is_tabbed else " ", has_decimal_commas


def _ends_its_rows(separator: str, texts: list[str]) -> bool:
    """Whether it follows each row's last cell, and no name stands for an empty one after it."""
    widths = [(x.count(separator), x.rstrip().endswith(separator)) for x in texts if separator in x]
    return widths[-1][1] and (widths[-1][0], False) not in widths


def _under(lines: list[_Line], pattern: str) -> list[_Line]:
    """Return the blocks that each begin at a match, and end at the first text below their rows."""
    kept, is_open, has_rows = [], False, False
    for line in lines:
        if re.search(pattern, line.text):
            is_open, has_rows = True, False
        elif line.starts_as_number:
            has_rows = True
        elif has_rows and not _MESSAGE.match(line.text):
            is_open = False
        kept += [line] * is_open
    if not kept:
        raise ValueError(f"no line matches under = {pattern!r}")
    return kept


def _rows(lines: list[_Line], is_chosen: bool) -> tuple[list[_Line], list[_Line]]:
    """Return the rows, and the lines above them. Raise if any other line may be meant as a row."""
    layouts = [line.words for line in lines]
    with_numbers = [k for k, words in enumerate(layouts) if not all(words)]
    # Rows begin with a number, unless all have a label.
    likely = [k for k in with_numbers if not layouts[k][0]] or with_numbers
    if not likely:
        raise ValueError("it has no rows of numbers")
    usual = Counter(layouts[k] for k in reversed(likely)).most_common(1)[0][0]
    fitting = {
        x for x in set(layouts) if len(x) == len(usual) and not any(map(bool.__gt__, x, usual))
    }
    places = [k for k, words in enumerate(layouts) if words in fitting]
    # A header with an empty corner may name its columns by numbers, as pandas does.
    is_blank = [lines[k].text.lstrip(" ").startswith((",", ";", "\t", '""')) for k in places]
    has_corner = len(usual) > 1 < len(places) and is_blank[0] and not any(is_blank[1:])
    if has_corner and lines[places[0]].cells[0] is math.nan:
        layouts[places.pop(0)] = ()
    above = lines[: places[0]]
    headings = {_wording(line) for line in above}
    # Above the first heading, a line such as a date is a title.
    texts = [k for k, x in enumerate(above) if not (x.starts_as_number or _MESSAGE.match(x.text))]
    heading = next((k for k in texts if _wording(above[k]) == _wording(above[texts[-1]])), 0)
    for k, (line, words) in enumerate(zip(lines, layouts, strict=True)):
        if words in fitting or not words:
            continue
        is_title = k < heading and (any(words) or len(words) == 1)
        if is_title or (k < places[0] and _gives_count(line, len(places))):
            continue
        if _is_like_a_row(line, usual):
            raise line.fault(
                f"a row is cut short, or its numbers touch, or it is of another table than the "
                f"rows with {usual.count(False)} numbers"
            )
        is_known = is_chosen or _wording(line) in headings or _MESSAGE.match(line.text)
        if places[0] < k < places[-1] and not is_known:
            raise line.fault(
                "another table may begin among its rows. Choose one by its heading, as in "
                "under = 'displacements', or read each value with every"
            )
    return [lines[k] for k in places], above


def _gives_count(line: _Line, rows: int) -> bool:
    return bool(re.fullmatch(r"[\d\s,]+", line.text)) and rows in line.cells


def _is_like_a_row(line: _Line, usual: tuple[bool, ...]) -> bool:
    words, numbers = line.words.count(True), line.words.count(False)
    if all(isinstance(x, str) or math.isnan(x) for x in line.cells) and words:
        # Numbers that ran together. A header's corner may be empty.
        return all(STARTS_AS_NUMBER.match(str(x)) for x in line.cells)
    if line.starts_as_number:
        return words <= numbers + usual.count(True) or len(line.cells) == len(usual)
    # A row with a mark before it, or one of rows that all have labels.
    return words == 1 < len(usual) <= numbers or (usual[0] and words <= usual.count(True))


def _wording(line: _Line) -> tuple[str, ...]:
    """A heading that is repeated for each step differs only in its numbers."""
    return tuple(_LONE_NUMBER.sub("", line.text).split())
