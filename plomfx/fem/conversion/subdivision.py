"""Smaller cells in place of a mesh's own, with its sets carried over to them."""

import dataclasses
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from plomfx.fem.conversion.nodes import AddedNodes
from plomfx.fem.conversion.reference import reference_cell
from plomfx.fem.conversion.sides import Sides, distinct_corners, facet_hashes
from plomfx.io import Mesh

#: So many nodes carry a quadratic edge.
_EDGE_NODES = 3


def subdivided(
    added: AddedNodes,
    points: Mapping[str, np.ndarray],
    kind: str,
    children: np.ndarray,
    parents: np.ndarray,
) -> Mesh:
    """Return the mesh of some cells that fill those of a quadratic one.

    Args:
        points: The reference points of ``added.nodes``, by the kind of the old cells.
        parents: The old cell of each of the ``children``, in rising order.
    """
    mesh, count = added.mesh, added.carriers.shape[1]
    starts = np.searchsorted(parents, np.arange(len(mesh.cell_labels) + 1))
    family = sparse.csr_array((np.ones(len(parents), dtype=bool), np.arange(len(parents)), starts))
    hashes, holders = _named_sides(added, points)
    sides = Sides.of([(kind, children)], np.diff(holders.indptr) > 0)
    # A small side lies within a large one if all of its corners do.
    held = sum(holders[corners].astype(np.int8) for corners in sides.corners.T)
    within, holders = sparse.csc_array(held == sides.corners.shape[1]), holders.tocsc()
    surfaces = {}
    node_sets = {name: np.union1d(x, added.within(x)) for name, x in mesh.node_sets.items()}
    for name, given in mesh.surfaces.items():
        own = facet_hashes(distinct_corners(given))
        large = np.flatnonzero(np.isin(hashes, own))
        small = distinct_corners(sides.corners[within[:, large].indices])
        # What is no side of a cell stays, to be named when the surface is used.
        surfaces[name] = np.vstack([np.unique(small, axis=0), given[~np.isin(own, hashes)]])
        if name in node_sets:
            # A surface may run around a side without covering it.
            new = node_sets[name][node_sets[name] >= count]
            inner = new[added.carrier_counts[new - count] > _EDGE_NODES]
            stray = np.setdiff1d(inner, holders[:, large].indices)
            node_sets[name] = np.setdiff1d(node_sets[name], stray)
    return dataclasses.replace(
        mesh,
        blocks=[(kind, children)],
        cell_labels=mesh.cell_labels[parents],
        cell_instances=None if mesh.cell_instances is None else mesh.cell_instances[parents],
        regions={name: family[cells].indices.astype(int) for name, cells in mesh.regions.items()},
        surfaces=surfaces,
        node_sets=node_sets,
    )


def _named_sides(
    added: AddedNodes, points: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the hashes of the sides that surfaces have, and which of them each node lies on."""
    mesh, hashes, links, count = added.mesh, [], [], 0
    keys = np.vstack([np.empty((0, 4), dtype=int), *mesh.surfaces.values()])
    named, among = facet_hashes(distinct_corners(keys)), np.zeros(len(mesh.points), dtype=bool)
    among[keys[keys >= 0]] = True
    for (kind, cells), nodes in zip(mesh.blocks, added.nodes, strict=True):
        cell = reference_cell(kind)
        weights = cell.corner_weights(points[kind])
        for side in cell.sides:
            rows = np.flatnonzero(among[cells[:, side]].all(axis=1))
            own = facet_hashes(distinct_corners(cells[rows][:, side]))
            rows, own = rows[is_named := np.isin(own, named)], own[is_named]
            on_side = nodes[rows][:, ~np.delete(weights, side, axis=1).any(axis=1)]
            links.append([on_side.ravel(), count + np.arange(len(rows)).repeat(on_side.shape[1])])
            hashes.append(own)
            count += len(rows)
    pairs = np.hstack(links)
    marks = np.ones(pairs.shape[1], dtype=bool)
    return np.concatenate(hashes), sparse.csr_array((marks, tuple(pairs)), (len(among), count))
