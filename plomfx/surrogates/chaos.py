"""A polynomial chaos expansion of outputs in inputs, by least squares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plomfx.priors.polynomials import ChaosBasis, Polynomials
from plomfx.surrogates.observations import Observations, Standardizer, held_out_rows
from plomfx.surrogates.surrogate import Surrogate

MAX_DEGREE, MAX_TERMS = 12, 1000


@dataclass(frozen=True)
class PolynomialChaos(Surrogate):
    """Y ≈ Σ c_α Ψ_α(X), where Ψ_α is orthonormal under the marginals of the rows' inputs."""

    basis: ChaosBasis
    degree: int
    #: c_α, with a row for each α.
    coefficients: np.ndarray
    takes_many_outputs = True

    @classmethod
    def competes(cls, rows: Observations, are_runs: bool) -> bool:
        """A polynomial of high degree swings widely just outside its rows."""
        return False

    @classmethod
    def fit(cls, rows: Observations) -> Self:
        held = held_out_rows(rows.groups)
        degrees = cls.degrees(rows.inputs.shape[1], len(rows.inputs))
        return cls.select(rows, rows.take(~held), rows.take(held), degrees)[0]

    @staticmethod
    def degrees(inputs: int, rows: int) -> list[int]:
        """Return the degrees whose terms so many rows can determine."""
        most = min(MAX_TERMS, max(rows // 2, inputs + 1))
        if inputs >= most:
            raise ValueError(f"a chaos expansion takes up to {MAX_TERMS - 1} inputs, not {inputs}")
        return [d for d in range(1, MAX_DEGREE + 1) if math.comb(inputs + d, d) <= most]

    @classmethod
    def select(
        cls, rows: Observations, trial: Observations, held: Observations, degrees: Sequence[int]
    ) -> tuple[Self, np.ndarray]:
        """Fit ``rows`` at the lowest degree at which ``trial`` predicts ``held`` about best.

        Also return each output's root mean square error in that trial.
        """
        factors = [Polynomials.of_sample(x, degrees[-1]) for x in rows.inputs.T]
        basis = ChaosBasis.total_degree(factors, degrees[-1])
        terms, held_terms = basis(trial.inputs), basis(held.inputs)
        gram, moments, errors = terms.T @ terms, terms.T @ trial.outputs, {}
        for degree in degrees:
            n = int((basis.exponents.sum(axis=1) <= degree).sum())
            predicted = held_terms[:, :n] @ _solve(gram[:n, :n], moments[:n])
            errors[degree] = np.mean((predicted - held.outputs) ** 2, axis=0)
        variances = Standardizer.fit(trial.outputs).scale ** 2
        scores = {degree: np.mean(error / variances) for degree, error in errors.items()}
        best = min(d for d in scores if scores[d] <= 1.05 * min(scores.values()) + 1e-12)
        basis = ChaosBasis.total_degree(factors, best)
        return cls(rows, basis, best, _coefficients(basis, rows)), np.sqrt(errors[best])

    def refit(self, rows: Observations) -> Self:
        return type(self)(rows, self.basis, self.degree, _coefficients(self.basis, rows))

    def mean(self, queries: np.ndarray) -> np.ndarray:
        return self.basis(queries) @ self.coefficients


def _coefficients(basis: ChaosBasis, rows: Observations) -> np.ndarray:
    terms = basis(rows.inputs)
    return _solve(terms.T @ terms, terms.T @ rows.outputs)


def _solve(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(gram, moments, rcond=1e-12)[0]
