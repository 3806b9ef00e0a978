"""Giving learned rows the digits of the real ones, without a broken relation or a copy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.learning.linear_relations import LinearRelations
from plomfx.learning.supports import MOST_LEVELS

#: A row tries each of these in turn, until it is valid and new: the digits that it may add, and
#: the steps that a sparse column moves at least.
_ATTEMPTS = ((0, 0), (0, 1), (0, 2), (0, 3), (1, 0), (3, 0), (np.inf, 0))
#: A column is sparse if the rows take fewer than this share of the steps in its range. So are those
#: of many values, if a step in all leads from a real row to another in less than the second share.
_SPARSE, _SPARSE_TOGETHER = 0.2, 0.4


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
        for extra_digits, push in _ATTEMPTS:
            real = self.real.T.take(anchors, axis=1).T
            digit = self.digit * 10.0**-extra_digits
            sizes = self.step + digit
            pushed, least = moves, push * sizes * self._is_sparse
            if push:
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
                is_left |= np.isin(self._hashes(rows), self._real_hashes) & moves.any(axis=1)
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
        sizes, has_many = self.step + self.digit, distinct > MOST_LEVELS
        beside = self._rounded(self.real + has_many * sizes, self.real, self.digit)
        is_taken = np.isin(self._hashes(beside), self._real_hashes)
        is_sparse = distinct * sizes < _SPARSE * self._ranges
        return is_sparse | (has_many & (is_taken.mean() < _SPARSE_TOGETHER))

    @cached_property
    def _real_hashes(self) -> np.ndarray:
        return np.unique(self._hashes(self.real))

    @cached_property
    def _is_single(self) -> np.ndarray:
        """Whether each typed column was stored in single precision."""
        with np.errstate(over="ignore"):
            return (self.digit > 0) & (self.real.astype(np.float32) == self.real).all(axis=0)

    def _hashes(self, rows: np.ndarray) -> np.ndarray:
        """Return a number for each row, which is the same for equal rows."""
        rows = rows + 0.0
        rows[:, self._is_single] = rows[:, self._is_single].astype(np.float32)
        bits = rows.view(np.uint64)
        factors = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) | 1
        return (bits ^ (bits >> 32)) @ factors
