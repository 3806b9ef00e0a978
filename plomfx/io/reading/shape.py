"""What the rows of data in a file look like, and how any one row compares with them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low

from plomfx.io.reading.cells import (
    COMMENT_MARKS,
    GAP,
    NUMBER,
    WORD,
    Row,
    form_of,
    is_comment,
    is_number,
    pattern_of,
)

_SAMPLE_ROWS, _SAMPLE_CELLS, _TOP_ROWS = 200, 4000, 50
_REMARKS = re.compile(r"comments?|notes?|remarks?", re.I)


def filled(cells: Iterable[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]


def padded(cells: tuple[str, ...], width: int) -> tuple[str, ...]:
    return (*cells, *[""] * width)[:width]


@dataclass(frozen=True)
class Shape:
    width: int
    #: The usual form of the cells in each column of numbers, by position.
    numeric: dict[int, str]
    #: A row of data usually has at least this many cells that are not empty.
    least_filled: int
    #: Rows with numbers, from all over the file.
    sample: list[Row]
    #: Whether only spaces separate the cells, so that an empty one leaves no trace.
    is_spaced: bool

    @classmethod
    def of(cls, rows: list[Row], is_spaced: bool) -> "Shape":
        count = min(_SAMPLE_ROWS, max(8, _SAMPLE_CELLS // len(rows[len(rows) // 2][1])))
        spread = rows[::-1][:: max(1, len(rows) // count)]
        spread = [row for row in spread if not is_comment(row[1])] or spread
        sample = [row for row in spread if any(map(is_number, row[1]))] or spread
        width = Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
        full = width if is_spaced else _named_width(rows, width)
        sample = [(n, padded(cells, full)) for n, cells in sample if width <= len(cells) <= full]
        width = full
        numeric = {}
        for k in range(width):
            forms = Counter(form_of(cells[k]) for _, cells in sample)
            words, _ = forms.pop(WORD, 0), forms.pop(GAP, 0)
            if forms.total() > words:
                numeric[k] = forms.most_common(1)[0][0]
        usual = median_low(len(filled(cells)) for _, cells in sample)
        return cls(width, numeric, min(usual, max(3, usual // 2 + 1)), sample, is_spaced)

    @cached_property
    def patterns(self) -> dict[int, set[str]]:
        """The patterns of the labels in each column of text, by position."""
        return {
            k: {pattern_of(cells[k]) for _, cells in self.sample if cells[k].strip()}
            for k in range(self.width)
            if k not in self.numeric
        }

    def split(self, cells: tuple[str, ...]) -> tuple[list[str], list[str]]:
        """Return the numbers and the words that a row has in the columns of numbers.

        Above plain numbers, "400 nm" is a word.
        """
        numbers: list[str] = []
        words: list[str] = []
        for k, usual in self.numeric.items():
            if k < len(cells) and (form := form_of(cells[k])) != GAP:
                is_word = form == WORD or (form != NUMBER and usual == NUMBER)
                (words if is_word else numbers).append(cells[k].strip())
        return numbers, words

    def is_full(self, cells: tuple[str, ...]) -> bool:
        """Whether a row has about as many cells as the data. A header's corner may be empty."""
        count = len(filled(cells))
        return count >= self.least_filled or (count == self.width - 1 > 1 and not cells[0])

    def is_remark(self, cells: tuple[str, ...]) -> bool:
        """Whether a row starts with "#" or "%" and is no data, as one with the label "#12" is."""
        if not is_comment(cells):
            return False
        if len(cells) != self.width or not self.is_full(cells) or not self.split(cells)[0]:
            return True
        # Among S1 and S3, "#S2" is a specimen that was commented out.
        return pattern_of(cells[0].strip().lstrip("".join(COMMENT_MARKS))) in self.patterns.get(
            0, ()
        )


def _named_width(rows: list[Row], usual: int) -> int:
    """Return the width of the header, where most rows leave out their last cells."""
    for i, (_, cells) in enumerate(rows[:_TOP_ROWS]):
        if len(cells) <= usual or is_comment(cells) or any(map(is_number, cells)):
            continue
        # A name too many may come of a comma in another, unless some row has a cell for it.
        is_used = (len(row) == len(cells) and any(map(is_number, row)) for _, row in rows[i:])
        if cells[-1].strip() and (all(map(_REMARKS.fullmatch, cells[usual:])) or any(is_used)):
            return len(cells)
    return usual
