"""Kelvin stiffness matrices from engineering constants."""

import numpy as np


def isotropic(
    *,
    bulk: float | None = None,
    shear: float | None = None,
    young: float | None = None,
    poisson: float | None = None,
) -> np.ndarray:
    """Return the (6, 6) stiffness 3 κ J + 2 μ K, from ``bulk, shear`` or ``young, poisson``."""
    if bulk is None and shear is None and young is not None and poisson is not None:
        if not (young > 0 and -1 < poisson < 0.5):
            raise ValueError(f"need young > 0 and -1 < poisson < 0.5, not {young} and {poisson}")
        bulk, shear = young / (3 * (1 - 2 * poisson)), young / (2 * (1 + poisson))
    elif bulk is None or shear is None or young is not None or poisson is not None:
        raise ValueError("give either bulk and shear, or young and poisson")
    if not (bulk > 0 and shear > 0):
        raise ValueError(f"bulk and shear must be positive, not {bulk} and {shear}")
    spherical = np.zeros((6, 6))
    spherical[:3, :3] = 1 / 3
    return 3 * bulk * spherical + 2 * shear * (np.eye(6) - spherical)


def transversely_isotropic(
    *,
    young_axial: float,
    young_transverse: float,
    shear_axial: float,
    poisson_axial: float,
    poisson_transverse: float,
) -> np.ndarray:
    """Return the (6, 6) stiffness of a material that is isotropic about x1.

    The arguments are E1, E2, G12, ν12 and ν23, with the compliance S12 = −ν12 / E1.
    """
    if not (young_axial > 0 and young_transverse > 0 and shear_axial > 0):
        raise ValueError("young_axial, young_transverse and shear_axial must be positive")
    highest = 1 - 2 * poisson_axial**2 * young_transverse / young_axial
    if not -1 < poisson_transverse < highest:
        raise ValueError(
            f"with these constants poisson_transverse must lie between -1 and {highest:.4g}: "
            f"{poisson_transverse}"
        )
    stretch = [1 / young_axial, 1 / young_transverse, 1 / young_transverse]
    shear = [(1 + poisson_transverse) / young_transverse, 0.5 / shear_axial, 0.5 / shear_axial]
    compliance = np.diag(stretch + shear)
    compliance[0, 1:3] = compliance[1:3, 0] = -poisson_axial / young_axial
    compliance[1, 2] = compliance[2, 1] = -poisson_transverse / young_transverse
    return np.linalg.inv(compliance)
