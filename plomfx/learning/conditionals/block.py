"""The laws of all outputs at points that have the same inputs, and their joint draws."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from plomfx.columns import Pairing
from plomfx.learning.conditionals.related import Related
from plomfx.learning.conditionals.table_laws import Member, TableLaws, at_least_one
from plomfx.surrogates import Law

#: A draw's dependence between outputs is one row's, with noise made of this many others.
_NOISE_ROWS = 8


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
        (low, high), points = self._bounds, at_least_one(self.points)
        places = [np.searchsorted(self.outputs, columns) for columns, _ in self.members]
        return [
            (k, law.at(points, self.in_new_groups, low[:, k], high[:, k]))
            for k, (_, law) in zip(places, self.members, strict=True)
        ]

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
        levels = self._joint_levels(count, rng).transpose(0, 2, 1)
        values = self.gather(lambda law, k: law.quantile(levels[:, k].reshape(-1, count)), count)
        values = np.ascontiguousarray(values.transpose(0, 2, 1))
        self._keep_relations(values)
        return values

    def _keep_relations(self, values: np.ndarray) -> None:
        self._keep_pairings(values)
        if self._related.demands:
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
        wide = self.gather(lambda law, _: law.stretched(factor), 2)
        return np.stack([np.fmin(ends, wide)[..., 0], np.fmax(ends, wide)[..., 1]], axis=2)

    def _stretch(self, probability: float) -> float:
        """Return how far to stretch the 10 and 90 % quantiles to hold whole held-out rows."""
        shapes = self._shapes[:, ~np.isnan(self._shapes).all(axis=0)]
        if not shapes.size:
            return 0.0
        quantile = np.nanquantile if np.isnan(shapes).any() else np.quantile
        low, middle, high = quantile(shapes, [0.1, 0.5, 0.9], axis=0)
        sides = np.where(shapes < middle, middle - low, high - middle) + 1e-12
        furthest = np.fmax.reduce(np.abs(shapes - middle) / sides, axis=1)
        level = min(1, probability * (1 + 1 / len(np.unique(self.table.groups))))
        return float(np.nanquantile(furthest, level))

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
        """Each row's ε for each output, or NaN."""
        shapes = np.full((len(self.table.groups), len(self.outputs)), np.nan)
        for columns, law in self.members:
            if law.continuous.shapes is not None:
                shapes[np.ix_(law.scattered, np.searchsorted(self.outputs, columns))] = (
                    law.continuous.shapes
                )
        return shapes

    def _joint_levels(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (points, count, outputs) uniform numbers that depend as the real rows' ranks do.

        Where branches or point masses make up an output's law, its own values are ranked, among
        the rows near the point. Otherwise the residuals are, among all rows.
        """
        shape, rows = (len(self.points), count, len(self.outputs)), len(self.table.groups)
        if len(self.outputs) == 1:
            return rng.random(shape)
        keys, weights = self._shapes.copy(), None
        for columns, law in self.members:
            if law.follows_rows:
                keys[:, np.searchsorted(self.outputs, columns)] = self.table.dataset.values[
                    :, columns
                ]
                if weights is None:
                    weights = law.row_weights(at_least_one(self.points), rows)
        is_known = ~np.isnan(keys)
        ties = rng.permutation(rows)
        order = ties[np.argsort(keys[ties], axis=0, kind="stable")]
        ranks = np.argsort(order, axis=0) + 0.5
        levels = np.where(
            is_known, ranks / np.maximum(is_known.sum(axis=0), 1), rng.random(keys.shape)
        )
        if weights is None:
            used = is_known.any(axis=1)
            return _smoothed_levels(levels[used] if used.any() else levels, shape, rng)
        order, result = np.argsort(levels, axis=0), np.empty(shape)
        for own, out in zip(weights, result, strict=True):
            ends = np.empty(keys.shape)
            np.put_along_axis(ends, order, np.cumsum(own[order], axis=0), axis=0)
            picks = rng.choice(rows, count, p=own / own.sum())
            out[:] = ends[picks] - own[picks, None] * rng.random(shape[1:])
        return result.clip(0, 1)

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


def _smoothed_levels(
    levels: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    """Add normal noise that has the rows' covariance to a row's normal scores."""
    scores = special.ndtri(levels)
    scores = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-300)
    mix = min(0.9, 1.2 * len(scores) ** -0.2)
    drawn = np.sqrt(1 - mix**2) * scores[rng.integers(len(scores), size=shape[:2])]
    for _ in range(_NOISE_ROWS):
        sizes = rng.normal(0, mix / np.sqrt(_NOISE_ROWS), (*shape[:2], 1))
        drawn += sizes * scores[rng.integers(len(scores), size=shape[:2])]
    return special.ndtr(drawn)
