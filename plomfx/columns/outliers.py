"""Cells that lie far from all others of their column: slips, and codes for a failed test."""

from collections.abc import Hashable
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
#: More cells than this share are a cluster of their own, unless they hold a code. A code may
#: fill more than the second share only where the other values are many.
_MOST_SHARE, _MOST_CODED_SHARE = 0.03, 0.4
#: A column has levels if they have this many rows on average, and few have only one.
_LEVEL_ROWS, _MOST_LONE_SHARE = 4, 0.1
#: A column that follows another this closely bears it out from half its own range away.
_LEAST_CORRELATION = 0.7


@dataclass(frozen=True)
class Outlier:
    #: The label of its row, which for a file is the number of the line.
    row: Hashable
    column: Hashable
    value: float
    #: The sum that its row misses, if that is why it is set aside.
    missed: str = ""
    #: What the other rows predict for it, if that is why.
    expected: float | None = None

    @property
    def is_code(self) -> bool:
        """Whether it is a value such as 9999 or 1e10, which people write for a failed test."""
        return _is_code(self.value)

    def __str__(self) -> str:
        return f"{self.value:.6g} in row {self.row}, column {self.column!r}"


def find_outliers(table: pd.DataFrame) -> list[Outlier]:
    """Return the numbers that a wide gap parts from their column, and their row does not explain.

    A level explains them if most of its rows are far, and so does another column that is far too.
    """
    numbers = table.select_dtypes("number")
    values = numbers.to_numpy(float, na_value=np.nan)
    is_far = np.zeros(values.shape, bool)
    for k in np.flatnonzero(_may_have_outliers(values)).tolist():
        is_far[:, k] = _are_outliers(values[:, k])
    if not is_far.any():
        return []
    # A code, or the 0 or −1 of a failed test, is no measurement.
    is_blank = is_far & np.isin(values, [0, -1, *filter(_is_code, np.unique(values[is_far]))])
    measured = np.where(is_blank | np.isinf(values), np.nan, values)
    levels, outliers = _levels(table), []
    for k in np.flatnonzero(is_far.any(axis=0)).tolist():
        others = [codes for name, codes in levels.items() if name != numbers.columns[k]]
        is_real = _has_far_level(measured[:, k], is_far[:, k], others)
        is_real |= _has_far_neighbour(measured, is_far, k)
        for row in np.flatnonzero(is_far[:, k] & (is_blank[:, k] | ~is_real)):
            outliers.append(Outlier(table.index[row], numbers.columns[k], float(values[row, k])))
    return outliers


def _levels(table: pd.DataFrame) -> dict[Hashable, np.ndarray]:
    """Return the codes of the columns of text, flags and settings. A gap is a level too."""
    found = {}
    for name, column in table.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        sizes = np.bincount(codes)
        if sizes.mean() >= _LEVEL_ROWS and (sizes == 1).sum() <= _MOST_LONE_SHARE * len(codes):
            found[name] = codes
    return found


def _has_far_level(values: np.ndarray, is_far: np.ndarray, levels: list[np.ndarray]) -> np.ndarray:
    """Mark the far cells that are not much further out than most rows of their level."""
    offsets, is_real = values - np.nanmedian(values[~is_far]), np.zeros(len(values), bool)
    for codes in levels:
        for code in np.unique(codes[is_far]):
            own = (codes == code) & ~np.isnan(values)
            if is_far[own].sum() > own.sum() / 2:
                ratios = offsets[own] / np.median(offsets[own & is_far])
                is_real[own] |= (ratios > 0) & (ratios < _GAP)
    return is_real


def _has_far_neighbour(values: np.ndarray, is_far: np.ndarray, k: int) -> np.ndarray:
    """Mark the rows whose far cell in column k has another far cell, of another value, beside."""
    rows, is_real = is_far[:, k], np.zeros(len(values), bool)
    own, rest = values[rows], values[~rows]
    low, high = np.fmin.reduce(rest, axis=0), np.fmax.reduce(rest, axis=0)
    sides = np.sign(own - low) * (np.abs(own - (low + high) / 2) > high - low)
    is_beside = is_far[rows] & ~np.isnan(own)
    for j in np.flatnonzero((np.abs(sides) > 0).any(axis=0) & (high > low)):
        correlation = pd.DataFrame(rest[:, [j, k]]).corr("spearman").iloc[0, 1]
        is_beside[:, j] |= sides[:, j] * sides[:, k] * correlation > _LEAST_CORRELATION
    is_real[rows] = (is_beside & (own != own[:, [k]])).any(axis=1)
    return is_real


def _may_have_outliers(values: np.ndarray) -> np.ndarray:
    """Screen all columns at once, since a table may have millions."""
    if len(values) < _LEAST_ROWS:
        return np.zeros(values.shape[1], bool)
    ordered = np.sort(np.where(np.isfinite(values), values, np.nan), axis=0)
    widest = np.fmax.reduce(np.diff(ordered, axis=0), axis=0)
    span = np.fmax.reduce(ordered, axis=0) - ordered[0]
    # Cells at both ends share the span. A negative code may lie near the rest.
    is_coded = (ordered[0] <= -99) & (ordered[0] + span >= 0)
    return (widest > span / 4) | is_coded


def _are_outliers(values: np.ndarray) -> np.ndarray:
    rest = np.sort(values[np.isfinite(values)])
    if len(rest) < _LEAST_ROWS:
        return np.zeros(len(values), bool)
    rest = _without_codes(rest)
    most = max(2, int(_MOST_SHARE * len(rest)))
    for top in (0, 1, 100):
        # A yield near 100 % has the tail of its shortfall.
        is_near = rest[-1 - most] <= top and (not top or np.median(rest) > 0.6 * top)
        if is_near and is_logarithmic(top - rest[rest < top], least_ratio=1):
            is_code = np.isfinite(values) & ((values < rest[0]) | (values > rest[-1]))
            return is_code | _are_outliers(np.where(is_code, np.nan, top - values))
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
            is_common = len(rest) < (1 - _MOST_CODED_SHARE) * len(ordered)
            if not _is_code(end) or (is_common and len(np.unique(rest)) < _LEAST_DISTINCT):
                continue
            others = rest[~np.isin(rest, [x for x in (rest[0], rest[-1]) if _is_code(x)])]
            if len(np.unique(others)) < 2:
                continue
            near, far = others[[0, -1]] if end < others[0] else others[[-1, 0]]
            # A long tail may end at 99 or at a power of ten, but hardly at 9999.
            is_logged = not 999 <= abs(end) < 1e9 and is_logarithmic(others)
            if end < 0 <= near or _is_apart(end, near, far, is_logged):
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
