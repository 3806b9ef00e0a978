"""Edges that no surface can place: where runs begin to fail, or a limited output jumps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from plomfx.design.experiments.region import are_among
from plomfx.design.experiments.surfaces import TableSurfaces

#: A design is near an edge if a row beyond it is among this many nearest, for each variable.
_NEIGHBOURS = 4
#: A jump is a gap among an output's values that takes this share of their range.
_JUMP = 0.5


@dataclass(frozen=True, eq=False)
class Edges:
    """An edge may lie anywhere between two rows, so near it only a tested design is safe."""

    surfaces: TableSurfaces
    #: The designs that were measured on the good side, and those of the rows on the other.
    safe: np.ndarray
    beyond: np.ndarray

    @classmethod
    def find(cls, surfaces: TableSurfaces) -> "Edges":
        rows, has_jumped = surfaces.rows, _has_jumped(surfaces)
        safe = np.unique(rows.designs[rows.is_measured & ~has_jumped], axis=0)
        marks, failed = surfaces.marks_failures, rows.is_failed & rows.is_complete
        # Where most failures lie in a region, a lone one is likely to be on its edge.
        marks = failed if 2 * marks.sum() > failed.sum() else marks
        return cls(surfaces, safe, rows.designs[has_jumped | marks])

    def are_near(self, designs: np.ndarray) -> np.ndarray:
        """Return whether each design is near an edge, and has not been tested."""
        if not (len(self.safe) and len(self.beyond)):
            return np.zeros(len(designs), bool)
        region, inputs = self.surfaces.region, self.surfaces.inputs
        count = min(_NEIGHBOURS * len(region.space.free), len(self.safe))
        reach = KDTree(inputs(self.safe)).query(inputs(designs), [count])[0][:, 0]
        is_near = KDTree(inputs(self.beyond)).query(inputs(designs))[0] <= reach
        return is_near & ~are_among(designs, self.tested)

    @cached_property
    def tested(self) -> np.ndarray:
        """The safe designs, as they can be set."""
        region = self.surfaces.region
        return region.settable(region.space.nearest(self.safe))


def _has_jumped(surfaces: TableSurfaces) -> np.ndarray:
    """Return whether each row breaks a limit on an average, far apart from the other rows."""
    rows, found = surfaces.rows, np.zeros(len(surfaces.rows.table), bool)
    for limit in rows.problem.constraints:
        statistic = limit.statistic
        if not statistic.is_average or surfaces.law(statistic.output).outcomes:
            continue
        # These have the outliers too.
        values = rows.runs[statistic.output].to_numpy()
        has = np.isfinite(values) & rows.is_complete & ~rows.is_failed
        excess = limit.sign * (statistic.of_constants(values[has]) - limit.limit)
        gaps = np.diff(ordered := np.sort(excess))
        if gaps.max() > _JUMP * np.ptp(ordered):
            found[has] |= excess > max(ordered[gaps.argmax()], 0)
    return found
