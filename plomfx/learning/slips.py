"""Cells that the other rows contradict, such as 598 for 59.8, within their column's range."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from plomfx.columns import Factor
from plomfx.surrogates import Coverage, Features, Surface, TableRows, evenly_spaced

_LEAST_ROWS, _LEAST_DISTINCT = 20, 8
MOST_SEARCHED = 30
#: More far cells than this share of a column, and than two, are a branch or a tail.
_MOST_SHARE = 0.03
#: A suspect's miss is this many times the largest usual one by a quick fit, and then by a surface.
_SUSPECT_GAP, _GAP = 2, 3
#: It is also this many times the median miss.
_LEAST_MEDIANS = 9
#: Surfaces are fitted for this many columns, on this many rows.
_MOST_SURFACES, _SURFACE_ROWS = 4, 200
#: In its column's standard deviations: the least miss of a slip, and a miss that is round-off.
_LEAST_MISS, _ROUND_OFF = 0.2, 0.003
#: Nearest rows predict well only among this few features.
_FEW_FEATURES = 4
#: A value that one of this many nearest rows has too is the other side of a step.
_NEAREST = 6
_MENDS = np.array([-1, 1e-3, 0.01, 0.1, 10, 100, 1000])


class Slip(NamedTuple):
    row: int
    column: int
    expected: float
    #: Whether another sign or place of the decimal mark would give about the expected value.
    is_mendable: bool


def find_slips(values: np.ndarray, factors: Mapping[int, Factor]) -> list[Slip]:
    """Return the cells that lie far from what the rest of their row predicts, by position.

    A row off a line blames each of its cells, so those that can be mended take the blame alone.
    """
    columns = np.flatnonzero(np.isnan(values).mean(axis=0) <= 0.3)
    rows = np.flatnonzero(~np.isnan(values[:, columns]).any(axis=1))
    if len(rows) < max(_LEAST_ROWS, 3 * len(columns)) or len(columns) < 2:
        return []
    table = values[np.ix_(rows, columns)]
    # Powers of two leave the digits alone, and the squares finite.
    sizes = np.ldexp(0.5, np.frexp(np.abs(table).max(axis=0))[1])
    table /= np.where(np.isin(columns, list(factors)), 1, sizes)

    def others(k: int) -> tuple[np.ndarray, dict[int, Factor]]:
        kept = enumerate(np.delete(columns, k).tolist())
        return np.delete(table, k, axis=1), {i: factors[j] for i, j in kept if j in factors}

    suspected = []
    for k, output in enumerate(table.T):
        if columns[k] not in factors and len(np.unique(output)) >= _LEAST_DISTINCT:
            inputs, own = others(k)
            gap, suspects = _suspects(Features.fit(inputs, own)(inputs), output)
            if gap > _SUSPECT_GAP:
                suspected.append((gap, k, suspects))
    slips = [
        Slip(rows[row], columns[k], mean * sizes[k], is_mendable)
        for _, k, suspects in sorted(suspected, key=lambda each: -each[0])[:_MOST_SURFACES]
        for row, mean, is_mendable in _contradicted(TableRows.of(*others(k)), table[:, k], suspects)
    ]
    mended = {each.row for each in slips if each.is_mendable}
    return sorted(each for each in slips if each.is_mendable or each.row not in mended)


def _suspects(features: np.ndarray, output: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the widest gap among the largest misses of a quick fit, and the rows beyond it."""
    most = max(2, int(_MOST_SHARE * len(output)))
    fits = [(misses, 1.0) for misses in _quick_misses(features, output, most)]
    if output.min() > 0:
        logarithms = np.log(output)
        fits += [(x, np.exp(logarithms.mean())) for x in _quick_misses(features, logarithms, most)]
    misses, unit = min(fits, key=lambda fit: np.quantile(fit[0], 0.8) * fit[1])
    order = np.argsort(-misses, kind="stable")[: most + 1]
    largest = np.maximum(misses[order] * unit, _ROUND_OFF * output.std())
    gaps = largest[:-1] / largest[1:] * (misses[order[:-1]] > _LEAST_MEDIANS * np.median(misses))
    count = 1 + np.flatnonzero(gaps > _SUSPECT_GAP).max(initial=0)
    return gaps.max(), order[:count]


