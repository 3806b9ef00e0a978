"""The rows of a text file, whatever its encoding and separator."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from plomfx.io.reading.cells import COMMENT_MARKS, OTHER_ROWS, Row, is_number

_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 50, 2000
#: Names with spaces in them are set apart by more spaces, or end with a unit in brackets.
BETWEEN_NAMES = (re.compile(r"\s\s+|\t"), re.compile(r"\s+(?![\s(\[])"))
#: The exponent of a number that touches the next, as in 1.0E+00-2.3E-01. No label looks like it.
_TOUCHING_EXPONENT = re.compile(r"[edED][-+]\d\d\d?(?=[-+]\d*\.\d+[edED]|\d\.\d+[edED])")
_UNQUOTED_TAB = re.compile(r'("[^"]*")|\t')


def read_lines(path: Path, notes: list[str]) -> list[str]:
    return io.StringIO(_decode(path, notes).replace("\0", ""), newline=None).readlines()


def text_rows(lines: list[str], separator: str) -> Iterator[Row]:
    reader, line = _reader(lines, separator), 0
    last = _reader(_last_lines(lines), separator) if separator == " " else []
    widths = Counter(len(cells) for cells in last if any(map(is_number, cells)))
    for number, cells in enumerate(reader, 1):
        if reader.line_num > line + 1 and _holds_rows(cells, separator):
            raise ValueError(f'row {number} opens a quote (") that takes in the next rows')
        line = reader.line_num
        if widths and number <= OTHER_ROWS and not any(map(is_number, cells)):
            cells = _spaced_names(lines[line - 1], widths.most_common(1)[0][0]) or cells
        yield number, tuple(cells)


def _spaced_names(line: str, width: int) -> list[str]:
    """Return the ``width`` names in a line such as "% Time (s)   Force (N)", or none."""
    text = line.strip()
    mark = text[:1] if text.startswith(COMMENT_MARKS) else ""
    text = text.removeprefix(mark).strip()
    if '"' not in text and len(text.split()) > width > 1:
        for between in BETWEEN_NAMES:
            if len(names := between.split(text)) == width:
                return [mark + names[0], *names[1:]]
    return []


def _last_lines(lines: list[str]) -> list[str]:
    return list(itertools.islice(filter(str.strip, reversed(lines)), _SAMPLE_LINES))[::-1]


def _decode(path: Path, notes: list[str]) -> str:
    from charset_normalizer import from_bytes

    # A table is no prose. With nothing to judge the language by, the first that decodes is taken.
    text = from_bytes(
        path.read_bytes(),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if text is None:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252; save it as 'CSV UTF-8'")
    if text.encoding == "cp1252":
        notes.append("The file is not in UTF-8, and was read as Windows-1252.")
    return str(text)


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (_TOUCHING_EXPONENT.sub(r"\g<0> ", _without_tabs(x)).strip() + "\n" for x in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _without_tabs(line: str) -> str:
    if '"' in line:
        return _UNQUOTED_TAB.sub(lambda match: match[1] or " ", line)
    return line.replace("\t", " ")


def _holds_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell of several lines has one that looks like a row of the table."""
    inner = (line.split(separator) for cell in cells for line in cell.split("\n")[1:])
    return any(len(row) >= len(cells) > 1 and any(map(is_number, row)) for row in inner)


def find_separator(lines: list[str], decimal: str | None) -> str:
    """Return the separator that splits the last lines alike, and into the most numbers."""
    last = _last_lines(lines)
    first = next(filter(str.strip, lines), "")
    is_bare = "," not in first and len(last) > 1 and not decimal
    if is_bare and all(re.fullmatch(r"-?\d+,\d+", line.strip()) for line in last[1:]):
        raise ValueError(
            f"{last[-1].strip()} may be one number or two; give --decimal, or name both columns"
        )
    shares = {}
    for separator in (each for each in _SEPARATORS if each != decimal):
        rows = [next(_reader([line[:_SAMPLE_CHARACTERS]], separator)) for line in last]
        with_numbers = [row for row in rows if any(map(is_number, row))]
        # A line that was cut short has no telling width.
        is_cut = any(len(line) > _SAMPLE_CHARACTERS for line in last)
        widths = Counter(min(len(row), 2) if is_cut else len(row) for row in with_numbers or rows)
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
        top = _reader((line[:_SAMPLE_CHARACTERS] for line in lines[:_SAMPLE_LINES]), separator)
        if separator != " " and any(len(r) >= width and not any(map(is_number, r)) for r in top):
            # Under a row of names, rows may lack their last cells, or all of their numbers.
            count = max(count, sum(len(row) > 1 for row in rows))
        if width < 2 or count < min(len(rows) / 2, max(len(with_numbers), len(rows) / 4)):
            continue
        cells = [cell for row in with_numbers for cell in row[:20] if cell.strip()]
        share = sum(map(is_number, cells)) / max(len(cells), 1)
        is_headed = len(next(_reader([first[:_SAMPLE_CHARACTERS]], separator))) >= width
        # A comma or a space may be part of a number or a label. The others hardly are.
        if separator not in ", " and (share or is_headed):
            return separator
        if share > 1 / 2 or (is_headed and (share or separator == ",")):
            shares[separator] = share if separator == " " or not is_headed else 1
        elif share and (separator == "," or width > 2):
            shares[separator] = share
    return max(shares, key=shares.__getitem__, default="\t")
