"""Quadrature on the corners, edges, facets and interiors of cells, without a form to compile."""

import functools
import itertools
from dataclasses import dataclass

import basix
import numpy as np

from plomfx.fem.elements import Element, element

#: The degree that the usual rule integrates, by dimension.
_DEGREES = {1: 7, 2: 6, 3: 4}
#: The number of points of a lattice, and its steps. With a prime number, no two points are level
#: along any side, so a jump that follows the lines of a mesh is placed as finely as any other.
_LATTICES = {1: (509, [1]), 2: (997, [1, 379]), 3: (701, [1, 215, 660])}
#: Points that stand for the corners or the nodes lie this share of the way to the centre.
_INSET = 1e-7


@dataclass(frozen=True)
class Rule:
    """Points ξ on one entity of a reference cell, such as its third facet."""

    weights: np.ndarray
    #: The places in the cell of the entity's nodes.
    nodes: np.ndarray
    #: N_a and ∂N_a/∂ξ, with shapes (points, nodes) and (points, dimension of the entity, nodes).
    shapes: np.ndarray
    slopes: np.ndarray
    #: For a facet, +1 if the normal of its tangents points out of the reference cell, else −1.
    outward: float
    #: The (points, monomials) polynomials up to degree 2.
    monomials: np.ndarray

    @functools.cached_property
    def misfit(self) -> np.ndarray:
        """Takes values at the points to what a parabola through them leaves over."""
        return np.eye(len(self.weights)) - self.monomials @ np.linalg.pinv(self.monomials)


@dataclass(frozen=True)
class Samples:
    """Quadrature points on some entities of one shape, with the leading axes (entities, points)."""

    rule: Rule
    #: Each entity's cell, and its (entities, nodes) nodes, by the numbers of the mesh's source.
    cells: np.ndarray
    nodes: np.ndarray
    points: np.ndarray
    #: The length, area or volume that each point stands for.
    weights: np.ndarray
    #: Of a facet, the outward unit normals. Otherwise zero.
    normals: np.ndarray


@functools.cache
def rule(kind: str, dimension: int, entity: int, sort: str) -> Rule:
    """Return a rule on an entity of one of ``KINDS``.

    Args:
        sort: "gauss", whose corners have no weight and only show a jump; "lattice", for a jump;
            or "nodes", which has a point at each node.
    """
    scalar = element(kind).scalar.basix_element
    cell, nodes = scalar.cell_type, np.array(scalar.entity_closure_dofs[dimension][entity])
    if dimension == 0:
        return Rule(np.ones(1), nodes, np.ones((1, 1)), np.ones((1, 0, 1)), 1.0, np.ones((1, 1)))
    shape = basix.cell.sub_entity_type(cell, dimension, entity)
    corners = basix.geometry(cell)[basix.topology(cell)[dimension][entity]]
    own_corners = basix.geometry(shape)
    edges = np.linalg.lstsq(own_corners, corners - corners[0])[0].round()
    if sort == "lattice":
        points, weights = _lattice(shape, dimension)
    elif sort == "nodes":
        points = _inset((scalar.points[nodes] - corners[0]) @ np.linalg.pinv(edges))
        weights = np.full(len(nodes), basix.cell.volume(shape) / len(nodes))
    else:
        points, weights = basix.make_quadrature(shape, _DEGREES[dimension])
        points = np.vstack([points, _inset(own_corners)])
        weights = np.pad(weights, (0, len(own_corners)))
    values = scalar.tabulate(1, corners[0] + points @ edges)[:, :, nodes, 0]
    outward = 1.0
    if dimension == edges.shape[1] - 1:
        outward = np.sign(_normal_of(edges) @ basix.cell.facet_outward_normals(cell)[entity])
    slopes = np.einsum("ti,ipa->pta", edges, values[1:])
    return Rule(weights, nodes, values[0], slopes, outward, _monomials(points, 2))


def sample(
    element: Element, coordinates: np.ndarray, cell_nodes: np.ndarray, cells: np.ndarray, own: Rule
) -> Samples:
    """Carry a rule to some ``cells`` of a mesh."""
    dimension, cell_nodes = own.slopes.shape[1], cell_nodes[cells]
    nodes = cell_nodes[:, own.nodes]
    origins = coordinates[nodes[:, :1]]
    offsets = coordinates[nodes] - origins
    points = origins + own.shapes @ offsets
    tangents = own.slopes.reshape(-1, len(own.nodes)) @ offsets
    tangents = tangents.reshape(*points.shape[:2], dimension, element.dimension)
    if dimension != element.dimension - 1:
        sizes = np.sqrt(np.linalg.det(tangents @ tangents.mT).clip(0))
        normals = np.broadcast_to(0.0, points.shape)
        return Samples(own, cells, nodes, points, sizes * own.weights, normals)
    jacobians = element.gradients[0].T @ (coordinates[cell_nodes] - origins)
    signs = own.outward * np.sign(np.linalg.det(jacobians))
    sizes = np.linalg.norm(normals := _normal_of(tangents), axis=2)
    normals *= (signs[:, None] / sizes.clip(1e-300))[..., None]
    return Samples(own, cells, nodes, points, sizes * own.weights, normals)


def _normal_of(tangents: np.ndarray) -> np.ndarray:
    """Return the normal of a facet's (..., 2, 3) or (..., 1, 2) tangents, as long as its area."""
    if tangents.shape[-1] == 2:
        return tangents[..., 0, ::-1] * [1, -1]
    return np.cross(tangents[..., 0, :], tangents[..., 1, :])


def _inset(points: np.ndarray) -> np.ndarray:
    return points + _INSET * (points.mean(axis=0) - points)


def _lattice(shape: basix.CellType, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spread points, with the most even weights that integrate cubics exactly."""
    count, steps = _LATTICES[dimension]
    points = (np.outer(np.arange(count), steps) % count + 0.5) / count
    if dimension > 1:
        normals = basix.cell.facet_outward_normals(shape)
        limits = (basix.geometry(shape) @ normals.T).max(axis=0)
        points = points[(points @ normals.T < limits - 1e-9).all(axis=1)]
    weights = np.full(len(points), basix.cell.volume(shape) / len(points))
    exact_points, exact_weights = basix.make_quadrature(shape, 3)
    cubics, integrals = _monomials(points, 3).T, exact_weights @ _monomials(exact_points, 3)
    return points, weights + np.linalg.lstsq(cubics, integrals - cubics @ weights)[0]


def _monomials(points: np.ndarray, degree: int) -> np.ndarray:
    powers = itertools.product(range(degree + 1), repeat=points.shape[1])
    return (points[:, None] ** [x for x in powers if sum(x) <= degree]).prod(axis=2)
