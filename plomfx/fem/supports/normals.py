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

from plomfx.fem.conversion.curved_patches import unit
from plomfx.fem.loading.patches import Patch
from plomfx.io.cells import members_by_value
from plomfx.io.mesh import CELL_TYPES

#: Facets that meet at a larger angle have an edge between them, where a node has both normals.
_CREASE = np.radians(40)
_SHALLOW_CREASE, _FEW_FACES = np.radians(4), 6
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


class _FacetNodes(NamedTuple):
    """Each array has an item for each node of each facet."""

    facets: np.ndarray
    nodes: np.ndarray
    normals: np.ndarray
    is_corner: np.ndarray

    def faces(self, crease: float) -> "list[_FacetNodes]":
        """Return the sets of facets that no larger angle than ``crease`` divides."""
        facets = np.unique(self.facets, return_inverse=True)[1]
        order, links = np.argsort(self.nodes), []
        for shift in range(np.bincount(self.nodes).max()):
            one, other = order[shift:], order[: len(order) - shift]
            is_smooth = np.vecdot(self.normals[one], self.normals[other]) > np.cos(crease)
            is_smooth &= self.nodes[one] == self.nodes[other]
            links.append([facets[one[is_smooth]], facets[other[is_smooth]]])
        ends = np.hstack(links)
        graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)))
        faces = connected_components(graph, directed=False)[1][facets]
        members = members_by_value(faces).values()
        return [_FacetNodes(*(x[own] for x in self)) for own in members]


def surface_normals(surface: Patch) -> Directions:
    """Return an outward normal for each node of each smooth face of a ``surface``."""
    groups, corners = surface.samples("nodes"), CELL_TYPES[surface.mesh.element.kind].corners
    sizes = np.concatenate([[x.nodes.shape[1]] * len(x.cells) for x in groups])
    whole = _FacetNodes(
        np.repeat(np.arange(len(sizes)), sizes),
        np.concatenate([x.nodes for x in groups], axis=None),
        np.vstack([x.normals.reshape(x.nodes.size, -1) for x in groups]),
        np.concatenate([np.tile(x.rule.nodes < corners, len(x.cells)) for x in groups]),
    )
    found = []
    for face in whole.faces(_CREASE):
        fits = [_face_normals(surface.coordinates, face)]
        # A few planes or quadrics may meet at a shallow angle, as in a wide groove.
        pieces = [] if fits[0][1] else face.faces(_SHALLOW_CREASE)
        if 1 < len(pieces) <= _FEW_FACES and all(np.ptp(x.facets) for x in pieces):
            finer = [_face_normals(surface.coordinates, piece) for piece in pieces]
            fits = finer if all(is_fitted for _, is_fitted in finer) else fits
        found += [normals for normals, _ in fits]
    return Directions.joined(found)


def _face_normals(coordinates: np.ndarray, face: _FacetNodes) -> tuple[Directions, bool]:
    """Return its normals, and whether they are those of a plane or a quadric."""
    nodes, places, counts = np.unique(face.nodes, return_inverse=True, return_counts=True)
    means = np.zeros((len(nodes), face.normals.shape[1]))
    np.add.at(means, places, face.normals)
    means = unit(means)
    kinks = np.linalg.norm(face.normals - means[places], axis=1)
    uncertainty = 2 * float(np.sqrt((kinks**2).sum() / counts[counts > 1].sum().clip(1)))

    def found(vectors: np.ndarray, angle: float) -> Directions:
        return Directions(nodes, vectors, np.full(len(nodes), max(angle, ROUNDING)))

    points = coordinates[nodes] - coordinates[nodes].mean(axis=0)
    points /= np.linalg.norm(points, axis=1).max()
    local = points @ (axes := np.linalg.eigh(points.T @ points)[1])
    across, miss = axes[:, 0], np.abs(local[:, 0]).max()
    if np.abs(means @ across).min() > 0.99 and (miss < _ON_PLANE or _is_rough_plane(local)):
        # A plane that is normal to an axis, but for rounding, is held by plain components.
        across = unit(across * (np.abs(across) > max(miss, 1e-9)))
        return found(np.tile(across * np.sign(across @ means[0]), (len(nodes), 1)), 10 * miss), True
    # The nodes between the corners may lie on chords.
    some_nodes = np.arange(len(nodes)), np.unique(places[face.is_corner])
    for used, fit in itertools.product(some_nodes, (_round_normals, _quadric_normals)):
        vectors, miss, is_unique = fit(points, used, means)
        turns = np.linalg.norm(vectors - means, axis=1)
        if miss < _ON_QUADRIC and turns.max() <= 2 * kinks.max() + 0.01:
            return found(vectors, 10 * miss if is_unique else uncertainty), True
    return found(means, uncertainty), False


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
    vectors = unit(arms) @ across.T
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
