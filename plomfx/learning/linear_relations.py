"""Keeping a table's sums and inequalities while its rows move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from plomfx.columns import Pairing, Relation, Sum

_PASSES = 30


@dataclass(frozen=True)
class LinearRelations:
    """low ≤ Σ cᵢ xᵢ ≤ high for each relation. A sum stays as it is in the row's anchor."""

    #: The real rows.
    real: np.ndarray
    #: The positions and the coefficients of each relation's terms.
    terms: list[tuple[np.ndarray, np.ndarray]]
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(
        cls, relations: Sequence[Relation], names: pd.Index, real: np.ndarray
    ) -> "LinearRelations":
        """Take those that are linear, and lie within the named columns."""
        terms, ends = [], []
        for each in relations:
            columns = np.array([names.get_loc(x) if x in names else -1 for x in each.columns])
            if isinstance(each, Pairing) or (columns < 0).any():
                continue
            terms.append((columns, np.array(list(each.coefficients.values()))))
            if isinstance(each, Sum):
                ends.append((each.total - each.tolerance, each.total + each.tolerance))
            else:
                ends.append((-np.inf, each.limit))
        return cls(real, terms, *np.reshape(ends, (-1, 2)).T)

    def __len__(self) -> int:
        return len(self.terms)

    @property
    def have_ties(self) -> bool:
        """Whether any is a sum, or an inequality that a real row meets with equality."""
        return not self._rooms.all()

    def project(self, moves: np.ndarray, anchors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Share out what the moves add to a sum or a tie, by the anchors' cells' ``weights``."""
        for _ in range(_PASSES):
            is_done = True
            for k, rows, changes in self._excesses(moves, anchors, self._ties):
                columns, c = self.terms[k]
                shares = weights[np.ix_(anchors[rows], columns)] * np.sign(c)
                totals = shares @ c
                changes = np.divide(changes, totals, out=0 * totals, where=totals > 0)
                moves[np.ix_(rows, columns)] -= shares * changes[:, None]
                is_done &= not changes.any()
            if is_done:
                break
        return moves

    def shortening(self, moves: np.ndarray, anchors: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Return each whole move's factor that keeps the inequalities ``among`` some columns."""
        factors = np.ones(len(moves))
        for k, rows, changes in self._excesses(moves, anchors, self._rooms):
            if among[self.terms[k][0]].all():
                ratios = self._rooms[k, anchors[rows]] / changes
                factors[rows] = np.minimum(factors[rows], np.where(ratios, ratios**2, 1))
        return factors

    def balance(self, moves: np.ndarray, anchors: np.ndarray, passes: int = _PASSES) -> np.ndarray:
        """Shorten the cells' moves that change a relation by more than its room. None grows."""
        is_changed = np.zeros(len(moves), bool)
        for k, rows, changes in self._excesses(moves, anchors, self._rooms):
            (columns, c), is_changed[rows] = self.terms[k], True
            cells = rows[:, None], columns
            parts = np.maximum(moves[cells] * c * np.sign(changes)[:, None], 0)
            room, size = self._rooms[k, anchors[rows]], np.abs(changes)
            cut = np.minimum((size - room * (room / size)) / parts.sum(axis=1), 1)
            moves[cells] *= 1 - (parts > 0) * cut[:, None]
        if passes > 1 and is_changed.any():
            moves[is_changed] = self.balance(moves[is_changed], anchors[is_changed], passes - 1)
        return moves

    def absorb(self, rows: np.ndarray, anchors: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """Take what rounding added to a relation from its cell of highest priority.

        A column that is in few relations goes first, and one of priority 0 never changes.
        """
        for k, (columns, c) in enumerate(self.terms):
            values = _values(rows, columns, c)
            is_sum = self._is_sum[k]
            wanted = self._real_values[k, anchors] if is_sum else np.minimum(values, self.high[k])
            if not len(some := np.flatnonzero(values != wanted)):
                continue
            ranks = priority[np.ix_(some, columns)] * 1e-3 ** self._sums_of_column[columns].clip(
                0, 5
            )
            term = ranks.argmax(axis=1)
            rows[some, columns[term]] -= ranks.any(axis=1) * (values - wanted)[some] / c[term]
        return rows

    def broken_cells(self, rows: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """Mark the cells of the relations that each row breaks, unless its anchor does so."""
        broken = np.zeros(rows.shape, bool)
        for k, (columns, c) in enumerate(self.terms):
            values, slack = _values(rows, columns, c), self._round_off[k] * self._is_sum[k]
            some = np.flatnonzero((values < self.low[k] - slack) | (values > self.high[k] + slack))
            some = some[
                (rows[some][:, columns] != self.real[anchors[some]][:, columns]).any(axis=1)
            ]
            broken[some[:, None], columns] = True
        return broken

    def _excesses(
        self, moves: np.ndarray, anchors: np.ndarray, rooms: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each relation, the rows that change it by more than its room, and by how much."""
        for k in np.flatnonzero(np.isfinite(rooms).any(axis=1)):
            changes = _values(moves, *self.terms[k])
            rows = np.flatnonzero(np.abs(changes) > rooms[k, anchors] + self._round_off[k] / 8)
            if len(rows):
                yield int(k), rows, changes[rows]

    @cached_property
    def _real_values(self) -> np.ndarray:
        """Σ cᵢ xᵢ, with shape (relations, real rows)."""
        return np.reshape([_values(self.real, *each) for each in self.terms], (-1, len(self.real)))

    @cached_property
    def _is_sum(self) -> np.ndarray:
        return np.isfinite(self.low)

    @cached_property
    def _rooms(self) -> np.ndarray:
        rooms = (self.high[:, None] - self._real_values).clip(0)
        return np.where(self._is_sum[:, None], 0, rooms)

    @cached_property
    def _ties(self) -> np.ndarray:
        return np.where(self._rooms == 0, 0, np.inf)

    @cached_property
    def _round_off(self) -> np.ndarray:
        sizes = np.abs(self.real).max(axis=0)
        return np.array([1e-13 * sizes[columns] @ np.abs(c) for columns, c in self.terms])

    @cached_property
    def _sums_of_column(self) -> np.ndarray:
        counts = np.zeros(self.real.shape[1])
        for k in np.flatnonzero(self._is_sum):
            counts[self.terms[k][0]] += 1
        return counts


def _values(rows: np.ndarray, columns: np.ndarray, c: np.ndarray) -> np.ndarray:
    """Add the terms from left to right, so that equal rows have equal bits."""
    total = c[0] * rows[:, columns[0]]
    for column, coefficient in zip(columns[1:], c[1:], strict=True):
        total += coefficient * rows[:, column]
    return total
