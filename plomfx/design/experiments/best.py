"""The best design that a table's rows support, with intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from plomfx.design.experiments.region import Region
from plomfx.design.experiments.rows import Experiments
from plomfx.design.experiments.surfaces import TableSurfaces
from plomfx.design.space import Labels
from plomfx.estimate import CONFIDENCE, Estimate, Z, are_equal

#: The standard errors by which a design lies inside each limit, until its interval does too.
_MARGINS = (1.25 * Z, 1.7 * Z, 2.1 * Z, 2.8 * Z)
#: The best of many estimates is a lucky one, and a process that is a little off favours it.
_LUCK = 1.25
#: Confirming runs establish a limit five times in six with this multiple of their half-width.
_ASSURANCE = 1.5


@dataclass(frozen=True, eq=False)
class BestDesign:
    """Designs are ranked by the worse end of their interval, among those near a measured row."""

    surfaces: TableSurfaces

    @property
    def rows(self) -> Experiments:
        return self.surfaces.rows

    @property
    def region(self) -> Region:
        return self.surfaces.region

    @cached_property
    def answer(self) -> tuple[np.ndarray, list[Estimate]]:
        """The design, with the objective and the constraints' statistics there."""
        answers = []
        for margin in _MARGINS:
            design = self._choose(margin)
            answers.append((design, estimates := self.estimates(design)))
            verdict = self.rows.problem.verdict(estimates[1:])
            if verdict is not None:
                return answers[-1 if verdict else 0]
        return answers[0]

    def to_confirm(self, runs: int) -> np.ndarray:
        """Return the best design that this many fresh runs are likely to show feasible."""
        problem, design, margins = self.rows.problem, self._choose(1), []
        parts = self.surfaces.parts(design[None])[:, :, 0]
        for constraint in problem.constraints:
            statistic, law = constraint.statistic, self.surfaces.law(constraint.statistic.output)
            if (width := statistic.half_width_at(constraint, runs)) is None:
                mean, _, scale, _ = parts[problem.outputs.index(statistic.output)]
                sample = law.typical_sample(mean, scale, runs)
                found = statistic.estimate_with_gaps(sample, 1, CONFIDENCE, law.outcomes)
                width = abs(constraint.worst(found) - found.value)
            margins.append(_ASSURANCE * width if np.isfinite(width) else 0.0)
        return self._choose(1, np.array(margins)[:, None]) if any(margins) else design

    def estimates(self, design: np.ndarray) -> list[Estimate]:
        """Return each statistic with the surfaces' error, within what the output can be.

        A tail or a scatter also gets the sampling error of as many runs as the surface is worth.
        """
        problem, parts, found = self.rows.problem, self.surfaces.parts(design[None]), []
        ranges = self.surfaces.ranges(parts, _LUCK * Z)[:, :, 0].T
        for k, (statistic, (value, low, high)) in enumerate(
            zip(problem.statistics, ranges, strict=True)
        ):
            law = self.surfaces.law(statistic.output)
            mean, error, scale, _ = parts[problem.outputs.index(statistic.output), :, 0]
            if not statistic.is_average or are_equal(law.values):
                worth = (scale * law.shapes.std() / error) ** 2 if error else np.inf
                sample = law.typical_sample(mean, scale, int(np.clip(worth, 3, len(law.values))))
                sampled = statistic.estimate_with_gaps(sample, 1, CONFIDENCE, law.outcomes)
                below, above = sampled.value - sampled.low, sampled.high - sampled.value
                low = value - np.hypot(value - low, np.nan_to_num(below, nan=np.inf, posinf=np.inf))
                high = value + np.hypot(high - value, np.nan_to_num(above, nan=np.inf, posinf=np.inf))
            if k and (shift := self.spike_shift(k, design)):
                low, high = low + min(shift, 0), high + max(shift, 0)
            found.append(Estimate(*np.clip([value, low, high], *self.possible(k))))
        return found

    def possible(self, index: int) -> tuple[float, float]:
        """Return the least and the greatest value that a statistic can have."""
        statistic = self.rows.problem.statistics[index]
        (least, most), (low, high) = statistic.range, self.surfaces.law(statistic.output).limits
        is_level = np.array_equal(statistic.of_constants(np.array([2.0, 3.0])), [2, 3])
        if is_level and low == 0 and (statistic.is_average or statistic.is_robust):
            return max(least, low), min(most, high)
        return least, most

    def spike_shift(self, index: int, design: np.ndarray) -> float:
        """Return what the outliers on its bad side add to a statistic, if they can occur anywhere."""
        problem = self.rows.problem
        statistic, worst = problem.statistics[index], problem.worst_sides[index]
        spikes = [x.value for x in self.rows.spikes if x.column == statistic.output]
        if not spikes:
            return 0.0
        law = self.surfaces.law(statistic.output)
        mean, _, scale, _ = law.at(self.surfaces.inputs(design[None]))[:, 0]
        sample = law.typical_sample(mean, scale, len(law.values))
        plain = statistic.value(sample)
        bad = [x for x in spikes if worst * (statistic.value(np.append(sample, x)) - plain) > 0]
        return statistic.value(np.append(sample, bad)) - plain

    def remoteness(self, designs: np.ndarray) -> np.ndarray:
        """Return the distance to the nearest measured design, over the most that is supported.

        A text that no row has is never supported.
        """
        tree, reach = self._neighbourhood
        remoteness = tree.query(self.surfaces.inputs(designs))[0] / reach
        for k, each in self.region.space.free.items():
            if isinstance(each, Labels):
                remoteness[~np.isin(designs[:, k], self.rows.measured[:, k])] += 1e3
        return remoteness

    @cached_property
    def _neighbourhood(self) -> tuple[KDTree, float]:
        """A design is supported if it is about as near to a row as the rows are to each other."""
        tree = KDTree(points := self.surfaces.inputs(self.rows.measured))
        spacing = np.quantile(tree.query(points, 2)[0][:, 1], 0.95)
        return tree, spacing * 4 ** (1 / points.shape[1])

    def _choose(self, caution: float, margins: np.ndarray | float = 0.0) -> np.ndarray:
        """Return the best design that lies ``caution`` errors and ``margins`` inside the limits."""
        problem, surfaces = self.rows.problem, self.surfaces
        sides = np.array(problem.worst_sides)[:, None]
        limits = np.array([each.limit for each in problem.constraints])[:, None]
        sizes = np.where(limits != 0, np.abs(limits), 1)

        def cost(designs: np.ndarray) -> np.ndarray:
            parts = surfaces.parts(designs)
            objective = (sides * surfaces.ranges(parts, Z))[:, 0].max(axis=0)
            worst = (sides * surfaces.ranges(parts, caution))[:, 1:].max(axis=0)
            violation = ((worst + margins - sides[1:] * limits) / sizes).max(axis=0, initial=0)
            barred = surfaces.risk.excess(designs).clip(0)
            return np.array([objective, violation, barred, self.remoteness(designs).clip(1)])

        designs, costs = self.region.searched(cost, np.random.default_rng(0))
        return designs[np.lexsort(costs)[0]]
