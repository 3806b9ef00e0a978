"""The numbered faces of a mesh, and which of them are planes and cylinders.

The faces of a plane body are its edges: a straight one is a plane, and an arc is a cylinder.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from plomfx.fem.places.surface import FLAT, Surface
from plomfx.io import Mesh
from plomfx.io.cells import members_by_value

#: Without a geometry, faces end where the surface turns by more than this.
FEATURE_ANGLE = np.radians(40)
#: The nodes of a cylinder lie within this share of its radius.
ROUNDNESS = 2e-3
#: What is typed is taken for what lies within a share of the narrowest face's width, but within
#: the range that follows, as shares of the body's extent.
_TOLERANCE, _TOLERANCE_RANGE = 0.05, (1e-5, 1e-4)


@dataclass(frozen=True)
class Face:
    number: int
    #: Its ``Mesh.facet_keys``.
    keys: np.ndarray
    kind: Literal["plane", "cylinder", "other"]
    #: The length, for an edge of a plane body.
    area: float
    #: Its centroid, which need not lie on it.
    centre: np.ndarray
    #: Whether it is not one between two solids.
    is_outer: bool
    #: A plane's outward normal.
    normal: np.ndarray | None = None
    #: A cylinder's direction, the point of its axis that is nearest to the centre, and its radius.
    axis: np.ndarray | None = None
    point: np.ndarray | None = None
    radius: float | None = None

    def describe(self) -> str:
        """Say what it is, as in "the plane x = 0, around (0, 5, 2.5)"."""
        is_edge = self.keys[0, 1] < 0
        scale = 10 * (self.area if is_edge else self.area**0.5)
        centre = tidied(self.centre, scale)
        if self.axis is not None and self.point is not None:
            return (
                f"the cylinder of radius {self.radius:.4g} along {written(tidied(self.axis, 10))} "
                f"through {written(tidied(self.point, scale))}"
            )
        if self.normal is None:
            return f"the curved face around {written(centre)}"
        if np.count_nonzero(normal := tidied(self.normal, 1)) > 1:
            return f"the plane through {written(centre)} with the normal {written(normal)}"
        axis = int(np.flatnonzero(normal)[0])
        return f"the plane {'xyz'[axis]} = {centre[axis]:.10g}, around {written(centre)}"


def tidied(vector: np.ndarray, scale: float) -> np.ndarray:
    """Return a vector without what is only round-off beside ``scale``."""
    return vector.round(5 - int(np.floor(np.log10(scale)))) + 0.0


def written(vector: np.ndarray) -> str:
    return f"({', '.join(f'{x:.10g}' for x in vector)})"


class Faces(Mapping[int, Face]):
    """The faces of a mesh, by their numbers.

    Args:
        known: The ``facet_keys`` of a geometry's faces. If they do not cover the surface, as for a
            fixed mesh, faces end at sharp edges, and count from low x to high, then y, then z.
    """

    def __init__(self, mesh: Mesh, known: Mapping[int, np.ndarray] | None = None) -> None:
        keys = np.vstack(list(known.values())) if known else None
        self.surface = surface = Surface(mesh, keys)
        #: The number of each of the surface's facets.
        self.numbers = np.zeros(len(surface.keys), dtype=int)
        if known and keys is not None:
            found = surface.find(keys)
            numbers = np.repeat(list(known), [len(each) for each in known.values()])
            self.numbers[found[found >= 0]] = numbers[found >= 0]
        if not self.numbers.all():
            self.surface = surface if surface.is_outer.all() else Surface(mesh)
            self.numbers = _by_feature_angle(self.surface)
        #: The surface's facets that each face has.
        self.facets = members_by_value(self.numbers)
        self._fitted: dict[int, Face] = {}

    def __len__(self) -> int:
        return len(self.facets)

    def __iter__(self) -> Iterator[int]:
        return iter(self.facets)

    def __contains__(self, number: object) -> bool:
        return number in self.facets

    def __getitem__(self, number: int) -> Face:
        if number not in self._fitted:
            self._fitted[number] = _fitted(number, self.surface, self.facets[number])
        return self._fitted[number]

    @cached_property
    def widths(self) -> dict[int, float]:
        """Each face's area over its bounding box's diagonal. In a plane, each edge's length."""
        surface, widths = self.surface, {}
        for number, facets in self.facets.items():
            sides = np.ptp(surface.mesh.points[surface.nodes[facets].ravel()], axis=0)
            length = np.linalg.norm(sides) if surface.dimension == 3 else 1
            widths[number] = float(surface.areas[facets].sum() / length)
        return widths

    @cached_property
    def tolerance(self) -> float:
        """How far a typed coordinate may be from what it means."""
        least, most = (share * self.surface.extent for share in _TOLERANCE_RANGE)
        return min(max(_TOLERANCE * min(self.widths.values()), least), most)

    @cached_property
    def flats(self) -> np.ndarray:
        """For each facet, a number that it shares with those that lie in one plane with it."""
        first, second, angles = self.surface.neighbours
        are_flat = self.surface.is_flat[first] & self.surface.is_flat[second]
        is_one_face = self.numbers[first] == self.numbers[second]
        return self.surface.groups(are_flat & is_one_face & (angles < FLAT))


