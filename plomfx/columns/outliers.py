"""Cells that lie far from all others of their column: slips, and codes for a failed test."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.columns.scales import is_logarithmic

_LEAST_ROWS, _LEAST_DISTINCT = 12, 8
#: An outlier lies this many ranges of the other values beyond them.
_GAP = 3
#: If their logarithms are more even, it also lies g ranges of those beyond them. The largest of n
#: values from a power law does so with a chance of about Γ(1 + g) n⁻ᵍ.
_LOG_GAP = 1.5
#: More cells than this share are a cluster of their own, unless they hold a code.
_MOST_SHARE, _MOST_CODED_SHARE = 0.03, 0.4


@dataclass(frozen=True)
class Outlier:
    #: The label of its row, which for a file is the number of the line.
    row: Hashable
    column: Hashable
    value: float

    @property
    def is_code(self) -> bool:
        """Whether it is a value such as 9999 or 1e10, which people write for a failed test."""
        return _is_code(self.value)

    def __str__(self) -> str:
        return f"{self.value:.6g} in row {self.row}, column {self.column!r}"


def find_outliers(table: pd.DataFrame) -> list[Outlier]:
    """Return the cells of the numeric columns that a wide gap parts from the rest."""
    numbers = table.select_dtypes("number")
    values = numbers.to_numpy(float, na_value=np.nan)
    return [
        Outlier(table.index[row], numbers.columns[k], float(values[row, k]))
        for k in np.flatnonzero(_may_have_outliers(values))
        for row in np.flatnonzero(_are_outliers(values[:, k]))
    ]


def without_outliers(table: pd.DataFrame, outliers: Sequence[Outlier]) -> pd.DataFrame:
    """Return a copy with gaps in their place."""
    cleaned = table.copy()
    for column in dict.fromkeys(each.column for each in outliers):
        values = [each.value for each in outliers if each.column == column]
        cleaned[column] = table[column].mask(table[column].isin(values))
    return cleaned


def _may_have_outliers(values: np.ndarray) -> np.ndarray:
    """Screen all columns at once, since a table may have millions."""
    if len(values) < _LEAST_ROWS:
        return np.zeros(values.shape[1], bool)
    ordered = np.sort(np.where(np.isfinite(values), values, np.nan), axis=0)
    widest = np.fmax.reduce(np.diff(ordered, axis=0), axis=0)
    span = np.fmax.reduce(ordered, axis=0) - ordered[0]
    # Cells at both ends share the span. A negative code may lie near the rest.
    is_coded = (ordered[0] <= -99) & (ordered[int(_MOST_CODED_SHARE * len(values))] >= 0)
    return (widest > span / 4) | is_coded


def _are_outliers(values: np.ndarray) -> np.ndarray:
    rest = np.sort(values[np.isfinite(values)])
    count = len(rest)
    if count < _LEAST_ROWS:
        return np.zeros(len(values), bool)
    rest = _without_codes(rest)
    most = max(2, int(_MOST_SHARE * count))
    # Each end is judged against the middle, so that outliers cannot hide each other.
    start, stop = 0, len(rest)
    is_logged = rest[most] >= 0 and is_logarithmic(rest[rest > 0], least_ratio=1)
    if is_logged and rest[most] == 0:
        # Zeros are a class of their own, as in losses. The tail is that of the other values.
        return _are_outliers(np.where(values == 0, np.nan, values))
    for _ in range(2):
        low = rest[start or most] if stop == len(rest) else rest[start]
        tops = range(len(rest) - most, len(rest))
        stop = next((i for i in tops if _is_apart(rest[i], rest[i - 1], low, is_logged)), len(rest))
        bottoms, high = range(most, 0, -1), rest[stop - 1]
        start = next((i for i in bottoms if _is_apart(rest[i - 1], rest[i], high, is_logged)), 0)
    kept = rest[start:stop]
    if len(np.unique(kept)) < _LEAST_DISTINCT:
        kept = rest
    return np.isfinite(values) & ((values < kept[0]) | (values > kept[-1]))


def _is_apart(value: float, near: float, far: float, is_logged: bool) -> bool:
    """Return whether a value lies far beyond others, which range from ``near`` to ``far``."""
    if is_logged and min(value, near, far) > 0:
        is_wide = abs(np.log(value / near)) > _LOG_GAP * abs(np.log(near / far))
        return is_wide and value > near and value - near > _GAP * (near - far)
    return abs(value - near) > _GAP * abs(near - far)


def _without_codes(ordered: np.ndarray) -> np.ndarray:
    """Drop such values as 9999, −999 and 1e10 from either end, where they stand apart."""
    for _ in range(4):
        for end in (ordered[0], ordered[-1]):
            rest = ordered[ordered != end]
            if len(rest) < (1 - _MOST_CODED_SHARE) * len(ordered) or not _is_code(end):
                continue
            others = rest[~np.isin(rest, [x for x in (rest[0], rest[-1]) if _is_code(x)])]
            if len(np.unique(others)) < 2:
                continue
            near, far = others[[0, -1]] if end < others[0] else others[[-1, 0]]
            if end < 0 <= near or _is_apart(end, near, far, is_logarithmic(others)):
                ordered = rest
                break
        else:
            break
    return ordered


def _is_code(value: float) -> bool:
    """Return whether a value is all nines, from 99 up, or a power of ten from 10⁹ up."""
    digits = f"{abs(value):.12e}".split("e")[0].replace(".", "").rstrip("0")
    is_nines = abs(value) >= 99 and len(digits) >= 2 and set(digits) == {"9"}
    return is_nines or (abs(value) >= 1e9 and digits == "1") or abs(value) >= 1e30
