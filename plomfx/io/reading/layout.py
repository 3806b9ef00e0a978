"""Telling a table's rows and columns of data from the titles and remarks around them."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from plomfx.io.names import listed
from plomfx.io.reading.cells import COMMENT_MARKS, WORD, Row, form_of, is_comment
from plomfx.io.reading.header import find_header
from plomfx.io.reading.shape import Shape, filled
from plomfx.io.table import default_names


def find_columns(rows: list[Row], notes: list[str]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the numbers of the rows of data, and each column's cells by its name."""
    if not rows:
        raise ValueError("it has no rows of numbers")
    shape = Shape.of(rows)
    header, above = find_header(rows, shape, notes)
    skipped = dict(above)
    body = [row for row in rows if row[0] not in skipped]
    skipped |= dict(_remarks(body, shape, set(skipped.values())))
    body = [row for row in body if row[0] not in skipped]
    if not body:
        raise ValueError("it has no rows of numbers")
    names = header.names if header else default_names(shape.width)
    if remarks := [
        f"{line} ({_excerpt(cells)})"
        for line, cells in sorted(skipped.items())
        if not header or line not in header.lines
    ]:
        notes.append(f"Skipped rows that are not data: {listed(remarks)}.")
    if header is None:
        notes.append(f"There is no header, so the columns are named x1 to x{shape.width}.")
    needed = max(k for k in range(shape.width) if names[k] or k in shape.numeric or not k) + 1
    grid = np.array(
        [row[1] if len(row[1]) == shape.width else _fitted(row, shape, needed) for row in body],
        dtype=object,
    )
    return np.array([line for line, _ in body]), _named(grid, names, header is not None, notes)


def _excerpt(cells: tuple[str, ...]) -> str:
    text = " ".join(filled(cells))
    return repr(text if len(text) <= 30 else f"{text[:29]}…")


def _fitted(row: Row, shape: Shape, needed: int) -> tuple[str, ...]:
    line, cells = row
    if len(cells) < needed or filled(cells[shape.width :]):
        raise ValueError(f"row {line} has {len(cells)} cells, but the others have {shape.width}")
    return (*cells, *[""] * shape.width)[: shape.width]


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
        if (
            cells in headers
            or shape.is_remark(cells)
            or (is_comment(cells) and 0 in shape.numeric)
            or (is_alone and text[0] not in levels and form_of(text[0]) == WORD)
            or (is_footer and _is_footnote(cells, shape, is_set_apart, levels))
        ):
            yield line, cells
        elif is_footer and shape.is_full(cells):
            is_footer = False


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
