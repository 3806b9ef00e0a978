"""One verdict on the predictions of a whole curve or field."""

from collections.abc import Iterator

import numpy as np

from plomfx.learning.checks.draws import CheckedArray, check_draws
from plomfx.learning.checks.forecasts import Forecasts, slack_of
from plomfx.learning.checks.validation import (
    LEAST_SKILL,
    SHARP_SKILL,
    HeldOutCheck,
    largest_gap,
    least_coverage,
)
from plomfx.learning.dataset import Dataset


def check_arrays(
    dataset: Dataset, y: np.ndarray, rows: Forecasts, groups: int
) -> Iterator[HeldOutCheck]:
    """Judge each array among the outputs ``y``, by its entries and by its whole draws.

    The entries of a row err together, so they count as one of the held-out ``groups``.
    """
    arrays = CheckedArray.among(dataset, y)
    for array, traits in zip(arrays, rows.traits.swapaxes(0, 1), strict=True):
        k = array.places
        yield _check_entries(
            array.name, k, slack_of(dataset.values[:, y[k]]), rows, groups, len(arrays)
        )
        yield check_draws(array, traits[:, 0], traits[:, 1:], groups, len(arrays))


def _check_entries(
    name: str, k: np.ndarray, slack: np.ndarray, rows: Forecasts, groups: int, arrays: int
) -> HeldOutCheck:
    is_known = ~np.isnan(rows.real[:, k])
    scores, plain = (np.nansum(x[:, k], axis=1) for x in (rows.scores, rows.plain_scores))
    skill, gains = 1 - scores.sum() / plain.sum(), plain - scores
    inside = rows.is_inside[:, k][is_known].mean()
    is_covered = rows.is_inside[:, k] | rows.is_marked[:, None] | ~is_known
    covered = is_covered[is_known].mean()
    # A hot spot has few entries, so the others would hide its misses.
    spots = np.abs(rows.mean[:, k] - np.median(rows.mean[:, k], axis=1, keepdims=True)).argmax(
        axis=1
    )
    at_spots = is_covered[np.arange(len(spots)), spots].mean()
    lower, upper = (rows.quantiles[:, k, level] - rows.real[:, k] for level in (4, 14))
    in_middle_half = ((lower < -slack) & (upper > slack))[is_known].mean()
    faults = []
    if skill < LEAST_SKILL and gains.mean() <= 3 * gains.std() / np.sqrt(groups):
        faults.append("the inputs tell next to nothing")
    if covered < least_coverage(groups):
        faults.append("the band is too narrow")
    elif at_spots < least_coverage(groups, arrays, harmless=0.8):
        faults.append(f"the band holds {at_spots:.0%} of the values where the mean is most extreme")
    elif skill < SHARP_SKILL and in_middle_half > 0.5 + 1.5 * largest_gap(groups):
        faults.append("the band is too wide")
    finding = (
        f"For {name}, {' and '.join(faults)}{': ' * bool(faults)}the held-out error (CRPS) is "
        f"{1 - skill:.1%} of that without inputs, and the 90 % band holds {inside:.0%} of the "
        f"values at {len(k)} entries."
    )
    return HeldOutCheck(f"Is {name} predicted?", finding, not faults)
