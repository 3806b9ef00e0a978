"""Columns of text that name one of a few levels, such as an alloy or a catalyst."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.io.names import unknown_name

MOST_LEVELS = 50
_MOST_NUMBERS = 12


@dataclass(frozen=True)
class Factor:
    """The levels of a column. A level's code is its position, and a gap's code is NaN.

    Spellings that differ only in letter case and spaces are one level, unless both are levels.
    """

    levels: tuple[str, ...]

    @classmethod
    def find(cls, column: pd.Series) -> "Factor | None":
        """Return a column's levels, or None if it labels the rows, as names and remarks do.

        Each level gets its most common spelling. The levels of a pandas categorical stay apart.
        """
        words = _words(column).dropna()
        spellings = words.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        levels = spellings.index
        if not isinstance(column.dtype, pd.CategoricalDtype):
            levels = levels[~levels.str.casefold().duplicated()]
        # Measurements are text too, where some cells are such words as "n/a" or "<0.1".
        if pd.to_numeric(levels, errors="coerce").notna().sum() > _MOST_NUMBERS:
            return None
        is_factor = 1 <= len(levels) <= min(MOST_LEVELS, len(words) / 2)
        return cls(tuple(sorted(levels, key=str.casefold))) if is_factor else None

    def codes(self, values: Iterable[object], name: Hashable = "") -> np.ndarray:
        """Return each value's code, or refuse one that is no level of the column ``name``."""
        words = _words(pd.Series(list(values), dtype=object))
        exact = {level: float(code) for code, level in enumerate(self.levels)}
        folded = pd.Series(exact).rename(str.casefold)
        folded = folded[~folded.index.duplicated(keep=False)]
        codes = words.map(exact).fillna(words.str.casefold().map(folded)).to_numpy(float)
        for k, word in words[np.isnan(codes) & words.notna()].items():
            row = f"row {values.index[k]}, column " if isinstance(values, pd.Series) else ""
            raise ValueError(f"in {row}{name!r}, {unknown_name('level', word, self.levels)}")
        return codes

    def labels(self, codes: np.ndarray) -> np.ndarray:
        """Return the level of each code, and None for a gap."""
        positions = np.nan_to_num(codes, nan=len(self.levels)).astype(int)
        return np.array([*self.levels, None], dtype=object)[positions]

    def indicators(self, codes: np.ndarray) -> np.ndarray:
        """Return a column for each level, which is 1 in its rows. A gap has NaN in all."""
        flags = codes[:, None] == np.arange(len(self.levels))
        return np.where(np.isnan(codes)[:, None], np.nan, flags)


def _words(column: pd.Series) -> pd.Series:
    def word(cell: object) -> str:
        # A column that holds only the alloy 6061 is read as numbers.
        is_whole = isinstance(cell, float) and cell.is_integer()
        return f"{cell:.0f}" if is_whole else " ".join(str(cell).split())

    words = column.astype(object).map(word, na_action="ignore")
    return words.astype(object).mask(words == "")
