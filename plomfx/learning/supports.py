"""The values that each column may take. The extremes of a sample are no bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from plomfx.columns import ArrayColumns, floor_of
from plomfx.learning.reduction import column_chunks

MOST_LEVELS = 20
#: A value that this share of the rows take, and at least three, is an atom of its column.
_ATOM_SHARE = 0.05
#: In learned rows, rounding must also explain it with less than this chance.
_ATOM_CHANCE = 0.01


@dataclass(frozen=True)
class Support:
    """What a column may hold. ``Support()`` is any real number.

    Args:
        low, high: Bounds, which may be attained.
        integer: Whole numbers only.
        levels: Only the values that the column has in the data.
    """

    low: float = -np.inf
    high: float = np.inf
    integer: bool = False
    levels: bool = False

    @classmethod
    def parse(cls, value: "Support | str | tuple[float | None, float | None]") -> "Support":
        """Accept "real", "positive", "integer", "levels", or bounds (low, high)."""
        if isinstance(value, Support):
            return value
        if isinstance(value, tuple | list) and len(value) == 2:
            low, high = value
            return cls(-np.inf if low is None else low, np.inf if high is None else high)
        named = {
            "real": cls(),
            "positive": cls(low=0),
            "integer": cls(integer=True),
            "levels": cls(levels=True),
        }
        if not isinstance(value, str) or value not in named:
            raise ValueError(f"a support is {', '.join(named)} or (low, high), not {value!r}")
        return named[value]

    def admits(self, values: np.ndarray) -> bool:
        values = values[~np.isnan(values)]
        whole = not self.integer or (values == np.rint(values)).all()
        return bool(whole and self.low <= values.min() and values.max() <= self.high)


@dataclass(frozen=True)
class Supports:
    """The support of every column, as arrays with one entry for each."""

    #: Declared bounds, or natural ones: the sign that all values have, and the whole of a share.
    low: np.ndarray
    high: np.ndarray
    #: The spacing of a whole-number column's values, and 0 for other columns.
    step: np.ndarray
    levels: np.ndarray
    #: The value that many rows of a continuous column share, or NaN.
    atom: np.ndarray
    #: The sample's extremes where the rows crowd up to them, and otherwise infinities.
    crowded_low: np.ndarray
    crowded_high: np.ndarray

    @classmethod
    def detect(
        cls,
        data: np.ndarray,
        declared: Mapping[int, Support],
        percentages: bool = True,
        arrays: Sequence[ArrayColumns] = (),
    ) -> "Supports":
        """Infer each column's support from the data, unless it is declared. Gaps are ignored.

        The entries of one of the ``arrays`` share the bounds that all of them keep, and its floor.
        """
        parts = [_detect(data[:, chunk], percentages) for chunk in column_chunks(*data.shape)]
        supports = cls(*map(np.concatenate, zip(*parts, strict=True)))
        for column in np.flatnonzero(np.isnan(data.min(axis=0))).tolist():
            known = _detect(data[~np.isnan(data[:, column]), column][:, None], percentages)
            for field, value in zip(vars(supports).values(), known, strict=True):
                field[column] = value[0]
        varies = np.fmax.reduce(data) > np.fmin.reduce(data)
        for own in (each.positions for each in arrays if each.has_one_unit):
            floor = floor_of(data, own)
            if len(own := own[varies[own]]):
                supports.low[own] = max(
                    supports.low[own].min(), -np.inf if floor is None else floor
                )
                supports.high[own] = supports.high[own].max()
        for column, support in declared.items():
            bounds = np.array([support.low, support.high])
            if support.integer:
                bounds = np.array([np.ceil(support.low), np.floor(support.high)])
            supports.low[column], supports.high[column] = bounds
            supports.step[column], supports.levels[column] = support.integer, support.levels
            supports.crowded_low[column], supports.crowded_high[column] = -np.inf, np.inf
            if supports.atom[column] not in bounds:
                supports.atom[column] = np.nan
        return supports

    @classmethod
    def unbounded(cls, columns: int) -> "Supports":
        """Return the supports of columns that may hold any real number."""
        values = -np.inf, np.inf, 0.0, False, np.nan, -np.inf, np.inf
        return cls(*(np.full(columns, value) for value in values))

    def describe(self, column: int) -> str:
        if self.levels[column]:
            return "its own levels"
        kind = "whole numbers" if self.step[column] else "real numbers"
        bounds = [("from", self.low[column]), ("up to", self.high[column])]
        words = [kind] + [f"{word} {value:.6g}" for word, value in bounds if np.isfinite(value)]
        atom = self.atom[column]
        return " ".join(words) + ("" if np.isnan(atom) else f", often {atom:.6g}")

    def take(self, columns: np.ndarray) -> "Supports":
        """Return the supports of some columns."""
        return Supports(*(values[columns] for values in vars(self).values()))

    def project(self, values: np.ndarray, data: np.ndarray) -> np.ndarray:
        """Return the valid rows nearest to the rows of ``values``."""
        origin = np.fmin.reduce(data, axis=0)
        snapped = origin + np.rint((values - origin) / np.maximum(self.step, 1)) * self.step
        values = np.where(self.step > 0, snapped, values).clip(self.low, self.high)
        for column in np.flatnonzero(self.levels):
            levels = _distinct(data[:, column])
            values[:, column] = levels[np.searchsorted(_midpoints(levels), values[:, column])]
        return values


def _distinct(values: np.ndarray) -> np.ndarray:
    return np.unique(values[~np.isnan(values)])


def _midpoints(values: np.ndarray) -> np.ndarray:
    return (values[1:] + values[:-1]) / 2


def atoms(values: np.ndarray) -> np.ndarray:
    """Mark the cells whose value many rows share, and far more than rounding would explain.

    So is each repeated value of a catalogue: a column whose values recur, at uneven steps.
    """
    marked, ordered = np.zeros(values.shape, bool), np.sort(values, axis=0)
    for k in np.flatnonzero((ordered[2:] == ordered[:-2]).any(axis=0) & (ordered[0] < ordered[-1])):
        distinct, which, counts = np.unique(values[:, k], return_inverse=True, return_counts=True)
        gaps = np.diff(distinct)
        # Rounding alone gives a value about as many rows as each step around it has. That mean is
        # about twice the share of the values that repeat, where those are few.
        near = (np.arange(len(distinct)) + np.array([[-3], [3]])).clip(0, len(distinct) - 1)
        totals = np.cumsum(counts)
        beside = totals[near[1]] - totals[near[0]] + counts[near[0]] - counts
        expected = beside * (gaps.min() / np.ptp(distinct[near], axis=0))
        chances = stats.poisson.sf(counts - 1, np.maximum(expected, 2 * np.mean(counts > 1)))
        is_atom = (counts >= _atom_rows(len(values))) & (chances * len(distinct) < _ATOM_CHANCE)
        is_catalogue = counts.mean() >= 4 and np.median(gaps) > 2.5 * gaps.min()
        marked[:, k] = (is_atom | (is_catalogue & (counts > 1)))[which]
    return marked


def crowded_ends(ordered: np.ndarray, spacings: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends that sorted columns crowd up to, as a uniform input's do, or infinities.

    Each lies some mean ``spacings`` beyond the extreme, which one makes unbiased.
    """
    rows = len(ordered)
    tail = int(np.sqrt(rows))
    crowded = 4 * tail / rows * (ordered[3 * rows // 4] - ordered[rows // 4])
    ends = []
    for side, each in ((-1, ordered), (1, ordered[::-1])):
        width = np.abs(each[tail] - each[0])
        is_end = (rows >= 30) & (width <= crowded) & (each[0] != each[-1])
        ends.append(each[0] + side * np.where(is_end, spacings * width / tail, np.inf))
    return ends[0], ends[1]


def _atom_rows(rows: int) -> int:
    return max(3, int(np.ceil(_ATOM_SHARE * rows)))


def _detect(data: np.ndarray, percentages: bool) -> tuple[np.ndarray, ...]:
    """Return the fields of :class:`Supports` for some columns."""
    ordered = np.sort(data.T, axis=1)
    rows, columns = data.shape
    least, most = ordered[:, 0], ordered[:, -1]
    distinct = 1 + (ordered[:, 1:] != ordered[:, :-1]).sum(axis=1)
    levels = (distinct > 1) & (distinct <= min(MOST_LEVELS, rows / 4))

    step = np.zeros(columns)
    whole = (most == np.rint(most)) & (np.maximum(most, -least) < 2**53)
    whole[whole] = (ordered[whole] == np.rint(ordered[whole])).all(axis=1)
    step[whole] = np.gcd.reduce((ordered[whole] - least[whole, None]).astype(np.int64), axis=1)

    run = _atom_rows(rows)
    repeated = ordered[:, run - 1 :] == ordered[:, : rows - run + 1]
    atom = np.full(columns, np.nan)
    for column in np.flatnonzero(repeated.any(axis=1) & (distinct > 1)):
        values, counts = np.unique(ordered[column], return_counts=True)
        atom[column] = values[counts.argmax()]

    low, high = np.where(least >= 0, 0, -np.inf), np.where(most <= 0, 0, np.inf)
    high[(least >= 0) & (most > 0.9) & (most <= 1)] = 1
    if percentages:
        high[(least >= 0) & (least < 80) & (ordered[:, -3] >= 97) & (most <= 100)] = 100
    low[distinct == 1], high[distinct == 1] = -np.inf, np.inf
    return low, high, step, levels, atom, *crowded_ends(ordered.T, 0)
