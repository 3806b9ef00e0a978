"""Telling a table's rows and columns of data from the titles and remarks around them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from plomfx.io.names import listed
from plomfx.io.reading.cells import (
    COMMENT_MARKS,
    TOUCHING,
    WORD,
    Row,
    form_of,
    is_comment,
    is_number,
    pattern_of,
)
from plomfx.io.reading.header import find_header
from plomfx.io.reading.shape import Shape, filled
from plomfx.io.reading.short_rows import completed
from plomfx.io.reading.summaries import is_summary_label
from plomfx.io.table import default_names

_TOP_ROWS = 50
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


def find_columns(
    rows: list[Row], separator: str, notes: list[str]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the numbers of the rows of data, and each column's cells by its name.

    The ``separator`` of a workbook is empty.
    """
    if not rows:
        raise ValueError("it has no rows of numbers")
    rows = _with_signed_name(rows, separator)
    shape = Shape.of(rows, is_spaced=separator == " ")
    header, above = find_header(rows, shape, notes)
    skipped = dict(above)
    body = [row for row in rows if row[0] not in skipped]
    _check_separators([x for x in body if not header or x[0] > max(header.lines)], shape, separator)
    skipped |= dict(_remarks(body, shape, set(skipped.values())))
    body = [row for row in body if row[0] not in skipped]
    if not body:
        raise ValueError("it has no rows of numbers")
    names = header.names if header else default_names(shape.width)
    _check_none_is_data(skipped, header.lines if header else [])
    if remarks := [
        f"{line} ({_excerpt(cells)})"
        for line, cells in sorted(skipped.items())
        if not header or line not in header.lines
    ]:
        notes.append(f"Skipped rows that are not data: {listed(remarks)}.")
    if header is None:
        notes.append(f"There is no header, so the columns are named x1 to x{shape.width}.")
    _check_is_one_table(body, shape)
    grid = np.array(completed(body, shape, names, notes), dtype=object)
    return np.array([line for line, _ in body]), _named(grid, names, header is not None, notes)


def _check_none_is_data(skipped: dict[int, tuple[str, ...]], header: list[int]) -> None:
    """Numbers of a fixed width that touch look like one word, and so like a remark."""
    for line, cells in skipped.items():
        text = " ".join(filled(cells))
        is_joined = TOUCHING.search(text) or re.search(r"\.\d{3,}\.\d|\d\*{3}|\*{3}\d", text)
        if line not in header and is_joined and re.fullmatch(r"[-+.*\d edED]+", text):
            raise ValueError(f"the numbers in row {line} touch, as in {text!r}; set them apart")


def _excerpt(cells: tuple[str, ...]) -> str:
    text = " ".join(filled(cells))
    return repr(text if len(text) <= 30 else f"{text[:29]}…")


def _with_signed_name(rows: list[Row], separator: str) -> list[Row]:
    """Guard a first name such as "%C", which would be taken for a comment."""
    marked = [i for i, (_, cells) in enumerate(rows[:_TOP_ROWS]) if is_comment(cells)]
    if len(marked) != 1:
        return rows
    line, cells = rows[i := marked[0]]
    first, *others = filled(cells)
    is_name = (
        not separator
        or any(name[0] == first[0] for name in others)
        or (separator != " " and first[0] == "%" and first[1:2].isalpha())
    )
    if not others or not is_name or any(map(is_number, cells)):
        return rows
    return [*rows[:i], (line, (f"'{first}", *cells[1:])), *rows[i + 1 :]]


def _check_separators(body: list[Row], shape: Shape, separator: str) -> None:
    """Refuse a row that would be one of data with another separator, as pasted ones may be."""
    for line, cells in body if shape.width > 1 else ():
        is_whole = len(cells) == shape.width and any(cells[1:])
        text = "" if is_whole else separator.join(cells).rstrip(separator)
        if not text or is_comment(cells) or ": " in text or (not separator and any(cells[1:])):
            continue
        for other, name in _SEPARATORS.items():
            # Only a comma can be a part of numbers that another separator parts.
            is_split = any(cells[1:]) and (separator != "," or other == " ")
            if other == separator or is_split or text.count(other) < shape.width - 1:
                continue
            numbers, words = shape.split(tuple(next(csv.reader([text], delimiter=other))))
            if len(numbers) > 2 * len(words):
                raise ValueError(
                    f"row {line} has {name} between its cells, unlike the other rows; "
                    "write all rows in one way"
                )


