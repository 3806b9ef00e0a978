"""What a box holds of a mesh: a part of its surface, some edges or corners, or some cells.

A box means what lies in it. But people draw one a little larger than the face or the edge that
they mean, so a strip of another face that is no more than that margin does not count.
"""

import itertools
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plomfx.fem.places.faces import Faces
from plomfx.fem.places.shapes import outer_first
from plomfx.io.mesh import CELL_TYPES

#: A margin is at most these shares of the body's extent, and of the width of each face in the box.
_OF_EXTENT, _OF_WIDTH = 0.02, 0.25


class Patch(NamedTuple):
    """A part of the surface, as far as whole facets can make it."""

    #: A mask over the surface's facets: those whose middle is in the box.
    facets: np.ndarray
    #: The faces on which the box passes through facets.
    cut_faces: list[int]
    #: About the area that is in the box.
    area: float


class BoxPlace:
    """A box, by its (2, 3) lowest and highest corner.

    Args:
        among: The only facets that count. All that it holds of them does, however narrow.
    """

    def __init__(self, faces: Faces, corners: np.ndarray, among: np.ndarray | None = None) -> None:
        self.faces, self.surface, self.among = faces, faces.surface, among
        self._slack = faces.tolerance
        self.low, self.high = corners[0] - self._slack / 10, corners[1] + self._slack / 10

    def holds(self, points: np.ndarray, slack: float = 0.0) -> np.ndarray:
        return ((points >= self.low - slack) & (points <= self.high + slack)).all(axis=-1)

    def nodes_among(self, nodes: np.ndarray) -> np.ndarray:
        return nodes[self.holds(self.surface.mesh.points[nodes], self._slack)]

    def _meet(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        return ((lows <= self.high) & (highs >= self.low)).all(axis=1)

    def _widths(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """Return the sides of its part of some bounding boxes, or ∞ where it does not cut them."""
        is_cut = (lows.min(axis=0) < self.low - self._slack) | (
            highs.max(axis=0) > self.high + self._slack
        )
        meet = self._meet(lows, highs)
        start, end = lows[meet].min(axis=0), highs[meet].max(axis=0)
        return np.where(is_cut, np.minimum(end, self.high) - np.maximum(start, self.low), np.inf)

    @cached_property
    def _parts(self) -> dict[int, np.ndarray]:
        """The ``_widths`` of each face that it meets."""
        points = self.surface.mesh.points[self.surface.nodes]
        lows, highs = points.min(axis=1), points.max(axis=1)
        meet = self._meet(lows, highs)
        meet = outer_first(self.faces, meet) if self.among is None else meet & self.among
        numbers = np.unique(self.faces.numbers[meet]).tolist()
        return {x: self._widths(*(y[self.faces.facets[x]] for y in (lows, highs))) for x in numbers}

    @property
    def met(self) -> list[int]:
        """The faces that it meets, if only along their borders."""
        return list(self._parts)

    @cached_property
    def _entered(self) -> list[int]:
        return [number for number, widths in self._parts.items() if widths.min() > self._slack]

    @cached_property
    def _margin(self) -> float:
        narrowest = min((self.faces.widths[number] for number in self._parts), default=0)
        return min(_OF_EXTENT * self.surface.extent, _OF_WIDTH * narrowest) + self._slack / 5

    def _is_margin(self, widths: np.ndarray) -> np.ndarray:
        """Along each axis, tell whether it reaches in a little, and at least as far out."""
        return (widths <= self._margin) & (2 * widths <= self.high - self.low + self._slack)

    @cached_property
    def strips(self) -> dict[int, float]:
        """The faces that are left out as its margin, and how far it reaches into each."""
        strips = {
            number: float(self._parts[number].min() - self._slack / 10)
            for number in self._entered
            if self.among is None and self._is_margin(self._parts[number]).any()
        }
        return strips if len(strips) < len(self._entered) or len(self.edges) else {}

    @property
    def is_thin(self) -> bool:
        """Whether it is no more than a margin around a face, an edge or a point."""
        if not self._parts:
            return False
        is_thin = self._is_margin(self._widths(self.surface.low[None], self.surface.high[None]))
        is_within = (self.low > self.surface.low) & (self.high < self.surface.high)
        is_thin |= is_within & (self.high - self.low <= 2 * self._margin)
        return bool((is_thin & np.isinf(list(self._parts.values())).any(axis=0)).any())

    def patch(self) -> Patch | None:
        """Return its part of the surface. None means that it holds no area."""
        surface, numbers = self.surface, [x for x in self._entered if x not in self.strips]
        if not numbers:
            return None
        among = np.isin(self.faces.numbers, numbers) & (True if self.among is None else self.among)
        # Within the box, a facet may touch its sides. Outside, it must not reach in.
        points = surface.mesh.points[surface.corners[:, [0, 1, 3, 2]]]
        lows, highs = points.min(axis=1), points.max(axis=1)
        shrink = np.minimum(self._slack, (highs - lows) / 2)
        is_whole = among & self.holds(points, self._slack).all(axis=1)
        shares = np.zeros(len(points))
        for x in np.flatnonzero(among & ~is_whole & self._meet(lows + shrink, highs - shrink)):
            part = _clipped(points[x], self.low + shrink[x], self.high - shrink[x])
            shares[x] = _measure(part, surface.dimension) / _measure(points[x], surface.dimension)
        return Patch(
            among & self.holds(surface.centres, self._slack),
            np.unique(self.faces.numbers[shares > 0]).tolist(),
            float(surface.areas @ (shares + is_whole)),
        )

    @cached_property
    def edges(self) -> np.ndarray:
        """The nodes of the edges that it holds whole, and those of the corners."""
        nodes = [self.surface.nodes_of(self.faces.facets[number]) for number in self._parts]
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
            # A corner counts from as far within its cell as the box's sides are uncertain.
            arms = corners - middles
            near = corners - np.sign(arms) * np.minimum(np.abs(arms), 1.1 * self._slack)
            inside.append(is_inside := self.holds(middles[:, 0]))
            count += int((self.holds(near) != is_inside[:, None]).any(axis=1).sum())
        return np.flatnonzero(np.concatenate(inside)), count


def _clipped(polygon: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the corners of a polygon's part within a box, by Sutherland and Hodgman's method."""
    for axis, (sign, side) in itertools.product(range(3), [(1, low), (-1, high)]):
        depths = sign * (polygon[:, axis] - side[axis])
        if (depths >= 0).all():
            continue
        kept = []
        for a, b, first, second in zip(
            polygon, np.roll(polygon, -1, axis=0), depths, np.roll(depths, -1), strict=True
        ):
            kept += [a] if first >= 0 else []
            kept += [a + (b - a) * first / (first - second)] if first * second < 0 else []
        polygon = np.reshape(kept, (-1, 3))
    return polygon


def _measure(polygon: np.ndarray, dimension: int) -> float:
    """Return twice its area, or for a facet of a plane body its length."""
    arms = polygon - polygon[:1]
    if dimension == 2:
        return float(np.linalg.norm(arms[:, None] - arms, axis=2).max(initial=0))
    return float(np.linalg.norm(np.cross(arms[:-1], arms[1:]).sum(axis=0)))
