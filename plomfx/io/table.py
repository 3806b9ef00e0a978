"""Finding the header and the numbers in the cells of a table as people save it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from plomfx.io.names import find_name

#: The number of a line or a sheet's row, and its cells.
Row = tuple[int, list[str]]

_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-", "--", "?", "#div/0!", "#value!"}
_TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(
    r"[-+−]?(\d[\d.,]*|[.,]\d+)([edED][-+]?\d+)?|[-+]?(nan|inf|infinity)|true|false", re.I
)
_GROUPED = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
_UNIT = re.compile(r"\[.*\]|\(.*\)|")
_SUMMARY = re.compile(r"(grand |sub)?(total|sum|mean|average|avg|std|stdev|min|max)s?:?", re.I)
_COMMENT = "#%"
_SAMPLE_ROWS = 200


@dataclass
class Table:
    """The numeric columns of a file, indexed by line, with what was left out."""

    numbers: pd.DataFrame
    text: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: Sentences for the user about lines that were skipped.
    notes: list[str] = field(default_factory=list)
    #: The columns of both kinds in the file's order, where it has both.
    order: list[str] = field(default_factory=list)

    @property
    def frame(self) -> pd.DataFrame:
        """All columns in the file's order. A gap is NaN among numbers, and None among text."""
        if self.text.columns.empty:
            return self.numbers
        text = self.text.astype(object)
        is_gap = text.map(lambda cell: str(cell).lower() in _MISSING - {"none"})
        frame = pd.concat([self.numbers, text.mask(is_gap, None)], axis=1)
        return frame[self.order] if self.order else frame

    def find(self, name: str) -> str | None:
        """Return the column with this name, whatever its letter case and outer spaces."""
        return find_name(name, [*self.numbers, *self.text])

    def column(self, name: str) -> pd.Series:
        return self.text[name] if name in self.text else self.numbers[name]

    def complete(
        self, columns: Sequence[str], drop: bool, where: str, remedy: str = ""
    ) -> pd.DataFrame:
        """Return some columns, in the order given, with no empty, NaN or infinite cell.

        ``drop`` skips the rows that have one. Otherwise the error ends with the ``remedy``.
        """
        is_all = list(columns) == list(self.numbers)
        numbers = self.numbers if is_all else self.numbers[list(columns)]
        valid = np.isfinite(numbers.to_numpy())
        if valid.all():
            return numbers
        if not drop:
            row, column = np.argwhere(~valid)[0]
            raise ValueError(
                f"{where}: row {numbers.index[row]}, column {numbers.columns[column]!r} is empty, "
                f"NaN or infinite{'; ' * bool(remedy)}{remedy}"
            )
        self.notes.append(f"Left out {(~valid.all(axis=1)).sum()} rows with missing values.")
        return numbers[valid.all(axis=1)]


def default_names(count: int) -> list[str]:
    return [f"x{i + 1}" for i in range(count)]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def parse_rows(rows: list[Row], decimal: str | None = None) -> Table:
    """Turn cells into a table. ``decimal`` is "." or ",", or None to let the cells tell."""
    rows = [(line, stripped) for line, cells in rows if any(stripped := [c.strip() for c in cells])]
    with_numbers = [
        cells for _, cells in rows if any(map(is_number, cells)) and not _is_comment(cells)
    ]
    if not with_numbers:
        raise ValueError("it has no rows of numbers")
    sample = with_numbers[-_SAMPLE_ROWS:]
    width = Counter(map(len, sample[::-1])).most_common(1)[0][0]
    full = [cells for cells in sample if len(cells) == width]
    numeric = [
        sum(is_number(cells[k]) - (not _is_value(cells[k])) for cells in full) > 0
        for k in range(width)
    ]

    def is_data(cells: list[str]) -> bool:
        values = [cell for cell, wanted in zip(cells, numeric, strict=False) if wanted]
        return (
            not _is_comment(cells) and all(map(_is_value, values)) and any(map(is_number, values))
        )

    start = next((i for i, (_, cells) in enumerate(rows) if is_data(cells)), len(rows))
    # A spreadsheet of a bare array has its column numbers as its header.
    if (
        start == 0
        and width > 1
        and [c for c in rows[0][1] if c] == [str(k) for k in range(sum(map(bool, rows[0][1])))]
    ):
        start = 1
    header, names = _header(rows[:start], width, numeric)
    skipped = [line for line, _ in rows[:start] if line != header]
    body = []
    for line, cells in rows[start:]:
        is_remark = _is_comment(cells) and (numeric[0] or len(cells) != width)
        if is_remark or _clean_names(cells) == names:
            skipped.append(line)
        elif len(cells) < width or any(cells[width:]):
            raise ValueError(f"row {line} has {len(cells)} cells, but the others have {width}")
        else:
            body.append((line, cells))
    if not body:
        raise ValueError("it has no rows of numbers")
    table = _convert(body, names, decimal)
    if skipped:
        table.notes.append(f"Skipped rows that are not data: {', '.join(map(str, skipped[:10]))}.")
    if header is None:
        table.notes.append(f"There is no header, so the columns are named x1 to x{width}.")
    return table


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower() in _MISSING


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(tuple(_COMMENT)) and cells[0].lower() not in _MISSING


