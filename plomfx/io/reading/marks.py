"""Labels that look like numbers or gaps, such as 007 and NA. They are read with a leading ``'``."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from plomfx.io.names import find_name
from plomfx.io.reading.cells import is_formula, is_gap_among_words, is_number

_HEAD_LINES = 50


def can_be_quoted(label: str, separator: str) -> bool:
    """Whether CSV quotes can mark this label. It must have no other need of them."""
    is_plain = label.isprintable() and separator not in label and separator != " "
    is_like_data = is_number(label) or bool(label.strip() and is_gap_among_words(label))
    return is_plain and is_like_data and not is_formula(label)


def with_quoted_labels(lines: list[str], separator: str, notes: list[str]) -> list[str]:
    """Take "007" as a label, in a file that has bare numbers and quotes nothing else needlessly."""
    mark = re.escape(separator)
    needless = re.compile(rf'(?<![^{mark}])"([^"{mark}\n]+)"(?![^{mark}\n])')
    quoted = (label for line in lines if '"' in line for label in needless.findall(line))
    if (first := next(quoted, None)) is None or not can_be_quoted(first, separator):
        return lines
    bare = re.split(rf"[{mark}\n]", re.sub('"[^"]*"', "", "".join(lines[1:_HEAD_LINES])))
    if any(map(is_number, bare)) and all(can_be_quoted(x, separator) for x in set(quoted)):
        notes.append(f'Cells in quotes, such as "{first}", were read as labels, not as numbers.')
        return [needless.sub(r"'\1", line) for line in lines]
    return lines


def with_known_labels(
    columns: dict[str, np.ndarray], labels: Mapping[str, Sequence[str]]
) -> dict[str, np.ndarray]:
    """Take these columns as text. A gap stays one, unless it is spelt as one of the labels."""

    def marked(cell: str, known: Sequence[str]) -> str:
        text = cell.strip()
        label = find_name(text, known) or find_name(text.removesuffix(".0"), known)
        is_kept = label is None and (is_gap_among_words(text) or text.startswith("'"))
        return cell if is_kept else f"'{label or text}"

    found = {find_name(name, columns): known for name, known in labels.items()}
    return {
        name: np.array([marked(x, found[name]) for x in cells], object) if name in found else cells
        for name, cells in columns.items()
    }
