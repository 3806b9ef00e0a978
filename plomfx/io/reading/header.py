"""Finding the columns' names among titles, units, groups and rows of data."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from plomfx.io.reading.cells import (
    COMMENT_MARKS,
    GAP,
    OTHER_ROWS,
    UNIT,
    Row,
    form_of,
    is_comment,
    label_of,
    parse_cell,
)
from plomfx.io.reading.shape import Shape, filled, padded

_DASHES = re.compile(r"[-–—]+")
_RULE = re.compile(r"[-=_]{3,}")
#: A comment such as "Version: 6.1" or "Tensile test results" may have a word for each column.
_PROSE = re.compile(r"\S+: .*|[A-Z][a-z]{2,}(?=.* [a-z]{4})( [a-z]{2,})+\.?")
_BRACKETED = re.compile(r"\[.*\]|\(.*\)")


@dataclass(frozen=True)
class Header:
    #: A name for each column, which is empty where the file has none.
    names: list[str]
    #: The rows that the names come from.
    lines: list[int]


def find_header(rows: list[Row], shape: Shape, notes: list[str]) -> tuple[Header | None, list[Row]]:
    """Return the header, if there is one, and the rows at the top that are not data."""
    rows = rows[:OTHER_ROWS]
    if not shape.numeric:
        top = next((i for i, (_, cells) in enumerate(rows) if shape.is_full(cells)), 0)
        return _header(rows[top], shape), rows[: top + 1]
    wordy, mixed, first = _top(rows, shape)
    header = _named_by_words(wordy, shape)
    # A first name that is merged over two rows stands in both.
    if not header and wordy and 0 not in shape.numeric and wordy[-1][1][0] == first[1][0] != "":
        mixed = mixed or [first]
    # Under a row of names, only evenly spaced numbers are sure enough to be a second header.
    is_numeric = _is_numeric_header(first, shape, must_be_even=header is not None)
    if header is None and (mixed or is_numeric):
        header = _header(mixed[0] if mixed else first, shape)
        notes.append(f"Row {header.lines[0]} holds numbers, and was read as the columns' names.")
    elif header and is_numeric and len(set(header.names)) < len(filled(header.names)):
        names = _with_groups(_header(first, shape).names, header.names)
        header = Header(names, [header.lines[0], first[0]])
    elif header and mixed and mixed[-1][0] == header.lines[0] - 1:
        names = _with_groups(header.names, list(padded(mixed[-1][1], shape.width)))
        if len(set(header.names)) < len(filled(header.names)):
            header = Header(names, [mixed[-1][0], header.lines[-1]])
    others = [row for row in wordy if _says_more_than_a_label(row[1], shape)]
    if header is None:
        for line, cells in others[-1:]:
            if (count := len(filled(cells))) > 1 and not is_comment(cells):
                raise ValueError(
                    f"the header in row {line} has {count} names for {shape.width} columns"
                )
        return None, others
    if len(header.lines) > 1:
        notes.append("The columns' names are joined from rows {} and {}.".format(*header.lines))
    if any(line in header.lines and is_comment(cells) for line, cells in wordy):
        notes.append(f"The columns' names are taken from the comment in row {header.lines[0]}.")
    above = [row for row in rows if row[0] <= header.lines[-1]]
    return header, [*above, *others, *[first] * (is_numeric and not mixed)]


def _top(rows: list[Row], shape: Shape) -> tuple[list[Row], list[Row], Row]:
    """Return the rows of words, and those of words and numbers, above the first row of numbers."""
    wordy: list[Row] = []
    mixed: list[Row] = []
    for row in rows:
        numbers, words = shape.split(row[1])
        # Among units, "1" says that there is none.
        has_units = set(numbers) == {"1"} and words and is_units(words)
        if not numbers or has_units or shape.is_remark(row[1]):
            wordy.append(row)
        elif shape.is_full(row[1]):
            if not words:
                return wordy, mixed, row
            mixed.append(row)
    return wordy, mixed, rows[-1]


def _says_more_than_a_label(cells: tuple[str, ...], shape: Shape) -> bool:
    """A row with only a label may be a specimen that awaits its test. Dashes say "no unit"."""
    marks = filled(cells[k] for k in shape.numeric if k < len(cells))
    is_dashes = len(marks) > len(shape.numeric) / 2 and all(map(_DASHES.fullmatch, marks))
    return bool(shape.split(cells)[1]) or (is_dashes and shape.width > 1)


def _header(row: Row, shape: Shape) -> Header:
    line, cells = row
    if len(names := _names(cells, shape)) != shape.width:
        raise ValueError(f"row {line} has {len(cells)} cells, but the others have {shape.width}")
    return Header(names, [line])


def _names(cells: tuple[str, ...], shape: Shape) -> list[str]:
    """Return a name for each column, or fewer or more if the row does not fit the columns."""
    first = cells[0].strip().lstrip("".join(COMMENT_MARKS))
    names = [" ".join(label_of(cell).split()) for cell in (first, *cells[1:])]
    if len(names) == shape.width + 1 and not names[0]:
        names = names[1:]
    # R writes no name above its row labels.
    if len(names) == shape.width - 1 > 1 and (0 not in shape.numeric or _is_numbered(shape)):
        names = ["", *names]
    fits = len(names) > max(shape.numeric, default=0) and not any(names[shape.width :])
    return (names + [""] * shape.width)[: shape.width] if fits else names


def _is_numbered(shape: Shape) -> bool:
    """Whether the first cells count the rows, as those of R's ``write.table`` do."""
    if not shape.is_spaced or not all(cells[0].isdecimal() for _, cells in shape.sample):
        return False
    return len({line - int(cells[0]) for line, cells in shape.sample}) == 1