def _quick_misses(features: np.ndarray, output: np.ndarray, most: int) -> list[np.ndarray]:
    """Return the misses of a polynomial that ignores the worst rows, and those less the nearest."""
    count, width = features.shape
    i, j = np.triu_indices(width)
    terms = np.column_stack([np.ones(count), features, features**2])
    if 4 * len(i) < min(count, 400):
        terms = np.column_stack([terms[:, : 1 + width], features[:, i] * features[:, j]])
    terms = terms if 3 * terms.shape[1] < count else terms[:, : 1 + width]
    for power in range(3, 8):
        if terms.shape[1] + width <= min(count / 3, 60):
            terms = np.column_stack([terms, (features.clip(-2, 2) / 1.5) ** power])
    is_kept = np.ones(count, bool)
    for _ in range(3):
        kept = terms[is_kept]
        solved = terms @ np.linalg.inv(kept.T @ kept + 1e-4 * np.eye(terms.shape[1]))
        errors = output - solved @ (kept.T @ (output[is_kept] - output.mean())) - output.mean()
        leverages = np.einsum("ij,ij->i", solved, terms)
        misses = np.abs(errors) / np.sqrt(
            np.where(is_kept, 1 - leverages, 1 + leverages).clip(1e-6)
        )
        is_kept = misses <= np.sort(misses)[-1 - most]
    if width > _FEW_FEATURES:
        return [misses]
    found = KDTree(features).query(features, 4)[1]
    is_own = found == np.arange(count)[:, None]
    nearest = np.take_along_axis(found, np.argsort(is_own, axis=1, kind="stable")[:, :3], axis=1)
    return [misses, np.abs(errors - np.median(errors[nearest], axis=1))]


def _contradicted(
    rows: TableRows, output: np.ndarray, suspects: np.ndarray
) -> list[tuple[int, float, bool]]:
    """Return the suspects that a surface of the other rows contradicts, as for a ``Slip``.

    A miss must exceed the largest usual one by more than that exceeds their median, which a heavy
    tail or a step seldom allows. One that cannot be mended must also lie among the other rows, and
    be like no other suspect's.
    """
    rest = np.delete(np.arange(len(output)), suspects)
    some = rest[evenly_spaced(len(rest), _SURFACE_ROWS)]
    if len(np.unique(output[some])) < _LEAST_DISTINCT:
        return []
    surface = Surface.fit(rows.take(some), output[some], "gaussian_process")
    means, errors = surface.forecast(rows.inputs)
    means[some], errors[some] = surface.held_out(whole_groups=False)
    spread = surface.values.std()
    deviations = np.sqrt(errors**2 + surface.noise_variance + (_ROUND_OFF * spread) ** 2)

    def scores(values: np.ndarray) -> np.ndarray:
        if surface.is_logged:
            values = np.where(values > 0, np.log(values.clip(1e-300)), means - 1)
        return (values - means) / deviations

    signed = scores(output)
    misses = np.abs(signed)
    largest = max(misses[rest].max(), 2)
    is_far = misses > largest * max(_GAP, largest / max(np.median(misses[rest]), 0.5))
    mends, ends = _MENDS[:, None] * output, np.quantile(output[rest], [0, 1])
    is_plausible = np.abs(mends - ends.mean()) < 0.8 * np.ptp(ends)
    # Any number can be shrunk to about nothing.
    is_plausible &= surface.is_logged | (np.abs(mends) > largest * deviations)
    is_mendable = (is_plausible & (np.abs(scores(mends)) < 1.5 * largest)).any(axis=0)
    is_far &= is_mendable | (misses * deviations > _LEAST_MISS * spread)
    ratios = signed[suspects, None] / np.where(signed[suspects], signed[suspects], np.inf)
    is_alone = ((ratios > 0.5) & (ratios < 2)).sum(axis=1) == 1
    is_alone &= ~Coverage.of(rows.take(rest)).misses(rows.inputs[suspects])
    expected = np.exp(means) if surface.is_logged else means
    places = surface.features(rows.inputs) / surface.lengths
    nearest = rest[KDTree(places[rest]).query(places[suspects], _NEAREST)[1]]
    offsets = np.abs(output[nearest] - output[suspects, None]).min(axis=1)
    is_far[suspects] &= offsets > np.abs(output - expected)[suspects] / 4
    slips = suspects[is_far[suspects] & (is_mendable[suspects] | is_alone)]
    return [(row, expected[row], is_mendable[row]) for row in slips]
