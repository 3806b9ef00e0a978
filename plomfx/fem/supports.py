"""Rigid motions, and whether supports prevent them."""

import numpy as np

from plomfx.fem.domain import TaggedMesh


def rigid_body_modes(points: np.ndarray, body: np.ndarray | None = None) -> np.ndarray:
    """Return the translations and rotations at some points, as (6, n, 3) or (3, n, 2).

    The rotations are centred and scaled by the ``body``'s points, which default to the same.
    """
    body = points if body is None else body
    arms = (points - body.mean(axis=0)) / np.ptp(body, axis=0).max()
    translations = [np.broadcast_to(axis, points.shape) for axis in np.eye(points.shape[1])]
    if points.shape[1] == 2:
        return np.array([*translations, arms[:, ::-1] * [-1, 1]])
    return np.array(translations + [np.cross(axis, arms) for axis in np.eye(3)])


def check_supports(
    mesh: TaggedMesh, fixed: np.ndarray, pieces: np.ndarray, leaders: np.ndarray | None
) -> None:
    """Refuse ``fixed`` components that let one of the source's ``pieces`` move freely."""
    held, count = mesh.gather(fixed), pieces.max() + 1
    for piece in range(count):
        own = np.flatnonzero(pieces == piece)
        points = mesh.source.points[own, : mesh.dimension]
        modes = rigid_body_modes(points)
        prevented = modes[:, held[own]]
        if leaders is not None:
            slips = modes - modes[:, np.searchsorted(own, leaders[own])]
            prevented = np.hstack([prevented, slips.reshape(len(modes), -1)])
        if prevented.size and np.linalg.matrix_rank(prevented, rtol=1e-9) == len(modes):
            continue
        axes = [f"x{i + 1}" for i in range(mesh.dimension) if not held[own, i].any()]
        motion = f"move along {', '.join(axes)}" if axes else "turn"
        if count == 1:
            raise ValueError(f"the supports leave the body free to {motion}")
        raise ValueError(
            f"the mesh has {count} pieces that share no nodes, and the supports leave the "
            f"one around {points.mean(axis=0).round(6).tolist()} free to {motion}"
        )
