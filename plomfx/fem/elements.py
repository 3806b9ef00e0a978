"""The isoparametric elements, with their shape functions at the quadrature points."""

import functools
from dataclasses import dataclass
from typing import Any

import basix
import basix.ufl
import numpy as np
from dolfinx.io.utils import cell_perm_vtk
from dolfinx.mesh import CellType

#: For each kind of cell: its shape, its degree, and the degree that its quadrature integrates.
KINDS = {
    "tetra": ("tetrahedron", 1, 1),
    "tetra10": ("tetrahedron", 2, 2),
    "hexahedron": ("hexahedron", 1, 2),
    "hexahedron20": ("hexahedron", 2, 4),
    "hexahedron27": ("hexahedron", 2, 4),
}
#: About the peak memory of a solve, for each cell.
_CELL_BYTES = {
    "tetra": 2e3,
    "tetra10": 12e3,
    "hexahedron": 6e3,
    "hexahedron20": 60e3,
    "hexahedron27": 130e3,
}


def memory_needed(kind: str, cells: float, solver: str = "auto") -> float:
    """Return about how many bytes it takes to solve on this many cells."""
    return _CELL_BYTES[kind] * cells * (6 if solver == "direct" else 1)


@dataclass(frozen=True)
class Element:
    """One kind of cell. Its nodes are in DOLFINx's order, with the corners first."""

    kind: str
    #: The vector-valued element, for the geometry and the displacement alike.
    ufl: Any
    quadrature_degree: int
    #: The (points, 3) quadrature points of the reference cell, and their weights.
    points: np.ndarray
    weights: np.ndarray
    #: For each node, its place in VTK's order.
    vtk_places: np.ndarray

    def shapes(self, points: np.ndarray) -> np.ndarray:
        """Return N_a at reference points, with shape (points, nodes)."""
        return self.ufl.basix_element.tabulate(0, points)[0, :, :, 0]

    def gradients(self, points: np.ndarray) -> np.ndarray:
        """Return ∂N_a/∂ξ at reference points, with shape (points, nodes, 3)."""
        return self.ufl.basix_element.tabulate(1, points)[1:, :, :, 0].transpose(1, 2, 0).copy()

    @functools.cached_property
    def facet_corners(self) -> np.ndarray:
        """The (facets, 3 or 4) corners of each facet."""
        return np.array(basix.topology(self.ufl.cell_type)[2])

    @functools.cached_property
    def facet_nodes(self) -> np.ndarray:
        """All nodes of each facet."""
        return np.array(self.ufl.basix_element.entity_closure_dofs[2])

    @functools.cached_property
    def from_corners(self) -> np.ndarray:
        """The (nodes, corners) weights that interpolate linearly between the corners."""
        linear = element(self.kind.rstrip("0123456789"))
        return linear.shapes(self.ufl.basix_element.points).round(12)

    @functools.cached_property
    def extrapolation(self) -> np.ndarray:
        """The (nodes, points) weights that carry values at the quadrature points to the nodes."""
        if len(self.points) >= len(self.vtk_places):
            return np.linalg.pinv(self.shapes(self.points))
        if len(self.points) == 1:
            return np.ones((len(self.vtk_places), 1))
        return self.from_corners @ np.linalg.inv(self.shapes(self.points) @ self.from_corners)

    def facet_quadrature(self, facet: int) -> tuple[np.ndarray, np.ndarray]:
        """Return reference points on a facet, and the outward area vector of each."""
        cell = self.ufl.cell_type
        points, weights = basix.make_quadrature(basix.cell.sub_entity_type(cell, 2, facet), 4)
        origin, *others = basix.geometry(cell)[self.facet_corners[facet, :3]]
        edges = np.array(others) - origin
        normal = basix.cell.facet_outward_normals(cell)[facet] * np.linalg.norm(np.cross(*edges))
        return origin + points @ edges, np.outer(weights, normal)


@functools.cache
def element(kind: str) -> Element:
    """Return the element for one of ``KINDS``."""
    shape, degree, quadrature_degree = KINDS[kind]
    if kind == "hexahedron20":
        vector = basix.ufl.blocked_element(_serendipity(), (3,))
    else:
        vector = basix.ufl.element("Lagrange", shape, degree, shape=(3,))
    points, weights = basix.make_quadrature(vector.cell_type, quadrature_degree)
    places = cell_perm_vtk(CellType[shape], vector.basix_element.dim)
    return Element(kind, vector, quadrature_degree, points, weights, np.array(places))


def _serendipity() -> Any:
    """Basix's own has moments on the edges, where a mesh has values at their midpoints."""
    cell = basix.CellType.hexahedron
    moments = basix.create_element(
        basix.ElementFamily.serendipity,
        cell,
        2,
        basix.LagrangeVariant.equispaced,
        basix.DPCVariant.simplex_equispaced,
    )
    corners, points, weights = basix.geometry(cell), [], []
    for dimension, entities in enumerate(basix.topology(cell)):
        count = int(dimension < 2)
        points.append([corners[each].mean(axis=0, keepdims=True)[:count] for each in entities])
        weights.append([np.ones((count, 1, count, 1)) for _ in entities])
    spaces = basix.MapType.identity, basix.SobolevSpace.H1
    return basix.ufl.custom_element(
        cell, [], moments.wcoeffs, points, weights, 0, *spaces, False, 1, 2
    )
