"""Tractions that have a given resultant: a force and a moment, or the load of a pin on its bore.

A plane body has the same vectors as a solid here, with its moments along x3.
"""

import numpy as np
from numpy.typing import ArrayLike

from plomfx.fem.normals import MOST_UNCERTAINTY, surface_normals
from plomfx.fem.patches import Patch
from plomfx.fem.supports import Supports

#: A bore's normals may miss its axis by this angle, as those of a drafted hole do.
_OUT_OF_ROUND = 0.06
#: A direction lies in a plane of symmetry within this angle.
_IN_PLANE = 0.02
_MOST_STEPS = 60


def resultant_forces(
    patch: Patch, force: ArrayLike = 0.0, moment: ArrayLike = 0.0, at: ArrayLike | None = None
) -> np.ndarray:
    """Return the (nodes, dimension) forces of a ``force`` and a ``moment`` on a patch.

    The traction is a + b × r, where r runs from the patch's centroid. So it is uniform for a
    force, and that of beam theory for bending, and for the torsion of a round section.

    Args:
        moment: Its three components, also in a plane. By default there is none.
        at: Where the force acts. By default that is the centroid.
    """
    size, weights = patch.mesh.dimension, patch.weights
    force, moment = np.full(size, force, dtype=float), np.full(3, moment, dtype=float)
    levers = 0.0
    if at is not None:
        lever = np.asarray(at) - patch.centroid
        moment = moment + np.cross(_in_space(lever), _in_space(force))
        levers = (np.abs(lever).max() + np.ptp(patch.points, axis=0).max()) * np.abs(force).max()
    if not moment.any():
        return patch.forces(force / weights.sum())
    arms = _in_space(patch.points - patch.centroid)
    second_moments = (weights * arms.T) @ arms
    inertia = np.trace(second_moments) * np.eye(3) - second_moments
    twist = np.linalg.lstsq(inertia, moment, rcond=1e-10)[0]
    if np.abs(inertia @ twist - moment).max() > 1e-5 * max(np.abs(moment).max(), levers):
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
        points = _in_space(surface.coordinates[normals.nodes] - surface.centroid)
        inward = -_in_space(normals.vectors)
        spreads, axes = np.linalg.eigh(inward.T @ inward)
        #: The unit vector along the axis, and two across it.
        self.axis, self._across = axes[:, 0], axes[:, 1:]
        # The centre is the point nearest to all normals' lines.
        tangents = np.cross(self.axis, inward)
        centre = np.linalg.lstsq(tangents @ self._across, np.vecdot(tangents, points))[0]
        #: The point of the axis that is level with the centroid.
        self.centre = _in_space(surface.centroid) + self._across @ centre
        pushes = self._radial(points @ self._across - centre, inward)
        misses = np.linalg.norm(pushes @ self._across.T - inward, axis=1)
        allowed = _OUT_OF_ROUND + normals.uncertainties.clip(max=MOST_UNCERTAINTY)
        if spreads[1] < 1e-3 * spreads[2] or (misses > allowed).any():
            raise ValueError(
                "a bearing load needs a round bore, or several on one axis, and no other faces; "
                "give each hole a load of its own"
            )
        arms = _in_space(surface.points) - self.centre
        self._pushes = self._radial(arms @ self._across, -_in_space(surface.normals))
        self._levels = arms @ self.axis / np.linalg.norm(arms, axis=1).max()
        #: The direction of the pressure at each cut that is a plane of symmetry.
        self._mirrors = np.zeros((0, 2))
        if supports is not None:
            size = surface.mesh.dimension
            is_guided = supports.held_shares(normals.nodes, tangents[:, :size]) > 0.9
            is_guided &= supports.held_shares(normals.nodes, inward[:, :size]) < 0.1
            guided = pushes[is_guided]
            cuts = [x for x in self._cuts(pushes) if (guided @ x > np.cos(_IN_PLANE)).any()]
            self._mirrors = np.reshape(cuts, (-1, 2))

    def forces(self, force: ArrayLike) -> np.ndarray:
        """Return the (nodes, dimension) forces. All of the bore takes the axial part."""
        size, force = self.surface.mesh.dimension, _in_space(np.asarray(force, dtype=float))
        at = None if len(self._mirrors) else self.centre[:size]
        forces = resultant_forces(self.surface, (force @ self.axis * self.axis)[:size], at=at)
        across = force @ self._across
        if (length := np.linalg.norm(across)) > 1e-6 * np.linalg.norm(force):
            tractions = length * self._pressure(across / length)[:, None] * self._pushes
            forces += self.surface.forces(tractions @ self._across.T[:, :size])
        return forces

    def _pressure(self, direction: np.ndarray) -> np.ndarray:
        """Return the pressure of a unit force, by Newton's method on the area of contact."""
        cosines, axes = self._mirrors @ direction, np.array([direction, direction[::-1] * [-1, 1]])
        is_along = cosines > np.cos(_IN_PLANE)
        if (~is_along & (cosines > _IN_PLANE)).any():
            raise ValueError(
                "a plane of symmetry cuts the loaded half of the bore, so the force must lie in it"
            )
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


def _in_space(vectors: np.ndarray) -> np.ndarray:
    return np.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, 3 - vectors.shape[-1])])
