"""New nodes on the edges of linear cells, moved to the smooth surfaces that the facets stand for.

Between straight quadratic cells, each corner of a faceted hole would be a notch, with a stress
that grows without bound as the mesh is refined.
"""

import numpy as np

from plomfx.fem.conversion.curved_patches import unit
from plomfx.fem.conversion.reference import reference_cell
from plomfx.fem.conversion.sides import Sides, around, edge_keys
from plomfx.fem.conversion.smooth_surfaces import surface_normals
from plomfx.fem.elements import element
from plomfx.io import Mesh
from plomfx.io.mesh import CELL_TYPES

#: How firmly a node keeps to a flat and to a curved facet of the outside. An interface between
#: regions, which may be any jagged cut, has the share that follows.
_FLAT_WEIGHT, _CURVED_WEIGHT, _INTERFACE_SHARE = 1e9, 1.0, 1e-2
#: Where two surfaces are nearly tangent, this keeps a node from sliding far to meet both.
_SLIDING_WEIGHT = 1e-2
#: An edge follows another whose middle is nearer than this share of its length, for so many layers.
_THIN, _LAYERS = 0.25, 12
#: The least share of its straight cell's Jacobian that a curved cell keeps, at each node.
_LEAST_JACOBIAN = 0.3


def curving_shifts(mesh: Mesh, sides: Sides, opposites: np.ndarray, first_new: int) -> np.ndarray:
    """Return the nodes' moves that curve a quadratic mesh's outside, and its regions' interfaces.

    Args:
        opposites: The cell beyond each of the ``sides``, or −1.
        first_new: The nodes before this one stay where they are.
    """
    facets, sheets = _boundaries(mesh, sides, opposites)
    ends, middles = _edges(mesh)
    points = mesh.points
    if facets.shape[1] == 2:
        # An outline is curved as the wall of a slab with that section.
        height = np.median(np.linalg.norm(np.diff(points[facets], axis=1), axis=2))
        facets = np.hstack([facets, facets[:, ::-1] + len(points)])
        points = np.vstack([points, points + np.array([0, 0, height])])
    is_curved, normals, spreads = surface_normals(points, facets, sheets)
    if not is_curved.any():
        return np.zeros_like(mesh.points)
    order = np.argsort(keys := edge_keys(ends))
    pairs, keys = around(facets), keys[order]
    places = np.searchsorted(keys, edge_keys(pairs)).clip(max=len(keys) - 1)
    is_edge = (keys[places] == edge_keys(pairs)) & (pairs[..., 0] != pairs[..., 1])
    owners, pairs, nodes = np.nonzero(is_edge)[0], pairs[is_edge], middles[order[places[is_edge]]]
    chords = points[pairs[:, 1]] - points[pairs[:, 0]]
    normals, sags = _sags(chords, normals[is_edge], np.roll(normals, -1, axis=1)[is_edge])
    # An edge that lies in the planes of all facets at its ends is a straight line of the surface.
    spreads = spreads[is_edge] + np.roll(spreads, -1, axis=1)[is_edge]
    largest = np.sqrt(np.abs(np.einsum("ei,eij,ej->e", chords, spreads, chords))) / 4
    sags = sags.clip(-largest, largest)
    weights = np.where(is_curved, _CURVED_WEIGHT, _FLAT_WEIGHT)
    weights = np.where(sheets == 0, weights, _INTERFACE_SHARE)[owners]
    is_curved = is_curved[owners]

    # Each facet wants its node at the height of the sag above the chord.
    across = normals[:, :, None] * normals[:, None]
    sliding = _SLIDING_WEIGHT * is_curved[:, None, None] * (np.eye(3) - across)
    held, places = np.unique(nodes, return_inverse=True)
    matrices, wanted = np.zeros((len(held), 3, 3)) + 1e-5 * np.eye(3), np.zeros((len(held), 3, 1))
    np.add.at(matrices, places, weights[:, None, None] * (across + sliding))
    np.add.at(wanted[..., 0], places, (weights * is_curved * sags)[:, None] * normals)
    shifts, is_set = np.zeros_like(mesh.points), np.arange(len(mesh.points)) < first_new
    shifts[held], is_set[nodes[is_curved]] = np.linalg.solve(matrices, wanted)[..., 0], True
    shifts[:first_new] = 0

    lengths = np.zeros(len(shifts))
    lengths[middles] = np.linalg.norm(mesh.points[ends[:, 1]] - mesh.points[ends[:, 0]], axis=1)
    _bend_thin_cells(mesh, shifts, is_set, lengths)
    # What follows a curved edge must not leave a flat face.
    is_flat = ~is_curved & (sheets[owners] == 0)
    firmness = np.zeros_like(matrices) + np.eye(3)
    np.add.at(firmness, places[is_flat], _FLAT_WEIGHT * across[is_flat])
    shifts[held] = np.linalg.solve(firmness, shifts[held, :, None])[..., 0]
    shifts[:, CELL_TYPES[mesh.blocks[0][0]].dimension :] = 0
    _keep_cells_sound(mesh, shifts)
    return shifts


