"""The best design that a table's rows support, with intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial import KDTree

from plomfx.columns import Inequality, possible_orderings
from plomfx.design.experiments.edges import Edges
from plomfx.design.experiments.law import SCALE_ERROR
from plomfx.design.experiments.region import Region
from plomfx.design.experiments.rows import Experiments
from plomfx.design.experiments.surfaces import TableSurfaces
from plomfx.design.space import Labels
from plomfx.estimate import CONFIDENCE, Estimate, Z, are_equal

#: The standard errors by which a design lies inside each limit, until its interval does too.
_MARGINS = (1.25 * Z, 1.7 * Z, 2.1 * Z, 2.8 * Z)
#: The best of many estimates is a lucky one, and a process that is a little off favours it.
_LUCK = 1.25
#: The noisiest plausible process is itself a far end, so only this share of its error is added.
_RIVAL = 0.75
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
        problem, surfaces, found = self.rows.problem, self.surfaces, []
        parts = np.array([law.versions(surfaces.inputs(design[None])) for law in surfaces.laws])
        wary = parts.copy()
        wary[:, 1] *= [_LUCK, _RIVAL]
        # A kernel mean draws σ towards its overall level, most at the edge of the rows.
        departures = [
            np.log(law.relative(x[2])) for law, x in zip(surfaces.laws, parts, strict=True)
        ]
        wary[:, 3, 0] = np.hypot(parts[:, 3, 0], np.array(departures)[:, 0] / 2)
        values, lows, highs = surfaces.ranges(wary, Z)
        for k, statistic in enumerate(problem.statistics):
            value, low, high = values[k, 0], lows[k].min(), highs[k].max()
            if not statistic.is_average or are_equal(surfaces.law(statistic.output).values):
                own = parts[problem.outputs.index(statistic.output), :, 0]
                below, above = self._sampling_errors(k, own, surfaces.failure_share(design))
                low, high = (
                    value - np.hypot(value - low, below),
                    value + np.hypot(high - value, above),
                )
            if k and (shift := self.spike_shift(k, design, is_wary=True)):
                low, high = low + min(shift, 0), high + max(shift, 0)
            least, most = self.possible(k)
            # A value that is moved back within its limits takes the inner end along.
            moved = np.clip(value, least, most) - value
            ends = low + min(moved, 0), high + max(moved, 0)
            found.append(Estimate(*np.clip([value, *ends], least, most)))
        return found

    def possible(self, index: int) -> tuple[float, float]:
        """Return the least and the greatest value that a statistic can have."""
        statistic = self.rows.problem.statistics[index]
        (least, most), (low, high) = statistic.range, self.surfaces.law(statistic.output).limits
        is_level = np.array_equal(statistic.of_constants(np.array([2.0, 3.0])), [2, 3])
        if is_level and low == 0 and (statistic.is_average or statistic.is_robust):
            return max(least, low), min(most, high)
        return least, most

    def spike_shift(self, index: int, design: np.ndarray, is_wary: bool = False) -> float:
        """Return what the outliers on its bad side add to a statistic, if they occur anywhere.

        With ``is_wary``, they are as frequent as their count allows, by Poisson's law.
        """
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
        if bad and is_wary:
            bad = np.resize(bad, round(special.gammaincinv(len(bad) + 1, CONFIDENCE))).tolist()
        return statistic.value(np.append(sample, bad)) - plain

    def remoteness(self, designs: np.ndarray) -> np.ndarray:
        """Return the distance to the nearest measured design, over the most that is supported.

        A text that no row has is never supported, and neither is an order of two variables that no
        row has, even if that may be chance.
        """
        tree, reach = self._neighbourhood
        remoteness = tree.query(self.surfaces.inputs(designs))[0] / reach
        for k, each in self.region.space.free.items():
            if isinstance(each, Labels):
                remoteness[~np.isin(designs[:, k], self.rows.measured[:, k])] += 1e3
        for ordering in self._orderings:
            remoteness[~ordering.holds(pd.DataFrame(designs))] += 1
        return remoteness

    def _sampling_errors(self, index: int, parts: np.ndarray, failing: float) -> np.ndarray:
        """Return how far the interval of a typical sample reaches down and up.

        It has as many runs as μ or σ there is worth. In a limit on a count, a run that fails
        may have had any value.
        """
        statistic, (mean, error, scale, doubt) = self.rows.problem.statistics[index], parts
        law = self.surfaces.law(statistic.output)
        worth = (scale * law.shapes.std() / error) ** 2 if error else np.inf
        if not law.outcomes:
            worth = max(worth, (SCALE_ERROR / max(doubt, 1e-9)) ** 2)
        sample = law.typical_sample(mean, scale, int(np.clip(worth, 3, len(law.values))))
        failed = [np.nan] * round(len(sample) * failing * (index > 0 and statistic.is_robust))
        value = statistic.estimate_with_gaps(sample, 1, CONFIDENCE, law.outcomes).value
        found = statistic.estimate_with_gaps(np.append(sample, failed), 1, CONFIDENCE, law.outcomes)
        return np.nan_to_num([value - found.low, found.high - value], nan=np.inf, posinf=np.inf)

    @cached_property
    def _edges(self) -> Edges:
        return Edges.find(self.surfaces)

    @cached_property
    def _orderings(self) -> list[Inequality]:
        """Their columns are positions in a design."""
        if not self.rows.problem.keep_relations:
            return []
        numbers = [k for k, x in self.region.space.free.items() if not isinstance(x, Labels)]
        return possible_orderings(pd.DataFrame(self.rows.measured)[numbers])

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
            # Good results often scatter more, and that is no reason to shun them.
            even = np.array([law.evened(x) for law, x in zip(surfaces.laws, parts, strict=True)])
            objective = (sides * surfaces.ranges(even, Z))[:, 0].max(axis=0)
            worst = (sides * surfaces.ranges(parts, caution))[:, 1:].max(axis=0)
            violation = ((worst + margins - sides[1:] * limits) / sizes).max(axis=0, initial=0)
            barred = surfaces.risk.excess(designs).clip(0) + self._edges.are_near(designs)
            return np.array([objective, violation, barred, self.remoteness(designs).clip(1)])

        designs, costs = self.region.searched(cost, np.random.default_rng(0))
        return designs[np.lexsort(costs)[0]]
