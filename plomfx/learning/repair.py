"""From the sampler's points to valid rows.

A learned row is a nearby real row, its anchor, plus a small move. An invalid move is shortened or
cancelled, and so is its mirror image, which leaves the means and the shares of levels as they were.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.columns import resolution
from plomfx.learning.dataset import Dataset
from plomfx.learning.encoding import Encoding
from plomfx.learning.linear_relations import LinearRelations
from plomfx.learning.reduction import Reduction, column_chunks
from plomfx.learning.rounding import Rounding
from plomfx.learning.supports import Supports, atoms, crowded_ends


@dataclass(frozen=True)
class Limits:
    """What limits the moves. Each array has an entry for each column."""

    #: Bounds on the coordinates: the supports, and the ends that the rows crowd up to.
    low: np.ndarray
    high: np.ndarray
    #: The spacing of whole numbers, and 0 for other columns.
    step: np.ndarray
    #: The last digit of a column that was typed to a few, and 0 for other columns.
    digit: np.ndarray
    #: Whether each cell of each real row is handed on as it is: a level, an atom or a pairing.
    pinned: np.ndarray
    #: The columns whose moves are shortened as a whole, which keeps their linear relations.
    together: np.ndarray
    #: The columns that are rounded with care for relations and copies.
    scalar: np.ndarray

    @classmethod
    def plain(
        cls, real: np.ndarray, supports: Supports, reduction: Reduction, is_free: np.ndarray
    ) -> "Limits":
        """The limits for simulator runs. A crowded end of an ``is_free`` column is a bound."""
        low, high = supports.low.copy(), supports.high.copy()
        for chunk in column_chunks(*real.shape):
            for bound, end in zip((low, high), crowded_ends(real[:, chunk], 0), strict=True):
                np.copyto(bound[chunk], end, where=np.isfinite(end) & is_free[chunk])
        pinned = real == supports.atom
        pinned |= supports.levels
        none = np.zeros(len(low), bool)
        together = none | reduction.has_linear_relations
        return cls(low, high, supports.step, np.zeros(len(low)), pinned, together, none)

    @classmethod
    def find(
        cls,
        real: np.ndarray,
        supports: Supports,
        reduction: Reduction,
        is_free: np.ndarray,
        logged: np.ndarray,
        scalar: np.ndarray,
        paired: np.ndarray,
    ) -> "Limits":
        """The limits for a table. The data decide for the ``is_free`` columns."""
        low, high, digit = supports.low.copy(), supports.high.copy(), np.zeros(len(scalar))
        pinned = real == supports.atom
        for bound in (low, high):
            pinned |= real == bound
            with np.errstate(divide="ignore"):
                bound[logged] = np.log(bound[logged])
        pinned |= supports.levels | paired
        own = np.flatnonzero(scalar & is_free)
        pinned[:, own] |= atoms(real[:, own])
        least, most = crowded_ends(reduction.data[:, own], 1)
        low[own], high[own] = np.maximum(low[own], least), np.minimum(high[own], most)
        for k in own[supports.step[own] == 0]:
            digit[k] = resolution(np.unique(real[:, k]), 1 if logged[k] else 0.9)
        # Fewer components than the rows could have show relations among the points of curves.
        rank = np.count_nonzero(reduction.variance_shares > 1e-13)
        is_related = not scalar.all() and rank < min(len(real) - 1, reduction.varying_columns)
        return cls(low, high, supports.step, digit, pinned, ~scalar & is_related, scalar)


@dataclass(frozen=True)
class Repair:
    #: The real rows, complete and in the user's units.
    real: np.ndarray
    encoding: Encoding
    reduction: Reduction
    limits: Limits
    #: The sums and inequalities among the scalar columns.
    relations: LinearRelations

    @classmethod
    def of(
        cls,
        real: np.ndarray,
        encoding: Encoding,
        reduction: Reduction,
        limits: Limits,
        dataset: Dataset,
        columns: np.ndarray,
    ) -> "Repair":
        """Take the relations of a dataset that lie among some of its columns."""
        names = dataset.columns[columns[limits.scalar]]
        relations = LinearRelations.of(dataset.relations, names, real[:, limits.scalar])
        return cls(real, encoding, reduction, limits, relations)

    def rows(self, scores: np.ndarray, anchors: np.ndarray | None = None) -> np.ndarray:
        """Return the valid rows with these η. ``anchors`` are nearby real rows, if known."""
        if not self._limits_anything:
            return self.reduction.restore(scores)
        centres, scalar = self.reduction.scores, np.flatnonzero(self.limits.scalar)
        anchors = nearest_rows(scores, centres) if anchors is None else anchors
        if self._explained is not None:
            scores = scores - (scores - centres[anchors]) @ self._explained
        if self.encoding.logged.any():
            scores = scores - (scores - centres[anchors]) * self._damping[anchors]
        moves = self.reduction.restore(scores)[:, : self.real.shape[1]]
        chunks = list(column_chunks(*moves.shape))
        for chunk in chunks:
            moves[:, chunk] -= self._coordinates[anchors, chunk]
            moves[:, chunk] *= ~self.limits.pinned[anchors, chunk]
        if len(self.relations):
            moves[:, scalar] = self.relations.project(moves[:, scalar], anchors, self._weights)
        self._shorten(moves, anchors, chunks)
        own = moves[:, scalar]
        for chunk in chunks:
            step, real = self.limits.step[chunk], self.real[anchors, chunk]
            move = moves[:, chunk]
            if step.any():
                move = np.where(step > 0, np.rint(move / np.maximum(step, 1)) * step, move)
            moves[:, chunk] = (real + move).clip(*(end[chunk] for end in self._bounds))
        if len(scalar):
            real = self._rounding.real[anchors]
            own = self.encoding.shift(real, own, scalar) - real
            moves[:, scalar] = self._rounding.rows(self.relations.balance(own, anchors), anchors)
        return moves

    def _shorten(self, moves: np.ndarray, anchors: np.ndarray, chunks: list[slice]) -> None:
        """Bring the moves within the bounds, in place."""
        together = self.limits.together

        def shortening(chunk: slice) -> np.ndarray:
            room, move = self._room(anchors, chunk), np.abs(moves[:, chunk])
            return np.divide(room, move, out=np.ones_like(move), where=move > room) ** 2

        common = np.ones((len(moves), 1))
        for chunk in (each for each in chunks if together[each].any()):
            least = shortening(chunk).min(axis=1, where=together[chunk], initial=1, keepdims=True)
            common = np.minimum(common, least)
        for chunk in chunks:
            is_all = together[chunk].all()
            moves[:, chunk] *= (
                common if is_all else np.where(together[chunk], common, shortening(chunk))
            )

    def _room(self, anchors: np.ndarray | slice, columns: np.ndarray | slice) -> np.ndarray:
        real = self._coordinates[:, columns][anchors]
        return np.minimum(real - self.limits.low[columns], self.limits.high[columns] - real)

    @property
    def _coordinates(self) -> np.ndarray:
        return self.reduction.data[:, : self.real.shape[1]]

    @cached_property
    def _limits_anything(self) -> bool:
        limits = self.limits
        is_bounded = np.isfinite(limits.low) | np.isfinite(limits.high)
        return bool((is_bounded | (limits.step > 0) | limits.scalar).any() or limits.pinned.any())

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The bounds in the user's units."""
        logged = self.encoding.logged
        low, high = self.limits.low.copy(), self.limits.high.copy()
        real = self.real[:, logged]
        low[logged] = np.minimum(np.exp(low[logged]) * (1 + 1e-12) + 1e-300, real.min(axis=0))
        high[logged] = np.maximum(np.exp(high[logged]) * (1 - 1e-12), real.max(axis=0))
        return low, high

    @cached_property
    def _explained(self) -> np.ndarray | None:
        """The matrix that gives the part of a move which the pinned columns' moves explain.

        Without that part, a level's rows scatter as they do about that level. The ridge leaves
        some of the move where the pinned columns are about as many as the rows.
        """
        is_held = self.limits.pinned.all(axis=0) & self.limits.scalar
        if not is_held.any():
            return None
        loadings = self.reduction.loadings(np.flatnonzero(is_held[self.encoding.sources]))
        loadings = loadings[:, loadings.any(axis=0)]
        loadings /= np.abs(loadings).max(axis=0)
        loadings /= np.linalg.norm(loadings, axis=0)
        ridge = (loadings.shape[1] / len(self.real)) ** 2 * np.eye(loadings.shape[1])
        return loadings @ np.linalg.solve(loadings.T @ loadings + ridge, loadings.T)

    @cached_property
    def _damping(self) -> np.ndarray:
        """The share of its move that each real row gives up for its large logarithmic cells.

        A value beyond its column's mean plus a standard deviation moves only as far as one there.
        Otherwise the few largest would inflate the variance.
        """
        values = self.real[:, self.encoding.logged]
        values = values / values.max(axis=0)
        ratios = (values.mean(axis=0) + values.std(axis=0)) / values
        return 1 - ratios.min(axis=1, initial=1, keepdims=True)

    @cached_property
    def _weights(self) -> np.ndarray:
        """How far each scalar cell of each real row may move to keep a sum."""
        scalar = self.limits.scalar
        weights = np.minimum(self._room(slice(None), scalar), np.ptp(self.real[:, scalar], axis=0))
        return np.where(self.limits.pinned[:, scalar] | self.encoding.logged[scalar], 0, weights)

    @cached_property
    def _rounding(self) -> Rounding:
        limits, scalar = self.limits, self.limits.scalar
        arrays = (each[scalar] for each in (*self._bounds, limits.step, limits.digit))
        return Rounding(self.real[:, scalar], *arrays, self.relations, bool(scalar.all()))


def nearest_rows(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the index of the row nearest to each query."""
    left = np.column_stack([queries, np.ones(len(queries))]).astype(np.float32)
    right = np.vstack([rows.T, -(rows**2).sum(axis=1) / 2]).astype(np.float32)
    step = max(16, 200_000 // len(rows))
    return np.concatenate(
        [(left[start : start + step] @ right).argmax(axis=1) for start in range(0, len(left), step)]
    )
