"""Rigid motions, and whether supports prevent them."""

import numpy as np
from scipy import linalg

from plomfx.fem.domain import TaggedMesh
from plomfx.fem.pieces import REMEDY, solid_pieces
from plomfx.fem.supports.normals import MOST_UNCERTAINTY, ROUNDING, Directions
from plomfx.io.cells import members_by_value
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
    """Refuse ``held`` directions that let one of the source's ``pieces`` move freely.

    A line or a point has no stiffness to pass a force, so it holds no part that hangs on it.
    """
    count = pieces.max() + 1
    for piece in range(count):
        own = np.flatnonzero(pieces == piece)
        if not (motion := _motion_of(mesh, own, held, leaders)):
            continue
        if count == 1:
            raise ValueError(f"the supports leave the body free to {motion}")
        raise ValueError(
            f"the mesh has {count} pieces that share no nodes, and the supports leave the one "
            f"around {_centre(mesh, own)} free to {motion}{_regions_in(mesh, own)}. {REMEDY}"
        )
    if leaders is not None or mesh.grid is not None:
        return
    solids = solid_pieces(mesh.source_corners, mesh.element.facet_corners)
    for cells in members_by_value(solids).values() if solids.max() >= count else ():
        own = np.unique(mesh.source_cell_nodes[cells])
        if _motion_of(mesh, own, held, None):
            joint = np.intersect1d(own, np.delete(mesh.source_cell_nodes, cells, axis=0))
            raise ValueError(
                f"the piece around {_centre(mesh, own)} meets the rest only "
                f"{'at a point,' if len(joint) == 1 else 'along lines or at points, such as'} "
                f"{_centre(mesh, joint[[len(joint) // 2]])}, where the stress and the displacement "
                f"would have no bound{_regions_in(mesh, own)}. Let them share a face or overlap, "
                "or give each supports that hold it on its own"
            )


def _motion_of(
    mesh: TaggedMesh, own: np.ndarray, held: Directions, leaders: np.ndarray | None
) -> str:
    """Name a rigid motion that the source's nodes ``own`` are free to make, if there is one."""
    coordinates, rows = mesh.source.points[:, : mesh.dimension], np.isin(held.nodes, own)
    moves = rigid_body_modes(coordinates[held.nodes[rows]], coordinates[own])
    # With these weights, many sure directions do not hide what a few doubtful ones prevent.
    roots = np.sqrt(held.uncertainties[rows].clip(max=MOST_UNCERTAINTY))
    prevented = (moves * held.vectors[rows]).sum(axis=2) / roots
    if leaders is not None:
        modes = rigid_body_modes(coordinates[own])
        slips = modes - modes[:, np.searchsorted(own, leaders[own])]
        prevented = np.hstack([prevented, slips.reshape(len(modes), -1) / ROUNDING**0.5])
    return _free_motion(prevented, moves * roots[:, None])


def _centre(mesh: TaggedMesh, nodes: np.ndarray) -> list[float]:
    points = mesh.source.points[nodes]
    return (((points.min(axis=0) + points.max(axis=0)) / 2).round(6) + 0.0).tolist()


def _regions_in(mesh: TaggedMesh, nodes: np.ndarray) -> str:
    source = mesh.source
    names = [
        name
        for name, cells in source.regions.items()
        if len(cells) and np.isin(source.nodes(cells), nodes).all()
    ]
    return f"; it holds {listed(names)}" * bool(names)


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
