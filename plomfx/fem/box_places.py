"""What a box holds of a mesh: a part of its surface, some edges or corners, or some cells.

People draw a box a little larger than what they mean. So a face of which it takes only a narrow
strip does not count.
"""

import itertools
from typing import NamedTuple

import numpy as np

from plomfx.fem.faces import Faces
from plomfx.fem.places import TOLERANCE, outer_first
from plomfx.io.mesh import CELL_TYPES

#: A strip is narrow up to this share of the body's extent.
MARGIN = 0.02


class Patch(NamedTuple):
    """A part of the surface, as far as whole facets can make it."""

    #: A mask over the surface's facets: those whose middle is in the box.
    facets: np.ndarray
    #: The faces on which the box passes through facets.
    cut_faces: list[int]
    #: About the area that is in the box.
    area: float


class BoxPlace:
    """A box, by its (2, 3) lowest and highest corner."""

    def __init__(self, faces: Faces, corners: np.ndarray) -> None:
        self.faces, self.surface = faces, faces.surface
        self._slack = TOLERANCE * self.surface.extent
        self._margin = MARGIN * self.surface.extent + 2 * self._slack
        self.low, self.high = corners[0] - self._slack / 10, corners[1] + self._slack / 10

    def holds(self, points: np.ndarray, slack: float = 0.0) -> np.ndarray:
        return ((points >= self.low - slack) & (points <= self.high + slack)).all(axis=-1)

    def nodes_among(self, nodes: np.ndarray) -> np.ndarray:
        return nodes[self.holds(self.surface.mesh.points[nodes], self._slack)]

    @property
    def is_thin(self) -> bool:
        """Whether it is no more than a margin around a face, an edge or a point."""
        return self._depth(self.surface.low[None], self.surface.high[None]) <= 2 * self._margin

    def _depth(self, lows: np.ndarray, highs: np.ndarray) -> float:
        """Return the least width of the box's part of some bounding boxes, across its sides."""
        is_cut = (lows.min(axis=0) < self.low - self._slack) | (
            highs.max(axis=0) > self.high + self._slack
        )
        meet = self._meet(lows, highs)
        if not meet.any():
            return 0.0
        start, end = lows[meet].min(axis=0), highs[meet].max(axis=0)
        widths = np.minimum(end, self.high) - np.maximum(start, self.low)
        return float(widths[is_cut].min(initial=np.inf))

    def _meet(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        return ((lows <= self.high) & (highs >= self.low)).all(axis=1)

    def depths(self, among: np.ndarray | None = None) -> dict[int, float]:
        """Return the width of the box's part of each face that it meets. A whole one's is ∞."""
        points = self.surface.mesh.points[self.surface.nodes]
        lows, highs = points.min(axis=1), points.max(axis=1)
        meet = self._meet(lows, highs)
        meet = outer_first(self.faces, meet) if among is None else meet & among
        numbers = np.unique(self.faces.numbers[meet]).tolist()
        return {x: self._depth(*(y[self.faces.facets[x]] for y in (lows, highs))) for x in numbers}

    def patch(self, among: np.ndarray | None = None) -> Patch | None:
        """Return its part of some facets, or of the surface. None means that it holds no area."""
        depths, surface = self.depths(among), self.surface
        deepest = max(depths.values(), default=0)
        if deepest <= self._slack or (
            among is None and deepest <= self._margin and len(self.edges())
        ):
            return None
        if among is None:
            least = min(self._margin, deepest / 3)
            among = np.isin(self.faces.numbers, [x for x in depths if depths[x] > least])
        points = surface.mesh.points[surface.corners]
        inside = self.holds(surface.centres, self._slack)
        # Within the box, a facet may touch its sides. Outside, it must not reach in.
        lows, highs = points.min(axis=1), points.max(axis=1)
        shrink = np.minimum(self._slack, (highs - lows) / 2)
        is_whole = self.holds(points, self._slack).all(axis=1)
        is_cut = among & ~is_whole & self._meet(lows + shrink, highs - shrink)
        area = (surface.weights * self.holds(surface.points, self._slack))[among].sum()
        return Patch(among & inside, np.unique(self.faces.numbers[is_cut]).tolist(), float(area))

    def edges(self) -> np.ndarray:
        """Return the nodes of the edges that it holds whole, and those of the corners."""
        nodes = [self.surface.nodes_of(self.faces.facets[number]) for number in self.depths()]
        shared = (
            np.intersect1d(*pair, assume_unique=True) for pair in itertools.combinations(nodes, 2)
        )
        whole = [edge for edge in shared if len(self.nodes_among(edge)) == len(edge)]
        found, counts = np.unique(np.concatenate([np.empty(0, int), *nodes]), return_counts=True)
        return np.unique(np.concatenate([self.nodes_among(found[counts > 2]), *whole]))

    def cells(self) -> tuple[np.ndarray, int]:
        """Return the cells whose middle it holds, and how many cells it passes through."""
        mesh, inside, count = self.surface.mesh, [], 0
        for kind, cells in mesh.blocks:
            corners = mesh.points[cells[:, : CELL_TYPES[kind].corners]]
            middles = corners.mean(axis=1, keepdims=True)
            held = self.holds(np.hstack([middles, middles + 0.95 * (corners - middles)]))
            inside.append(held[:, 0])
            count += int((held.any(axis=1) & ~held.all(axis=1)).sum())
        return np.flatnonzero(np.concatenate(inside)), count
