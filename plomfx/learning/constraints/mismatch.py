"""Checking an update against its own measured rows, and moving runs to where it misses them."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from plomfx.learning.constraints.readings import Readings
from plomfx.learning.dataset import Dataset
from plomfx.surrogates import evenly_spaced

#: An update that fits is accused with about this chance, over all comparisons.
_FALSE_ALARMS = 0.01
#: A miss matters beyond this shift in standard deviations, or this share outside the 90 % band.
_MUCH_SHIFT, _MANY_OUTSIDE = 0.5, 0.25
#: No single row counts as further out than this, in standard deviations.
_FURTHEST = 2.5
_LEAST_ROWS, _LEAST_NEIGHBOURS, _LEAST_RUNS = 3, 8, 20
#: So many columns and components are compared, and so many columns mark out regions.
_COMPARED, _MARKING = 12, 6
#: A component is compared if it has this share of the first's variance.
_LEAST_STRENGTH = 1e-3
#: A tilt's detail below this many of the first component's standard deviations is left to moves.
_BLUR = 0.5


@dataclass(frozen=True)
class Mismatch:
    """A quantity whose measured values the update does not fit, in some region of the rows."""

    quantity: str
    region: str
    rows: int
    #: The share of those within the update's 90 % band, and their mean normal score.
    held: float
    shift: float
    #: How likely so large a miss would be for an update that fits.
    chance: float

    @classmethod
    def find(
        cls,
        quantities: Mapping[str, np.ndarray],
        regions: Mapping[str, np.ndarray],
        weights: np.ndarray,
        runs: int,
    ) -> "Mismatch | None":
        """Return the clearest one, if any is both large and beyond chance.

        Each quantity and region has an entry for each learned row, which have ``weights``, and
        then one for each measured row. The learned rows stem from so many independent ``runs``.
        """
        found, least = None, _FALSE_ALARMS / (2 * max(len(quantities) * len(regions), 1))
        for (quantity, values), (region, is_in) in itertools.product(
            quantities.items(), regions.items()
        ):
            count = np.count_nonzero(is_in[: len(weights)])
            learned, measured = np.split(values[is_in], [count])
            own = weights[is_in[: len(weights)]]
            if len(measured) < _LEAST_ROWS or not own.sum() > 0 or quantity in region:
                continue
            order = learned.argsort()
            shares = np.append(0, np.cumsum(own[order]) / own.sum()).clip(0, 1)
            below = learned[order].searchsorted(measured, side="left")
            up_to = learned[order].searchsorted(measured, side="right")
            ranks = (shares[below] + shares[up_to]) / 2
            shift = special.ndtri(ranks).clip(-_FURTHEST, _FURTHEST).mean()
            outside = np.mean(np.abs(ranks - 0.5) > 0.45)
            behind = max(runs * len(own) / len(weights), _LEAST_RUNS)
            count = 1 / (1 / len(measured) + own @ own / own.sum() ** 2 + 1 / behind)
            chance = min(
                2 * special.ndtr(-abs(shift) * np.sqrt(count)) if abs(shift) > _MUCH_SHIFT else 1,
                special.betainc(outside * count, (1 - outside) * count + 1, 0.1)
                if outside > _MANY_OUTSIDE
                else 1,
            )
            if chance < least:
                found, least = (
                    cls(quantity, region, len(measured), 1 - outside, float(shift), chance),
                    chance,
                )
        return found

    def __str__(self) -> str:
        rows = f"the {self.rows:,} measured rows{self.region}"
        miss = f"its 90 % band of {self.quantity} holds {100 * self.held:.0f} % of {rows}"
        if 1 - self.held <= _MANY_OUTSIDE:
            miss = f"it has {self.quantity} too {'low' if self.shift > 0 else 'high'} for {rows}"
        return f"The update does not fit its own measurements: {miss}. Add runs like the specimens."


def comparisons(
    readings: Readings,
    dataset: Dataset,
    columns: np.ndarray,
    learned: np.ndarray,
    drawn: np.ndarray,
    rng: np.random.Generator,
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return what to compare, and where: in all rows, by level, and at each column's ends.

    ``learned`` and ``drawn`` hold u of the learned and of the measured rows. The former get the
    measurements' noise, and so do the gaps of the latter.
    """
    u, scales = np.vstack([learned, drawn]), readings.scales
    names, is_number = dataset.columns[columns[scales.sources]], np.isnan(scales.codes)
    numbers, quantities, regions = np.flatnonzero(is_number), {}, {"": np.ones(len(u), bool)}
    for k in numbers[evenly_spaced(len(numbers), _COMPARED)]:
        values = rng.normal(u @ readings.loadings[:, k], readings.scatter[k])
        quantities[repr(names[k])] = _with_measured(values, readings.values[:, k])
    for k in (
        np.flatnonzero(readings.strengths[:_COMPARED] > _LEAST_STRENGTH) if is_number.all() else ()
    ):
        quantities[f"the measured columns' principal component {k + 1}"] = u[:, k]
    for k in np.flatnonzero(~is_number):
        level = dataset.factors[columns[scales.sources[k]]].levels[int(scales.codes[k])]
        flags = _with_measured(u @ readings.loadings[:, k], readings.values[:, k])
        is_level = flags * np.take(scales.scale, k) + np.take(scales.centre, k) > 0.5
        regions[f" whose {names[k]!r} is {level}"] = is_level
    for k in numbers[evenly_spaced(len(numbers), _MARKING)]:
        values = u @ readings.loadings[:, k]
        low, high = np.quantile(values[len(learned) :], [0.25, 0.75])
        regions[f" whose {names[k]!r} is low"] = values < low
        regions[f" whose {names[k]!r} is high"] = values > high
    return quantities, regions


def local_moves(
    learned: np.ndarray,
    tilted: np.ndarray,
    measured: np.ndarray,
    runs: np.ndarray,
    strengths: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the step in u of each run that takes the learned rows around it to the measured ones.

    A tilt that reaches for rows beyond the runs crowds at their edge. So each ``tilted`` row
    gives way to a ``learned`` one near it, which keeps only the tilt's broad lines. Each measured
    row is paired with equally many of those, at the least squared distance in all (optimal
    transport). A run takes the mean step of the pairs that start nearest to it.
    """
    metric = strengths**0.25
    squares = cdist(tilted * metric**2, learned * metric**2, "sqeuclidean")
    learned = learned[(rng.gumbel(size=squares.shape) - squares / (2 * _BLUR**2)).argmax(axis=1)]
    copies = len(learned) // len(measured)
    starts, ends = learned[: copies * len(measured)], np.repeat(measured, copies, axis=0)
    steps = (
        ends[linear_sum_assignment(cdist(starts * metric, ends * metric, "sqeuclidean"))[1]]
        - starts
    )
    neighbours = min(max(_LEAST_NEIGHBOURS, int(np.sqrt(len(measured)))), len(measured))
    squares = cdist(runs * metric, starts * metric, "sqeuclidean")
    reach = np.partition(squares, copies * neighbours - 1, axis=1)[:, copies * neighbours - 1, None]
    kernel = (1 - squares / (1.01 * reach + 1e-300)).clip(0)
    moves = kernel @ steps / kernel.sum(axis=1, keepdims=True)
    # A coordinate whose mean steps are no larger than chance would make them is left alone.
    return moves * (1 - 1 / (neighbours * (moves**2).mean(axis=0) + 1e-300)).clip(0)


def _with_measured(values: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Put what was measured in the last of the values, in place."""
    np.copyto(values[-len(measured) :], measured, where=~np.isnan(measured))
    return values
