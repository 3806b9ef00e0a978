"""The diffusion-maps basis (overview 7.20 and 7.21)."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from plomfx.surrogates import evenly_spaced

#: With more rows than this, the eigenvectors are computed on this many and extended (Nyström).
LANDMARKS = 1200
#: The ratio κ_{m+1} / κ_2 that marks the end of the basis.
JUMP = 0.1
_WIDTH_ROWS = 300


@dataclass(frozen=True)
class DiffusionMap:
    """The leading eigenpairs of the Markov matrix between the rows."""

    #: ε_DM.
    kernel_width: float
    #: κ_1 = 1 ≥ κ_2 ≥ ...
    eigenvalues: np.ndarray
    #: ψ, with shape (N, len(eigenvalues)). The first is constant.
    vectors: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, kernel_width: float, count: int) -> "DiffusionMap":
        """Compute the first ``count`` eigenpairs for the (N, ν) ``scores``."""
        landmarks = scores[evenly_spaced(len(scores), max(LANDMARKS, 2 * count))]
        squares = cdist(landmarks, landmarks, "sqeuclidean")
        matrix, scales = _symmetric_markov_matrix(squares, kernel_width)
        eigenvalues, vectors = linalg.eigh(matrix, overwrite_a=True, driver="evd")
        eigenvalues, vectors = (
            eigenvalues[::-1][:count],
            scales[:, None] * vectors[:, ::-1][:, :count],
        )
        if len(landmarks) < len(scores):
            squares = cdist(scores, landmarks, "sqeuclidean")
            squares -= squares.min(axis=1, keepdims=True)
            kernel = np.exp(squares / (-4 * kernel_width), out=squares)
            vectors = kernel @ vectors / kernel.sum(axis=1, keepdims=True)
        return cls(kernel_width, eigenvalues, vectors)


def jump_width(scores: np.ndarray, size: int) -> float:
    """Return the least ε_DM, to 15 %, at which the spectrum falls by ``JUMP`` after ``size``."""
    subset = scores[evenly_spaced(len(scores), max(_WIDTH_ROWS, 2 * size))]
    squares = cdist(subset, subset, "sqeuclidean")
    size = min(size, len(subset) - 1)
    low, high = 1e-4 * scores.shape[1], 1e3 * scores.shape[1]
    while high > 1.15 * low:
        middle = np.sqrt(low * high)
        eigenvalues = linalg.eigvalsh(_symmetric_markov_matrix(squares, middle)[0])[::-1]
        low, high = (low, middle) if eigenvalues[size] <= JUMP * eigenvalues[1] else (middle, high)
    return float(high)


def orthonormal_basis(scores: np.ndarray, diffusion: DiffusionMap, size: int) -> np.ndarray:
    """Return g, with shape (N, ``size``) and orthonormal columns, so that a = g in 7.23.

    The first ν + 1 diffusion vectors nearly span the constant and the data's own coordinates.
    Those take their place, so that the training set lies in the basis exactly.
    """
    rows, dimension = scores.shape
    columns = [np.ones((rows, 1)), scores, diffusion.vectors[:, dimension + 1 : size]]
    return np.linalg.qr(np.hstack(columns))[0]


def _symmetric_markov_matrix(squares: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Return b^-½ K b^-½, which has the eigenvalues of b⁻¹ K, and the diagonal of b^-½."""
    kernel = np.exp(np.maximum(squares / (-4 * width), -60))
    scales = kernel.sum(axis=1) ** -0.5
    return scales[:, None] * kernel * scales, scales
