"""Statistics of numbers, curves and fields at given designs."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from plomfx.learning.arrays.layout import Layout, Named
from plomfx.learning.conditionals.conditional import Conditional


class ArrayConditional:
    """What :meth:`plomfx.ArrayModel.given` returns.

    Each statistic is a dict by output. A number has the shape (points,), and an array has
    (points, ...). They mean what those of :class:`Conditional` do, entry by entry. An entry that
    all points give, or that was not learned, is NaN.

    Attributes:
        extrapolation: Whether each point lies outside the runs.
    """

    def __init__(
        self,
        law_of: Callable[[Sequence[Hashable]], Conditional],
        layout: Layout,
        outputs: Sequence[Hashable],
    ) -> None:
        self._law_of, self._layout, self._outputs = law_of, layout, outputs
        self._law = law_of(outputs)
        self.extrapolation = self._law.extrapolation.to_numpy()

    def mean(self) -> Named:
        return self._layout.restored(self._law.mean())

    def std(self) -> Named:
        return self._layout.restored(self._law.std())

    def quantile(self, probability: float) -> Named:
        return self._layout.restored(self._law.quantile(probability))

    def exceedance(self, level: float | Mapping[Hashable, Any]) -> Named:
        """Return P(entry > level), for one level, or for a level or an array of them by name."""
        return self._layout.restored(self._law.exceedance(self._levels(level)))

    def interval(self, statistic: str = "mean", *arguments: Any) -> tuple[Named, Named]:
        """Return the ends of a 95 % interval for "mean", "std", "quantile" or "exceedance"."""
        low, high = self._law.interval(statistic, *map(self._levels, arguments))
        return self._layout.restored(low), self._layout.restored(high)

    def band(self, probability: float = 0.9, *, simultaneous: bool = False) -> tuple[Named, Named]:
        """Return the ends of a band that holds each entry with this probability.

        With ``simultaneous``, each array's band holds all its entries at once instead.
        """
        whole = [name for name in self._outputs if simultaneous and name in self._layout.arrays]
        bands = [self._law.band(probability)] if len(whole) < len(self._outputs) else []
        for name in whole:
            law = self._law if len(self._outputs) == 1 else self._law_of([name])
            bands.append(law.band(probability, simultaneous=True))
        low: Named = {}
        high: Named = {}
        for ends in bands:
            low |= self._layout.restored(ends[0])
            high |= self._layout.restored(ends[1])
        return low, high

    def sample(self, count: int) -> Named:
        """Return new runs, with the shape (points, count, ...). Their outputs belong together."""
        drawn, points = self._layout.restored(self._law.sample(count)), len(self.extrapolation)
        return {name: x.reshape(points, count, *x.shape[1:]) for name, x in drawn.items()}

    def _levels(self, level: Any) -> Any:
        if not isinstance(level, Mapping):
            return level
        arrays = self._layout.arrays
        whole = {n: np.full(arrays[n].shape, x) if n in arrays else x for n, x in level.items()}
        levels = self._layout.flattened(whole).iloc[0]
        is_blank = ~levels.index.isin([*self._law.from_learned_set.index, *level])
        return levels[~is_blank].to_dict()
