"""Giving learned rows the digits of the real ones, without a broken relation or a copy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.learning.linear_relations import LinearRelations

#: A row tries each of these in turn, until it is valid and new: the digits that it may add, and
#: whether a move of less than a step becomes a whole one.
_ATTEMPTS = ((0, False), (0, True), (1, False), (3, False), (np.inf, False))
#: A column is sparse if the rows take fewer than this share of the steps in its range.
_SPARSE = 0.2


@dataclass(frozen=True)
class Rounding:
    """The fields are those of :class:`Limits`, in the user's units."""

    real: np.ndarray
    low: np.ndarray
    high: np.ndarray
    step: np.ndarray
    digit: np.ndarray
    relations: LinearRelations
    #: Whether these are all the columns, so that a row could be a copy.
    is_whole_row: bool

    def rows(self, moves: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """Return the anchors plus valid moves, rounded."""
        result, left = np.empty_like(moves), np.arange(len(moves))
        for extra_digits, is_pushed in _ATTEMPTS:
            real = self.real.T.take(anchors, axis=1).T
            digit = self.digit * 10.0**-extra_digits
            sizes = self.step + digit
            pushed, least = moves, sizes * self._is_sparse
            if is_pushed:
                pushed = np.sign(moves) * np.maximum(np.abs(moves), least)
            rows = self._rounded(real + pushed, real, digit)
            is_left = np.zeros(len(rows), bool)
            if len(self.relations):
                some = np.flatnonzero(self.relations.broken_cells(rows, anchors).any(axis=1))
                priority = np.abs(moves[some]) / np.where(sizes > 0, sizes, 1e-9 * self._ranges)
                mended = self.relations.absorb(rows[some], anchors[some], priority)
                rows[some] = self._rounded(mended, real[some], digit)
                is_left[some] = self.relations.broken_cells(rows[some], anchors[some]).any(axis=1)
            result[left] = rows
            if self.is_whole_row:
                is_left |= np.isin(_hashes(rows), self._real_hashes) & moves.any(axis=1)
            left, moves, anchors = left[is_left], moves[is_left], anchors[is_left]
            if not len(left):
                return result
        rows = result[left]
        while (broken := self.relations.broken_cells(rows, anchors)).any():
            rows[broken] = self.real[anchors][broken]
        result[left] = rows
        return result

    def _rounded(self, rows: np.ndarray, real: np.ndarray, digit: np.ndarray) -> np.ndarray:
        """Round the cells that moved: to the nearest step, or inwards at a bound."""
        rows = rows.clip(self.low, self.high)
        for k in np.flatnonzero(self.step + digit):
            # Dividing by a power of ten gives the very number that the digits stand for.
            origin, size, parts = real[:, k], self.step[k], 1.0
            if not size:
                origin, size, parts = np.zeros(1), 1.0, np.rint(1 / digit[k])
            counts = np.rint((rows[:, k] - origin) * (parts / size))
            values = origin + counts * size / parts
            counts += (values < self.low[k]) * 1.0 - (values > self.high[k])
            rows[:, k] = np.where(
                rows[:, k] == real[:, k], real[:, k], origin + counts * size / parts
            )
        return rows

    @cached_property
    def _ranges(self) -> np.ndarray:
        return np.where(np.ptp(self.real, axis=0) > 0, np.ptp(self.real, axis=0), 1)

    @cached_property
    def _is_sparse(self) -> np.ndarray:
        distinct = np.array([len(np.unique(column)) for column in self.real.T])
        return distinct * (self.step + self.digit) < _SPARSE * self._ranges

    @cached_property
    def _real_hashes(self) -> np.ndarray:
        return np.unique(_hashes(self.real))


def _hashes(rows: np.ndarray) -> np.ndarray:
    """Return a number for each row, which is the same for equal rows."""
    bits = (rows + 0.0).view(np.uint64)
    factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) | 1
    return (bits ^ (bits >> 32)) @ factors
