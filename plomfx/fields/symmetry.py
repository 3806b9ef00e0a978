"""Symmetry classes, as sets of block-diagonal matrices (overview 5.8).

In a suitable orthonormal basis, a matrix of a class is made of small free blocks, some of them
repeated. Every class has x1 as its main axis: that of rotation, or the normal of a monoclinic
mirror. The trigonal class has its mirror normal to x3.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Block:
    """A free symmetric m × m matrix that is repeated, or a Hermitian one on two copies."""

    #: The basis vectors, with shape (copies, m, n).
    vectors: np.ndarray
    is_complex: bool = False

    @property
    def copies(self) -> int:
        return self.vectors.shape[0]

    @property
    def size(self) -> int:
        return self.vectors.shape[1]


def _classes() -> dict[int, dict[str, list[Block]]]:
    def free(*vectors: np.ndarray) -> Block:
        return Block(np.array([vectors]))

    def repeated(*vectors: np.ndarray) -> Block:
        return Block(np.array(vectors)[:, None])

    e11, e22, e33, e23, e13, e12 = np.eye(6)
    plane, split = (e22 + e33) / np.sqrt(2), (e22 - e33) / np.sqrt(2)
    volume, axial = (e11 + e22 + e33) / np.sqrt(3), (2 * e11 - e22 - e33) / np.sqrt(6)
    # These two pairs turn alike under a third of a turn about x1.
    threefold = np.array([[split, e12], [-e23, e13]])
    stretch, shears = free(e11, plane), repeated(e12, e13)
    tensors = {
        "isotropic": [free(volume), repeated(axial, split, e23, e13, e12)],
        "cubic": [free(volume), repeated(axial, split), repeated(e23, e13, e12)],
        "transversely_isotropic": [stretch, repeated(split, e23), shears],
        "trigonal": [stretch, Block(threefold)],
        "trigonal_7": [stretch, Block(threefold, is_complex=True)],
        "tetragonal": [stretch, free(split), free(e23), shears],
        "tetragonal_7": [stretch, free(split, e23), shears],
        "orthotropic": [free(e11, e22, e33), free(e23), free(e13), free(e12)],
        "monoclinic": [free(e11, e22, e33, e23), free(e13, e12)],
    }
    x1, x2, x3 = np.eye(3)
    vectors = {name: [free(x1), repeated(x2, x3)] for name in tensors} | {
        "isotropic": [repeated(x1, x2, x3)],
        "cubic": [repeated(x1, x2, x3)],
        "orthotropic": [free(x1), free(x2), free(x3)],
        "monoclinic": [free(x1), free(x2, x3)],
    }
    in_plane = {"isotropic": [repeated(*np.eye(2))], "orthotropic": [*map(free, np.eye(2))]}
    return {6: tensors, 3: vectors, 2: in_plane}


_CLASSES = _classes()
#: The names of the classes. Those that end in 7 are the forms with seven constants.
SYMMETRIES = tuple(_CLASSES[6])


def blocks(symmetry: str, size: int) -> list[Block]:
    """Return the blocks of a class of Kelvin matrices (6), of tensors (2 or 3), or others."""
    classes = _CLASSES.get(size, {"isotropic": [Block(np.eye(size)[:, None])]})
    if symmetry not in classes:
        raise ValueError(
            f"the symmetry of a {size} × {size} matrix is one of {', '.join(classes)}: {symmetry!r}"
        )
    return classes[symmetry]


def project(matrices: ArrayLike, symmetry: str) -> np.ndarray:
    """Return the nearest matrices of a class: P^sym of overview 5.3, for (..., n, n) matrices."""
    matrices = np.asarray(matrices, dtype=float)
    result = np.zeros_like(matrices)
    for block in blocks(symmetry, matrices.shape[-1]):
        basis = np.vstack(list(block.vectors))
        patterns = [np.eye(block.copies)] + [np.array([[0, 1], [-1, 0]])] * block.is_complex
        local = (basis @ matrices @ basis.T).reshape(
            *matrices.shape[:-2], block.copies, block.size, block.copies, block.size
        )
        for pattern in patterns:
            part = np.einsum("...aibj,ab->...ij", local, pattern) / block.copies
            result += basis.T @ np.kron(pattern, part) @ basis
    return result