def _clean_names(cells: list[str]) -> list[str]:
    """Drop a comment mark before the names, and the quote that guards a name from spreadsheets."""
    first = cells[0].lstrip(_COMMENT).strip()
    return [re.sub(r"^'(?=[-=+@])", "", " ".join(name.split())) for name in [first, *cells[1:]]]


def _header(above: list[Row], width: int, numeric: list[bool]) -> tuple[int | None, list[str]]:
    """Return the line of the header among those ``above`` the data, and the columns' names."""
    candidates = []
    for line, cells in above:
        names = _clean_names(cells)
        names = names[1:] if len(names) == width + 1 and not names[0] else names
        names = ["", *names] if len(names) == width - 1 > 1 and not numeric[0] else names
        named = sum(bool(name) for name, wanted in zip(names, numeric, strict=False) if wanted)
        fits = len(names) >= max(np.flatnonzero(numeric), default=0) + 1 and not any(names[width:])
        if (
            fits
            and named >= min(sum(numeric), max(2, sum(numeric) / 2))
            and not all(map(_UNIT.fullmatch, names))
        ):
            candidates.append((line, (names + [""] * width)[:width], _is_comment(cells)))
    plain = [each for each in candidates if not each[2]] or candidates[-1:]
    if len(plain) > 1 and sum(numeric) > 1:
        line, names, _ = plain[1]
        cells = [cell for cell, wanted in zip(names, numeric, strict=True) if wanted]
        word = next((cell for cell in cells if not _is_value(cell)), "")
        raise ValueError(
            f"row {line} holds {word!r}, which is not a number; keep one row of names, such as "
            f"row {plain[0][0]}, and only numbers below it"
        )
    if not plain:
        if above and not _is_comment(above[-1][1]) and sum(map(bool, above[-1][1])) > 1:
            line, cells = above[-1]
            raise ValueError(f"the header in row {line} has {len(cells)} names for {width} columns")
        return None, default_names(width)
    line, names, _ = plain[-1]
    return line, names


def _convert(body: list[Row], names: list[str], decimal: str | None) -> Table:
    lines = [line for line, _ in body]
    columns = list(zip(*(cells[: len(names)] for _, cells in body), strict=True))
    kept = [(name, cells) for name, cells in zip(names, columns, strict=True) if name or any(cells)]
    named = {name or f"x{i + 1}": cells for i, (name, cells) in enumerate(kept)}
    if len(named) < len(kept):
        repeated = Counter(name for name, _ in kept if name).most_common(1)[0][0]
        raise ValueError(f"more than one column is named {repeated!r}")
    numbers, text, unclear = {}, {}, {}
    for name, cells in named.items():
        try:
            numbers[name] = np.array(cells, dtype=float)
        except ValueError:
            wrong = [i for i, cell in enumerate(cells) if not _is_value(cell)]
            if len(wrong) >= sum(map(is_number, cells)):
                text[name] = cells
            elif wrong:
                line, cell = lines[wrong[0]], cells[wrong[0]]
                raise ValueError(
                    f"row {line}, column {name!r} holds {cell!r}, which is not a number"
                ) from None
            else:
                unclear[name] = cells
    for name, cells in text.items():
        if _SUMMARY.fullmatch(cells[-1]) and cells.count(cells[-1]) == 1:
            raise ValueError(
                f"row {lines[-1]} is a summary ({name} is {cells[-1]!r}), not a sample; remove it"
            )
    if unclear or decimal == ",":
        unclear = {name: cells for name, cells in named.items() if name not in text}
        mark = decimal or _decimal_mark(unclear, lines)
        for name, cells in unclear.items():
            numbers[name] = np.array(
                [_number(c, mark, line, name) for line, c in zip(lines, cells, strict=True)]
            )
    ordered = {name: numbers[name] for name in named if name in numbers}
    return Table(pd.DataFrame(ordered, lines), pd.DataFrame(text, lines), order=list(named))


def _decimal_mark(columns: dict[str, tuple[str, ...]], lines: list[int]) -> str:
    """Return the decimal mark that the cells show, or refuse if 1,234 could be read both ways."""
    doubtful = None
    for name, cells in columns.items():
        for line, cell in zip(lines, cells, strict=True):
            marks = re.findall("[.,]", cell)
            if marks and not _GROUPED[marks[-1]].fullmatch(cell):
                return marks[-1]
            if "," in marks and not doubtful:
                doubtful = f"row {line}, column {name!r} holds {cell}"
    if doubtful:
        raise ValueError(
            f"{doubtful}, where the comma may mark decimals or thousands; give --decimal"
        )
    return "."


def _number(cell: str, mark: str, line: int, name: str) -> float:
    word = cell.lower()
    if word in _MISSING or word in _TRUTH:
        return _TRUTH.get(word, np.nan)
    other = "." if mark == "," else ","
    whole, *fraction = word.split(mark)
    if _GROUPED[other].fullmatch(whole):
        whole = whole.replace(other, "")
    try:
        if other in whole:
            raise ValueError
        return float(".".join([whole, *fraction]).replace("−", "-").replace("d", "e"))
    except ValueError:
        raise ValueError(
            f"row {line}, column {name!r} holds {cell!r}, but the decimal mark is {mark!r}"
        ) from None
