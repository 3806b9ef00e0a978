"""Kelvin notation: symmetric tensors as 6-vectors in the order 11 22 33 23 13 12.

Shear entries carry a factor √2 for stress and strain alike, so norms and eigenvalues are the
tensors' own. A *packed* stiffness is the upper triangle of the 6 × 6 matrix, row by row.
"""

import numpy as np
from numpy.typing import ArrayLike

COMPONENTS = ("11", "22", "33", "23", "13", "12")
#: The two tensor indices of each component.
FIRST, SECOND = np.array([[0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]])
WEIGHTS = np.array([1, 1, 1, np.sqrt(2), np.sqrt(2), np.sqrt(2)])
#: The (6, 3, 3) tensors of the unit Kelvin vectors.
UNIT_TENSORS = np.zeros((6, 3, 3))
UNIT_TENSORS[range(6), FIRST, SECOND] = UNIT_TENSORS[range(6), SECOND, FIRST] = 1 / WEIGHTS


def _packed_index(size: int) -> np.ndarray:
    index, (rows, columns) = np.zeros((size, size), dtype=np.int64), np.triu_indices(size)
    index[rows, columns] = index[columns, rows] = np.arange(len(rows))
    return index


PACKED_SIZE = 21
#: The place of each matrix entry in a packed stiffness.
PACKED_INDEX = _packed_index(6)

#: The von Mises stress of a Kelvin stress s is ‖VON_MISES @ s‖.
VON_MISES = np.sqrt(1.5) * (np.eye(6) - np.outer(WEIGHTS == 1, WEIGHTS == 1) / 3)


def pack(matrices: np.ndarray) -> np.ndarray:
    """Return the upper triangles of (..., n, n) symmetric matrices, row by row."""
    return matrices[..., *np.triu_indices(matrices.shape[-1])]


def unpack(packed: np.ndarray) -> np.ndarray:
    """Return the (..., n, n) symmetric matrices with these upper triangles."""
    return packed.take(_packed_index(int(np.sqrt(2 * packed.shape[-1]))), axis=-1)


def stress_components(stress: np.ndarray) -> np.ndarray:
    """Return the tensor components σ11 σ22 σ33 σ23 σ13 σ12 of (..., 6) Kelvin stresses."""
    return stress / WEIGHTS


def von_mises(stress: np.ndarray) -> np.ndarray:
    """Return the von Mises stress of (..., 6) Kelvin stresses."""
    return np.linalg.norm(stress @ VON_MISES, axis=-1)


def principal_values(tensors: np.ndarray) -> np.ndarray:
    """Return the (..., 3) eigenvalues of (..., 6) Kelvin tensors, the largest first.

    They are p + 2 r cos(θ − 2πk/3), with the mean p and the deviator s's r² = s : s / 6 and
    cos 3θ = det s / (2 r³).
    """
    mean = tensors[..., :3].mean(axis=-1, keepdims=True)
    deviator = tensors - mean * (WEIGHTS == 1)
    radius = np.linalg.norm(deviator, axis=-1, keepdims=True) / np.sqrt(6)
    a, b, c, d, e, f = np.moveaxis(deviator / np.where(radius > 0, radius, 1) / WEIGHTS, -1, 0)
    determinant = a * b * c + 2 * d * e * f - a * d * d - b * e * e - c * f * f
    angle = np.arccos(np.clip(determinant / 2, -1, 1))[..., None] / 3
    return mean + 2 * radius * np.cos(angle - 2 * np.pi / 3 * np.arange(3))


def to_voigt(stiffness: ArrayLike) -> np.ndarray:
    """Return the tensor components C_ijkl of (..., 6, 6) Kelvin stiffnesses, in the same order.

    That is the Voigt matrix, which acts on strains with engineering shears.
    """
    return np.asarray(stiffness) / np.outer(WEIGHTS, WEIGHTS)


def from_voigt(stiffness: ArrayLike) -> np.ndarray:
    """Return the Kelvin form of (..., 6, 6) Voigt stiffnesses in the order 11 22 33 23 13 12."""
    return np.asarray(stiffness) * np.outer(WEIGHTS, WEIGHTS)


def rotation(axes: np.ndarray) -> np.ndarray:
    """Return the (..., 6, 6) map of Kelvin vectors into the local ``axes``, given as rows."""
    i, j, k, m = FIRST[:, None], SECOND[:, None], FIRST, SECOND
    products = axes[..., i, k] * axes[..., j, m] + axes[..., i, m] * axes[..., j, k]
    return products * np.outer(WEIGHTS, WEIGHTS) / 2


def rotate(stiffness: ArrayLike, matrix: ArrayLike) -> np.ndarray:
    """Return the stiffness of the material once it is turned by a (3, 3) rotation ``matrix``."""
    matrix = np.asarray(matrix, dtype=float)
    if matrix.shape[-2:] != (3, 3) or not np.allclose(matrix @ matrix.mT, np.eye(3), atol=1e-6):
        raise ValueError("a rotation must be an orthogonal 3 × 3 matrix")
    turn = rotation(matrix)
    return turn @ np.asarray(stiffness) @ turn.mT
