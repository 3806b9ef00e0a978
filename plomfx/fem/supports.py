"""Rigid motions, and whether supports prevent them."""

import numpy as np
from scipy import sparse

from plomfx.fem.meshes import TaggedMesh


def rigid_body_modes(points: np.ndarray, body: np.ndarray | None = None) -> np.ndarray:
    """Return three translations and three rotations at (n, 3) points, as (6, n, 3).

    The rotations are centred and scaled by the ``body``'s points, which default to the same.
    """
    body = points if body is None else body
    arms = (points - body.mean(axis=0)) / np.ptp(body, axis=0).max()
    translations = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
    return np.array(translations + [np.cross(axis, arms) for axis in np.eye(3)])


def check_supports(mesh: TaggedMesh, fixed: np.ndarray) -> None:
    """Refuse ``fixed`` (nodes, 3) components that let any connected piece move as a whole."""
    cells, points = mesh.source_cell_nodes, mesh.source.points
    held = np.zeros(points.shape, dtype=int)
    held[mesh.source_nodes] = fixed
    held = mesh.comm.allreduce(held) > 0
    links = cells[:, :1].repeat(cells.shape[1]), cells.ravel()
    graph = sparse.csr_array((np.ones(cells.size, dtype=bool), links), [len(points)] * 2)
    labels = sparse.csgraph.connected_components(graph, directed=False)[1]
    pieces = np.unique(labels[cells[:, 0]])
    for piece in pieces:
        own = labels == piece
        modes = rigid_body_modes(points[own])[:, held[own]]
        if modes.size and np.linalg.matrix_rank(modes, rtol=1e-9) == 6:
            continue
        axes = [f"x{i + 1}" for i in range(3) if not held[own, i].any()]
        motion = f"move along {', '.join(axes)}" if axes else "turn"
        if len(pieces) == 1:
            raise ValueError(f"the supports leave the body free to {motion}")
        raise ValueError(
            f"the mesh has {len(pieces)} pieces that share no nodes, and the supports leave the "
            f"one around {points[own].mean(axis=0).round(6).tolist()} free to {motion}"
        )
