"""Tractions that have a given resultant: a force and a moment, or the load of a pin on its bore.

A plane body has the same vectors as a solid here, with its moments along x3.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from plomfx.fem.loading.patches import Patch
from plomfx.fem.places.faces import fitted_cylinder
from plomfx.fem.supports.directions import Supports
from plomfx.fem.supports.normals import MOST_UNCERTAINTY, surface_normals
from plomfx.io.mesh import in_space

#: A bore's normals may miss its axis by this angle, as those of a drafted hole do.
_OUT_OF_ROUND = 0.06
#: If its nodes lie on a cylinder, its facets may miss that by this angle, as a hexagon's do.
_COARSEST = 0.7
#: A cut through a bore lies in a plane of symmetry within the first angle, and a load within the
#: second.
_NEAR_PLANE, _IN_PLANE = 0.02, 1e-3
_MOST_STEPS = 60


def resultant_forces(
    patch: Patch,
    force: ArrayLike = 0.0,
    moment: ArrayLike = 0.0,
    at: ArrayLike | None = None,
    mirrors: Sequence[tuple[np.ndarray, np.ndarray]] = (),
) -> np.ndarray:
    """Return the (nodes, dimension) forces of a ``force`` and a ``moment`` on a patch.

    The traction is a + b × r, where r runs from the patch's centroid. So it is uniform for a
    force, and that of beam theory for bending, and for the torsion of a round section.

    Args:
        moment: Its three components, also in a plane. By default there is none.
        at: Where the force acts. By default that is the centroid.
        mirrors: The patch's ``Supports.mirrors``. If the load is its own image in one, the
            traction is that of the patch and its image together, and the plane takes the rest.
    """
    size, weights = patch.mesh.dimension, patch.weights
    force, moment = np.full(size, force, dtype=float), np.full(3, moment, dtype=float)
    if at is None and not moment.any():
        return patch.forces(force / weights.sum())
    lever = np.zeros(3) if at is None else in_space(np.asarray(at) - patch.centroid)
    arms, pull = in_space(patch.points - patch.centroid), in_space(force)
    moment, reach = moment + np.cross(lever, pull), np.abs(arms).max()
    scale = max(np.abs(moment).max(), (np.abs(lever).max() + reach) * np.abs(force).max())
    #: The projector on the axes that b may have.
    axes = np.eye(3)
    for point, normal in (map(in_space, x) for x in mirrors):
        turn = moment + np.cross(in_space(patch.centroid) - point, pull)
        misses = np.linalg.norm(np.cross(turn, normal)), reach * abs(pull @ normal)
        if max(misses) <= _IN_PLANE * scale:
            is_parallel = normal @ axes @ normal > np.cos(_IN_PLANE)
            axes = np.outer(normal, normal) * is_parallel
    second_moments = (weights * arms.T) @ arms
    inertia = axes @ (np.trace(second_moments) * np.eye(3) - second_moments) @ axes
    twist = np.linalg.lstsq(inertia, moment, rcond=1e-10)[0]
    if np.abs(inertia @ twist - axes @ moment).max() > 1e-5 * scale:
        raise ValueError(
            "a point cannot take a moment, nor a line one about itself; load a surface"
        )
    return patch.forces(force / weights.sum() + np.cross(twist, arms)[:, :size])


class Bore:
    """A round hole or shaft, whole or in part, of one face or of several on one axis.

    A close, rigid pin presses on it with p = max(0, (a + b s) · e), where e is the direction of
    the pressure and s runs along the axis. The vectors a and b make the resultant the force that
    is asked for, through the middle of the axis. On a whole bore that is p₀ cos θ, on one half.

    Args:
        supports: Where they hold a cut through the bore, that is a plane of symmetry, which takes
            the force across it.
    """

    def __init__(self, surface: Patch, supports: Supports | None = None) -> None:
        self.surface, normals = surface, surface_normals(surface)
        points = in_space(surface.coordinates[normals.nodes] - surface.centroid)
        inward = -in_space(normals.vectors)
        allowed = _OUT_OF_ROUND + normals.uncertainties.clip(max=MOST_UNCERTAINTY)
        #: The unit vector along the axis, and two across it.
        self.axis, self._across, centre = _axis_of_bore(points, inward, allowed)
        #: The point of the axis that is level with the centroid.
        self.centre = in_space(surface.centroid) + self._across @ centre
        pushes = self._radial(points @ self._across - centre, inward)
        arms = in_space(surface.points) - self.centre
        self._pushes = self._radial(arms @ self._across, -in_space(surface.normals))
        self._levels = arms @ self.axis / np.linalg.norm(arms, axis=1).max()
        #: The direction of the pressure at each cut that is a plane of symmetry.
        self._mirrors = np.zeros((0, 2))
        for _, normal in supports.mirrors(surface) if supports else ():
            along = np.cross(self.axis, in_space(normal)) @ self._across
            cuts = self._cuts(pushes) @ along
            found = np.outer(np.sign(cuts[np.abs(cuts) > np.cos(_NEAR_PLANE)]), along)
            self._mirrors = np.vstack([self._mirrors, found / np.linalg.norm(along).clip(0.5)])

    def forces(self, force: ArrayLike) -> np.ndarray:
        """Return the (nodes, dimension) forces. All of the bore takes the axial part."""
        size, force = self.surface.mesh.dimension, in_space(np.asarray(force, dtype=float))
        at = None if len(self._mirrors) else self.centre[:size]
        forces = resultant_forces(self.surface, (force @ self.axis * self.axis)[:size], at=at)
        across = force @ self._across
        if (length := np.linalg.norm(across)) > 1e-6 * np.linalg.norm(force):
            tractions = length * self._pressure(across / length)[:, None] * self._pushes
            forces += self.surface.forces(tractions @ self._across.T[:, :size])
        return forces

    def _pressure(self, direction: np.ndarray) -> np.ndarray:
        """Return the pressure of a unit force, by Newton's method on the area of contact."""
        cosines = self._mirrors @ direction
        is_along = cosines > np.cos(_IN_PLANE)
        if (~is_along & (cosines > _IN_PLANE)).any():
            raise ValueError(
                "a plane of symmetry cuts the loaded half of the bore, so the force must lie in it"
            )
        direction = self._mirrors[is_along.argmax()] if is_along.any() else direction
        axes = np.array([direction, direction[::-1] * [-1, 1]])
        modes = self._pushes @ axes[: 1 if is_along.any() else 2].T
        modes = np.hstack([modes, modes * self._levels[:, None]])
        wanted, pressure = np.eye(modes.shape[1])[0], modes[:, 0].clip(0)
        for _ in range(_MOST_STEPS):
            weighted = modes.T * (self.surface.weights * (pressure > 0))
            pressure = (modes @ np.linalg.lstsq(weighted @ modes, wanted)[0]).clip(0)
            if np.abs((self.surface.weights * pressure) @ modes - wanted).max() < 1e-10:
                return pressure
        raise ValueError(
            "no pressure on this part of a bore adds up to a force in that direction; name the "
            "whole bore, or hold its cut as a plane of symmetry"
        )

    def _radial(self, arms: np.ndarray, inward: np.ndarray) -> np.ndarray:
        """Return the unit vectors along ``arms`` across the axis that point into the body."""
        signs = np.where(np.vecdot(arms, inward @ self._across) < 0, -1, 1)
        return arms * (signs / np.linalg.norm(arms, axis=1).clip(1e-300))[:, None]

    def _cuts(self, pushes: np.ndarray) -> np.ndarray:
        """Return the nodes' ``pushes`` at the two ends of at most half a bore, or else none."""
        angles = np.arctan2(pushes[:, 1], pushes[:, 0])
        order = np.argsort(angles)
        gaps = np.diff(angles[order], append=angles.min() + 2 * np.pi)
        ends = pushes[order[[gaps.argmax(), (gaps.argmax() + 1) % len(order)]]]
        return ends if gaps.max() > np.pi - 0.1 else ends[:0]


