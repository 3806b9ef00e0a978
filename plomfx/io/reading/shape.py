"""What the rows of data in a file look like, and how any one row compares with them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median_low

from plomfx.io.reading.cells import GAP, NUMBER, WORD, Row, form_of, is_comment, is_number

_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 4000


def filled(cells: Iterable[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]


@dataclass(frozen=True)
class Shape:
    width: int
    #: The usual form of the cells in each column of numbers, by position.
    numeric: dict[int, str]
    #: A row of data usually has at least this many cells that are not empty.
    least_filled: int
    #: Rows with numbers, from all over the file.
    sample: list[Row]

    @classmethod
    def of(cls, rows: list[Row]) -> "Shape":
        count = min(_SAMPLE_ROWS, max(8, _SAMPLE_CELLS // len(rows[len(rows) // 2][1])))
        spread = rows[::-1][:: max(1, len(rows) // count)]
        spread = [row for row in spread if not is_comment(row[1])] or spread
        sample = [row for row in spread if any(map(is_number, row[1]))] or spread
        width = Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
        sample = [row for row in sample if len(row[1]) == width]
        numeric = {}
        for k in range(width):
            forms = Counter(form_of(cells[k]) for _, cells in sample)
            words, _ = forms.pop(WORD, 0), forms.pop(GAP, 0)
            if forms.total() > words:
                numeric[k] = forms.most_common(1)[0][0]
        usual = median_low(len(filled(cells)) for _, cells in sample)
        return cls(width, numeric, min(usual, max(3, usual // 2 + 1)), sample)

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
        is_data = len(cells) == self.width and self.is_full(cells) and self.split(cells)[0]
        return is_comment(cells) and not is_data
