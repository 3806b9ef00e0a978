"""Quadrature on the corners, edges, facets and interiors of cells, without a form to compile."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import basix
import numpy as np

from plomfx.fem.elements import Element, element

#: The degree that the usual rule integrates, by dimension.
_DEGREES = {1: 7, 2: 6, 3: 4}
#: Points that stand for the nodes lie this share of the way to the centre.
_INSET = 1e-7


@dataclass(frozen=True)
class Rule:
    """Points ξ on one entity of a reference cell, such as its third facet."""

    #: The kind of the cell, the entity's dimension, and its number.
    entity: tuple[str, int, int]
    weights: np.ndarray
    #: The places in the cell of the entity's nodes.
    nodes: np.ndarray
    #: N_a and ∂N_a/∂ξ, with shapes (points, nodes) and (points, dimension of the entity, nodes).
    shapes: np.ndarray
    slopes: np.ndarray
    #: For a facet, +1 if the normal of its tangents points out of the reference cell, else −1.
    outward: float
    #: The ``misfit_of`` its points.
    misfit: np.ndarray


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
    #: For each facet, +1 if the normal of its tangents is the outward one, and else −1.
    signs: np.ndarray


@functools.cache
def rule(kind: str, dimension: int, entity: int, sort: str) -> Rule:
    """Return a rule on an entity of one of ``KINDS``.

    Args:
        sort: "gauss", or "nodes", which has a point at each node.
    """
    scalar, key = element(kind).scalar.basix_element, (kind, dimension, entity)
    cell, nodes = scalar.cell_type, np.array(scalar.entity_closure_dofs[dimension][entity])
    if dimension == 0:
        one = np.ones((1, 1))
        return Rule(key, one[0], nodes, one, np.ones((1, 0, 1)), 1.0, 0 * one)
    shape, origin, edges = _placement(*key)
    if sort == "nodes":
        points = (scalar.points[nodes] - origin) @ np.linalg.pinv(edges)
        points += _INSET * (points.mean(axis=0) - points)
        weights = np.full(len(nodes), basix.cell.volume(shape) / len(nodes))
    else:
        points, weights = basix.make_quadrature(shape, _DEGREES[dimension])
    values = scalar.tabulate(1, origin + points @ edges)[:, :, nodes, 0]
    outward = 1.0
    if dimension == edges.shape[1] - 1:
        outward = np.sign(_normal_of(edges) @ basix.cell.facet_outward_normals(cell)[entity])
    slopes = np.einsum("ti,ipa->pta", edges, values[1:])
    return Rule(key, weights, nodes, values[0], slopes, outward, misfit_of(points))


def entity_shapes(
    kind: str, dimension: int, entity: int
) -> tuple[basix.CellType, Callable[[np.ndarray], np.ndarray]]:
    """Return an entity's shape, and what gives its nodes' N_a at points of that."""
    scalar, (shape, origin, edges) = element(kind), _placement(kind, dimension, entity)
    nodes = rule(kind, dimension, entity, "gauss").nodes
    return shape, lambda points: scalar.shapes(origin + points @ edges)[:, nodes]


@functools.cache
def _placement(
    kind: str, dimension: int, entity: int
) -> tuple[basix.CellType, np.ndarray, np.ndarray]:
    """Return an entity's shape, and where that shape's origin and axes lie in the cell."""
    cell = element(kind).scalar.cell_type
    shape = basix.cell.sub_entity_type(cell, dimension, entity)
    corners = basix.geometry(cell)[basix.topology(cell)[dimension][entity]]
    edges = np.linalg.lstsq(basix.geometry(shape), corners - corners[0])[0].round()
    return shape, corners[0], edges


def misfit_of(points: np.ndarray) -> np.ndarray:
    """Return the matrix that takes values at some points to what a parabola leaves over."""
    powers = itertools.product(range(3), repeat=points.shape[1])
    monomials = (points[:, None] ** [x for x in powers if sum(x) <= 2]).prod(axis=2)
    return np.eye(len(points)) - monomials @ np.linalg.pinv(monomials)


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
    sizes, normals = measures(tangents)
    signs = np.ones(len(cells))
    if dimension == element.dimension - 1:
        jacobians = element.gradients[0].T @ (coordinates[cell_nodes] - origins)
        signs = own.outward * np.sign(np.linalg.det(jacobians))
        normals = normals * signs[:, None, None]
    return Samples(own, cells, nodes, points, sizes * own.weights, normals, signs)


def measures(tangents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sizes that (..., count, dimension) tangents span, and a facet's unit normals."""
    count, dimension = tangents.shape[-2:]
    none = np.broadcast_to(0.0, (*tangents.shape[:-2], dimension))
    if count == dimension:
        return np.abs(np.vecdot(_normal_of(tangents[..., 1:, :]), tangents[..., 0, :])), none
    if count < dimension - 1:
        return np.linalg.norm(tangents, axis=-1).prod(axis=-1), none
    sizes = np.linalg.norm(normals := _normal_of(tangents), axis=-1)
    return sizes, normals / sizes.clip(1e-300)[..., None]


def _normal_of(tangents: np.ndarray) -> np.ndarray:
    """Return the normal of a facet's (..., 2, 3) or (..., 1, 2) tangents, as long as its area."""
    if tangents.shape[-1] == 2:
        return tangents[..., 0, ::-1] * [1, -1]
    return np.cross(tangents[..., 0, :], tangents[..., 1, :])
