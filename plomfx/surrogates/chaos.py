"""A polynomial chaos expansion of outputs in inputs, fitted to the learned set."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.io.names import unknown_name
from plomfx.priors.polynomials import ChaosBasis, Polynomials
from plomfx.surrogates.regression import Standardizer
from plomfx.surrogates.rows import require_finite

MAX_DEGREE, MAX_TERMS = 12, 1000


@dataclass(frozen=True)
class Chaos:
    """Y ≈ Σ c_α Ψ_α(X), where Ψ_α is orthonormal under the inputs' learned marginals.

    Call it with a DataFrame or a dict of inputs to get a DataFrame of outputs.
    """

    degree: int
    #: c_α, with a row for each α, indexed by the inputs' powers, and a column for each output.
    coefficients: pd.DataFrame
    #: Each output's root mean square error on real rows that its fit had not seen.
    held_out_error: pd.Series
    standardize: Standardizer
    basis: ChaosBasis

    def __call__(self, points: pd.DataFrame | dict) -> pd.DataFrame:
        points, names = pd.DataFrame(points), list(self.coefficients.index.names)
        for name in (name for name in names if name not in points):
            raise ValueError(unknown_name("input", name, points.columns))
        values = points[names].to_numpy(float)
        require_finite(values, points.index, names)
        outputs = self.basis(self.standardize(values)) @ self.coefficients.to_numpy()
        return pd.DataFrame(outputs, points.index, self.coefficients.columns)


def fit_chaos(
    learned: pd.DataFrame,
    trial: pd.DataFrame,
    held_out: pd.DataFrame,
    size: int,
    real_rows: int,
    degree: int | None,
) -> Chaos:
    """Fit by least squares. In each table the first ``size`` columns are the inputs.

    Args:
        learned: The rows to fit.
        trial: Rows learned without the ``held_out`` real rows, to choose and judge the degree.
        real_rows: Learned rows add no information, so these limit the number of terms.
    """
    most = min(MAX_TERMS, max(real_rows // 2, size + 1))
    degrees = [d for d in range(1, MAX_DEGREE + 1) if math.comb(size + d, d) <= most]
    if not degrees or (degree is not None and degree not in degrees):
        raise ValueError(
            f"with {size} inputs and {real_rows} rows, degree can be 1 to {len(degrees)}"
        )
    standardize = Standardizer.fit(learned.to_numpy()[:, :size])
    factors = [
        Polynomials.of_sample(x, degrees[-1]) for x in standardize(learned.to_numpy()[:, :size]).T
    ]
    basis = ChaosBasis.total_degree(factors, degree or degrees[-1])

    def split(table: pd.DataFrame, basis: ChaosBasis) -> tuple[np.ndarray, np.ndarray]:
        return basis(standardize(table.to_numpy()[:, :size])), table.to_numpy()[:, size:]

    def solve(gram: np.ndarray, moments: np.ndarray, count: int) -> np.ndarray:
        return np.linalg.lstsq(gram[:count, :count], moments[:count], rcond=1e-12)[0]

    (terms, outputs), (test_terms, expected) = split(trial, basis), split(held_out, basis)
    normal, errors = (terms.T @ terms, terms.T @ outputs), {}
    for d in [degree] if degree else degrees:
        count = int((basis.exponents.sum(axis=1) <= d).sum())
        errors[d] = np.mean((test_terms[:, :count] @ solve(*normal, count) - expected) ** 2, axis=0)
    scale = Standardizer.fit(outputs).scale ** 2
    scores = {d: np.mean(error / scale) for d, error in errors.items()}
    best = min(d for d in scores if scores[d] <= 1.05 * min(scores.values()) + 1e-12)

    basis = ChaosBasis.total_degree(factors, best)
    terms, outputs = split(learned, basis)
    index = pd.MultiIndex.from_arrays(list(basis.exponents.T), names=learned.columns[:size])
    names = learned.columns[size:]
    coefficients = pd.DataFrame(solve(terms.T @ terms, terms.T @ outputs, len(index)), index, names)
    return Chaos(best, coefficients, pd.Series(np.sqrt(errors[best]), names), standardize, basis)
