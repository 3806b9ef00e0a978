"""Maximum-entropy ensembles of positive-definite random matrices (overview 4.3 to 4.5)."""

import numpy as np
from numpy.typing import ArrayLike


class PositiveDefinite:
    """The ensemble SEε+: A = A_ℓ + (Ā − A_ℓ)^½ Lᵀ L (Ā − A_ℓ)^½, with A_ℓ = ε Ā / (1 + ε).

    L is upper triangular with independent entries (overview 4.8): σ U above the diagonal, with U
    standard normal, and σ √(2 V_j) on it, with V_j gamma.

    Args:
        mean: Ā, a symmetric positive-definite (n, n) matrix.
        dispersion: δ of overview 4.6, from 0 (no fluctuation) up to √((n + 1) / (n + 5)).
        epsilon: ε ≥ 0, which sets the lower bound.
    """

    def __init__(self, mean: ArrayLike, dispersion: float, epsilon: float = 1e-6) -> None:
        self.mean = np.array(mean, dtype=float)
        if self.mean.ndim != 2 or self.mean.shape[0] != self.mean.shape[1]:
            raise ValueError(f"the mean must be a square matrix, not of shape {self.mean.shape}")
        if not np.isfinite(self.mean).all():
            raise ValueError("the mean must have finite entries")
        if np.abs(self.mean - self.mean.T).max() > 1e-10 * np.abs(self.mean).max():
            raise ValueError("the mean must be symmetric")
        eigenvalues, vectors = np.linalg.eigh(self.mean)
        if eigenvalues[0] <= 0:
            raise ValueError(
                f"the mean must be positive definite, but it has an eigenvalue {eigenvalues[0]:.4g}"
            )
        size = len(self.mean)
        limit = np.sqrt((size + 1) / (size + 5))
        if not 0 <= dispersion < limit:
            raise ValueError(f"dispersion must be at least 0 and below {limit:.4f}: {dispersion}")
        if not 0 <= epsilon < np.inf:
            raise ValueError(f"epsilon must be finite and at least 0: {epsilon}")
        self.dispersion = float(dispersion)
        self.lower_bound = epsilon / (1 + epsilon) * self.mean
        #: (Ā − A_ℓ)^½
        self.root = (vectors * np.sqrt(eigenvalues / (1 + epsilon))) @ vectors.T
        #: σ
        self.entry_scale = self.dispersion / np.sqrt(size + 1)

    @property
    def gamma_shapes(self) -> np.ndarray:
        """The shapes (n + 1) / (2 δ²) + (1 − j) / 2 of V_1 to V_n."""
        return 1 / (2 * self.entry_scale**2) - np.arange(len(self.mean)) / 2

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return ``count`` independent matrices, with shape (count, n, n)."""
        if self.dispersion == 0:
            return np.tile(self.mean, (count, 1, 1))
        size = len(self.mean)
        factor = np.triu(rng.standard_normal((count, size, size)), 1)
        diagonal = np.arange(size)
        factor[:, diagonal, diagonal] = np.sqrt(2 * rng.gamma(self.gamma_shapes, 1, (count, size)))
        factor = self.entry_scale * factor @ self.root
        return self.lower_bound + factor.transpose(0, 2, 1) @ factor
