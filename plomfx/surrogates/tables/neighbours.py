"""The shares of some classes near a point, by kernel weights that held-out rows choose."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np

from plomfx.simd import LANES, exp2, kernel, load, padded, parallel_kernel, splat, store
from plomfx.surrogates.observations import evenly_spaced
from plomfx.surrogates.selection import MOST_INPUTS, clearly_lower

#: Bandwidths are judged on this many rows.
_JUDGES = 600
#: Bandwidths are 4 · 2^(−rung / 2) standard deviations, and rung 0 is infinite.
_LAST_RUNG = 18
#: What holds away from the rows counts as this share of one row at the point itself.
_PRIOR_WEIGHT = 0.3
_BLOCK = 16


class Nearby(NamedTuple):
    #: With shape (points, classes).
    shares: np.ndarray
    #: From 1 among the rows to 0 where the kernel reaches none.
    reach: np.ndarray
    #: The effective number of rows, (Σ w)² / Σ w².
    rows: np.ndarray


#: Maps what is near each judged row to that row's loss.
Loss = Callable[[Nearby], np.ndarray]


@dataclass(frozen=True)
class Neighbours:
    """Rows with a class each, weighted by exp(−Σ (xₖ − pointₖ)² / 2 sₖ²) (overview 7.1)."""

    features: np.ndarray
    classes: np.ndarray
    #: Each row's own weight, and its group, which is left out when the row is judged.
    weights: np.ndarray
    groups: np.ndarray
    #: s, for each feature.
    bandwidths: np.ndarray

    @classmethod
    def of(
        cls, features: np.ndarray, classes: np.ndarray, weights: np.ndarray, groups: np.ndarray
    ) -> "Neighbours":
        return cls(features, classes, weights, groups, np.full(features.shape[1], np.inf))

    @functools.cached_property
    def judges(self) -> np.ndarray:
        """The rows on which choices are judged."""
        usable = np.flatnonzero(self.weights >= min(0.5, np.median(self.weights)))
        return usable[evenly_spaced(len(usable), _JUDGES)]

    def near(self, points: np.ndarray, groups: np.ndarray | None = None) -> Nearby:
        """Each point leaves out the rows of its group, if it has one."""
        used = np.flatnonzero(np.isfinite(self.bandwidths))
        scales = np.sqrt(np.log2(np.e) / 2) / self.bandwidths[used]
        columns = np.zeros((len(used), padded(len(self.classes))), np.float32)
        columns[:, : len(self.classes)] = (self.features[:, used] * scales).T
        points = np.ascontiguousarray(points[:, used] * scales, np.float32)
        sums, sizes = np.zeros((len(points), self.classes.max() + 1)), np.empty((2, len(points)))
        own = np.full(len(points), -1) if groups is None else groups
        _all_sums(columns, self.classes, self.weights, self.groups, points, own, sums, sizes)
        totals = np.maximum(sums.sum(axis=1), 1e-100)
        weights = totals * np.exp2(-sizes[0])
        rows = totals**2 / np.maximum(sizes[1], 1e-200)
        return Nearby(sums / totals[:, None], weights / (weights + _PRIOR_WEIGHT), rows)

    def held_out(self) -> Nearby:
        return self.near(self.features[self.judges], self.groups[self.judges])

    def clearly_lower(self, losses: np.ndarray, others: np.ndarray, errors: float = 0.5) -> bool:
        """Compare the judged rows' losses, of which each group's count once."""
        groups = np.unique(self.groups[self.judges], return_inverse=True)[1]
        return bool(clearly_lower(np.bincount(groups, losses), np.bincount(groups, others), errors))

    def tuned(self, loss: Loss) -> "Neighbours":
        """Try common bandwidths and each feature alone, and then adjust one feature at a time."""
        size = self.features.shape[1]
        free = range(size) if size <= MOST_INPUTS else [size - 1]

        def having(rungs: tuple[int, ...]) -> "Neighbours":
            bandwidths = [4 * 2 ** (-rung / 2) if rung else np.inf for rung in rungs]
            return dataclasses.replace(self, bandwidths=np.array(bandwidths))

        @functools.cache
        def losses(rungs: tuple[int, ...]) -> np.ndarray:
            return loss(having(rungs).held_out())

        none = (0,) * size
        starts = [(rung,) * size for rung in range(0, 15, 2)]
        starts += [(*none[:k], rung, *none[k + 1 :]) for k in free for rung in (6, 10)]
        best = min(starts, key=lambda rungs: losses(rungs).mean())
        if not self.clearly_lower(losses(best), losses(none), errors=1):
            return self
        for moves in ((-_LAST_RUNG, -2, 2, 4), (-2, 2), (-1, 1)):
            for k in free:
                for move in moves:
                    moved = (*best[:k], min(max(best[k] + move, 0), _LAST_RUNG), *best[k + 1 :])
                    if self.clearly_lower(losses(moved), losses(best)):
                        best = moved
        return having(best)

    def row_weights(self, points: np.ndarray) -> np.ndarray:
        """Return the (points, rows) weights, which sum to 1."""
        return dataclasses.replace(self, classes=np.arange(len(self.classes))).near(points).shares


@dataclass(frozen=True)
class Blending:
    """The squared error of probabilities p + λ · reach · (nearby − p), on the judged rows.

    It is the CRPS if they are cumulative and weighted by the steps between their thresholds.
    """

    #: p and what came true, and the weight of each term, as (judges, terms).
    prior: np.ndarray
    truth: np.ndarray
    weights: np.ndarray
    is_cumulative: bool = True

    @classmethod
    def over_bins(cls, below: np.ndarray, bins: np.ndarray, steps: np.ndarray) -> "Blending":
        """``below`` is the probability below each edge, and ``bins`` are the rows' true ones."""
        return cls(below, (bins[:, None] <= np.arange(below.shape[1])).astype(float), steps)

    def losses(self, nearby: Nearby, share: float) -> np.ndarray:
        return self._losses(self._moves(nearby), share)

    def best_share(self, nearby: Nearby) -> float:
        return self._best_share(self._moves(nearby))

    def best_losses(self, nearby: Nearby, least_share: float = 0) -> np.ndarray:
        moves = self._moves(nearby)
        return self._losses(moves, max(self._best_share(moves), least_share))

    def _moves(self, nearby: Nearby) -> np.ndarray:
        local = np.cumsum(nearby.shares[:, :-1], axis=1) if self.is_cumulative else nearby.shares
        return nearby.reach[:, None] * (local - self.prior)

    def _losses(self, moves: np.ndarray, share: float) -> np.ndarray:
        return ((self.prior - self.truth + share * moves) ** 2 * self.weights).sum(axis=1)

    def _best_share(self, moves: np.ndarray) -> float:
        weighted = moves * self.weights
        slope = np.vdot(weighted, self.truth - self.prior)
        return float(np.clip(slope / (np.vdot(weighted, moves) + 1e-300), 0, 1))


