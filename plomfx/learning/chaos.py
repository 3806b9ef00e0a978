"""A polynomial chaos expansion of outputs in inputs, fitted to the learned set."""

from dataclasses import dataclass

import pandas as pd

from plomfx.io.finite import require_finite
from plomfx.io.names import unknown_name
from plomfx.surrogates import Observations, PolynomialChaos, Standardizer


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
    expansion: PolynomialChaos

    def __call__(self, points: pd.DataFrame | dict) -> pd.DataFrame:
        points, names = pd.DataFrame(points), list(self.coefficients.index.names)
        for name in (name for name in names if name not in points):
            raise ValueError(unknown_name("input", name, points.columns))
        values = points[names].to_numpy(float)
        require_finite(values, points.index, names)
        outputs = self.expansion.mean(self.standardize(values))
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
    degrees = PolynomialChaos.degrees(size, real_rows)
    if degree is not None and degree not in degrees:
        raise ValueError(
            f"with {size} inputs and {real_rows} rows, degree can be 1 to {len(degrees)}"
        )
    standardize = Standardizer.fit(learned.to_numpy()[:, :size])
    tables = (each.to_numpy() for each in (learned, trial, held_out))
    rows, *split = (Observations.of(standardize(x[:, :size]), x[:, size:]) for x in tables)
    expansion, errors = PolynomialChaos.select(
        rows, split[0], split[1], [degree] if degree else degrees
    )
    inputs, outputs = learned.columns[:size], learned.columns[size:]
    index = pd.MultiIndex.from_arrays(list(expansion.basis.exponents.T), names=inputs)
    coefficients = pd.DataFrame(expansion.coefficients, index, outputs)
    return Chaos(expansion.degree, coefficients, pd.Series(errors, outputs), standardize, expansion)
