"""Material frames. A field's mean, bounds, symmetry and correlation lengths refer to its frame."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike


class Frame(Protocol):
    #: For each of ``coordinates``, the local axis whose correlation length applies.
    length_axes: tuple[int, ...]

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        """Return the coordinates in which the germs are homogeneous."""

    def axes(self, points: np.ndarray) -> np.ndarray:
        """Return the local axes as rows: (3, 3) if they are constant, and otherwise (n, 3, 3)."""


class Rotated:
    """Constant axes: the local x1 lies along ``first``, and x2 towards ``second``.

    By default ``second`` is the global axis that is furthest from ``first``. Where ``first`` has
    two components, it is a quarter turn further in their plane.
    """

    length_axes: tuple[int, ...] = (0, 1, 2)

    def __init__(self, first: ArrayLike, second: ArrayLike | None = None) -> None:
        x1 = _direction(first, "first")
        if second is None and np.shape(first) == (2,):
            second = -x1[1], x1[0]
        towards = np.eye(3)[np.abs(x1).argmin()] if second is None else _direction(second, "second")
        if np.linalg.norm(x3 := np.cross(x1, towards)) < 1e-8:
            raise ValueError("the first and the second axis must not be parallel")
        x3 /= np.linalg.norm(x3)
        self._axes = np.array([x1, np.cross(x3, x1), x3])

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        return np.einsum("pj,ij->pi", points, self._axes)

    def axes(self, points: np.ndarray) -> np.ndarray:
        return self._axes


class Cylindrical:
    """The axes (radial, hoop, axial) about the line through ``origin`` along ``axis``.

    The hoop correlation length holds at ``radius``, and grows in proportion to the distance from
    the line. It is measured along chords, so the field closes on itself without a seam.
    """

    length_axes: tuple[int, ...] = (0, 1, 1, 2)

    def __init__(
        self, radius: float, origin: ArrayLike = (0, 0, 0), axis: ArrayLike = (0, 0, 1)
    ) -> None:
        self.radius, self.origin = _radius(radius), _vector(origin, "origin")
        self.axis, self._across, _ = Rotated(_direction(axis, "axis")).axes(self.origin)

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        distance, radial, height = self._split(points)
        plane = np.array([self._across, np.cross(self.axis, self._across)])
        return np.column_stack(
            [distance, self.radius * np.einsum("pj,ij->pi", radial, plane), height]
        )

    def axes(self, points: np.ndarray) -> np.ndarray:
        radial = self._split(points)[1]
        axial = np.broadcast_to(self.axis, radial.shape)
        return np.stack([radial, np.cross(axial, radial), axial], axis=1)

    def _split(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        height = ((points - self.origin) * self.axis).sum(axis=1)
        across = np.cross(np.cross(self.axis, points - self.origin), self.axis)
        return *_polar(across, self._across), height


class Spherical:
    """The axes (radial, polar, azimuthal) about ``centre``, with the poles along x3.

    The two angular correlation lengths must be equal. They hold at ``radius``, and are measured
    along chords, so the germs have neither seam nor poles.
    """

    length_axes: tuple[int, ...] = (0, 1, 1, 1)

    def __init__(self, radius: float, centre: ArrayLike = (0, 0, 0)) -> None:
        self.radius, self.centre = _radius(radius), _vector(centre, "centre")

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        distance, radial = _polar(points - self.centre, np.eye(3)[0])
        return np.column_stack([distance, self.radius * radial])

    def axes(self, points: np.ndarray) -> np.ndarray:
        radial = _polar(points - self.centre, np.eye(3)[0])[1]
        azimuthal = _polar(np.cross([0, 0, 1], radial), np.eye(3)[1])[1]
        return np.stack([radial, np.cross(azimuthal, radial), azimuthal], axis=1)


def plane_axes(axes: np.ndarray) -> np.ndarray:
    """Return the (..., 2, 2) local axes in the x1 x2 plane: the first, and the one across it."""
    if np.abs(axes[..., 0, 2]).max(initial=0) > 1e-9:
        raise ValueError("the first axis of a 2 × 2 field's frame must lie in the x1 x2 plane")
    first = axes[..., 0, :2]
    across = first[..., ::-1] * [-1, 1]
    is_clockwise = (across * axes[..., 1, :2]).sum(axis=-1, keepdims=True) < -1e-9
    return np.stack([first, np.where(is_clockwise, -across, across)], axis=-2)


def _polar(vectors: np.ndarray, at_zero: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return lengths and unit vectors."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    units = np.divide(vectors, lengths, out=np.tile(at_zero, (len(vectors), 1)), where=lengths > 0)
    return lengths[:, 0], units


def _vector(value: ArrayLike, name: str) -> np.ndarray:
    vector = np.array(value, dtype=float)
    if vector.shape not in ((2,), (3,)) or not np.isfinite(vector).all():
        raise ValueError(f"{name} must be three finite numbers, or two in a plane: {value!r}")
    return np.pad(vector, (0, 3 - len(vector)))


def _direction(value: ArrayLike, name: str) -> np.ndarray:
    if not (vector := _vector(value, name)).any():
        raise ValueError(f"{name} must be a direction, not zero")
    return vector / np.linalg.norm(vector)


def _radius(value: float) -> float:
    if not 0 < value < np.inf:
        raise ValueError(f"radius must be positive: {value}")
    return float(value)
