"""Statistics of numbers, curves and fields at given designs."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from plomfx.learning.arrays.layout import Layout, Named
from plomfx.learning.arrays.reached import Reached
from plomfx.learning.conditionals.conditional import Conditional, check_probability
from plomfx.learning.dataset import check_count
from plomfx.surrogates import design_numbers

#: The statistics of curves that end are of as many draws as have so many values, within bounds.
_VALUES, LEAST_DRAWS, _MOST_DRAWS = 5_000_000, 500, 4000


class ArrayConditional:
    """What :meth:`plomfx.ArrayModel.given` returns.

    Each statistic is a dict by output. A number has the shape (points,), and an array has
    (points, ...). They mean what those of :class:`Conditional` do, entry by entry. An entry that
    all points give, or that was not learned, is NaN. Where curves end at different places, an
    entry's statistics are of the curves that ``reach`` it, and NaN if under 5 % do.

    Attributes:
        extrapolation: Whether each point lies outside the runs.
    """

    def __init__(
        self,
        law_of: Callable[[pd.DataFrame, Sequence[Hashable]], Conditional],
        layout: Layout,
        points: pd.DataFrame,
        outputs: Sequence[Hashable],
    ) -> None:
        self._law_of, self._layout, self._points = law_of, layout, points
        self._ending = layout.ending(outputs)
        if self._ending and not len(points):
            raise ValueError("give at least one point")
        self._others = [name for name in outputs if name not in self._ending]
        self._law = law_of(points, self._others or outputs)
        self.extrapolation = self._law.extrapolation.to_numpy()

    def mean(self) -> Named:
        return self._with_reached(self._law.mean(), Reached.mean)

    def std(self) -> Named:
        return self._with_reached(self._law.std(), Reached.std)

    def quantile(self, probability: float) -> Named:
        return self._with_reached(
            self._law.quantile(probability), lambda x: x.quantile(probability)
        )

    def exceedance(self, level: float | Mapping[Hashable, Any]) -> Named:
        """Return P(entry > level), for one level, or for a level or an array of them by name."""
        chances = self._layout.restored(self._law.exceedance(self._levels(level)))
        return chances | {name: x.exceedance(own) for name, x, own in self._each_level(level)}

    def reach(self) -> Named:
        """Return the probability of reaching each entry, for the curves whose ends vary."""
        return {name: x.reach for name, x in self._reached.items()}

    def interval(self, statistic: str = "mean", *arguments: Any) -> tuple[Named, Named]:
        """Return the ends of a 95 % interval for "mean", "std", "quantile" or "exceedance"."""
        ends = self._law.interval(statistic, *map(self._levels, arguments))
        low, high = map(self._layout.restored, ends)
        for name, reached, own in self._each_level(arguments[0] if arguments else None):
            low[name], high[name] = reached.interval(statistic, *[own] * len(arguments))
        return low, high

    def band(self, probability: float = 0.9, *, simultaneous: bool = False) -> tuple[Named, Named]:
        """Return the ends of a band that holds each entry with this probability.

        With ``simultaneous``, each array's band holds all its entries at once instead.
        """
        check_probability(probability)
        if not simultaneous:
            return self.quantile((1 - probability) / 2), self.quantile((1 + probability) / 2)
        whole = [name for name in self._others if name in self._layout.arrays]
        bands = [self._law.band(probability)] if len(whole) < len(self._others) else []
        for name in whole:
            law = self._law if len(self._others) == 1 else self._law_of(self._points, [name])
            bands.append(law.band(probability, simultaneous=True))
        low: Named = {}
        high: Named = {}
        for ends in bands:
            low |= self._layout.restored(ends[0])
            high |= self._layout.restored(ends[1])
        for name, reached in self._reached.items():
            low[name], high[name] = reached.whole_band(probability)
        return low, high

    def sample(self, count: int) -> Named:
        """Return new runs, with the shape (points, count, ...). Their outputs belong together."""
        check_count(count, 0)
        points, some = len(self._points), max(count, 1)
        if self._ending:
            rows = self._at_ends(self._with_ends(some), [*self._others, *self._ending])
        else:
            rows = self._law.sample(some)
        drawn = self._layout.restored(rows).items()
        return {name: x.reshape(points, some, *x.shape[1:])[:, :count] for name, x in drawn}

    def _with_ends(self, count: int) -> pd.DataFrame:
        """Return each point ``count`` times, with drawn places where its curves start and end."""
        points = self._points.iloc[np.arange(len(self._points)).repeat(count)]
        points = points.reset_index(drop=True)
        if self._unknown_ends:
            drawn = self._law_of(self._points, self._unknown_ends).sample(count)
            points[list(drawn)] = drawn.to_numpy()
        for array in (self._layout.arrays[name] for name in self._ending):
            points[array.bounds] = array.nearest_bounds(points)
        return points

    def _at_ends(self, points: pd.DataFrame, outputs: Sequence[Hashable]) -> pd.DataFrame:
        """Draw a row at each of those. A curve is predicted from its ends, so that it fits them."""
        bounds = self._layout.bounds(self._ending)
        origins = np.arange(len(points)) // (len(points) // len(self._points))
        keys = design_numbers(np.column_stack([origins, points[bounds]]))
        # Equal points share a law, from which all draw as many rows.
        count = -(-len(keys) // (keys.max() + 1))
        batches, turns = np.divmod(pd.Series(keys).groupby(keys).cumcount().to_numpy(), count)
        _, first, which = np.unique(
            np.column_stack([keys, batches]), axis=0, return_index=True, return_inverse=True
        )
        law = self._law_of(points.iloc[first], [x for x in outputs if x not in bounds])
        rows = law.sample(count).iloc[which * count + turns].reset_index(drop=True)
        return pd.concat([rows, points[bounds]], axis=1)

    @cached_property
    def _unknown_ends(self) -> list[str]:
        bounds = self._points.reindex(columns=self._layout.bounds(self._ending))
        return list(bounds.columns[bounds.isna().any()])

    @cached_property
    def _reached(self) -> dict[Hashable, Reached]:
        arrays, points = [self._layout.arrays[name] for name in self._ending], len(self._points)
        if not arrays:
            return {}
        size = points * sum(array.size for array in arrays)
        count = int(np.clip(_VALUES // size, LEAST_DRAWS, _MOST_DRAWS))
        ends = self._with_ends(count)
        drawn = self._layout.restored(self._at_ends(ends, self._ending))
        typical = ends[::count].copy()
        for name in self._layout.bounds(self._ending):
            typical[name] = np.median(ends[name].to_numpy().reshape(points, count), axis=1)
        laws = [self._law_of(typical, self._ending)]
        laws += [self._law_of(self._points, [name]) for name in self._unknown_ends]
        doubts, found = np.max([_doubts(law) for law in laws], axis=0), dict[Hashable, Reached]()
        for array in arrays:
            reach = array.covers(ends).reshape(points, count, -1).mean(axis=1)
            reach = reach.repeat(array.size // array.shape[0]).reshape(points, *array.shape)
            own = drawn[array.name].reshape(points, count, *array.shape)
            found[array.name] = Reached(own, reach, doubts)
        return found

    def _with_reached(
        self, table: pd.DataFrame, statistic: Callable[[Reached], np.ndarray]
    ) -> Named:
        return self._layout.restored(table) | {n: statistic(x) for n, x in self._reached.items()}

    def _each_level(self, level: Any) -> list[tuple[Hashable, Reached, Any]]:
        levels = level if isinstance(level, Mapping) else dict.fromkeys(self._ending, level)
        return [(x, self._reached[x], levels[x]) for x in self._ending if x in levels]

    def _levels(self, level: Any) -> Any:
        if not isinstance(level, Mapping):
            return level
        arrays = self._layout.arrays
        whole = {n: np.full(arrays[n].shape, x) if n in arrays else x for n, x in level.items()}
        levels = self._layout.flattened(whole).iloc[0]
        is_blank = ~levels.index.isin([*self._law.from_learned_set.index, *level])
        return levels[~is_blank].to_dict()


def _doubts(law: Conditional) -> np.ndarray:
    """Return each point's typical half intervals: the mean's in deviations, and the log std's."""
    (low, high), (least, most) = law.interval("mean"), law.interval("std")
    deviations = law.std().where(lambda x: x > 0)
    halves = (high - low) / deviations / 2, np.arcsinh((most - least) / deviations / 2)
    return np.array([x.median(axis=1).fillna(0) for x in halves])