def _boundaries(mesh: Mesh, sides: Sides, opposites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners of the outer and the interfaces' facets, and their sheets, 0 outside.

    Seen from the cells on one side of a sheet, its facets' corners all run the same way round.
    """
    classes = np.zeros(len(mesh.cell_labels) + 1, dtype=np.int64)
    for cells in mesh.regions.values():
        classes[cells] = classes.max() + 1 + np.unique(classes[cells], return_inverse=True)[1]
    classes[-1] = -1
    own, other = classes[sides.cells], classes[opposites]
    sides, own, other = sides.take(is_kept := own > other), own[is_kept], other[is_kept]
    x, centres = mesh.points[sides.corners], mesh.centres_and_sizes(mesh.cells())[0]
    if x.shape[1] == 2:
        areas = np.cross(x[:, 1] - x[:, 0], [0, 0, 1])
    else:
        areas = np.cross(x[:, 2] - x[:, 0], x[:, 3] - x[:, 1])
    is_inward = np.einsum("fi,fi->f", areas, x.mean(axis=1) - centres[sides.cells]) < 0
    corners = np.where(is_inward[:, None], sides.corners[:, ::-1], sides.corners)
    return corners, np.where(other < 0, 0, own << 32 | other)


def _edges(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Return the (edges, 2) ends of all edges, and the node in the middle of each."""
    ends = np.full((len(mesh.points), 2), -1)
    for kind, cells in mesh.blocks:
        ends[_middles(kind, cells)] = cells[:, reference_cell(kind).edges]
    middles = np.flatnonzero(ends[:, 0] != ends[:, 1])
    return ends[middles], middles


def _middles(kind: str, cells: np.ndarray) -> np.ndarray:
    cell = reference_cell(kind)
    return cells[:, cell.corners : cell.corners + len(cell.edges)]


def _sags(chords: np.ndarray, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the normal and the height of an arc's middle, from the normals at its ends.

    Each end implies a height. The lesser is taken, so that an edge beside a bend stays straight.
    """
    rises = np.einsum("kei,ei->ke", np.array([-first, last]), chords)
    least = np.median([*rises, np.zeros(len(chords))], axis=0)
    return unit(first + last), least / (2 + np.linalg.norm(first + last, axis=1))


def _bend_thin_cells(mesh: Mesh, shifts: np.ndarray, is_set: np.ndarray, sizes: np.ndarray) -> None:
    """Let the edges just below a curved one follow it, as in the wall of a tube."""
    is_front = shifts.any(axis=1)
    for _ in range(_LAYERS):
        shares = np.zeros(len(shifts))
        for kind, cells in mesh.blocks:
            middles = _middles(kind, cells)
            rows, places = np.nonzero(is_front[middles])
            leaders, nodes = middles[rows, places].repeat(middles.shape[1]), middles[rows].ravel()
            gaps = np.linalg.norm(mesh.points[nodes] - mesh.points[leaders], axis=1)
            own = np.where(is_set[nodes], 0, 1 - (gaps / (_THIN * sizes[leaders])) ** 2)
            np.maximum.at(shares, nodes, own)
            is_best = (own > 0) & (own == shares[nodes])
            shifts[nodes[is_best]] = own[is_best, None] * shifts[leaders[is_best]]
        if not (is_front := shares > 0).any():
            return
        is_set |= is_front


def _keep_cells_sound(mesh: Mesh, shifts: np.ndarray) -> None:
    """Halve the shifts in each cell that they would squeeze, and in the end take them back."""
    is_changed, passes = shifts.any(axis=1), 0
    while is_changed.any():
        is_unsound = np.zeros_like(is_changed)
        for kind, cells in mesh.blocks:
            cell, some = reference_cell(kind), cells[is_changed[cells].any(axis=1)]
            slopes = cell.slopes(np.vstack([cell.points, element(kind).points]))
            points = (mesh.points[some] - mesh.points[some[:, :1]])[..., : slopes.shape[1]]
            moved = points + shifts[some][..., : slopes.shape[1]]
            # At the tip of a collapsed cell there is no volume to lose.
            rounding = 1e-18 * np.ptp(points, axis=1).prod(axis=1) ** 2
            for slope in slopes:
                before, after = np.linalg.det(slope @ points), np.linalg.det(slope @ moved)
                is_unsound[some[before * after < _LEAST_JACOBIAN * before**2 - rounding]] = True
        is_changed, passes = is_unsound & shifts.any(axis=1), passes + 1
        shifts[is_changed] *= 0.5 if passes <= 4 else 0
