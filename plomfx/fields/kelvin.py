"""Kelvin notation: symmetric tensors as 6-vectors in the order 11 22 33 23 13 12.

Shear entries carry a factor √2 for stress and strain alike, so norms and eigenvalues are the
tensors' own. A *packed* stiffness is the upper triangle of the 6 × 6 matrix, row by row.
"""

import numpy as np

COMPONENTS = ("11", "22", "33", "23", "13", "12")
WEIGHTS = np.array([1, 1, 1, np.sqrt(2), np.sqrt(2), np.sqrt(2)])

PACKED_SIZE = 21
PACKED_ROWS, PACKED_COLUMNS = np.triu_indices(6)
#: The place of each matrix entry in a packed stiffness.
PACKED_INDEX = np.zeros((6, 6), dtype=np.int64)
PACKED_INDEX[PACKED_ROWS, PACKED_COLUMNS] = np.arange(PACKED_SIZE)
PACKED_INDEX[PACKED_COLUMNS, PACKED_ROWS] = np.arange(PACKED_SIZE)

#: The von Mises stress of a Kelvin stress s is ‖VON_MISES @ s‖.
VON_MISES = np.sqrt(1.5) * (np.eye(6) - np.outer(WEIGHTS == 1, WEIGHTS == 1) / 3)


def pack(stiffness: np.ndarray) -> np.ndarray:
    """Turn (..., 6, 6) symmetric matrices into (..., 21)."""
    return stiffness[..., PACKED_ROWS, PACKED_COLUMNS]


def unpack(packed: np.ndarray) -> np.ndarray:
    """Turn (..., 21) into (..., 6, 6) symmetric matrices."""
    return packed[..., PACKED_INDEX]


def stress_components(stress: np.ndarray) -> np.ndarray:
    """Return the tensor components σ11 σ22 σ33 σ23 σ13 σ12 of (..., 6) Kelvin stresses."""
    return stress / WEIGHTS


def von_mises(stress: np.ndarray) -> np.ndarray:
    """Return the von Mises stress of (..., 6) Kelvin stresses."""
    return np.linalg.norm(stress @ VON_MISES, axis=-1)
