"""What the realizations of all fields share: each value follows from the germs at its point."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class Realization:
    """A function of position, the same on any mesh.

    Its field has the ``shape`` of one value, a ``write`` that maps germs to values, and tells
    whether that map ``is_homogeneous``.
    """

    field: Any
    #: The realization of the field's germs.
    germs: Any

    def __call__(self, points: ArrayLike) -> np.ndarray:
        """Return the n values at (n, 3) or (n, 2) ``points``, in the global axes."""
        points, shape = check_points(points), self.field.shape
        values = np.empty((len(points), math.prod(shape)))
        self.fill(points, values, np.arange(len(points)))
        return values.reshape(-1, *shape)

    def fill(self, points: np.ndarray, out: np.ndarray, rows: np.ndarray) -> None:
        """Write the value at ``points[i]`` to ``out[rows[i]]``: flat, or a matrix's upper half."""
        for some, germs in self.germs.chunks(points):
            self.field.write(germs, points[some], out, rows[some].astype(np.int64))

    @property
    def suits_grids(self) -> bool:
        """Whether ``fill_grid`` can be used: the field has an extent, and a constant mean."""
        return self.germs.field.extent is not None and self.field.is_homogeneous

    def fill_grid(self, axes: Sequence[np.ndarray], out: np.ndarray, rows: np.ndarray) -> None:
        """As ``fill``, but far faster, for point (i, j, k) of a tensor grid. Row −1 is skipped."""
        for germs, plane_rows in zip(self.germs.on_grid(axes), rows, strict=True):
            self.field.write(germs, np.zeros((1, 3)), out, plane_rows.ravel())


def check_points(points: ArrayLike) -> np.ndarray:
    """Return (n, 3) points. Those with two coordinates lie in the plane x3 = 0."""
    points = np.asarray(points, dtype=float)
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise ValueError(f"points must have shape (n, 3) or (n, 2), not {points.shape}")
    if not (np.isfinite(points.min(initial=0)) and np.isfinite(points.max(initial=0))):
        raise ValueError("points must have finite coordinates")
    return points if points.shape[1] == 3 else np.pad(points, [(0, 0), (0, 1)])


def write_rows(values: np.ndarray, out: np.ndarray, rows: np.ndarray) -> None:
    """Write ``values[i]``, or the one value that there is, to ``out[rows[i]]``. −1 is skipped."""
    out[rows[rows >= 0]] = values if values.ndim == 1 else values[: len(rows)][rows >= 0]
