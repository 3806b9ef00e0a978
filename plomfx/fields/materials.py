"""Kelvin stiffness matrices from engineering constants. The main axis of each class is x1.

ν_ij is −ε_jj / ε_ii under a stress σ_ii, so the compliance has S_ij = −ν_ij / E_i.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plomfx.fields.kelvin import from_voigt

Triple = Sequence[float]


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
            raise ValueError(
                f"need young > 0 and -1 < poisson < 0.5, not {young} and {poisson}"
                + "; for an incompressible material take 0.4999" * (poisson == 0.5)
            )
        bulk, shear = young / (3 * (1 - 2 * poisson)), young / (2 * (1 + poisson))
    elif bulk is None or shear is None or young is not None or poisson is not None:
        raise ValueError("give either bulk and shear, or young and poisson")
    if not (0 < bulk < np.inf and 0 < shear < np.inf):
        raise ValueError(f"bulk and shear must be positive, not {bulk} and {shear}")
    spherical = np.zeros((6, 6))
    spherical[:3, :3] = 1 / 3
    return 3 * bulk * spherical + 2 * shear * (np.eye(6) - spherical)


def cubic(*, young: float, poisson: float, shear: float) -> np.ndarray:
    """Return the stiffness from E, ν and G along the cube's axes."""
    return orthotropic(young=[young] * 3, poisson=[poisson] * 3, shear=[shear] * 3)


def transversely_isotropic(
    *,
    young_axial: float,
    young_transverse: float,
    shear_axial: float,
    poisson_axial: float,
    poisson_transverse: float,
) -> np.ndarray:
    """Return the stiffness of a material that is isotropic about x1: E1, E2, G12, ν12 and ν23."""
    constants = young_axial, young_transverse, shear_axial, poisson_axial, poisson_transverse
    return _stiffness(_axial_compliance(*constants))


def trigonal(
    *,
    young_axial: float,
    young_transverse: float,
    shear_axial: float,
    poisson_axial: float,
    poisson_transverse: float,
    coupling: float,
    second_coupling: float = 0.0,
) -> np.ndarray:
    """As :func:`transversely_isotropic`, with a threefold axis.

    Under a stress σ22, ``coupling`` is γ12 / ε22, and ``second_coupling`` is γ13 / ε22. The second
    makes the class "trigonal_7".
    """
    constants = young_axial, young_transverse, shear_axial, poisson_axial, poisson_transverse
    compliance, couplings = _axial_compliance(*constants), np.zeros((6, 6))
    couplings[1:4, 5] = coupling, -coupling, 2 * second_coupling
    couplings[1:4, 4] = second_coupling, -second_coupling, -2 * coupling
    return _stiffness(compliance + (couplings + couplings.T) / young_transverse)


def tetragonal(
    *,
    young_axial: float,
    young_transverse: float,
    shear_axial: float,
    shear_transverse: float,
    poisson_axial: float,
    poisson_transverse: float,
    coupling: float = 0.0,
) -> np.ndarray:
    """As :func:`transversely_isotropic`, with a fourfold axis and a free G23.

    ``coupling`` is γ23 / ε22 under a stress σ22, and makes the class "tetragonal_7".
    """
    return monoclinic(
        young=[young_axial, young_transverse, young_transverse],
        poisson=[poisson_transverse, poisson_axial, poisson_axial],
        shear=[shear_transverse, shear_axial, shear_axial],
        coupling=[0, coupling, -coupling],
    )


def orthotropic(*, young: Triple, poisson: Triple, shear: Triple) -> np.ndarray:
    """Return the stiffness from (E1, E2, E3), (ν23, ν13, ν12) and (G23, G13, G12)."""
    return _stiffness(_compliance(young, poisson, shear))


def monoclinic(
    *, young: Triple, poisson: Triple, shear: Triple, coupling: Triple, shear_coupling: float = 0.0
) -> np.ndarray:
    """As :func:`orthotropic`, with only the mirror normal to x1.

    ``coupling`` is γ23 / ε_ii under each σ_ii, and ``shear_coupling`` is γ12 / γ13 under σ13.
    """
    compliance = _compliance(young, poisson, shear)
    compliance[:3, 3] = compliance[3, :3] = _triple(coupling, "coupling") / young
    compliance[4, 5] = compliance[5, 4] = shear_coupling / shear[1]
    return _stiffness(compliance)


