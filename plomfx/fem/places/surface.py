"""The facets of a mesh's surface: their shape, and how they hang together.

The facets of a plane body are edges. Each facet is the image of a unit square, whose last two
corners coincide for a triangle, and whose second direction is z for an edge.
"""

from functools import cached_property

import basix
import numpy as np
from scipy import sparse

from plomfx.fem.elements import element
from plomfx.io import Mesh
from plomfx.io.cells import distinct_cells
from plomfx.io.mesh import CELL_TYPES

_GAUSS, _WEIGHTS = np.polynomial.legendre.leggauss(3)
#: The corners of the square's sides.
_SIDES = np.array([[0, 2], [1, 3], [0, 1], [2, 3]])
#: Gauss's points on the square, and then the middles of its sides.
_U, _V = np.vstack(
    [
        [(u / 2 + 0.5, v / 2 + 0.5) for u in _GAUSS for v in _GAUSS],
        [[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]],
    ]
).T
_COUNT = len(_GAUSS) ** 2
#: Normals that differ by less than this angle, in radians, are those of one plane.
FLAT = 2e-3


class Surface:
    """The outer facets of a mesh, and those of the ``inner`` keys that are facets of its cells."""

    def __init__(self, mesh: Mesh, inner: np.ndarray | None = None) -> None:
        self.mesh, self.dimension = mesh, CELL_TYPES[mesh.blocks[0][0]].dimension
        sides = [
            (kind, cells[:, element(kind).vtk_places], side)
            for kind, cells in mesh.blocks
            for side in range(len(element(kind).facet_corners))
        ]
        keys = [
            Mesh.facet_keys(cells[:, np.unique(element(kind).facet_corners[side])])
            for kind, cells, side in sides
        ]
        ends = np.cumsum([len(each) for each in keys])
        distinct, numbers = distinct_cells(np.vstack([*keys, *([] if inner is None else [inner])]))
        numbers, wanted = np.split(numbers, ends[-1:])
        uses = np.bincount(numbers, minlength=len(distinct))
        is_kept = np.zeros(len(numbers), dtype=bool)
        is_kept[np.unique(numbers, return_index=True)[1]] = True
        is_kept &= (uses[numbers] == 1) | np.isin(numbers, wanted)
        #: The (facets, 4) ``facet_keys``, and whether each has a cell on one side only.
        self.keys, self.is_outer = distinct[numbers[is_kept]], uses[numbers[is_kept]] == 1
        parts = [
            _facets(mesh.points, kind, cells[kept], side)
            for (kind, cells, side), kept in zip(sides, np.split(is_kept, ends[:-1]), strict=True)
        ]
        corners, nodes, points, normals = map(np.concatenate, zip(*parts, strict=True))
        #: The (facets, 4) corners of the square, and the (facets, 9) nodes. Both may repeat.
        self.corners, self.nodes = corners, nodes
        lengths = np.linalg.norm(normals, axis=2)
        normals /= np.where(lengths, lengths, 1)[..., None]
        #: The (facets, 9, 3) quadrature points and outward normals, and their (facets, 9) areas.
        self.points, self.normals = points[:, :_COUNT], normals[:, :_COUNT]
        self.weights = lengths[:, :_COUNT] * np.outer(_WEIGHTS, _WEIGHTS).ravel() / 4
        self._side_normals = normals[:, _COUNT:]
        self.areas, self.centres = self.weights.sum(axis=1), self.points[:, _COUNT // 2]
        self.is_flat = np.ptp(self.normals, axis=1).max(axis=1) < FLAT
        on_surface = mesh.points[self.nodes.ravel()]
        #: The corners of the bounding box, and its longest side.
        self.low, self.high = on_surface.min(axis=0), on_surface.max(axis=0)
        self.extent = float((self.high - self.low).max())

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return the index of each of some facets, or −1 if it is not here."""
        numbers = distinct_cells(np.vstack([self.keys, keys]))[1][len(self.keys) :]
        return np.where(numbers < len(self.keys), numbers, -1)

    def nodes_of(self, facets: np.ndarray) -> np.ndarray:
        return np.unique(self.nodes[facets])

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first and the second facet of each pair that meets, and the angle between them."""
        ends = np.sort(self.corners[:, _SIDES], axis=2)
        is_side = ends[..., 0] != ends[..., 1]
        facets, sides = np.nonzero(is_side if self.dimension == 3 else ~is_side)
        codes = ends[facets, sides] @ [len(self.mesh.points), 1]
        order = np.lexsort((self.is_outer[facets], codes))
        facets, normals = facets[order], self._side_normals[facets, sides][order]
        first = np.flatnonzero(np.diff(codes[order]) == 0)
        cosines = (normals[first] * normals[first + 1]).sum(axis=1)
        # An inner facet has no outside.
        cosines = np.where(self.is_outer[facets[first]], cosines, np.abs(cosines))
        return facets[first], facets[first + 1], np.arccos(cosines.clip(-1, 1))

    def groups(self, are_joined: np.ndarray) -> np.ndarray:
        """Return a number for each facet, which it shares with the ``neighbours`` joined to it."""
        first, second = (each[are_joined] for each in self.neighbours[:2])
        links = sparse.coo_array((np.ones(len(first)), (first, second)), [len(self.keys)] * 2)
        return sparse.csgraph.connected_components(links, directed=False)[1]


def _facets(points: np.ndarray, kind: str, cells: np.ndarray, side: int) -> tuple[np.ndarray, ...]:
    """Return one side of some cells: its corners, nodes, points, and outward ∂x/∂u × ∂x/∂v."""
    own = element(kind)
    corners = own.facet_corners[side]
    corners = (
        np.tile(corners, 2) if len(corners) == 2 else np.pad(corners, (0, 4 - len(corners)), "edge")
    )
    reference = basix.geometry(own.scalar.cell_type)
    shapes = np.array([(1 - _U) * (1 - _V), _U * (1 - _V), (1 - _U) * _V, _U * _V]).T
    along_u, along_v = np.array([[_V - 1, 1 - _V, -_V, _V], [_U - 1, -_U, 1 - _U, _U]])
    places = shapes @ reference[corners]
    table = np.nan_to_num(own.scalar.basix_element.tabulate(1, places)[..., 0])
    x = points[cells]
    u, v, outward = (
        np.einsum("pd,dpn->pn", direction, table[1:]) @ (x - x[:, :1])
        for direction in (
            along_u.T @ reference[corners],
            along_v.T @ reference[corners],
            places - reference.mean(axis=0),
        )
    )
    normals = np.cross(u, v if own.dimension == 3 else [0, 0, 1])
    normals *= np.sign((normals * outward)[:, :_COUNT].sum(axis=(1, 2)))[:, None, None]
    nodes = np.pad(own.facet_nodes[side], (0, 9 - own.facet_nodes.shape[1]), "edge")
    return cells[:, corners], cells[:, nodes], table[0] @ x, normals
