"""The values that each column may take, and keeping learned rows on them.

A learned row is a nearby real row plus a small move. An invalid move is shortened or cancelled,
and so is its mirror image, which leaves the means and the shares of levels as they were.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from plomfx.learning.reduction import Reduction, column_chunks

_MOST_LEVELS = 20
#: A value that this share of the rows take, and at least three, is an atom of its column.
_ATOM_SHARE = 0.05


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
        whole = not self.integer or (values == np.rint(values)).all()
        return bool(whole and self.low <= values.min() and values.max() <= self.high)


@dataclass(frozen=True)
class Supports:
    """The support of every column, as arrays with one entry for each."""

    low: np.ndarray
    high: np.ndarray
    #: The spacing of a whole-number column's values, and 0 for other columns.
    step: np.ndarray
    levels: np.ndarray
    #: The value that many rows of a continuous column share, or NaN.
    atom: np.ndarray

    @classmethod
    def detect(cls, data: np.ndarray, declared: Mapping[int, Support]) -> "Supports":
        """Infer each column's support from the data, unless it is declared."""
        parts = [_detect(data[:, chunk]) for chunk in column_chunks(*data.shape)]
        supports = cls(*map(np.concatenate, zip(*parts, strict=True)))
        for column, support in declared.items():
            bounds = np.array([support.low, support.high])
            if support.integer:
                bounds = np.array([np.ceil(support.low), np.floor(support.high)])
            supports.low[column], supports.high[column] = bounds
            supports.step[column], supports.levels[column] = support.integer, support.levels
            if supports.atom[column] not in bounds:
                supports.atom[column] = np.nan
        return supports

    def describe(self, column: int) -> str:
        if self.levels[column]:
            return "its own levels"
        kind = "whole numbers" if self.step[column] else "real numbers"
        bounds = [("from", self.low[column]), ("up to", self.high[column])]
        words = [kind] + [f"{word} {value:.6g}" for word, value in bounds if np.isfinite(value)]
        atom = self.atom[column]
        return " ".join(words) + ("" if np.isnan(atom) else f", often {atom:.6g}")

    @property
    def restrict_anything(self) -> bool:
        bounded = np.isfinite(self.low) | np.isfinite(self.high) | np.isfinite(self.atom)
        return bool((bounded | self.levels | (self.step > 0)).any())

    def repair(self, rows: np.ndarray, anchors: np.ndarray, reduction: Reduction) -> None:
        """Bring learned ``rows`` onto the supports, in place; ``anchors`` are nearby real rows."""
        data = reduction.data
        chunks = list(column_chunks(*rows.shape))

        def shortening(chunk: slice) -> np.ndarray:
            real = data[anchors, chunk]
            room = np.minimum(real - self.low[chunk], self.high[chunk] - real)
            move = np.abs(rows[:, chunk] - real)
            # Columns that get the real row's own value limit nothing.
            beyond = (move > room) & (real != self.atom[chunk]) & ~self.levels[chunk]
            return np.divide(room, move, out=np.ones_like(move), where=beyond) ** 2

        # With linear relations among the columns, a row's move is shortened as a whole.
        related = reduction.has_linear_relations
        if related:
            common = np.min([shortening(chunk).min(axis=1) for chunk in chunks], axis=0)[:, None]
        for chunk in chunks:
            real, step, atom = data[anchors, chunk], self.step[chunk], self.atom[chunk]
            move = (rows[:, chunk] - real) * (common if related else shortening(chunk))
            move = np.where(step > 0, np.rint(move / np.maximum(step, 1)) * step, move)
            move[(real == atom) | self.levels[chunk]] = 0
            rows[:, chunk] = (real + move).clip(self.low[chunk], self.high[chunk])

    def take(self, columns: np.ndarray) -> "Supports":
        """Return the supports of some columns."""
        return Supports(*(values[columns] for values in vars(self).values()))

    def project(self, values: np.ndarray, data: np.ndarray) -> np.ndarray:
        """Return the valid rows nearest to the rows of ``values``."""
        snapped = data[0] + np.rint((values - data[0]) / np.maximum(self.step, 1)) * self.step
        values = np.where(self.step > 0, snapped, values).clip(self.low, self.high)
        for column in np.flatnonzero(self.levels):
            levels = np.unique(data[:, column])
            values[:, column] = levels[np.searchsorted(_midpoints(levels), values[:, column])]
        return values

    def thresholds(self, levels: np.ndarray, data: np.ndarray) -> np.ndarray:
        """Return what each column's value must exceed for its projection to exceed its level."""
        between = (np.floor((levels - data[0]) / np.maximum(self.step, 1)) + 0.5) * self.step
        result = np.where(self.step > 0, data[0] + between, levels)
        for column in np.flatnonzero(self.levels):
            values = np.unique(data[:, column])
            edges = np.concatenate([[-np.inf], _midpoints(values), [np.inf]])
            result[column] = edges[np.searchsorted(values, levels[column], "right")]
        return np.select([levels < self.low, levels >= self.high], [-np.inf, np.inf], result)


def _midpoints(values: np.ndarray) -> np.ndarray:
    return (values[1:] + values[:-1]) / 2


def nearest_rows(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the index of the row nearest to each query."""
    left = np.column_stack([queries, np.ones(len(queries))]).astype(np.float32)
    right = np.vstack([rows.T, -(rows**2).sum(axis=1) / 2]).astype(np.float32)
    step = max(16, 200_000 // len(rows))
    return np.concatenate(
        [(left[start : start + step] @ right).argmax(axis=1) for start in range(0, len(left), step)]
    )


def _detect(data: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the fields of :class:`Supports` for some columns."""
    ordered = np.sort(data.T, axis=1)
    rows, columns = data.shape
    least, most = ordered[:, 0], ordered[:, -1]
    distinct = 1 + (ordered[:, 1:] != ordered[:, :-1]).sum(axis=1)
    levels = (distinct > 1) & (distinct <= min(_MOST_LEVELS, rows / 4))

    step = np.zeros(columns)
    whole = (ordered == np.rint(ordered)).all(axis=1) & (np.maximum(most, -least) < 2**53)
    step[whole] = np.gcd.reduce((ordered[whole] - least[whole, None]).astype(np.int64), axis=1)

    run = max(3, int(np.ceil(_ATOM_SHARE * rows)))
    repeated = ordered[:, run - 1 :] == ordered[:, : rows - run + 1]
    atom = np.full(columns, np.nan)
    for column in np.flatnonzero(repeated.any(axis=1) & (distinct > 1)):
        values, counts = np.unique(ordered[column], return_counts=True)
        atom[column] = values[counts.argmax()]

    low, high = np.where(least >= 0, 0, -np.inf), np.where(most <= 0, 0, np.inf)
    high[(least >= 0) & (most > 0.9) & (most <= 1)] = 1
    # Where rows crowd up to an end of their range, as a uniform input's do, that end is a bound.
    if rows >= 30:
        tail = int(np.sqrt(rows))
        crowded = 4 * tail / rows * (ordered[:, 3 * rows // 4] - ordered[:, rows // 4])
        low = np.where(ordered[:, tail] - least <= crowded, least, low)
        high = np.where(most - ordered[:, -1 - tail] <= crowded, most, high)
    constant = distinct == 1
    return np.where(constant, -np.inf, low), np.where(constant, np.inf, high), step, levels, atom
