"""A verdict on whole drawn curves and fields, by the numbers that an engineer takes from them."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from plomfx.learning.checks.validation import FALSE_ALARMS, HeldOutCheck, largest_gap
from plomfx.learning.dataset import Dataset

#: The draws that stand beside each real run.
DRAWS = 39
_TRAITS = ("largest value", "least value", "place of the largest value", "place of the least value")
#: A difference is harmless within this share of a run's range of values, or of a curve's length.
_HARMLESS = 0.03
#: A draw is a stray beyond the real runs by this share of their range. So many are harmless.
_MARGIN, _FEW_STRAYS = 0.25, 0.05


@dataclass(frozen=True)
class CheckedArray:
    name: str
    #: The places of its entries that vary, among the columns that are checked.
    places: np.ndarray
    is_curve: bool

    @classmethod
    def among(cls, dataset: Dataset, columns: np.ndarray) -> "list[CheckedArray]":
        values, found = dataset.values[:, columns], []
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        for each in (x for x in dataset.arrays if x.has_one_unit):
            if len(places := np.flatnonzero(np.isin(columns, each.positions) & varies)):
                first, last = dataset.columns[each.positions[[0, -1]]]
                found.append(cls(f"{first} to {last}", places, each.is_curve))
        return found


def traits(
    curves: np.ndarray, others: np.ndarray, is_curve: bool, top: np.ndarray | float = np.inf
) -> np.ndarray:
    """Return six numbers for each of some (..., entries) curves or fields.

    They are the ``_TRAITS``, the distance from the nearest of the ``others`` that is no copy, and
    whether the largest value lies above the ``top`` of a band.
    """
    most, least = curves.max(axis=-1, keepdims=True), curves.min(axis=-1, keepdims=True)
    near = _HARMLESS * (most - least)
    # A plateau, or a row of equal peaks, lies where it begins.
    places = [
        is_curve * x.argmax(axis=-1, keepdims=True) / curves.shape[-1]
        for x in (curves >= most - near, curves <= least + near)
    ]
    own, others = (x - others.mean(axis=0) for x in (curves, others))
    sizes = (own**2).sum(axis=-1, keepdims=True) + (others**2).sum(axis=-1)
    squares = sizes - 2 * own @ others.T
    nearest = np.where(squares > 1e-12 * sizes, squares, sizes.max()).min(axis=-1, keepdims=True)
    distances = np.sqrt(nearest / curves.shape[-1])
    peaks = curves.argmax(axis=-1, keepdims=True)
    is_above = np.take_along_axis(curves - top, peaks, axis=-1) > near
    return np.concatenate([most, least, *places, distances, is_above], axis=-1)


def check_draws(
    array: CheckedArray, real: np.ndarray, drawn: np.ndarray, groups: int, arrays: int
) -> HeldOutCheck:
    """Compare the (runs, 6) ``traits`` of real runs with the (runs, draws, 6) of their draws."""
    near, faults, tests = _HARMLESS * (real[:, 0] - real[:, 1]), [], 6 * arrays
    slacks = [near, near, *[np.full(len(real), _HARMLESS + 1 / len(array.places))] * 2]
    most_strays = max(_FEW_STRAYS, 4 / groups)
    for k, (trait, slack) in enumerate(zip(_TRAITS, slacks, strict=True)):
        own, draws = real[:, k], drawn[..., k]
        levels = np.arange(1, draws.shape[1] + 1) / (draws.shape[1] + 1)
        gaps = np.sort(draws) - own[:, None]
        too_high = ((gaps > slack[:, None]).mean(axis=0) - levels).max()
        too_low = (levels - (gaps >= -slack[:, None]).mean(axis=0)).max()
        limit = largest_gap(groups, tests)
        if max(too_high, too_low) > limit:
            how = "too high" if too_high > too_low else "too low"
            if min(too_high, too_low) > limit / 2:
                how = "scattered wrongly"
            faults.append(f"the {trait}, which is {how}")
        elif (share := _strays(own, draws, np.median(slack), both=True)) > most_strays:
            faults.append(f"the {trait}, which in {share:.0%} of draws is unlike any run's")
    if (share := _strays(real[:, 4], drawn[..., 4], np.median(near), both=False)) > most_strays:
        faults.append(f"the shape, since {share:.0%} of draws lie far from all real runs")
    above, expected = real[:, 5].mean(), drawn[..., 5].mean()
    by_chance = stats.binom.isf(FALSE_ALARMS / tests, groups, max(expected, 0.05)) / groups
    if above > max(by_chance, expected + 0.1):
        faults.append(f"the band at a peak, which {above:.0%} of the runs' peaks exceed")
    name = array.name
    finding = f"Drawn {name} have the real runs' extremes, and lie about as near to those runs."
    if faults:
        finding = f"For drawn {name}, do not trust {'; nor '.join(faults)}."
    return HeldOutCheck(f"Are drawn {name} like real ones?", finding, not faults)


def _strays(real: np.ndarray, drawn: np.ndarray, slack: float, both: bool) -> float:
    """Return by what share more draws than real runs lie far above most, or on ``both`` sides."""
    low, high = np.quantile(real, [0.025, 0.975])
    margin = _MARGIN * (high - low * both) + slack
    shares = [np.mean((x > high + margin) | (both & (x < low - margin))) for x in (drawn, real)]
    return float(shares[0] - shares[1])
