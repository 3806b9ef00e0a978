"""The reference cells, with their nodes in VTK's order, as a ``Mesh`` has them."""

import functools
from dataclasses import dataclass

import basix
import numpy as np

from plomfx.fem.elements import element
from plomfx.io.mesh import CELL_TYPES, linear_kind


@dataclass(frozen=True)
class ReferenceCell:
    kind: str
    #: The (nodes, dimension) coordinates. The corners come first, and then the edges' middles.
    points: np.ndarray
    corners: int
    #: The two corners of each edge, in the order of the nodes between them.
    edges: np.ndarray
    #: The corners around each facet. A triangle has its last one twice.
    sides: np.ndarray

    def shapes(self, points: np.ndarray) -> np.ndarray:
        """Return N_a at reference points, with shape (points, nodes)."""
        return self._tabulate(0, points)[0]

    def slopes(self, points: np.ndarray) -> np.ndarray:
        """Return ∂N_a/∂ξ at reference points, with shape (points, dimension, nodes)."""
        return self._tabulate(1, points)[1:].transpose(1, 0, 2)

    def corner_weights(self, points: np.ndarray) -> np.ndarray:
        """Return the (points, corners) weights that interpolate between the corners."""
        return reference_cell(linear_kind(self.kind)).shapes(points)

    def _tabulate(self, order: int, points: np.ndarray) -> np.ndarray:
        own = element(self.kind)
        table = own.scalar.basix_element.tabulate(order, points)[..., 0]
        return table[..., np.argsort(own.vtk_places)].round(12)


@functools.cache
def reference_cell(kind: str) -> ReferenceCell:
    own = element(kind)
    places, topology = own.vtk_places, basix.topology(own.scalar.cell_type)
    points = own.scalar.basix_element.points[np.argsort(places)]
    edges = places[np.array(topology[1])]
    corners = CELL_TYPES[kind].corners
    if len(places) > corners:
        edges = edges[np.argsort(places[corners : corners + len(edges)])]
    around = {2: [0, 1], 3: [0, 1, 2, 2], 4: [0, 1, 3, 2]}
    sides = [places[side][around[len(side)]] for side in topology[own.dimension - 1]]
    return ReferenceCell(kind, points, corners, edges, np.array(sides))
