"""Maximum-entropy ensembles of symmetric random matrices (overview section 4).

Densities are with respect to the volume element 2^(n(n−1)/4) ∏ dG_jk over j ≤ k, of overview 4.1.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from plomfx.estimate import Estimate, estimate_mean
from plomfx.priors.checks import check_dispersion, positive_definite, symmetric

#: The most numbers in one sample of matrices.
MAX_VALUES = 1_000_000_000


def dispersion_limit(size: int) -> float:
    """Return the bound on δ for n × n matrices of SG0+ (overview 4.3)."""
    return np.sqrt((size + 1) / (size + 5))


class GaussianOrthogonal:
    """The ensemble GOE of overview 4.1, with zero mean and E‖G‖² = n δ². It has no sign."""

    def __init__(self, size: int, dispersion: float) -> None:
        self.size = _check_size(size)
        self.dispersion = check_dispersion(dispersion, np.inf, zero=False)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return ``count`` independent matrices, with shape (count, n, n)."""
        normal = _standard_normal(count, self.size, rng)
        return (normal + normal.mT) * self.dispersion / np.sqrt(2 * (self.size + 1))

    def log_density(self, matrices: ArrayLike) -> np.ndarray:
        n, variance = self.size, 2 * self.dispersion**2 / (self.size + 1)
        squares = (_of_size(matrices, n) ** 2).sum(axis=(-2, -1))
        return -squares / (2 * variance) - n * (n + 1) / 4 * np.log(2 * np.pi * variance)


class PositiveDefinite:
    """The ensemble SEε+: A = Uᵀ (G0 + ε I) U / (1 + ε), where Ā = Uᵀ U (overview 4.12).

    G0 = Lᵀ L is of SG0+. L is upper triangular with independent entries (overview 4.8): σ times a
    standard normal above the diagonal, and σ √(2 V_j) on it, with V_j gamma.

    Args:
        mean: Ā, a symmetric positive-definite (n, n) matrix.
        dispersion: δ of overview 4.6, from 0 (no fluctuation) up to √((n + 1) / (n + 5)).
        epsilon: ε ≥ 0, which sets the lower bound ε Ā / (1 + ε).
    """

    def __init__(self, mean: ArrayLike, dispersion: float, epsilon: float = 1e-6) -> None:
        if np.ndim(mean) != 2:
            raise ValueError(f"the mean must be a square matrix, not of shape {np.shape(mean)}")
        self.mean = positive_definite(mean, "the mean")
        self.dispersion = check_dispersion(dispersion, dispersion_limit(len(self.mean)))
        self.epsilon = check_dispersion(epsilon, np.inf, "epsilon")
        self.lower_bound = epsilon / (1 + epsilon) * self.mean
        self._root = np.linalg.cholesky(self.mean / (1 + epsilon), upper=True)

    @classmethod
    def unit(cls, size: int, dispersion: float, epsilon: float = 0.0) -> "PositiveDefinite":
        """Return SG0+, whose mean is the identity, or with ε > 0 the ensemble SGε+."""
        return cls(np.eye(_check_size(size)), dispersion, epsilon)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return ``count`` independent matrices, with shape (count, n, n)."""
        size = len(self.mean)
        factor, diagonal = np.triu(_standard_normal(count, size, rng), 1), np.arange(size)
        if self.dispersion == 0:
            return np.tile(self.mean, (count, 1, 1))
        gammas = rng.gamma(self._shape - diagonal / 2, 1, (count, size))
        factor[:, diagonal, diagonal] = np.sqrt(2 * gammas)
        factor = factor @ self._root / np.sqrt(2 * self._shape)
        return self.lower_bound + factor.mT @ factor

    def log_density(self, matrices: ArrayLike) -> np.ndarray:
        """Return the logarithm of overview 4.5, carried to this mean: −inf outside the support."""
        if self.dispersion == 0:
            raise ValueError("with no dispersion there is no density")
        n, shape, inverse = len(self.mean), self._shape, np.linalg.inv(self._root)
        values = np.linalg.eigvalsh(
            inverse.T @ (_of_size(matrices, n) - self.lower_bound) @ inverse
        )
        logs = np.log(values, out=np.full_like(values, -np.inf), where=values > 0)
        constant = n * shape * np.log(shape) - special.multigammaln(shape, n)
        constant -= (n + 1) * np.log(np.diag(self._root)).sum() + n * (n - 1) / 4 * np.log(2)
        return constant + ((shape - (n + 1) / 2) * logs - shape * values).sum(axis=-1)

    @property
    def _shape(self) -> float:
        """1 / (2 σ²), the shape of V_1."""
        return (len(self.mean) + 1) / (2 * self.dispersion**2)


def estimate_dispersion(samples: ArrayLike, mean: ArrayLike | None = None) -> Estimate:
    """Estimate δ of overview 4.11 from (count, n, n) matrices, with a 95 % interval.

    The matrices are first normalized by their ``mean``, which by default is the samples' own.
    """
    matrices = symmetric(samples, "each sample")
    if matrices.ndim != 3 or len(matrices) < 3:
        raise ValueError(f"samples must be three or more matrices, not of shape {matrices.shape}")
    count, size, _ = matrices.shape
    centre = positive_definite(matrices.mean(axis=0) if mean is None else mean, "the mean")
    inverse = np.linalg.inv(np.linalg.cholesky(_of_size(centre, size)))
    squares = ((inverse @ (matrices - centre) @ inverse.T) ** 2).sum(axis=(1, 2)) / size
    if mean is not None:
        return estimate_mean(squares).sqrt()
    # Normalized by their own mean, matrices of SG0+ are Dirichlet, and scatter less.
    freedom = (size + 1) / max(squares.mean(), 1e-30)
    for _ in range(5):
        total = count * freedom
        shrinkage = (1 - 1 / count) * total * (total - 2 / (size + 1)) / (total - 1) / (total + 2)
        freedom = max((size + 1) * shrinkage / max(squares.mean(), 1e-30), 1)
    return estimate_mean(squares / shrinkage).sqrt()


def _check_size(size: int) -> int:
    if not isinstance(size, int | np.integer) or not 1 <= size <= MAX_VALUES**0.5:
        raise ValueError(f"size must be a whole number from 1 to {MAX_VALUES**0.5:,.0f}: {size!r}")
    return int(size)


def _of_size(matrices: ArrayLike, size: int) -> np.ndarray:
    values = symmetric(matrices, "each matrix")
    if values.shape[-1] != size:
        raise ValueError(f"each matrix must be {size} × {size}, not {values.shape[-2:]}")
    return values


def _standard_normal(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    if not isinstance(count, int | np.integer) or not 0 <= count <= MAX_VALUES // size**2:
        raise ValueError(f"count must be a whole number up to {MAX_VALUES // size**2:,}: {count!r}")
    return rng.standard_normal((count, size, size))
