"""Kelvin notation in UFL: 11 22 33 23 13 12 in three dimensions, and 11 22 12 in two."""

from typing import Any

import ufl

from plomfx.fields import kelvin

_IN_PLANE, _OUT_OF_PLANE = (0, 1, 5), (2, 3, 4)


def strain(displacement: Any) -> Any:
    """Return the small strain of a displacement, as the Kelvin vector that a stiffness acts on."""
    return kelvin_vector(ufl.grad(displacement))


def kelvin_vector(tensor: Any) -> Any:
    """Return the Kelvin vector of a 3 × 3 or 2 × 2 tensor's symmetric part."""
    if tensor.ufl_shape not in ((2, 2), (3, 3)):
        raise ValueError(f"a strain or a stress is 3 × 3 or 2 × 2, not {tensor.ufl_shape}")
    terms = zip(kelvin.WEIGHTS.tolist(), kelvin.FIRST.tolist(), kelvin.SECOND.tolist(), strict=True)
    symmetric = ufl.sym(tensor)
    return ufl.as_vector([w * symmetric[i, j] for w, i, j in terms if j < tensor.ufl_shape[0]])


def plane_strain(stiffness: Any) -> Any:
    """Return the 3 × 3 stiffness in the x1 x2 plane, where ε33, ε23 and ε13 are zero."""
    return _block(stiffness, _IN_PLANE, _IN_PLANE)


def plane_stress(stiffness: Any) -> Any:
    """Return the 3 × 3 stiffness in the x1 x2 plane, where σ33, σ23 and σ13 are zero."""
    coupling = _block(stiffness, _IN_PLANE, _OUT_OF_PLANE)
    across = _block(stiffness, _OUT_OF_PLANE, _OUT_OF_PLANE)
    return plane_strain(stiffness) - coupling * ufl.inv(across) * coupling.T


def _block(stiffness: Any, rows: tuple[int, ...], columns: tuple[int, ...]) -> Any:
    stiffness = ufl.as_tensor(stiffness)
    if stiffness.ufl_shape != (6, 6):
        raise ValueError(f"a stiffness is a 6 × 6 Kelvin matrix, not {stiffness.ufl_shape}")
    return ufl.as_matrix([[stiffness[i, j] for j in columns] for i in rows])
