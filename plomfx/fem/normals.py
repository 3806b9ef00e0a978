"""The normals at the nodes of a surface, as the shape that its facets approximate has them.

The facets' own normals would lock a sleeve: a faceted bore cannot turn on its pin. So where the
nodes lie on a plane or a quadric, such as a cylinder, a cone or a sphere, the normals are that
surface's, and leave it exactly free to slide within itself. Elsewhere they are the facets' mean.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from plomfx.fem.patches import Patch
from plomfx.io.mesh import CELL_TYPES

#: Facets that meet at a larger angle have an edge between them, where a node has both normals.
_CREASE = np.radians(40)
#: Nodes lie on a plane, or on a quadric, if they miss it by these shares of the surface's radius.
_ON_PLANE, _ON_QUADRIC = 1e-4, 1e-3
#: No direction is known to a smaller angle than this.
ROUNDING = 1e-6
#: However coarse the facets, their mean normals are seldom off by more than this angle.
MOST_UNCERTAINTY = 0.2


class Directions(NamedTuple):
    """Unit vectors at nodes of a mesh's source. A node may have several."""

    nodes: np.ndarray
    vectors: np.ndarray
    #: About the angle by which each may be off.
    uncertainties: np.ndarray

    @classmethod
    def joined(cls, parts: "list[Directions]") -> "Directions":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def surface_normals(surface: Patch) -> Directions:
    """Return an outward normal for each node of each smooth face of a ``surface``."""
    groups, corners = surface.samples("nodes"), CELL_TYPES[surface.mesh.element.kind].corners
    # Each of these has an item for each node of each facet.
    nodes = np.concatenate([x.nodes for x in groups], axis=None)
    normals = np.concatenate([x.normals for x in groups], axis=None).reshape(len(nodes), -1)
    is_corner = np.concatenate([np.tile(x.rule.nodes < corners, len(x.cells)) for x in groups])
    sizes = np.concatenate([[x.nodes.shape[1]] * len(x.cells) for x in groups])
    faces = _smooth_faces(np.repeat(np.arange(len(sizes)), sizes), nodes, normals)
    members = np.split(np.argsort(faces, kind="stable"), np.cumsum(np.bincount(faces))[:-1])
    return Directions.joined(
        [_face_normals(surface.coordinates, nodes[x], normals[x], is_corner[x]) for x in members]
    )


def _smooth_faces(facets: np.ndarray, nodes: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Number the sets of facets that no crease divides."""
    order, links = np.argsort(nodes), []
    for shift in range(np.bincount(nodes).max()):
        one, other = order[shift:], order[: len(order) - shift]
        cosines = (normals[one] * normals[other]).sum(axis=1)
        is_smooth = (nodes[one] == nodes[other]) & (cosines > np.cos(_CREASE))
        links.append([facets[one[is_smooth]], facets[other[is_smooth]]])
    ends = np.hstack(links)
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)))
    return connected_components(graph, directed=False)[1][facets]


def _face_normals(
    coordinates: np.ndarray, nodes: np.ndarray, normals: np.ndarray, is_corner: np.ndarray
) -> Directions:
    nodes, places, counts = np.unique(nodes, return_inverse=True, return_counts=True)
    means = np.zeros((len(nodes), normals.shape[1]))
    np.add.at(means, places, normals)
    means = _unit(means)
    kinks = np.linalg.norm(normals - means[places], axis=1)
    uncertainty = 2 * np.sqrt((kinks**2).sum() / max(counts[counts > 1].sum(), 1))

    def found(vectors: np.ndarray, angle: float) -> Directions:
        return Directions(nodes, vectors, np.full(len(nodes), max(angle, ROUNDING)))

    points = coordinates[nodes] - coordinates[nodes].mean(axis=0)
    points /= np.linalg.norm(points, axis=1).max()
    local = points @ (axes := np.linalg.eigh(points.T @ points)[1])
    across, miss = axes[:, 0], np.abs(local[:, 0]).max()
    if np.abs(means @ across).min() > 0.99 and (miss < _ON_PLANE or _is_rough_plane(local)):
        # A plane that is normal to an axis, but for rounding, is held by plain components.
        across = _unit(across * (np.abs(across) > max(miss, 1e-9)))
        return found(np.tile(across * np.sign(across @ means[0]), (len(nodes), 1)), 10 * miss)
    # The nodes between the corners may lie on chords.
    some_nodes = np.arange(len(nodes)), np.unique(places[is_corner])
    for used, fit in itertools.product(some_nodes, (_round_normals, _quadric_normals)):
        vectors, miss, is_unique = fit(points, used, means)
        turns = np.linalg.norm(vectors - means, axis=1)
        if miss < _ON_QUADRIC and turns.max() <= 2 * kinks.max() + 0.01:
            return found(vectors, 10 * miss if is_unique else uncertainty)
    return found(means, uncertainty)


def _is_rough_plane(local: np.ndarray) -> bool:
    """Tell whether the heights in the first column are a file's rounding, and no curvature."""
    heights, lifted = local[:, 0], np.column_stack([local[:, 1:], np.ones(len(local))])
    parabolas = (lifted[:, None] * lifted[:, :, None]).reshape(len(local), -1)
    left = heights - parabolas @ np.linalg.lstsq(parabolas, heights)[0]
    return np.abs(heights).max() < 3 * _ON_QUADRIC and left @ left > heights @ heights / 2


def _round_normals(
    points: np.ndarray, used: np.ndarray, means: np.ndarray
) -> tuple[np.ndarray, float, bool]:
    """Fit a circle across the ``means``, as ``_quadric_normals`` fits its surface.

    Three points along an arc settle that, where they would leave a quadric open.
    """
    across = np.linalg.eigh(means.T @ means)[1][:, -2:]
    flat = points @ across
    lifted = np.column_stack([2 * flat, np.ones(len(flat))])
    arms = flat - np.linalg.lstsq(lifted[used], (flat[used] ** 2).sum(axis=1))[0][:2]
    miss = np.ptp(np.linalg.norm(arms[used], axis=1))
    vectors = _unit(arms) @ across.T
    return vectors * np.sign(np.vdot(vectors, means)), miss if miss < ROUNDING else np.inf, True


def _quadric_normals(
    points: np.ndarray, used: np.ndarray, means: np.ndarray
) -> tuple[np.ndarray, float, bool]:
    """Fit f = 0 to the ``used`` points. Return its normals, its miss, and if no other one fits.

    Of several that fit, as they do two rings of nodes, it is the one nearest to the ``means``.
    """
    lifted = np.column_stack([points, np.ones(len(points))])
    i, j = np.array(list(itertools.combinations_with_replacement(range(lifted.shape[1]), 2))).T
    values, axes = (lifted[:, i] * lifted[:, j])[used], np.eye(lifted.shape[1])[:-1]
    slopes = lifted[:, None, i] * axes[:, j] + lifted[:, None, j] * axes[:, i]
    padded = np.pad(values, [(0, len(i)), (0, 0)])
    _, sizes, quadrics = np.linalg.svd(padded, full_matrices=False)
    fitting = quadrics[sizes <= max(10 * sizes[-1], 1e-7 * sizes[0])].T
    best = fitting @ np.linalg.lstsq((slopes @ fitting).reshape(means.size, -1), means.ravel())[0]
    gradients = slopes @ best
    lengths = np.linalg.norm(gradients, axis=1).clip(1e-300)
    miss = (np.abs(values @ best) / lengths[used]).max()
    return gradients / lengths[:, None], miss, fitting.shape[1] == 1 and len(used) > len(i)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-300)
