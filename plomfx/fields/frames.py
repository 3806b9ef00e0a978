"""Material frames. A field's mean, bounds, symmetry and correlation lengths refer to its frame."""

import abc
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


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
    two components, it is a quarter turn further in their plane. The axes are then turned by
    ``degrees`` about their own axis number ``about``, by the right-hand rule.
    """

    length_axes: tuple[int, ...] = (0, 1, 2)

    def __init__(
        self,
        first: ArrayLike = (1, 0),
        second: ArrayLike | None = None,
        *,
        degrees: float = 0.0,
        about: int = 3,
    ) -> None:
        x1 = _direction(first, "first")
        if second is None and np.shape(first) == (2,):
            second = -x1[1], x1[0]
        towards = np.eye(3)[np.abs(x1).argmin()] if second is None else _direction(second, "second")
        if np.linalg.norm(x3 := np.cross(x1, towards)) < 1e-8:
            raise ValueError("the first and the second axis must not be parallel")
        x3 /= np.linalg.norm(x3)
        self._axes = np.array([x1, np.cross(x3, x1), x3])
        if about not in (1, 2, 3) or not np.isfinite(degrees):
            raise ValueError(f"a turn is by finite degrees about 1, 2 or 3: {degrees} and {about}")
        cosine, sine, others = (
            special.cosdg(degrees),
            special.sindg(degrees),
            [about % 3, (about + 1) % 3],
        )
        self._axes[others] = np.array([[cosine, sine], [-sine, cosine]]) @ self._axes[others]

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        return np.einsum("pj,ij->pi", points, self._axes)

    def axes(self, points: np.ndarray) -> np.ndarray:
        return self._axes


class CurvedFrame(abc.ABC):
    """Axes that turn from point to point.

    Args:
        radius: Where the correlation lengths across the radius hold. Without it the field has one
            length, in all directions and everywhere.
        material: The axes of the mean and of its class, by their components in this frame, such
            as those of a helical winding. The correlation lengths stay along the frame's own.
    """

    length_axes: tuple[int, ...]

    def __init__(self, radius: float | None, material: Rotated | None) -> None:
        if radius is None:
            self.length_axes = 0, 0, 0
        elif not 0 < radius < np.inf:
            raise ValueError(f"radius must be positive: {radius}")
        self.radius, self.material = radius, material

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        return points if self.radius is None else self._unrolled(points, self.radius)

    def axes(self, points: np.ndarray) -> np.ndarray:
        own = self._own_axes(points)
        return own if self.material is None else self.material.axes(points) @ own

    @abc.abstractmethod
    def _unrolled(self, points: np.ndarray, radius: float) -> np.ndarray: ...

    @abc.abstractmethod
    def _own_axes(self, points: np.ndarray) -> np.ndarray: ...


class Cylindrical(CurvedFrame):
    """The axes (radial, hoop, axial) about the line through ``origin`` along ``axis``.

    The hoop correlation length holds at ``radius``, and grows in proportion to the distance from
    the line. It is measured along chords, so the field closes on itself without a seam.
    """

    length_axes: tuple[int, ...] = (0, 1, 1, 2)

    def __init__(
        self,
        radius: float | None = None,
        origin: ArrayLike = (0, 0, 0),
        axis: ArrayLike = (0, 0, 1),
        *,
        material: Rotated | None = None,
    ) -> None:
        super().__init__(radius, material)
        self.origin = _vector(origin, "origin")
        self.axis, self._across, _ = Rotated(_direction(axis, "axis")).axes(self.origin)

    def _unrolled(self, points: np.ndarray, radius: float) -> np.ndarray:
        distance, radial, height = self._split(points)
        plane = np.array([self._across, np.cross(self.axis, self._across)])
        return np.column_stack([distance, radius * np.einsum("pj,ij->pi", radial, plane), height])

    def _own_axes(self, points: np.ndarray) -> np.ndarray:
        radial = self._split(points)[1]
        axial = np.broadcast_to(self.axis, radial.shape)
        return np.stack([radial, np.cross(axial, radial), axial], axis=1)

    def _split(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        height = ((points - self.origin) * self.axis).sum(axis=1)
        across = np.cross(np.cross(self.axis, points - self.origin), self.axis)
        return *_polar(across, self._across), height


class Spherical(CurvedFrame):
    """The axes (radial, polar, azimuthal) about ``centre``, with the poles along x3.

    The two angular correlation lengths must be equal. They hold at ``radius``, and are measured
    along chords, so the germs have neither seam nor poles.
    """

    length_axes: tuple[int, ...] = (0, 1, 1, 1)

    def __init__(
        self,
        radius: float | None = None,
        centre: ArrayLike = (0, 0, 0),
        *,
        material: Rotated | None = None,
    ) -> None:
        super().__init__(radius, material)
        self.centre = _vector(centre, "centre")

    def _unrolled(self, points: np.ndarray, radius: float) -> np.ndarray:
        distance, radial = _polar(points - self.centre, np.eye(3)[0])
        return np.column_stack([distance, radius * radial])

    def _own_axes(self, points: np.ndarray) -> np.ndarray:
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
