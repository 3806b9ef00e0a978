"""The local axes that an orientation states."""

import numpy as np
from scipy.spatial.transform import Rotation

from plomfx.fields import Cylindrical, Rotated, Spherical
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.schema.materials import Orientation


def local_axes(setting: Setting, given: Orientation, points: np.ndarray) -> np.ndarray:
    """Return the axes as rows: (3, 3) if they are constant, and otherwise (n, 3, 3)."""
    origin, axis = setting.numbers(given.origin or [0, 0]), setting.numbers(given.axis or [0, 0, 1])
    axes, points = np.eye(3), points @ np.eye(3)[: points.shape[1]]
    if given.frame != "global":
        frame = (
            Cylindrical(1, origin, axis) if given.frame == "cylindrical" else Spherical(1, origin)
        )
        axes = frame.axes(points)
    if given.first:
        first = setting.numbers(given.first if given.second else given.first[:2])
        axes = Rotated(first, given.second and setting.numbers(given.second)).axes(points) @ axes
    turn = np.eye(3)[given.about - 1] * np.radians(setting.number(given.degrees))
    return Rotation.from_rotvec(turn).as_matrix().T @ axes
