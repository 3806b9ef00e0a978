"""What a fitted model chose, and how well its rows keep the data's moments."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.learning.fitted import Fitted, serial_blas
from plomfx.learning.published.concentration import figures, overall
from plomfx.learning.published.fitted import PublishedFit


@dataclass(frozen=True)
class Diagnostics:
    #: The settings and the pilot chains' figures, with a column for each group of the partition.
    #: "growth" is d² in a chain's last draw over d² in its first: 1 if the chains have converged.
    #: For the published sampler, it is d² after twice the burn-in over d² after it.
    parts: pd.DataFrame
    #: d² of overview 7.28: 0 for copies of the data, and 2 for plain sampling.
    concentration: float
    #: The largest error of a column's mean, in its standard deviations.
    mean_error: float
    #: The largest relative error of a column's standard deviation.
    std_error: float
    #: The largest error of a correlation.
    correlation_error: float
    #: The standard error of d², for the published sampler.
    concentration_error: float | None = None

    @classmethod
    @serial_blas
    def of(cls, fit: Fitted, real: np.ndarray, learned: np.ndarray) -> "Diagnostics":
        if isinstance(fit, PublishedFit):
            parts = [x.settings | figures(x, fit.rng(10, i)) for i, x in enumerate(fit.parts)]
        else:
            parts = [
                {"columns": len(group.columns)} | settings | vars(group.pilot)
                for group, settings in zip(fit.column_groups, fit.attributes(), strict=True)
            ]
        table = pd.DataFrame({f"part {i}": part for i, part in enumerate(parts, 1)})
        table = table.drop("spectrum", errors="ignore").astype(float).dropna(how="all")
        concentration, error = overall(table.T)
        return cls(table, concentration, *moment_errors(real, learned), error)

    def __str__(self) -> str:
        error = "" if self.concentration_error is None else f" ± {self.concentration_error:.2g}"
        return (
            f"{self.parts.to_string(float_format='{:.4g}'.format)}\n"
            f"d² = {self.concentration:.3g}{error}. Largest errors: mean {self.mean_error:.1%} "
            f"of a standard deviation, standard deviation {self.std_error:.1%}, "
            f"correlation {self.correlation_error:.3f}."
        )


def moment_errors(real: np.ndarray, learned: np.ndarray) -> tuple[float, float, float]:
    """Return the largest errors of the means, the standard deviations and the correlations."""
    varying = np.ptp(real, axis=0) > 0
    mean, scale = real[:, varying].mean(axis=0), real[:, varying].std(axis=0)
    real, learned = (real[:, varying] - mean) / scale, (learned[:, varying] - mean) / scale
    spread = learned.std(axis=0)
    centred = (learned - learned.mean(axis=0)) / np.maximum(spread, 1e-12)
    correlations = centred.T @ centred / len(learned) - real.T @ real / len(real)
    errors = [learned.mean(axis=0), spread - 1, correlations]
    first, second, third = (float(np.abs(each).max(initial=0)) for each in errors)
    return first, second, third
