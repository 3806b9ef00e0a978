"""The isoparametric elements: one for each kind of cell that a mesh file can have."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import basix
import basix.ufl
import numpy as np
from dolfinx.io.utils import cell_perm_vtk
from dolfinx.mesh import CellType

from plomfx.io.mesh import CELL_TYPES, linear_kind


class Kind(NamedTuple):
    shape: str
    degree: int
    #: The degree that its quadrature integrates.
    quadrature_degree: int
    #: In a large mesh, about how many nodes there are for each cell, and how many are coupled
    #: to each node.
    nodes_per_cell: float
    neighbours: int
    #: About the peak memory of an iterative solve, for each cell.
    cell_bytes: float


KINDS = {
    "triangle": Kind("triangle", 1, 1, 0.5, 7, 1.5e3),
    "triangle6": Kind("triangle", 2, 2, 2, 12, 6e3),
    "quad": Kind("quadrilateral", 1, 2, 1, 9, 3e3),
    "quad8": Kind("quadrilateral", 2, 4, 3, 16, 11e3),
    "quad9": Kind("quadrilateral", 2, 4, 4, 16, 14e3),
    "tetra": Kind("tetrahedron", 1, 1, 0.2, 14, 2e3),
    "tetra10": Kind("tetrahedron", 2, 2, 1.5, 27, 12e3),
    "pyramid": Kind("pyramid", 1, 2, 0.35, 18, 8e3),
    "wedge": Kind("prism", 1, 2, 0.5, 21, 5e3),
    "wedge15": Kind("prism", 2, 4, 2.5, 43, 35e3),
    "wedge18": Kind("prism", 2, 4, 4, 48, 55e3),
    "hexahedron": Kind("hexahedron", 1, 2, 1, 27, 6e3),
    "hexahedron20": Kind("hexahedron", 2, 4, 4, 58, 60e3),
    "hexahedron27": Kind("hexahedron", 2, 4, 8, 64, 130e3),
}
#: The elements without nodes in their faces, and the factors whose product their cell is.
_SERENDIPITY = {"quad8": [[0], [1]], "wedge15": [[0, 1], [2]], "hexahedron20": [[0], [1], [2]]}


@dataclass(frozen=True)
class Element:
    """One kind of cell. Its nodes are in DOLFINx's order, with the corners first."""

    kind: str
    dimension: int
    #: The scalar element, for the geometry and the unknowns alike.
    scalar: Any
    quadrature_degree: int
    #: The (points, dimension) quadrature points of the reference cell.
    points: np.ndarray
    weights: np.ndarray
    #: For each node, its place in VTK's order.
    vtk_places: np.ndarray

    @property
    def is_simplex(self) -> bool:
        return CELL_TYPES[self.kind].corners == self.dimension + 1

    def of_shape(self, shape: tuple[int, ...]) -> Any:
        """Return the UFL element for values of a shape."""
        return basix.ufl.blocked_element(self.scalar, shape) if shape else self.scalar

    def shapes(self, points: np.ndarray) -> np.ndarray:
        """Return N_a at reference points, with shape (points, nodes)."""
        return self.scalar.basix_element.tabulate(0, points)[0, :, :, 0]

    @functools.cached_property
    def gradients(self) -> np.ndarray:
        """∂N_a/∂ξ at the quadrature points, with shape (points, nodes, dimension)."""
        slopes = self.scalar.basix_element.tabulate(1, self.points)[1:, :, :, 0]
        return slopes.transpose(1, 2, 0).copy()

    @functools.cached_property
    def facet_corners(self) -> np.ndarray:
        """The corners of each facet. A triangle among quadrilaterals has its last one twice."""
        return _padded(basix.topology(self.scalar.cell_type)[self.dimension - 1])

    @functools.cached_property
    def facet_nodes(self) -> np.ndarray:
        """All nodes of each facet, likewise."""
        return _padded(self.scalar.basix_element.entity_closure_dofs[self.dimension - 1])

    @functools.cached_property
    def from_corners(self) -> np.ndarray:
        """The (nodes, corners) weights that interpolate linearly between the corners."""
        if KINDS[self.kind].degree == 1:
            return np.eye(len(self.vtk_places))
        linear = element(linear_kind(self.kind))
        return linear.shapes(self.scalar.basix_element.points).round(12)

    @functools.cached_property
    def extrapolation(self) -> np.ndarray:
        """The (nodes, points) weights that carry values at the quadrature points to the nodes."""
        if len(self.points) >= len(self.vtk_places):
            return np.linalg.pinv(self.shapes(self.points))
        if len(self.points) == 1:
            return np.ones((len(self.vtk_places), 1))
        return self.from_corners @ np.linalg.inv(self.shapes(self.points) @ self.from_corners)


@functools.cache
def element(kind: str) -> Element:
    """Return the element for one of ``KINDS``."""
    shape, degree, quadrature_degree, *_ = KINDS[kind]
    scalar = basix.ufl.element("Lagrange", shape, degree)
    # The nodes that a serendipity cell lacks come last, in VTK's order and in DOLFINx's.
    places = np.array(cell_perm_vtk(CellType[shape], scalar.dim))[: CELL_TYPES[kind].nodes]
    if kind in _SERENDIPITY:
        scalar = _serendipity(scalar.cell_type, _SERENDIPITY[kind])
    points, weights = basix.make_quadrature(scalar.cell_type, quadrature_degree)
    return Element(kind, points.shape[1], scalar, quadrature_degree, points, weights, places)


def _padded(rows: list[list[int]]) -> np.ndarray:
    return np.array([np.pad(row, (0, max(map(len, rows)) - len(row)), "edge") for row in rows])


def _serendipity(cell: basix.CellType, factors: list[list[int]]) -> Any:
    """Return the element whose polynomials are quadratic in at most one factor of the cell.

    Basix's own has moments on the edges, where a mesh has values at their midpoints.
    """
    x, weights = basix.make_quadrature(cell, 4)
    powers = np.array(list(itertools.product(range(3), repeat=x.shape[1])))
    degrees = np.sort([powers[:, axes].sum(axis=1) for axes in factors], axis=0)
    monomials = (x ** powers[(degrees[-1] <= 2) & (degrees[-2] <= 1), None]).prod(axis=2)
    orthonormal = basix.tabulate_polynomials(basix.PolynomialType.legendre, cell, 2, x)
    corners, points, values = basix.geometry(cell), [], []
    for dimension, entities in enumerate(basix.topology(cell)):
        count = int(dimension < 2)
        points.append([corners[each].mean(axis=0, keepdims=True)[:count] for each in entities])
        values.append([np.ones((count, 1, count, 1)) for _ in entities])
    spaces = basix.MapType.identity, basix.SobolevSpace.H1
    span = monomials * weights @ orthonormal.T
    return basix.ufl.custom_element(cell, [], span, points, values, 0, *spaces, False, 1, 2)
