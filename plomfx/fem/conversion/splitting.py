"""Uniform refinement: each edge is halved, and each cell gives 4, or 8 in a solid."""

import dataclasses
import functools
import itertools

import numpy as np

from plomfx.fem.conversion.nodes import add_nodes
from plomfx.fem.conversion.order import is_of_one_kind, mesh_of_order
from plomfx.fem.conversion.reference import reference_cell
from plomfx.fem.conversion.subdivision import subdivided
from plomfx.fem.domain import check_size
from plomfx.io import Mesh
from plomfx.io.mesh import linear_kind

#: The children's corners among the nodes of a quadratic simplex.
_TRIANGLES = [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]]
_TIPS = [[0, 4, 6, 7], [4, 1, 5, 8], [6, 5, 2, 9], [7, 8, 9, 3]]
#: Between the tips of a tetrahedron lies an octahedron. Its diagonals, and the ring around each:
_DIAGONALS = {(4, 9): [5, 6, 7, 8, 5], (5, 7): [4, 8, 9, 6, 4], (6, 8): [4, 5, 9, 7, 4]}


def split_mesh(mesh: Mesh) -> Mesh:
    """Return a mesh of the same kind of cell, half as large, with all sets carried along.

    The new nodes lie on the old cells' curved sides. Those of a linear mesh lie where
    :func:`mesh_of_order` would put them, and mixed cells are first made into simplices as it does.
    The children of each cell follow one another, and have its label.

    Raises:
        ValueError: If a solve on the finer mesh would not fit in memory.
    """
    if not is_of_one_kind(mesh) or mesh.blocks[0][0] == "pyramid":
        mesh = mesh_of_order(mesh, 2)
    kind = mesh.blocks[0][0]
    points, patterns = _lattice(kind)
    check_size(kind, patterns.shape[1] * len(mesh.cell_labels))
    quadratic = mesh_of_order(mesh, 2)
    ((parent_kind, cells),) = quadratic.blocks
    added = add_nodes(quadratic, {parent_kind: points})
    choices = np.zeros(len(cells), dtype=int)
    if len(patterns) > 1:
        # The shortest diagonal keeps the children's angles from getting worse.
        diagonals = np.diff(quadratic.points[cells[:, list(_DIAGONALS)]], axis=2)[:, :, 0]
        choices = np.linalg.norm(diagonals, axis=2).argmin(axis=1)
    parents = np.arange(len(cells)).repeat(patterns.shape[1])
    children = added.nodes[0][parents[:, None], patterns[choices].reshape(len(parents), -1)]
    finer = subdivided(added, {parent_kind: points}, kind, children, parents)
    return dataclasses.replace(finer, notices=mesh.notices, changes=mesh.changes)


@functools.cache
def _lattice(kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the children's reference points, and their (patterns, children, nodes) numbers."""
    cell = reference_cell(kind)
    nodes = cell.corner_weights(cell.points) @ _children(linear_kind(kind))
    points, numbers = np.unique(nodes.reshape(-1, nodes.shape[3]), axis=0, return_inverse=True)
    return points, numbers.reshape(nodes.shape[:3])


def _children(shape: str) -> np.ndarray:
    """Return the (patterns, children, corners, dimension) reference corners."""
    if shape == "tetra":
        inner = [
            [[*ends, *edge] for edge in itertools.pairwise(ring)]
            for ends, ring in _DIAGONALS.items()
        ]
        return reference_cell("tetra10").points[[_TIPS + each for each in inner]]
    triangles = reference_cell("triangle6").points[_TRIANGLES]
    if shape == "triangle":
        return triangles[None]
    corners = reference_cell(shape).points
    if shape == "wedge":
        bases = np.tile(triangles, (1, 2, 1))
        heights = (corners[:, 2] + [[0], [1]]) / 2
        return np.array([[np.column_stack([xy, z]) for xy in bases for z in heights]])
    return (corners + corners[:, None])[None] / 2