def _by_feature_angle(surface: Surface) -> np.ndarray:
    """Quadratic facets also show where a plane turns into a fillet."""
    first, second, angles = surface.neighbours
    are_alike = surface.is_flat[first] == surface.is_flat[second]
    groups = surface.groups(are_alike & (angles < FEATURE_ANGLE))
    areas = np.bincount(groups, surface.areas)
    moments = np.einsum("fq,fqd->df", surface.weights, surface.points)
    ranks = [areas]
    for centres in (np.bincount(groups, each) / areas for each in moments):
        # Centres that nearly agree count as equal, so that the cells' size has no say.
        order = np.argsort(centres)
        steps = np.cumsum(np.diff(centres[order], prepend=0) > 5e-3 * surface.extent)
        ranks.insert(1, steps[np.argsort(order)])
    return np.argsort(np.lexsort(ranks))[groups] + 1


def _fitted(number: int, surface: Surface, facets: np.ndarray) -> Face:
    weights, normals = surface.weights[facets].ravel(), surface.normals[facets].reshape(-1, 3)
    centre = np.average(surface.points[facets].reshape(-1, 3), 0, weights)
    is_outer = bool(surface.is_outer[facets].all())
    face = Face(number, surface.keys[facets], "other", float(weights.sum()), centre, is_outer)
    spreads, axes = np.linalg.eigh(normals.T * weights @ normals / weights.sum())
    if spreads[1] < FLAT**2 / 4:
        return replace(face, kind="plane", normal=axes[:, 2] * np.sign(normals[0] @ axes[:, 2]))
    # Flat triangles tilt to and fro on a cylinder, the more the fewer they are.
    tilt = 0.25 if surface.is_flat[facets].all() else 0.1
    is_extruded = np.abs(normals @ axes[:, 0]) @ weights < tilt * weights.sum()
    # Between the corners, the nodes of straight or mended cells do not lie on the face.
    for nodes in (surface.nodes, surface.corners) if is_extruded else ():
        points = surface.mesh.points[np.unique(nodes[facets])] - centre
        if cylinder := fitted_cylinder(points, axes[:, 0]):
            axis, point, radius = cylinder
            return replace(face, kind="cylinder", axis=axis, point=centre + point, radius=radius)
    return face


def fitted_cylinder(
    points: np.ndarray, axis: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Fit a circle whose centre drifts along the axis, and tilt the axis by the drift."""
    scale = np.abs(points).max()
    for drifts in (True, True, True, False):
        across = np.linalg.svd(axis[None])[2][1:]
        flat, along = points @ across.T / scale, points @ axis / scale
        terms = np.column_stack([2 * flat, np.ones(len(flat))])
        terms = np.hstack([terms, terms * along[:, None]]) if drifts else terms
        fit = np.linalg.lstsq(terms, (flat**2).sum(axis=1), rcond=1e-7)[0]
        if drifts:
            axis = (tilted := axis + fit[3:5] @ across) / np.linalg.norm(tilted)
    distances = np.linalg.norm(flat - fit[:2], axis=1)
    lines = len(np.unique(flat.round(4), axis=0))
    if lines < 3 or np.ptp(distances) > ROUNDNESS * min(distances.mean(), 2):
        return None
    axis = axis * np.sign(axis[np.abs(axis).round(3).argmax()])
    return axis, scale * fit[:2] @ across, float(scale * distances.mean())
