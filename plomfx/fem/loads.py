"""Nodal forces of surface and volume loads. Where ranks share a node, each has its own part."""

import numpy as np
from numpy.typing import ArrayLike

from plomfx.fem.domain import TaggedMesh


def nodal_areas(mesh: TaggedMesh, facets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ∫ N_a dA and ∫ N_a n dA over some facets, with shapes (nodes,) and (nodes, 3).

    A uniform traction t makes the forces t ∫ N_a dA, and a pressure p makes −p ∫ N_a n dA.
    """
    nodes, element = mesh.nodes(), mesh.element
    integrals = np.zeros((len(nodes), 4))
    for side in np.unique(facets[:, 1]):
        cell_nodes = mesh.cell_nodes[facets[facets[:, 1] == side, 0]]
        points, unit_areas = element.facet_quadrature(side)
        tangents = element.gradients(points).mT @ nodes[cell_nodes][:, None]
        # Nanson's formula, which points outwards whichever way round a cell is numbered.
        cofactors = np.cross(tangents[:, :, [1, 2, 0]], tangents[:, :, [2, 0, 1]])
        signs = np.sign((tangents[:, :, 0] * cofactors[:, :, 0]).sum(axis=2, keepdims=True))
        areas = signs * np.einsum("pj,cpji->cpi", unit_areas, cofactors)
        both = np.concatenate([np.linalg.norm(areas, axis=2, keepdims=True), areas], axis=2)
        own = element.facet_nodes[side]
        np.add.at(integrals, cell_nodes[:, own], element.shapes(points).T[own] @ both)
    return integrals[:, 0], integrals[:, 1:]


def traction_forces(mesh: TaggedMesh, boundary: str, tractions: ArrayLike) -> np.ndarray:
    """Return the (loads, nodes, 3) forces of (loads, 3) uniform tractions."""
    areas = nodal_areas(mesh, mesh.facets(boundary))[0]
    return areas[:, None] * np.reshape(tractions, (-1, 1, 3))


def nodal_integrals(mesh: TaggedMesh, amounts: np.ndarray) -> np.ndarray:
    """Return ∫ N_a ρ dx, from the (cells, points) amounts ρ dx at the quadrature points."""
    shares = amounts @ mesh.element.shapes(mesh.element.points)
    return np.bincount(mesh.cell_nodes.ravel(), shares.ravel())