def required_lead(features: np.ndarray) -> float:
    """Return the standard errors by which tuned bandwidths must win. Many have more luck."""
    return 1 + 0.7 * np.sqrt(np.log1p(features.shape[1]))


@parallel_kernel
def _all_sums(
    columns: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    points: np.ndarray,
    own: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
) -> None:
    for block in numba.prange((len(points) + _BLOCK - 1) // _BLOCK):
        squares = np.empty(columns.shape[1], np.float32)
        for i in range(block * _BLOCK, min(len(points), (block + 1) * _BLOCK)):
            sizes[0, i], sizes[1, i] = _class_sums(
                columns, classes, weights, groups, points[i], own[i], squares, sums[i]
            )


@kernel
def _class_sums(
    columns: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    point: np.ndarray,
    own: int,
    squares: np.ndarray,
    sums: np.ndarray,
) -> tuple[float, float]:
    """Add up each class's weights over the nearest row's. Return −log₂ of that, and Σ w²."""
    for n in range(0, len(squares), LANES):
        square = splat(np.float32(0))
        for k in range(len(point)):
            offset = load(columns, (k, n)) - point[k]
            square = square + offset * offset
        store(squares, (n,), square)
    nearest = np.float32(1e30)
    for n in range(len(classes)):
        squares[n] = np.float32(1e30) if groups[n] == own else squares[n]
        nearest = min(nearest, squares[n])
    squares[len(classes) :] = nearest
    for n in range(0, len(squares), LANES):
        store(squares, (n,), exp2(nearest - load(squares, (n,))))
    total = 0.0
    for n in range(len(classes)):
        weight = squares[n] * weights[n]
        sums[classes[n]] += weight
        total += weight * weight
    return float(nearest), total
