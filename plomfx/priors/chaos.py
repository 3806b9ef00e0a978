"""Polynomial chaos as the indirect representation of a random vector (overview 3.1)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from plomfx.priors.polynomials import ChaosBasis, Polynomials

MAX_DEGREE, MAX_TERMS = 30, 2000
_MOST_NODES = 20_000


@dataclass(frozen=True)
class PolynomialChaos:
    """W = Σ a_k Ψ_k(G), in orthonormal Hermite polynomials of a standard normal vector G."""

    basis: ChaosBasis
    #: a_k, with shape (terms,) for a scalar and (terms, n) for a vector.
    coefficients: np.ndarray
    #: The root mean square of what the expansion leaves out, for each component.
    error: np.ndarray

    @classmethod
    def of_function(
        cls, function: Callable[[np.ndarray], ArrayLike], dimension: int, degree: int
    ) -> "PolynomialChaos":
        """Expand W = f(G). ``function`` maps (points, dimension) germs to a value or row for each.

        It is called once, on a Gauss-Hermite grid or, where that is too large, on Sobol points.
        """
        basis = _hermite_basis(dimension, degree)
        order = min(2 * degree + 8, int(_MOST_NODES ** (1 / dimension)))
        if order > degree + 1:
            nodes, weights = special.roots_hermitenorm(order)
            places = np.indices([order] * dimension).reshape(dimension, -1).T
            germs, weights = nodes[places], weights[places].prod(axis=1)
        else:
            germs = stats.qmc.MultivariateNormalQMC(np.zeros(dimension), rng=0).random(2**14)
            weights = np.ones(len(germs))
        values = np.asarray(function(germs), dtype=float)
        if values.shape[:1] != (len(germs),) or values.ndim > 2 or not np.isfinite(values).all():
            raise ValueError("the function must return a finite value or row for each row of germs")
        roots = np.sqrt(weights / weights.sum())
        terms, values = roots[:, None] * basis(germs), (roots * values.T).T
        coefficients = np.linalg.lstsq(terms, values)[0]
        return cls(basis, coefficients, np.linalg.norm(terms @ coefficients - values, axis=0))

    @classmethod
    def of_distribution(cls, distribution: Any, degree: int) -> "PolynomialChaos":
        """Expand a scalar SciPy distribution through its quantiles."""

        def quantiles(germs: np.ndarray) -> np.ndarray:
            tails = special.ndtr(-np.abs(germs[:, 0])).clip(1e-15)
            return np.where(germs[:, 0] < 0, distribution.ppf(tails), distribution.isf(tails))

        return cls.of_function(quantiles, 1, degree)

    @property
    def mean(self) -> np.ndarray:
        return self.coefficients[0]

    @property
    def covariance(self) -> np.ndarray:
        """The variance of a scalar, or the covariance matrix of a vector."""
        return self.coefficients[1:].T @ self.coefficients[1:]

    def __call__(self, germs: ArrayLike) -> np.ndarray:
        """Return W at (points, dimension) values of G."""
        return self.basis(np.asarray(germs, dtype=float)) @ self.coefficients

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        germs = rng.standard_normal((count, len(self.basis.factors)))
        return np.concatenate([self(some) for some in np.array_split(germs, 1 + count // 5000)])


def _hermite_basis(dimension: int, degree: int) -> ChaosBasis:
    if dimension < 1 or not 1 <= degree <= MAX_DEGREE:
        raise ValueError(f"dimension must be at least 1, and degree from 1 to {MAX_DEGREE}")
    if (terms := math.comb(dimension + degree, degree)) > MAX_TERMS:
        raise ValueError(f"this needs {terms:,} terms, and the limit is {MAX_TERMS:,}")
    return ChaosBasis.total_degree([Polynomials.hermite(degree)] * dimension, degree)