def _check_is_one_table(body: list[Row], shape: Shape) -> None:
    for (before, _), (line, cells) in itertools.pairwise(body):
        if line == before + 1 or len(shape.numeric) < 2:
            continue
        if all(k < len(cells) and form_of(cells[k]) == WORD for k in shape.numeric):
            raise ValueError(
                f"row {line} begins a second table, with other names or units; "
                "delete it, or move it to a file or a sheet of its own"
            )


def _remarks(body: list[Row], shape: Shape, headers: set[tuple[str, ...]]) -> Iterator[Row]:
    """Yield the comments, repeated headers, subheadings and footnotes."""
    if not shape.numeric:
        return
    levels = {cell.strip() for _, cells in shape.sample if shape.is_full(cells) for cell in cells}
    end = next((i for i in reversed(range(len(body))) if shape.is_full(body[i][1])), 0)
    first_names, is_footer = {cells[0] for cells in headers}, True
    for i in reversed(range(len(body))):
        line, cells = body[i]
        # Most rows are passed over by this quick test.
        is_whole = not is_footer and len(cells) == shape.width and all(cells[:2])
        if is_whole and cells[0] not in first_names and cells[0][0] not in COMMENT_MARKS:
            continue
        text = filled(cells)
        is_alone = len(text) == 1 and (shape.width > 1 or (is_footer and " " in text[0]))
        is_set_apart = line - body[end][0] > i - end
        follows = not i or body[i - 1][0] == line - 1
        if cells not in headers and _awaits_its_test(cells, shape, follows):
            continue
        if (
            cells in headers
            or shape.is_remark(cells)
            or (len(cells) > shape.width and cells[0] in first_names and form_of(cells[0]) == WORD)
            or (is_comment(cells) and 0 in shape.numeric)
            or (is_alone and text[0] not in levels and form_of(text[0]) == WORD)
            or (is_footer and _is_footnote(cells, shape, is_set_apart, levels))
        ):
            yield line, cells
        elif is_footer and shape.is_full(cells):
            is_footer = False


def _awaits_its_test(cells: tuple[str, ...], shape: Shape, follows: bool) -> bool:
    """Whether a row has only labels, and the first is like a specimen's and unlike a heading.

    Args:
        follows: Whether no empty row stands above it.
    """
    k, label = next((k, cell.strip()) for k, cell in enumerate(cells) if cell.strip())
    if len(cells) > shape.width or not shape.patterns.get(k) or any(shape.split(cells)):
        return False
    if is_comment(cells) or label.endswith(":") or is_summary_label(label):
        return False
    if (pattern := pattern_of(label)) in shape.patterns[k]:
        return follows or "0" in pattern
    is_brief = label.count(" ") <= max(each.count(" ") for each in shape.patterns[k])
    return follows and is_brief and len(cells) == shape.width and label[0].isalnum()


def _is_footnote(
    cells: tuple[str, ...], shape: Shape, is_set_apart: bool, levels: set[str]
) -> bool:
    """Whether a row below the data is prose, or a detail such as "Humidity:, 45"."""
    text = filled(cells)
    if form_of(text[0]) != WORD or (len(text) == 2 and text[0].endswith(":")):
        return form_of(text[0]) == WORD
    numbers, words = shape.split(cells)
    if text[0] in levels:
        return False
    if numbers:
        is_name = any(map(str.isdigit, text[0]))
        return is_set_apart and not shape.is_full(cells) and not is_name
    return len(cells) != shape.width or (bool(words) and shape.width > 1)


def _named(
    grid: np.ndarray, names: list[str], has_header: bool, notes: list[str]
) -> dict[str, np.ndarray]:
    """Name the columns. Under a header, one with no name and few cells is a note in the margin."""
    columns, margins = [], []
    for k, (name, cells) in enumerate(zip(names, grid.T, strict=True)):
        count = len(cells) if name and has_header else sum(map(bool, map(str.strip, cells)))
        if count and has_header and count < len(cells) / 2 and not any(names[k:]):
            margins.append(k + 1)
        elif count:
            columns.append((name if has_header else "", cells))
    if margins:
        notes.append(f"Left out columns with no name and few cells: {listed(margins)}.")
    named = {name or f"x{k + 1}": cells for k, (name, cells) in enumerate(columns)}
    if len(named) < len(columns):
        counts = Counter(name or f"x{k + 1}" for k, (name, _) in enumerate(columns))
        raise ValueError(f"more than one column is named {counts.most_common(1)[0][0]!r}")
    if has_header and (unnamed := [name for name in named if name not in names]):
        notes.append(f"Columns with no name are called {listed(unnamed)}.")
    return named
