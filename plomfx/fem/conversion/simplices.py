"""Quadratic cells of any shapes, cut into quadratic triangles or tetrahedra.

Each side is cut into a fan from its lowest node, and each cell into cones from its own lowest node
over the sides that do not have it. So two cells cut the side between them alike. The new edges
follow the old cell's map from its reference cell, which keeps its curved sides.
"""

import functools
import itertools

import numpy as np

from plomfx.fem.conversion.nodes import add_nodes
from plomfx.fem.conversion.reference import ReferenceCell, reference_cell
from plomfx.fem.conversion.sides import edge_keys
from plomfx.fem.conversion.subdivision import subdivided
from plomfx.io import Mesh
from plomfx.io.mesh import CELL_TYPES, about_cells


def as_simplices(mesh: Mesh) -> Mesh:
    """The cells must be quadratic. They may be collapsed, and must be so in place of pyramids."""
    simplex = "tetra10" if CELL_TYPES[mesh.blocks[0][0]].dimension == 3 else "triangle6"
    points = {kind: _chords(kind)[1] for kind, _ in mesh.blocks}
    added = add_nodes(mesh, points)
    corners, parents, keys, middles, spans, start = [], [], [], [], [], 0
    for (kind, cells), nodes in zip(mesh.blocks, added.nodes, strict=True):
        cell, chords = reference_cell(kind), _chords(kind)[0]
        cones, rows = _cones(cell, cells[:, : cell.corners])
        if len(flat := np.setdiff1d(np.arange(len(cells)), rows)):
            raise ValueError(about_cells(mesh.cell_labels[start + flat], "flat"))
        corners.append(cones)
        parents.append(start + rows)
        keys.append(edge_keys(cells[:, chords]).ravel())
        middles.append(nodes.ravel())
        spans.append(np.tile((cell.corner_weights(points[kind]) > 0).sum(axis=1), len(cells)))
        start += len(cells)
    # In a collapsed cell, a diagonal may have the ends of an edge, whose middle is the right one.
    order = np.lexsort([np.concatenate(spans), known := np.concatenate(keys)])
    ends = edge_keys((cones := np.vstack(corners))[:, reference_cell(simplex).edges])
    between = np.concatenate(middles)[order[np.searchsorted(known[order], ends)]]
    return subdivided(added, points, simplex, np.hstack([cones, between]), np.concatenate(parents))


@functools.cache
def _chords(kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Return all pairs of corners, each corner with itself too, and their reference middles."""
    cell = reference_cell(kind)
    pairs = np.array(list(itertools.combinations_with_replacement(range(cell.corners), 2)))
    return pairs, cell.points[pairs].mean(axis=1)


def _cones(cell: ReferenceCell, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners of the simplices in some cells, and the cell of each."""
    rows, apexes = np.arange(len(corners))[:, None], corners.argmin(axis=1)
    cones, are_apart = [], []
    for side in cell.sides:
        places, count = side, len(side)
        if count == 4:
            lowest = corners[:, side].argmin(axis=1)
            places = side[(lowest[:, None] + np.arange(count)) % count]
        places = np.broadcast_to(places, (len(corners), count))
        for base in [[0, 1, 2], [0, 2, 3]] if count == 4 else [[0, 1]]:
            cones.append(np.column_stack([apexes, places[:, base]]))
            are_apart.append(corners[:, side].min(axis=1) > corners.min(axis=1))
    nodes = corners[rows[:, None], local := np.stack(cones, axis=1)]
    is_kept = np.column_stack(are_apart) & np.diff(np.sort(nodes, axis=2)).all(axis=2)
    nodes, points = nodes[is_kept], cell.points[local[is_kept]]
    is_turned = np.linalg.det(points[:, 1:] - points[:, :1]) < 0
    nodes[is_turned, :2] = nodes[is_turned, 1::-1]
    return nodes, np.nonzero(is_kept)[0]
