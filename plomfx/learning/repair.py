"""From the sampler's points to valid rows.

A learned row is a nearby real row, its anchor, plus a small move. An invalid move is shortened or
cancelled, and so is its mirror image, which leaves the means and the shares of levels as they were.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from plomfx.columns import possible_orderings
from plomfx.learning.dataset import Dataset
from plomfx.learning.encoding import Encoding
from plomfx.learning.limits import Limits, cluster_widths
from plomfx.learning.linear_relations import LinearRelations
from plomfx.learning.reduction import Reduction, column_chunks
from plomfx.learning.rounding import Rounding
from plomfx.surrogates import evenly_spaced

_MOST_ORDERED = 30
_MOST_GUARDS = 64


@dataclass(frozen=True)
class Repair:
    #: The real rows, complete and in the user's units.
    real: np.ndarray
    encoding: Encoding
    reduction: Reduction
    limits: Limits
    #: The sums and inequalities among the scalar columns.
    relations: LinearRelations
    #: A move of each real row's scalar cells that is meant, and so needs no mirror image.
    shifts: np.ndarray | None = None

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
        """Take the relations of a dataset that lie among some of its columns.

        An ordering that is too weak to report is kept too, since it limits few rows.
        """
        names, scalars = dataset.columns[columns[limits.scalar]], real[:, limits.scalar]
        found = list(dataset.relations)
        if len(names) <= min(_MOST_ORDERED, len(real) / 4):
            weak = possible_orderings(pd.DataFrame(scalars, columns=names))
            found += [each for each in weak if each not in found]
        relations = LinearRelations.of(found, names, scalars)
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
        chunks = list(column_chunks(max(len(moves), len(centres)), moves.shape[1]))
        for chunk in chunks:
            moves[:, chunk] -= self._coordinates[anchors, chunk]
        (stuck,) = np.nonzero(self._inwards.any(axis=1)[anchors])
        sizes, inwards = np.abs(moves[np.ix_(stuck, scalar)]), self._inwards[anchors[stuck]]
        for chunk in chunks:
            moves[:, chunk] *= ~self.limits.pinned[anchors, chunk]
        if self.relations.have_ties:
            moves[:, scalar] = self.relations.project(moves[:, scalar], anchors, self._weights)
        self._shorten(moves, anchors, chunks)
        own = np.asfortranarray(moves[:, scalar])
        own[stuck] = inwards * (sizes / (sizes + np.abs(inwards) + 1e-300))
        for chunk in (each for each in chunks if not self.limits.scalar[each].all()):
            step, real, move = self.limits.step[chunk], self.real[anchors, chunk], moves[:, chunk]
            if step.any():
                move = np.where(step > 0, np.rint(move / np.maximum(step, 1)) * step, move)
            moves[:, chunk] = (real + move).clip(*(end[chunk] for end in self._bounds))
        if len(scalar):
            logged = self.encoding.logged
            real = self.real[:, logged][anchors]
            own[:, logged[scalar]] = (
                self.encoding.shift(real, own[:, logged[scalar]], logged) - real
            )
            moves[:, scalar] = self._rounding.rows(self.relations.balance(own, anchors), anchors)
        return moves

    def allowing(self, shifts: np.ndarray) -> "Repair":
        """Return the repair that lets each real row's η shift so far, up to the bounds ahead."""
        loadings = self.reduction.loadings(np.flatnonzero(self.limits.scalar))
        return replace(self, shifts=shifts @ loadings)

    def take(self, columns: np.ndarray) -> "Repair":
        """Return the repair of some columns, which are sorted and hold ``deciding_columns``."""
        reduction, own = self.reduction, np.flatnonzero(np.isin(self.encoding.sources, columns))
        reduction = replace(reduction, data=reduction.data[:, own], mean=reduction.mean[own])
        limits = Limits(**{name: x[..., columns] for name, x in vars(self.limits).items()})
        encoding = self.encoding.take(columns)
        return Repair(self.real[:, columns], encoding, reduction, limits, self.relations)

    @cached_property
    def deciding_columns(self) -> np.ndarray:
        """The columns that bear on the moves of others.

        Where moves are shortened together, each real row's tightest column stands for all. That
        nearly always gives the same shortening.
        """
        limits, (rows, width) = self.limits, self.real.shape
        least, tightest = np.full(rows, np.inf), np.zeros(rows, int)
        for chunk in (x for x in column_chunks(rows, width) if limits.together[x].any()):
            room = self._room(chunk) / (self._coordinates[:, chunk].std(axis=0) + 1e-150)
            room[limits.pinned[:, chunk] | ~limits.together[chunk]] = np.inf
            is_tighter = room.min(axis=1) < least
            least[is_tighter] = room.min(axis=1)[is_tighter]
            tightest[is_tighter] = chunk.start + room.argmin(axis=1)[is_tighter]
        guards = np.unique(tightest)
        guards = guards[evenly_spaced(len(guards), _MOST_GUARDS)]
        return np.union1d(np.flatnonzero(limits.scalar), [*guards, *evenly_spaced(width, 16)])

    def _shorten(self, moves: np.ndarray, anchors: np.ndarray, chunks: list[slice]) -> None:
        """Bring the moves within the bounds, in place."""
        together = self.limits.together

        def shortening(chunk: slice) -> np.ndarray:
            move = np.abs(moves[:, chunk])
            room = self._room(chunk)[anchors]
            return np.divide(room, move, out=np.ones_like(move), where=move > room) ** 2

        common = np.ones((len(moves), 1))
        if (among := together[self.limits.scalar]).any():
            own = np.asfortranarray(moves[:, self.limits.scalar])
            common = self.relations.shortening(own, anchors, among)[:, None]
        for chunk in (each for each in chunks if together[each].any()):
            least = shortening(chunk).min(axis=1, where=together[chunk], initial=1, keepdims=True)
            common = np.minimum(common, least)
        for chunk in chunks:
            is_all = together[chunk].all()
            moves[:, chunk] *= (
                common if is_all else np.where(together[chunk], common, shortening(chunk))
            )

    def _room(self, columns: np.ndarray | slice) -> np.ndarray:
        """Return how far each real row's coordinates in some columns may move."""
        real, scalar = self._coordinates[:, columns], self.limits.scalar
        room = np.minimum(real - self.limits.low[columns], self.limits.high[columns] - real)
        if (own := scalar[columns]).any():
            places = (np.cumsum(scalar) - 1)[columns][own]
            room[:, own] = np.minimum(room[:, own], self._reach[:, places])
            if self.shifts is not None:
                shifts, (low, high) = self.shifts[:, places], (self.limits.low, self.limits.high)
                ahead = np.where(shifts > 0, high[columns][own], low[columns][own]) - real[:, own]
                room[:, own] = np.minimum(room[:, own] + 2 * np.abs(shifts), np.abs(ahead))
        return room

    @cached_property
    def _inwards(self) -> np.ndarray:
        """The way to the next value, from each bound that only a row with no free cell is on."""
        limits, scalar = self.limits, self.limits.scalar
        real = self.real[:, scalar]
        inwards, is_stuck = np.zeros(real.shape), limits.pinned.all(axis=1)
        is_free = ~limits.pinned.all(axis=0) & (limits.step == 0) & ~self.encoding.logged
        for k in np.flatnonzero(is_free[scalar]) if is_stuck.any() else ():
            order = np.argsort(real[:, k])
            for (row, near), bound in ((order[:2], limits.low), (order[:-3:-1], limits.high)):
                if is_stuck[row] and real[row, k] == bound[scalar][k]:
                    inwards[row, k] = real[near, k] - real[row, k]
        return inwards

    @cached_property
    def _reach(self) -> np.ndarray:
        return cluster_widths(self._coordinates[:, self.limits.scalar])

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
        weights = np.minimum(self._room(scalar), np.ptp(self.real[:, scalar], axis=0))
        return np.where(self.limits.pinned[:, scalar] | self.encoding.logged[scalar], 0, weights)

    @cached_property
    def _rounding(self) -> Rounding:
        limits, scalar = self.limits, self.limits.scalar
        low, high, step, digit = (x[scalar] for x in (*self._bounds, limits.step, limits.digit))
        return Rounding(
            self.real[:, scalar], low, high, step, digit, self.relations, bool(scalar.all())
        )


def nearest_rows(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the index of the row nearest to each query."""
    left = np.column_stack([queries, np.ones(len(queries))]).astype(np.float32)
    right = np.vstack([rows.T, -(rows**2).sum(axis=1) / 2]).astype(np.float32)
    step = max(16, 200_000 // len(rows))
    return np.concatenate(
        [(left[start : start + step] @ right).argmax(axis=1) for start in range(0, len(left), step)]
    )
