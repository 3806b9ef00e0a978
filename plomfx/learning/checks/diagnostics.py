"""What a fitted model chose, and how well its rows keep the data's moments."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.learning.column_group import ColumnGroup


@dataclass(frozen=True)
class Diagnostics:
    #: The settings and the pilot chains' figures, with a column for each group of the partition.
    #: "growth" is d² in a chain's last draw over d² in its first: 1 if the chains have converged.
    parts: pd.DataFrame
    #: d² of overview 7.28: 0 for copies of the data, and 2 for plain sampling.
    concentration: float
    #: The largest error of a column's mean, in its standard deviations.
    mean_error: float
    #: The largest relative error of a column's standard deviation.
    std_error: float
    #: The largest error of a correlation.
    correlation_error: float

    @classmethod
    def of(
        cls, column_groups: list[ColumnGroup], real: np.ndarray, learned: np.ndarray
    ) -> "Diagnostics":
        table = pd.DataFrame(
            {
                f"part {i}": {
                    "columns": len(group.columns),
                    "components": group.reduction.scores.shape[1],
                    "bandwidth": group.sampler.bandwidth,
                    "kernel_width": group.kernel_width,
                    "basis_size": group.sampler.basis.shape[1],
                    **vars(group.pilot),
                }
                for i, group in enumerate(column_groups, 1)
            }
        )
        concentration = np.average(table.loc["concentration"], weights=table.loc["components"])
        return cls(table, float(concentration), *moment_errors(real, learned))

    def __str__(self) -> str:
        return (
            f"{self.parts.to_string(float_format='{:.4g}'.format)}\n"
            f"d² = {self.concentration:.3g}. Largest errors: mean {self.mean_error:.1%} of a "
            f"standard deviation, standard deviation {self.std_error:.1%}, "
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