def is_units(words: list[str]) -> bool:
    units = [w for w in words if UNIT.fullmatch(w) or _BRACKETED.fullmatch(w) or form_of(w) == GAP]
    return len(units) >= len(words) / 2


def _named_by_words(rows: list[Row], shape: Shape) -> Header | None:
    """Go up from the data to the row of names, past any rows of units or types."""
    named = [(line, _names(cells, shape), is_comment(cells)) for line, cells in rows]
    named = [
        (line, names, is_remark)
        for line, names, is_remark in named
        if len(names) == shape.width
        and any(names[k] and not _RULE.fullmatch(names[k]) for k in shape.numeric)
        and not (is_remark and shape.is_spaced and _PROSE.fullmatch(" ".join(names)))
    ]
    if not named:
        return None
    line, names, is_remark = named.pop()
    while named and _explains(names, named[-1], line, shape):
        if is_remark and not is_units(filled(names)):
            break
        line, names, is_remark = named.pop()
    lines = [line]
    has_groups = named and named[-1][0] == line - 1 and len(filled(named[-1][1])) > 1
    if has_groups and (joined := _with_groups(names, named[-1][1])) != names:
        names, lines = joined, [line - 1, line]
    count = len(shape.numeric)
    is_enough = sum(bool(names[k]) for k in shape.numeric) >= min(count, max(2, count / 2))
    return Header(names, lines) if is_enough else None


def _explains(
    lower: list[str], above: tuple[int, list[str], bool], line: int, shape: Shape
) -> bool:
    """Whether the row ``lower``, at ``line``, only adds to the names in the row ``above``."""
    upper_line, upper, is_remark = above
    words, names = ([row[k] for k in shape.numeric if row[k]] for row in (lower, upper))
    if len(filled(lower)) == 1 < len(filled(upper)):
        return True
    if any(lower[k] and not upper[k] for k in shape.numeric if k) or len(set(names)) < len(names):
        return all(map(_BRACKETED.fullmatch, words))
    if is_units(words) or len(set(words)) < len(names) - (not lower[0]):
        return True
    # Two rows of names: the first counts, unless it may be a title or a detail such as "by, me".
    return upper_line == line - 1 and not is_remark and shape.width > 2 and upper[0][-1:] != ":"


def _with_groups(names: list[str], groups: list[str]) -> list[str]:
    """Complete empty and repeated names from the row above, where a group spans empty cells."""
    counts, group, joined = Counter(names), "", []
    for name, above in zip(names, groups, strict=True):
        group = above or group
        joined.append(f"{group} {name}".strip() if name and counts[name] > 1 else name or above)
    return joined


def _is_numeric_header(row: Row, shape: Shape, must_be_even: bool) -> bool:
    """Whether a first row of numbers names the columns, as wavelengths or ages do."""
    names = filled(row[1])
    if not must_be_even and len(names) > 1 and names == [str(k) for k in range(len(names))]:
        return True  # as pandas saves a bare array
    others = [cells for line, cells in shape.sample if line > row[0]]
    if len(others) < 3 or len(row[1]) != shape.width or len(shape.numeric) < 2:
        return False
    table = np.array([[rough(cells[k]) for k in shape.numeric] for cells in (row[1], *others)])
    table = np.where(np.isfinite(table), table, np.nan)[:, np.isfinite(table[0])]
    first, rest = table[0], table[1:]
    if len(set(first)) < max(2, len(first)):
        return False
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    is_apart = np.maximum(first - high, low - first) > high - low
    steps = np.diff(table, axis=1)
    is_even = np.isclose(steps, steps[:, :1], rtol=0.02, atol=0).all(axis=1)
    is_ordered = len(first) > 2 and abs(np.sign(steps[0]).sum()) == len(first) - 1
    has_labels = len(first) < shape.width and any(map(str.strip, others[0][:1]))
    if must_be_even:
        return bool(is_ordered and is_even[0] and not is_even[1:].any() and is_apart.all())
    return bool(
        (is_apart.all() and has_labels and len(others) > 4)
        or (is_ordered and is_apart.mean() > 3 / 4)
        or (len(first) > 4 and is_even[0] and not is_even[1:].any())
    )


def rough(cell: str) -> float:
    """Return a cell's number before the decimal mark is known, taking its last mark for it."""
    return float(re.sub(r"[.,](?=.*[.,])", "", parse_cell(cell)[1]).replace(",", ".") or "nan")
