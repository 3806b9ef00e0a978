"""The law of each entry of an array, and bands for all at once, from a fixed learned set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from plomfx.learning.curves.array import ArrayLaw
from plomfx.learning.curves.residuals import Moves
from plomfx.learning.curves.scatter import held_together
from plomfx.learning.curves.trend import Forecast
from plomfx.learning.reduction import column_chunks
from plomfx.surrogates import TableRows, evenly_spaced

#: The learned values are summed up in bins between these probabilities.
_EDGES = special.ndtr([-np.inf, *np.linspace(-2.35, 2.35, 15), np.inf])
#: A bin's normal law is this much wider than its values, so that the density has no ripples.
_WIDENING = np.array([1.3, *[1.8] * 14, 1.3])
#: The extremes of the learned curves lie about as far out as deciles at this stretch.
_ENVELOPE = 2.0
_LEAST_STRETCH, _MOST_STRETCH, _HALVINGS = 0.5, 16.0, 6
_MOST_HELD_OUT, _ENVELOPE_MEMBERS = 150, 200


@dataclass(frozen=True)
class Marginals:
    """All values are logarithms if the array's coordinates are."""

    law: ArrayLaw
    members: Moves

    @staticmethod
    def shares(members: Moves) -> np.ndarray:
        """Return the probabilities of the bins."""
        return _sizes(len(members.anchors)) / len(members.anchors)

    def at(self, forecasts: list[Forecast]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the (points, entries, bins) centres and widths, and the errors of the means."""
        points, shares = range(len(forecasts[0].means)), self.shares(self.members)
        bins = [_bins(self.law.members(forecasts, i, self._shapes)) for i in points]
        centres, widths = np.array(bins).transpose(1, 0, 2, 3)
        variances = ((centres - (centres @ shares)[..., None]) ** 2 + widths**2) @ shares
        # The mean's error has the share of an entry's variance that it has in the least sure part.
        unsure = [(x.errors**2).sum(1) / ((x.deviations**2).sum(1) + 1e-300) for x in forecasts]
        return centres, widths, np.sqrt(variances * np.max(unsure, axis=0)[:, None])

    def band(self, forecasts: list[Forecast], stretch: float) -> np.ndarray:
        """Return the (points, entries, 2) envelope of learned curves whose ε is stretched."""
        points, some = range(len(forecasts[0].means)), self._enveloped
        return np.array([self._envelope(forecasts, i, some, stretch).T for i in points])

    def furthest(self, rows: TableRows, values: np.ndarray) -> np.ndarray:
        """Return the least stretch of a held-out band that holds each row, or NaN."""
        forecasts, groups = self.law.held_out(rows), held_together(rows)
        stretches, some = np.full(len(rows), np.nan), self._enveloped
        for i in evenly_spaced(len(rows), _MOST_HELD_OUT):
            real = np.log(values[i]) if self.law.coordinates.is_logged else values[i]
            others = some[groups[self.members.anchors[some]] != groups[i]]
            least, most = _LEAST_STRETCH, _MOST_STRETCH
            for _ in range(_HALVINGS):
                low, high = self._envelope(forecasts, i, others, middle := np.sqrt(least * most))
                is_inside = ((low <= real) & (real <= high)).all()
                least, most = (least, middle) if is_inside else (middle, most)
            stretches[i] = most
        return stretches

    def _envelope(
        self, forecasts: list[Forecast], point: int, members: np.ndarray, stretch: float
    ) -> np.ndarray:
        shapes = [stretch / _ENVELOPE * each[members] for each in self._shapes]
        curves = self.law.members(forecasts, point, shapes)
        return np.array([curves.min(axis=0), curves.max(axis=0)])

    @property
    def _enveloped(self) -> np.ndarray:
        return np.arange(min(len(self.members.anchors), _ENVELOPE_MEMBERS))

    @cached_property
    def _shapes(self) -> list[np.ndarray]:
        return [self._learned(part.shapes) for part in self.law.parts]

    def _learned(self, shapes: np.ndarray) -> np.ndarray:
        """Return the members' ε, with exactly the mean and the variance of the real rows'."""
        learned = self.members.of(shapes)
        learned -= learned.mean(axis=0)
        learned *= shapes.std(axis=0) / (learned.std(axis=0) + 1e-300)
        return learned + shapes.mean(axis=0)


@dataclass(frozen=True)
class PointwiseMarginals(Marginals):
    """Where each entry is μ + σ ε itself, one summary of ε serves every point."""

    def at(self, forecasts: list[Forecast]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        (forecast,), (centres, widths) = forecasts, self._bins
        deviations = forecast.deviations[..., None]
        return (
            forecast.means[..., None] + deviations * centres,
            deviations * widths,
            forecast.errors,
        )

    def band(self, forecasts: list[Forecast], stretch: float) -> np.ndarray:
        (forecast,), (middle, sides) = forecasts, self._deciles
        ends = middle[:, None] + stretch * sides
        return forecast.means[..., None] + forecast.deviations[..., None] * ends

    def furthest(self, rows: TableRows, values: np.ndarray) -> np.ndarray:
        middle, sides = self._deciles
        shapes, count = self.law.parts[0].shapes, len(values)
        # Each row helped to set its own σ, and a new one will not.
        misses = shapes * np.sqrt((count - 1) / (count - shapes**2).clip(0.5)) - middle
        return (misses / np.where(misses < 0, *sides.T)).max(axis=1)

    @cached_property
    def _bins(self) -> np.ndarray:
        shapes = self.law.parts[0].shapes
        chunks = column_chunks(len(self.members.anchors), shapes.shape[1])
        return np.concatenate([_bins(self._learned(shapes[:, each])) for each in chunks], axis=1)

    @cached_property
    def _deciles(self) -> tuple[np.ndarray, np.ndarray]:
        """Each entry's median ε, and the (entries, 2) ways from it to the outer deciles.

        Those are drawn towards a normal law's, or the entry with the shortest would decide all.
        """
        centres = self._bins[0]
        middle = centres[:, 7:9].mean(axis=1)
        sides = centres[:, [4, 11]] - middle[:, None]
        return middle, (sides + special.ndtri([0.1, 0.9])) / 2


def _sizes(count: int) -> np.ndarray:
    return np.diff(np.rint(_EDGES * count).astype(int))


def _bins(members: np.ndarray) -> np.ndarray:
    """Return the centres and the widths, each as (entries, bins), of (members, entries) values."""
    sizes, ordered = _sizes(len(members)), np.array(members.T, order="C")
    ordered.sort()
    starts = np.cumsum(sizes) - sizes
    centres = np.add.reduceat(ordered, starts, axis=1) / sizes
    ordered -= np.repeat(centres, sizes, axis=1)
    variances = np.add.reduceat(ordered * ordered, starts, axis=1) / sizes
    return np.array([centres, _WIDENING * np.sqrt(variances)])
