"""Where a mesh's outline turns inwards, and whether the part itself has a corner there."""

from typing import NamedTuple

import numpy as np

from plomfx.fem.places.faces import FEATURE_ANGLE
from plomfx.fem.places.surface import Surface

#: A smaller turn is round-off.
LEAST_TURN = np.radians(0.5)
#: Along a polygon that stands for a curve, a turn is at most this many times the next one.
_UNEVEN = 1.5


class Turns(NamedTuple):
    """Each array has an item for each pair of ``Surface.neighbours``."""

    #: It is 0 on a smooth or convex outline, π/2 in the corner of an L, and π at a crack's tip.
    angles: np.ndarray
    #: Whether it is one of a series, as between the flat facets of a hole.
    is_faceted: np.ndarray
    #: The largest turn that the two facets could have on a smooth surface.
    smooth_angles: np.ndarray

    @property
    def is_corner(self) -> np.ndarray:
        return self.angles > self.smooth_angles


def inward_turns(surface: Surface, has_true_planes: bool) -> Turns:
    """Curved facets of a smooth surface meet at a smaller angle than each of them bends by.

    Args:
        has_true_planes: Whether the part is flat wherever the facets are, as it is for quadratic
            cells that were made from a geometry.
    """
    first, second, angles = surface.neighbours
    middles = surface.normals[:, surface.normals.shape[1] // 2]
    steps = surface.centres[second] - surface.centres[first]
    spreading = np.vecdot(middles[second] - middles[first], steps)
    is_inward = spreading <= 1e-9 * np.linalg.norm(steps, axis=1)
    angles = angles * (is_inward & (angles > LEAST_TURN))
    bends = np.linalg.norm(np.ptp(surface.normals, axis=1), axis=1)
    is_shallow = (angles > 0) & (angles < FEATURE_ANGLE) & (not has_true_planes)
    shared, at_nodes = shared_nodes(surface), np.zeros(len(surface.mesh.points))
    np.maximum.at(at_nodes, shared[is_shallow], angles[is_shallow, None])
    corners = np.hstack([surface.corners[first], surface.corners[second]])
    is_far = (corners[:, :, None] != shared[:, None]).all(axis=2)
    of_polygon = np.minimum(_UNEVEN * (at_nodes[corners] * is_far).max(axis=1), FEATURE_ANGLE)
    smooth_angles = np.max([of_polygon, bends[first], bends[second]], axis=0) + 2 * LEAST_TURN
    return Turns(angles, is_shallow & (angles <= of_polygon), smooth_angles)


def shared_nodes(surface: Surface) -> np.ndarray:
    """Return the (pairs, 9) nodes that each pair of ``neighbours`` has in common. They repeat."""
    one, other = (surface.nodes[each] for each in surface.neighbours[:2])
    is_shared = (one[:, :, None] == other[:, None]).any(axis=2)
    return np.where(is_shared, one, np.where(is_shared, one, -1).max(axis=1, keepdims=True))
