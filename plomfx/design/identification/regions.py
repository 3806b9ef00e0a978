"""Boxes of parameters, narrowed and split until polynomials describe the runs in each."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from plomfx.design.identification.distance import RISK, BoxRuns, Distance
from plomfx.design.identification.likelihood import FEWEST_PER_TERM, exponents, monomials

#: Plausible points are apart if the gap between them is this share of their extent.
_GAP = 0.3
#: A box is narrowed if that leaves less than this share of its volume.
_NARROWER = 0.5
_SMALLEST = 1e-9


@dataclass(frozen=True)
class Box:
    low: np.ndarray
    high: np.ndarray

    @property
    def widths(self) -> np.ndarray:
        return self.high - self.low

    def to_unit(self, points: np.ndarray) -> np.ndarray:
        return (points - self.low) / self.widths

    def from_unit(self, points: np.ndarray) -> np.ndarray:
        return np.where(points >= 1, self.high, self.low + points * self.widths)

    def holds(self, points: np.ndarray) -> np.ndarray:
        return ((self.low <= points) & (points <= self.high)).all(axis=1)

    def around(self, points: np.ndarray) -> "Box":
        """Return the part of this box that holds the points with some room, the more if few."""
        low, high = points.min(axis=0), points.max(axis=0)
        room = 0.1 * (high - low) + self.widths / len(points) ** 2 + _SMALLEST
        return Box(np.maximum(low - room, self.low), np.minimum(high + room, self.high))

    def halves(self, axis: int, at: float) -> list["Box"]:
        cut = np.arange(len(self.low)) == axis
        return [
            Box(self.low, np.where(cut, at, self.high)),
            Box(np.where(cut, at, self.low), self.high),
        ]


@dataclass(frozen=True)
class Region:
    box: Box
    #: Points that fill what the measurements leave of the box, with the nearest first.
    plausible: np.ndarray
    #: The distance that found them, and the box that it was fitted on: this one or a larger.
    distance: Distance
    fitted: Box

    @property
    def focus(self) -> Box:
        return self.box.around(self.plausible)

    def fill(self, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Spread half of these points of the unit cube over the focus, and half where plausible."""
        points, half = self.focus.from_unit(units), len(units) // 2
        offsets = 0.05 * (2 * units[:half] - 1) * self.focus.widths
        points[:half] = (rng.choice(self.plausible, half) + offsets).clip(
            self.box.low, self.box.high
        )
        return points

    @property
    def resolved(self) -> bool:
        """Whether the box has surfaces of its own that hold."""
        return self.fitted is self.box and self.distance.holds

    @property
    def least(self) -> float:
        if self.distance.failures_cluster:
            return 0.0
        return float(self.distance(self.fitted.to_unit(self.plausible[:1]))[0])

    @property
    def fits(self) -> bool:
        """Whether some parameters here may give the measurements' means and variances."""
        return bool(self.least <= special.chdtri(self.distance.statistics, RISK))


def contenders(regions: list[Region]) -> list[Region]:
    """Return the regions that fit the measurements, or do so nearly as well as the best."""
    best = min(regions, key=lambda region: region.least)
    level = best.distance.level(best.least)
    return [region for region in regions if region.fits or region.least <= level]


@dataclass(frozen=True)
class Survey:
    """All runs so far, with their parameters in the unit cube, and the measurements."""

    points: np.ndarray
    #: NaN for a run that failed.
    outputs: np.ndarray
    measured: np.ndarray
    rng: np.random.Generator

    def runs_in(self, box: Box) -> BoxRuns:
        inside = box.holds(self.points)
        spans = np.nanmax(self.outputs, axis=0) - np.nanmin(self.outputs, axis=0)
        return BoxRuns(box.to_unit(self.points[inside]), self.outputs[inside], self.measured, spans)

    def examine(self, box: Box) -> Region | None:
        """Fit surfaces to the runs in a box, if enough of them succeeded."""
        runs = self.runs_in(box)
        if (~runs.failed).sum() < _fewest_runs(runs):
            return None
        distance = Distance(runs)
        return Region(box, box.from_unit(distance.plausible(self.rng)), distance, box)

    def divide(self, box: Box) -> list[Region]:
        """Return what the runs leave of a box, or nothing if they are too few to tell.

        Parts of it that have too few stay unresolved.
        """
        if (found := self.examine(box)) is None:
            return []
        return [each for part in _parts(found) for each in self.divide(part.box) or [part]] or [
            found
        ]

    def update(self, regions: list[Region]) -> list[Region]:
        """Divide the contenders again. The others are kept, in case those turn out worse."""
        live = [id(region) for region in contenders(regions)]
        return [
            each
            for region in regions
            for each in (id(region) in live and self.divide(region.box)) or [region]
        ]


def _fewest_runs(runs: BoxRuns) -> int:
    terms = len(exponents(runs.points.shape[1], 2))
    return max(30, FEWEST_PER_TERM * terms, terms + 3 * runs.outputs.shape[1])


def _parts(region: Region) -> list[Region]:
    """Return the smaller regions that are to replace one, if it needs that."""
    box, focus, points = region.box, region.focus, region.plausible
    if box.widths.min() < 100 * _SMALLEST:
        return []
    ordered = np.sort(points, axis=0)
    gaps = np.diff(ordered, axis=0, append=ordered[-1:]) / focus.widths
    runs = region.distance.runs
    inside = focus.holds(box.from_unit(runs.successes[0])).sum()
    if gaps.max() > _GAP and not region.resolved:
        row, axis = np.unravel_index(gaps.argmax(), gaps.shape)
        boxes = box.halves(int(axis), ordered[row : row + 2, axis].mean())
    elif (focus.widths / box.widths).prod() < _NARROWER:
        # Surfaces that seem to hold are still safer on a smaller box, once most runs lie there.
        crowded = inside >= max(len(runs.points) / 2, 4 * _fewest_runs(runs))
        boxes = [focus] if crowded or not region.resolved else []
    elif region.resolved or len(runs.points) < 2 * _fewest_runs(runs):
        boxes = []
    else:
        cut = _best_cut(region)
        boxes = focus.halves(cut, (focus.low[cut] + focus.high[cut]) / 2)
    return [
        replace(region, box=part, plausible=points[part.holds(points)])
        for part in boxes
        if part.holds(points).any()
    ]


def _best_cut(region: Region) -> int:
    """Return the axis whose halves best explain the lack of fit."""
    runs, size = region.distance.runs, len(region.box.low)
    values = np.column_stack([region.distance.unexplained, runs.failed])
    values = values / np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
    terms, left = monomials(runs.points, exponents(size, 2)), []
    for coordinate in runs.points.T:
        both = np.hstack([terms, terms * (coordinate > 0.5)[:, None]])
        left.append(((values - both @ np.linalg.lstsq(both, values)[0]) ** 2).sum())
    return int(np.argmin(left))
