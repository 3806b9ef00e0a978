"""One verdict on the predictions of a whole curve or field."""

import numpy as np

from plomfx.learning.checks.forecasts import Forecasts, slack_of
from plomfx.learning.checks.validation import (
    LEAST_SKILL,
    SHARP_SKILL,
    HeldOutCheck,
    largest_gap,
    least_coverage,
)
from plomfx.learning.dataset import Dataset


def check_array(
    dataset: Dataset, positions: np.ndarray, y: np.ndarray, rows: Forecasts, groups: int
) -> HeldOutCheck | None:
    """Judge those of the outputs ``y`` that are an array's entries, unless none of them varies.

    The entries of a row err together, so they count as one of the held-out ``groups``.
    """
    k = np.flatnonzero(np.isin(y, positions) & (np.nansum(rows.plain_scores, axis=0) > 0))
    if not len(k):
        return None
    is_known = ~np.isnan(rows.real[:, k])
    name = f"{dataset.columns[positions[0]]} to {dataset.columns[positions[-1]]}"
    scores, plain = (np.nansum(x[:, k], axis=1) for x in (rows.scores, rows.plain_scores))
    skill, gains = 1 - scores.sum() / plain.sum(), plain - scores
    inside = rows.is_inside[:, k][is_known].mean()
    covered = (rows.is_inside[:, k] | rows.is_marked[:, None])[is_known].mean()
    slack = slack_of(dataset.values[:, y[k]])
    lower, upper = (rows.quantiles[:, k, level] - rows.real[:, k] for level in (4, 14))
    in_middle_half = ((lower < -slack) & (upper > slack))[is_known].mean()
    faults = []
    if skill < LEAST_SKILL and gains.mean() <= 3 * gains.std() / np.sqrt(groups):
        faults.append("the inputs tell next to nothing")
    if covered < least_coverage(groups):
        faults.append("the band is too narrow")
    elif skill < SHARP_SKILL and in_middle_half > 0.5 + 1.5 * largest_gap(groups):
        faults.append("the band is too wide")
    finding = (
        f"For {name}, {' and '.join(faults)}{': ' * bool(faults)}the held-out error (CRPS) is "
        f"{1 - skill:.1%} of that without inputs, and the 90 % band holds {inside:.0%} of the "
        f"values at {len(k)} entries."
    )
    return HeldOutCheck(f"Is {name} predicted?", finding, not faults)
