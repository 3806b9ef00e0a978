"""Weights for integrals of nodal values over surfaces and edges, in the source's numbers.

An entity is one of a cell's corners, edges or faces, by its dimension and its number in Basix.
"""

import basix
import numpy as np

from plomfx.fem.domain import TaggedMesh
from plomfx.io import Mesh


def entity_keys(mesh: TaggedMesh, cells: np.ndarray, dimension: int) -> np.ndarray:
    """Return (cells, entities, 4) keys, which are equal where cells share an entity."""
    entities = basix.topology(mesh.element.scalar.cell_type)[dimension]
    return np.stack([Mesh.facet_keys(mesh.source_corners[cells][:, x]) for x in entities], axis=1)


def entities_among(mesh: TaggedMesh, nodes: np.ndarray, dimension: int) -> np.ndarray:
    """Return the (n, 2) cells and entities that have all of their nodes among some nodes."""
    among = np.isin(np.arange(len(mesh.source.points)), nodes)[mesh.source_cell_nodes]
    entities = mesh.element.scalar.basix_element.entity_closure_dofs[dimension]
    return np.argwhere(np.column_stack([among[:, x].all(axis=1) for x in entities]))


def entity_nodes(mesh: TaggedMesh, entities: np.ndarray, dimension: int) -> np.ndarray:
    """Return the nodes of some (n, 2) cells and entities."""
    closures = mesh.element.scalar.basix_element.entity_closure_dofs[dimension]
    cells, numbers = entities.T
    nodes = [mesh.source_cell_nodes[cells[numbers == k]][:, x] for k, x in enumerate(closures)]
    return np.unique(np.concatenate(nodes, axis=None))


def nodal_weights(
    mesh: TaggedMesh, entities: np.ndarray, dimension: int, shares: np.ndarray
) -> np.ndarray:
    """Return ∫ N_a over (n, 2) cells and entities, of which each counts by its share."""
    cell, weights = mesh.element.scalar.cell_type, np.zeros(len(mesh.source.points))
    for number, corners in enumerate(basix.topology(cell)[dimension]):
        own = entities[:, 1] == number
        nodes = mesh.source_cell_nodes[entities[own, 0]]
        origin, *ends = basix.geometry(cell)[corners[: dimension + 1]]
        edges = np.array(ends) - origin
        points, rule = basix.make_quadrature(basix.cell.sub_entity_type(cell, dimension, number), 4)
        table = mesh.element.scalar.basix_element.tabulate(1, origin + points @ edges)[..., 0]
        x = mesh.source.points[nodes] - mesh.source.points[nodes[:, :1]]
        tangents = np.einsum("dk,kqa->qda", edges, table[1:]) @ x[:, None]
        sizes = np.sqrt(np.linalg.det(tangents @ tangents.mT).clip(0))
        np.add.at(weights, nodes, shares[own, None] * sizes * rule @ table[0])
    return weights
