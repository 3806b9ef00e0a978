"""Orthonormal polynomial bases for polynomial chaos expansions."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Polynomials:
    """One variable's orthonormal polynomials: b_{k+1} p_{k+1} = (x − a_k) p_k − b_k p_{k−1}."""

    centres: np.ndarray
    norms: np.ndarray

    @classmethod
    def hermite(cls, degree: int) -> "Polynomials":
        """Return those of a standard normal variable."""
        return cls(np.zeros(degree), np.sqrt(np.arange(degree + 1.0)))

    @classmethod
    def of_sample(cls, sample: np.ndarray, degree: int) -> "Polynomials":
        """Return those of a sample (Stieltjes). Few distinct values allow only a lower degree."""
        centres, norms = [], [0.0]
        previous, current = np.zeros(len(sample)), np.ones(len(sample))
        for _ in range(min(degree, len(np.unique(sample)) - 1)):
            centres.append(np.mean(sample * current**2))
            following = (sample - centres[-1]) * current - norms[-1] * previous
            norms.append(np.sqrt(np.mean(following**2)))
            previous, current = current, following / norms[-1]
        return cls(np.array(centres), np.array(norms))

    @property
    def degree(self) -> int:
        return len(self.centres)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return p_0 to p_degree, with shape (points, degree + 1)."""
        values = [np.zeros(len(x)), np.ones(len(x))]
        for k, centre in enumerate(self.centres):
            values.append(
                ((x - centre) * values[-1] - self.norms[k] * values[-2]) / self.norms[k + 1]
            )
        return np.column_stack(values[1:])


@dataclass(frozen=True)
class ChaosBasis:
    """Products Ψ_α of each variable's polynomials, up to a total degree, lowest first."""

    factors: Sequence[Polynomials]
    #: α, with shape (terms, variables).
    exponents: np.ndarray

    @classmethod
    def total_degree(cls, factors: Sequence[Polynomials], degree: int) -> "ChaosBasis":
        size = len(factors)
        choices = (
            itertools.combinations_with_replacement(range(size), d) for d in range(degree + 1)
        )
        exponents = np.array(
            [np.bincount(np.array(c, int), minlength=size) for c in itertools.chain(*choices)]
        )
        return cls(factors, exponents[(exponents <= [each.degree for each in factors]).all(axis=1)])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the (points, terms) values."""
        values = np.ones((len(points), len(self.exponents)))
        for factor, x, powers in zip(self.factors, points.T, self.exponents.T, strict=True):
            values *= factor(x)[:, powers]
        return values
