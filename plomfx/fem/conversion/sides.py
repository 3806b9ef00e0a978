"""The sides of a mesh's cells: faces of solids, and edges in a plane."""

from dataclasses import dataclass

import numpy as np

from plomfx.fem.conversion.nodes import scrambled
from plomfx.fem.conversion.reference import reference_cell
from plomfx.io import Mesh


@dataclass(frozen=True)
class Sides:
    #: The corners around each. A triangle has one of its four twice.
    corners: np.ndarray
    cells: np.ndarray
    #: Its ``facet_hashes``, which the cell on its other side has too.
    hashes: np.ndarray

    @classmethod
    def of(cls, blocks: list[tuple[str, np.ndarray]], among: np.ndarray | None = None) -> "Sides":
        """Return all sides, or those whose corners are all marked in ``among``."""
        corners, owners, start = [], [], 0
        for kind, cells in blocks:
            table = reference_cell(kind).sides
            marks = np.ones(cells.shape, dtype=bool) if among is None else among[cells]
            rows, sides = np.nonzero(marks[:, table].all(axis=2))
            corners.append(cells[rows[:, None], table[sides]])
            owners.append(start + rows)
            start += len(cells)
        keys = distinct_corners(together := np.vstack(corners))
        # A collapsed cell has sides without area.
        is_proper = (keys >= 0).sum(axis=1) >= min(together.shape[1], 3)
        return cls(together, np.concatenate(owners), facet_hashes(keys)).take(is_proper)

    def take(self, rows: np.ndarray) -> "Sides":
        return Sides(self.corners[rows], self.cells[rows], self.hashes[rows])

    def opposites(self) -> np.ndarray:
        """Return the cell on the other side of each, or −1 on the outside."""
        order, others = np.argsort(self.hashes), np.full(len(self.cells), -1)
        pairs = np.flatnonzero(np.diff(self.hashes[order]) == 0)
        first, second = order[pairs], order[pairs + 1]
        others[first], others[second] = self.cells[second], self.cells[first]
        return others


def distinct_corners(corners: np.ndarray) -> np.ndarray:
    """Return ``Mesh.facet_keys`` in which no corner is repeated."""
    keys = Mesh.facet_keys(corners)
    keys[:, 1:][keys[:, 1:] == keys[:, :-1]] = -1
    return np.sort(keys, axis=1)


def facet_hashes(keys: np.ndarray) -> np.ndarray:
    """Return one number for each row of ``distinct_corners``."""
    return scrambled(keys).sum(axis=1)


def edge_keys(ends: np.ndarray) -> np.ndarray:
    """Return one number for each (..., 2) pair of nodes, whichever comes first."""
    first, second = ends[..., 0].astype(np.int64), ends[..., 1].astype(np.int64)
    return np.minimum(first, second) << 32 | np.maximum(first, second)


def around(corners: np.ndarray) -> np.ndarray:
    """Return the (sides, corners, 2) ends of the edges around each side."""
    return np.stack([corners, np.roll(corners, -1, axis=1)], axis=2)
