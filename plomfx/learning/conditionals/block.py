"""The laws of all outputs at points that have the same inputs, and their joint draws."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from plomfx.columns import Pairing
from plomfx.learning.conditionals.dependence import local_levels, rank_levels, smoothed_levels
from plomfx.learning.conditionals.related import Related
from plomfx.learning.conditionals.table_laws import Member, TableLaws, at_least_one
from plomfx.learning.curves.branches import Branches
from plomfx.learning.curves.law import CurveLaw
from plomfx.surrogates import Law, OutputLaw


class Shared(NamedTuple):
    """The outputs that share one law: their places among all, that law, and its continuous part."""

    places: np.ndarray
    law: OutputLaw
    joint: CurveLaw | Branches


@dataclass(frozen=True)
class Block:
    """Results have a row for each point and a column for each output, in the data's order."""

    table: TableLaws
    inputs: np.ndarray
    outputs: np.ndarray
    members: list[Member]
    points: np.ndarray
    in_new_groups: bool

    @property
    def size(self) -> int:
        """The memory that its laws take, in ordinary laws."""
        return len(self.points) * len(self.outputs)

    @cached_property
    def extrapolation(self) -> np.ndarray:
        return self._is_outside | self._related.is_broken

    @cached_property
    def laws(self) -> list[tuple[np.ndarray, Law]]:
        """Some outputs' positions among all, and their laws by point and then by output."""
        return self._single_laws + ([self._law(*self._curves[:2])] if self._curves else [])

    def gather(
        self, statistic: Callable[[Law, np.ndarray], np.ndarray], width: int = 1
    ) -> np.ndarray:
        """Return the (points, outputs, width) ``statistic`` of each law and its outputs' places."""
        result = np.empty((len(self.points), len(self.outputs), width))
        for k, law in self.laws:
            result[:, k] = statistic(law, k).reshape(len(self.points), len(k), width)
        return result

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The means, which keep the table's relations, and the standard deviations."""
        means, stds = self.gather(lambda law, _: np.hstack(law.moments), 2).transpose(2, 0, 1)
        means = means[:, None].copy()
        self._related.keep(means, stds[:, None], *self._bounds, np.zeros(len(self.outputs), bool))
        return means[:, 0], stds

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (points, count, outputs) draws. Each output's follow its own law."""
        values = np.empty((len(self.points), count, len(self.outputs)))
        levels, drawn = self._joint_levels(count, rng)
        for (k, law), own in zip(self._single_laws, levels.transpose(2, 0, 1), strict=True):
            values[..., k[0]] = law.quantile(np.ascontiguousarray(own))
        if self._curves and drawn is not None:
            k, shared, _ = self._curves
            drawn = shared.values.valid(drawn)
            values[..., k] = drawn.clip(*(end[:, None, k] for end in self._bounds), out=drawn)
        self._keep_relations(values)
        return values

    def _keep_relations(self, values: np.ndarray) -> None:
        self._keep_pairings(values)
        if not self._related.hold(values):
            is_whole, freedom = np.zeros(len(self.outputs), bool), np.empty(values.shape)
            for k, law in self.laws:
                is_whole[k] = law.is_whole[: len(k), 0]
                is_atom = np.isin(values[..., k], law.atoms)
                freedom[..., k] = self.moments[1][:, None, k] * np.where(is_atom, 1e-8, 1)
            self._related.keep(values, freedom, *self._bounds, is_whole)

    def simultaneous_band(self, probability: float) -> np.ndarray:
        """Return the (points, outputs, 2) ends of a band that holds a whole row.

        If some outputs have branches or point masses, all share the risk by Bonferroni's rule.
        """
        factor, apart = self._stretch(probability), any(law.follows_rows for _, law in self.members)
        outside = (1 - probability) / (len(self.members) if apart else 1)
        ends = self.gather(
            lambda law, _: law.quantile(np.array([[outside / 2, 1 - outside / 2]])), 2
        )
        if apart and len(self.members) == len(self.outputs):
            return ends
        wide = np.empty(ends.shape)
        for k, law in self._single_laws:
            wide[:, k[0]] = law.stretched(factor)
        if self._curves:
            k, shared, curves = self._curves
            band = curves.band(at_least_one(self.points), factor)
            band = band.clip(shared.values.low[:, None], shared.values.high[:, None])
            wide[:, k] = band.clip(*(end[:, k, None] for end in self._bounds))
        return np.stack([np.fmin(ends, wide)[..., 0], np.fmax(ends, wide)[..., 1]], axis=2)

    def _stretch(self, probability: float) -> float:
        """Return how far to stretch the 10 and 90 % quantiles to hold whole held-out rows."""
        shapes = self._shapes[:, ~np.isnan(self._shapes).all(axis=0)]
        furthest = np.full(len(shapes), np.nan)
        if shapes.size:
            low, middle, high = np.nanquantile(shapes, [0.1, 0.5, 0.9], axis=0)
            sides = np.where(shapes < middle, middle - low, high - middle) + 1e-12
            furthest = np.fmax.reduce(np.abs(shapes - middle) / sides, axis=1)
        if self._curves:
            used, own = self._curves.law.used, self._curves.joint.furthest
            furthest = np.maximum(np.nan_to_num(furthest[used]), own)
        level = min(1, probability * (1 + 1 / len(np.unique(self.table.groups))))
        return float(np.nanquantile(furthest, level)) if not np.isnan(furthest).all() else 0.0

    @cached_property
    def _is_outside(self) -> np.ndarray:
        """Each output vouches only for the rows that have it."""
        row_sets = {law.used.tobytes(): law.used for _, law in self.members}.values()
        points = at_least_one(self.points)
        return np.any(
            [self.table.coverage(self.inputs, x).misses(points) for x in row_sets], axis=0
        )

    @cached_property
    def _related(self) -> Related:
        dataset = self.table.dataset
        is_outside = self._is_outside if dataset.relations else np.zeros(len(self.points), bool)
        return Related.of(dataset, self.inputs, self.outputs, self.points, is_outside)

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        supports = self.table.supports
        return self._related.bounds(supports.low[self.outputs], supports.high[self.outputs])

    @cached_property
    def _shapes(self) -> np.ndarray:
        """Each row's ε for each single output, or NaN."""
        shapes = np.full((len(self.table.groups), len(self._singles)), np.nan)
        for own, (_, law) in zip(shapes.T, self._singles, strict=True):
            if law.continuous.shapes is not None:
                own[law.scattered] = law.continuous.shapes[:, 0]
        return shapes

    @cached_property
    def _curves(self) -> Shared | None:
        for columns, law in self.members:
            if isinstance(law.continuous, CurveLaw | Branches):
                return Shared(np.searchsorted(self.outputs, columns), law, law.continuous)
        return None

    @cached_property
    def _singles(self) -> list[Member]:
        return [
            each for each in self.members if not isinstance(each[1].continuous, CurveLaw | Branches)
        ]

    @cached_property
    def _single_laws(self) -> list[tuple[np.ndarray, Law]]:
        return [self._law(np.searchsorted(self.outputs, k), law) for k, law in self._singles]

    def _law(self, k: np.ndarray, law: OutputLaw) -> tuple[np.ndarray, Law]:
        bounds = (end[:, k] for end in self._bounds)
        return k, law.at(at_least_one(self.points), self.in_new_groups, *bounds)

    def _joint_levels(
        self, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return (points, count, single outputs) uniform numbers, and the curves that go with them.

        Where branches or point masses make up an output's law, its own values are ranked, among
        the rows near the point. Otherwise the residuals are, among all rows.
        """
        shape, rows = (len(self.points), count), len(self.table.groups)
        if len(self.outputs) == 1:
            return rng.random((*shape, 1)), None
        keys, weights = self._shapes.copy(), None
        for own, (k, law) in zip(keys.T, self._singles, strict=True):
            if law.follows_rows:
                own[:] = self.table.dataset.values[:, k[0]]
                if weights is None:
                    weights = law.row_weights(at_least_one(self.points), rows)
        levels = rank_levels(keys, rng)
        if self._curves:
            used, curves, points = (
                self._curves.law.used,
                self._curves.joint,
                at_least_one(self.points),
            )
            if curves.follows_rows:
                weights = curves.row_weights(points)
            elif weights is not None:
                weights = weights[:, used] + 1e-12
            else:
                drawn, moves = curves.draw(points, rng.integers(len(used), size=shape), rng)
                return smoothed_levels(levels[used], shape, rng, moves), drawn
            weights /= weights.sum(axis=1, keepdims=True)
            levels, picks = local_levels(levels[used], weights, count, rng)
            return levels, curves.draw(points, picks, rng)[0]
        if weights is not None:
            return local_levels(levels, weights, count, rng)[0], None
        is_known = ~np.isnan(keys).all(axis=1)
        return smoothed_levels(levels[is_known] if is_known.any() else levels, shape, rng), None

    def _keep_pairings(self, values: np.ndarray) -> None:
        """Give each draw the nearest combination that has its point's values. The key leads."""
        dataset = self.table.dataset
        for pairing in (each for each in dataset.relations if isinstance(each, Pairing)):
            columns, known = dataset.locate(pairing.columns), dataset.coded(pairing.combinations)
            is_given, is_asked = np.isin(columns, self.inputs), np.isin(columns, self.outputs)
            if not is_asked.any() or (is_given | is_asked).sum() < 2:
                continue
            ranges = np.where(np.ptp(known, axis=0) > 0, np.ptp(known, axis=0), 1)
            weights = (np.where(columns == columns[0], 1e6, 1) / ranges)[is_asked]
            given = self.points[:, np.searchsorted(self.inputs, columns[is_given])]
            asked = np.searchsorted(self.outputs, columns[is_asked])
            for own in np.unique(known[:, is_given], axis=0):
                if len(points := np.flatnonzero((given == own).all(axis=1))):
                    fitting = known[(known[:, is_given] == own).all(axis=1)][:, is_asked]
                    cells = np.ix_(points, np.arange(values.shape[1]), asked)
                    nearest = KDTree(fitting * weights).query(values[cells] * weights)[1]
                    values[cells] = fitting[nearest]