def anisotropic(voigt: ArrayLike) -> np.ndarray:
    """Return the stiffness from a 6 × 6 Voigt matrix, as ``from_voigt`` does, if it is stable."""
    matrix = np.array(voigt, dtype=float)
    if matrix.shape != (6, 6) or not np.isfinite(matrix).all():
        raise ValueError("a stiffness must have 6 rows of 6 finite numbers")
    for i in np.flatnonzero(np.diag(matrix) <= 0):
        raise ValueError(f"C{i + 1}{i + 1} of the stiffness must be positive: {matrix[i, i]:g}")
    for i, j in np.argwhere(np.abs(matrix - matrix.T) > 1e-6 * np.abs(matrix).max()):
        raise ValueError(
            f"the stiffness must be symmetric, but C{i + 1}{j + 1} is {matrix[i, j]:g} and "
            f"C{j + 1}{i + 1} is {matrix[j, i]:g}"
        )
    _check_stable(matrix, "the stiffness's entries off the diagonal")
    return from_voigt(matrix)


def _axial_compliance(e1: float, e2: float, g12: float, nu12: float, nu23: float) -> np.ndarray:
    if e1 > 0 and e2 > 0:
        _check_poisson(0, 1, nu12, [e1, e2])
    if e1 > 0 and not -1 < nu23 < (highest := 1 - 2 * nu12**2 * e2 / e1):
        raise ValueError(
            "with these constants the transverse Poisson's ratio, ν23 = E2 / (2 G23) − 1, must "
            f"lie between -1 and {highest:.4g}: {nu23:.4g}"
        )
    return _compliance([e1, e2, e2], [nu23, nu12, nu12], [e2 / (2 + 2 * nu23), g12, g12])


def _compliance(young: Triple, poisson: Triple, shear: Triple) -> np.ndarray:
    """Return the Voigt compliance of an orthotropic material."""
    moduli = np.concatenate([_triple(young, "young"), _triple(shear, "shear")])
    if not (moduli > 0).all():
        raise ValueError(f"Young's and shear moduli must be positive: {moduli.tolist()}")
    compliance, (i, j) = np.diag(1 / moduli), ([1, 0, 0], [2, 2, 1])
    for one, other, ratio in zip(i, j, _triple(poisson, "poisson"), strict=True):
        _check_poisson(one, other, ratio, moduli)
    compliance[i, j] = compliance[j, i] = -_triple(poisson, "poisson") / moduli[i]
    return compliance


def _check_poisson(i: int, j: int, ratio: float, young: Any) -> None:
    if not abs(ratio) < (most := np.sqrt(young[i] / young[j])):
        a, b = i + 1, j + 1
        raise ValueError(
            f"these constants make an unstable material: ν{a}{b} is {ratio:g}, and must be "
            f"smaller than √(E{a} / E{b}) = {most:.4g}. It is the contraction along {b} under a "
            f"stress along {a}; if you have ν{b}{a}, then ν{a}{b} = ν{b}{a} E{a} / E{b}"
        )


def _stiffness(compliance: np.ndarray) -> np.ndarray:
    _check_stable(compliance, "the Poisson's ratios and couplings")
    return from_voigt(np.linalg.inv(compliance))


def _check_stable(matrix: np.ndarray, off_diagonal: str) -> None:
    scales = np.diag(matrix) ** -0.5
    ratios = scales[:, None] * matrix * scales - np.eye(6)
    if not (least := np.linalg.eigvalsh(ratios)[0]) > -1 + 1e-12:
        raise ValueError(
            "these constants make an unstable material, in which some strain takes no work; "
            f"{off_diagonal} must be less than {-1 / least:.4g} times what they are"
        )


def _triple(values: Triple, name: str) -> np.ndarray:
    if np.shape(values) != (3,) or not np.isfinite(values).all():
        raise ValueError(f"{name} must be three finite numbers: {values!r}")
    return np.array(values, dtype=float)
