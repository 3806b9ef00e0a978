"""The diffusion-maps basis (overview 7.20 and 7.21)."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import linalg, optimize
from scipy.sparse.linalg import ArpackNoConvergence, eigsh
from scipy.spatial.distance import cdist

from plomfx.machine import check_memory
from plomfx.surrogates import evenly_spaced

#: With more rows than this, the eigenvectors are computed on this many and extended (Nyström).
LANDMARKS = 1200
#: The ratio κ_{m+1} / κ_2 that marks the end of the basis.
JUMP = 0.1
_WIDTH_ROWS = 300
_RESTARTS = 50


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

    @classmethod
    def exact(cls, scores: np.ndarray, kernel_width: float, count: int) -> "DiffusionMap":
        """Compute them on all rows, however many, with ⟨b ψ, ψ⟩ = 1."""
        rows = len(scores)
        check_memory(8 * rows**2, f"the diffusion map of {rows:,} rows")
        squares = cdist(scores, scores, "sqeuclidean")
        matrix, scales = _symmetric_markov_matrix(squares, kernel_width)
        eigenvalues, vectors = _leading_eigenpairs(matrix, count)
        order = np.argsort(-eigenvalues)[:count]
        return cls(kernel_width, eigenvalues[order], scales[:, None] * vectors[:, order])


def least_jump_width(scores: np.ndarray, jump: float) -> float:
    """Return ε_opt: the least ε_DM, to 0.01 %, with κ_{m+1} ≤ ``jump`` κ_m for m = ν + 1.

    This is the jump of 7.21, and it implies that κ_{m+1} ≤ ``jump`` κ_2. With only m distinct
    rows every width has it, and ν is returned.
    """
    dimension = scores.shape[1]
    if len(np.unique(scores.round(6) + 0.0, axis=0)) <= dimension + 1:
        return float(dimension)

    @cache
    def excess(log_width: float) -> float:
        spectrum = DiffusionMap.exact(scores, np.exp(log_width), dimension + 2).eigenvalues
        return float(np.log(max(spectrum[-1] / spectrum[-2], 1e-16) / jump))

    # The ratio falls about as 1 / ε_DM.
    here = float(np.log(dimension / jump))
    for _ in range(20):
        there = here + float(np.clip(excess(here) + np.copysign(0.1, excess(here)), -1, 1))
        if excess(here) * excess(there) <= 0:
            return float(np.exp(optimize.brentq(excess, here, there, xtol=4e-5) + 5e-5))
        here = there
    raise ValueError(f"no least kernel width gives a jump of {jump:g}; set kernel_width")


def jump_width(scores: np.ndarray, size: int) -> float:
    """Return the least ε_DM, to 15 %, at which the spectrum falls by ``JUMP`` after ``size``."""
    subset = scores[evenly_spaced(len(scores), max(_WIDTH_ROWS, 2 * size))]
    squares = cdist(subset, subset, "sqeuclidean")
    size = min(size, len(subset) - 1)
    low, high = 1e-4 * scores.shape[1], 1e3 * scores.shape[1]
    while high > 1.15 * low:
        middle = np.sqrt(low * high)
        eigenvalues = linalg.eigvalsh(_symmetric_markov_matrix(squares.copy(), middle)[0])[::-1]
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


def _leading_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Lanczos's method finds a few quickly, unless a narrow kernel crowds them together."""
    rows = len(matrix)
    if 20 * count < rows:
        start = np.random.default_rng(0).standard_normal(rows)
        # On a matrix of low rank, ARPACK would go on from a vector that has no seed.
        matrix[np.diag_indices(rows)] += 1e-15 * np.abs(start)
        with suppress(ArpackNoConvergence):
            return eigsh(matrix, count, which="LA", v0=start, maxiter=_RESTARTS)
    check_memory(24 * rows**2, f"{count:,} diffusion vectors of {rows:,} rows")
    return linalg.eigh(matrix, overwrite_a=True, driver="evd")


def _symmetric_markov_matrix(squares: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Turn squared distances into b^-½ K b^-½, in place. Return it, and the diagonal of b^-½.

    It has the eigenvalues of b⁻¹ K.
    """
    squares /= -4 * width
    kernel = np.exp(np.maximum(squares, -60, out=squares), out=squares)
    scales = kernel.sum(axis=1) ** -0.5
    kernel *= scales[:, None]
    kernel *= scales
    return kernel, scales
