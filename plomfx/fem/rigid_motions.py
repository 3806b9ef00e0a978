"""Rigid motions, and whether supports prevent them."""

import numpy as np
from scipy import linalg

from plomfx.fem.domain import TaggedMesh
from plomfx.fem.normals import MOST_UNCERTAINTY, ROUNDING, Directions
from plomfx.io.names import listed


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
    mesh: TaggedMesh, held: Directions, pieces: np.ndarray, leaders: np.ndarray | None
) -> None:
    """Refuse ``held`` directions that let one of the source's ``pieces`` move freely."""
    count, coordinates = pieces.max() + 1, mesh.source.points[:, : mesh.dimension]
    for piece in range(count):
        own, rows = np.flatnonzero(pieces == piece), pieces[held.nodes] == piece
        points = coordinates[own]
        moves = rigid_body_modes(coordinates[held.nodes[rows]], points)
        # With these weights, many sure directions do not hide what a few doubtful ones prevent.
        roots = np.sqrt(held.uncertainties[rows].clip(max=MOST_UNCERTAINTY))
        prevented = (moves * held.vectors[rows]).sum(axis=2) / roots
        if leaders is not None:
            modes = rigid_body_modes(points)
            slips = modes - modes[:, np.searchsorted(own, leaders[own])]
            prevented = np.hstack([prevented, slips.reshape(len(modes), -1) / ROUNDING**0.5])
        if not (motion := _free_motion(prevented, moves * roots[:, None])):
            continue
        if count == 1:
            raise ValueError(f"the supports leave the body free to {motion}")
        source = mesh.source
        names = [
            x
            for x in source.regions
            if len(source.regions[x]) and np.isin(source.nodes(source.regions[x]), own).all()
        ]
        motion += f"; it holds {listed(names)}" * bool(names)
        raise ValueError(
            f"the mesh has {count} pieces that share no nodes, and the supports leave the "
            f"one around {mesh.source.points[own].mean(axis=0).round(6).tolist()} free to {motion}"
        )


def _free_motion(prevented: np.ndarray, moves: np.ndarray) -> str:
    """Name a motion that goes along the held directions by no more than they are uncertain.

    Args:
        prevented: How far each mode goes along each held direction, over the root of that
            one's uncertainty.
        moves: The (modes, directions, dimension) modes at the held nodes, times that root.
    """
    dimension, flat = moves.shape[2], moves.reshape(len(moves), -1)
    # A turn about a line of held nodes moves none of them.
    sizes = flat @ flat.T + 1e-6 * ROUNDING * max(prevented.shape[1], 1) * np.eye(len(moves))

    def freest(modes: slice) -> np.ndarray | None:
        scaling = linalg.inv(linalg.cholesky(sizes[modes, modes]))
        rows = np.pad(prevented[modes].T @ scaling, [(0, len(moves)), (0, 0)])
        _, ratios, motions = np.linalg.svd(rows, full_matrices=False)
        return scaling @ motions[-1] if ratios[-1] < 1 else None

    if (motion := freest(slice(None))) is None:
        return ""
    if axes := [f"x{i + 1}" for i in range(dimension) if freest(slice(i, i + 1)) is not None]:
        return f"move along {', '.join(axes)}"
    if (shift := freest(slice(dimension))) is not None:
        return f"move along {_direction(shift)}"
    return "turn" if dimension == 2 else f"turn about an axis along {_direction(motion[3:])}"


def _direction(vector: np.ndarray) -> str:
    unit = vector / np.linalg.norm(vector) * np.sign(vector[np.abs(vector).argmax()])
    return f"({', '.join(f'{x + 0:g}' for x in unit.round(3))})"
