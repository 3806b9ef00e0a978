"""Rigid motions, and whether supports prevent them."""

import numpy as np

from plomfx.fem.domain import TaggedMesh


def rigid_body_modes(points: np.ndarray, body: np.ndarray | None = None) -> np.ndarray:
    """Return three translations and three rotations at (n, 3) points, as (6, n, 3).

    The rotations are centred and scaled by the ``body``'s points, which default to the same.
    """
    body = points if body is None else body
    arms = (points - body.mean(axis=0)) / np.ptp(body, axis=0).max()
    translations = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
    return np.array(translations + [np.cross(axis, arms) for axis in np.eye(3)])


def check_supports(mesh: TaggedMesh, fixed: np.ndarray, pieces: np.ndarray) -> None:
    """Refuse ``fixed`` (nodes, 3) components that let one of the cells' ``pieces`` move freely."""
    cells, points = mesh.source_cell_nodes, mesh.source.points
    held = np.zeros(points.shape, dtype=int)
    held[mesh.source_nodes] = fixed
    held = mesh.comm.allreduce(held) > 0
    labels, count = np.full(len(points), -1), pieces.max() + 1
    labels[cells] = pieces[:, None]
    for piece in range(count):
        own = labels == piece
        modes = rigid_body_modes(points[own])[:, held[own]]
        if modes.size and np.linalg.matrix_rank(modes, rtol=1e-9) == 6:
            continue
        axes = [f"x{i + 1}" for i in range(3) if not held[own, i].any()]
        motion = f"move along {', '.join(axes)}" if axes else "turn"
        if count == 1:
            raise ValueError(f"the supports leave the body free to {motion}")
        raise ValueError(
            f"the mesh has {count} pieces that share no nodes, and the supports leave the "
            f"one around {points[own].mean(axis=0).round(6).tolist()} free to {motion}"
        )