def _axis_of_bore(
    points: np.ndarray, normals: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return its direction, two (3, 2) axes across it, and its place along those.

    It is the line nearest to those of all normals, if they miss it by the ``allowed`` angles.
    Coarse facets miss it by more, and then it is that of a cylinder through the points.
    """
    spreads, axes = np.linalg.eigh(normals.T @ normals)
    tangents = np.cross(axes[:, 0], normals)
    centre = np.linalg.lstsq(tangents @ axes[:, 1:], np.vecdot(tangents, points))[0]

    def is_round(across: np.ndarray, centre: np.ndarray, angles: ArrayLike) -> bool:
        arms = points @ across - centre
        along = np.abs(np.vecdot(arms, normals @ across))
        return bool((along >= np.cos(angles) * np.linalg.norm(arms, axis=1)).all())

    if spreads[1] >= 1e-3 * spreads[2]:
        if is_round(axes[:, 1:], centre, allowed):
            return axes[:, 0], axes[:, 1:], centre
        if cylinder := fitted_cylinder(points, axes[:, 0]):
            across = np.linalg.svd(cylinder[0][None])[2][1:].T
            if is_round(across, cylinder[1] @ across, _COARSEST):
                return cylinder[0], across, cylinder[1] @ across
    raise ValueError(
        "a bearing load needs a round bore, or several on one axis, and no other faces; give each "
        "hole a load of its own"
    )
