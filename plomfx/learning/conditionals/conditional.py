"""Conditional statistics of the other columns, at given values of some."""

import dataclasses
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plomfx.estimate import Z
from plomfx.learning.conditionals.block import Block
from plomfx.learning.conditionals.kernel_block import KernelBlock, laws_at_a_point
from plomfx.learning.conditionals.kernel_laws import KernelLaws
from plomfx.learning.conditionals.learned_set import KERNEL_METHOD, KernelSettings
from plomfx.learning.conditionals.table_laws import TableLaws, at_least_one
from plomfx.learning.dataset import check_count
from plomfx.learning.fitted import serial_blas
from plomfx.surrogates import Law, design_numbers

#: A block holds this many laws, each of one output at one point. The second number are kept.
_BLOCK_LAWS, _KEPT_LAWS = 50_000, 150_000
_BLOCK_POINTS = 2000


class Conditional:
    """What :meth:`plomfx.PLoM.given` returns.

    Each statistic is a DataFrame with a row for each point and a column for each output. All are
    read from one law, that of a new row at the point, which includes the surface's own error.
    An output of text has only ``probabilities``, ``mean`` (its likeliest level) and ``sample``.
    """

    @serial_blas
    def __init__(
        self,
        table: TableLaws,
        points: Any,
        outputs: Sequence[Hashable] | None,
        method: str,
        rng: np.random.Generator,
        settings: KernelSettings | None = None,
    ) -> None:
        method = KERNEL_METHOD if method == "auto" and table.is_published else method
        self._settings = settings or KernelSettings()
        if method != KERNEL_METHOD and self._settings != KernelSettings():
            raise ValueError(
                f"bandwidth and learned_rows are settings of method='kde', not of {method!r}"
            )
        self._dataset, self._rng = table.dataset, rng
        queries, self._inputs, self._outputs = table.dataset.split(points, outputs)
        self._points, self._index = queries.to_numpy(float), queries.index
        self._names = table.dataset.columns[self._outputs]
        self._is_text = np.isin(self._outputs, list(table.dataset.factors))
        #: The s of method "kde" at each point. It is NaN if held-out rows chose each column's.
        self.bandwidth = pd.Series(np.nan, self._index, name="bandwidth")
        self._learned_set = table.learned_set if method == KERNEL_METHOD else None
        #: Each block, with the positions of its points.
        self._blocks: list[tuple[np.ndarray, Block]] = []
        is_given = ~np.isnan(self._points)
        patterns = design_numbers(is_given)
        for pattern in np.unique(patterns):
            rows = np.flatnonzero(patterns == pattern)
            self._blocks += self._split(table, rows, is_given[rows[0]], method)

    @property
    def from_learned_set(self) -> pd.Series:
        """Whether the kernel conditional of the learned set is a part of each output's law."""
        learned = [
            k
            for _, block in self._blocks
            for ks, law in block.members
            for k in ks
            if law.continuous.is_learned
        ]
        return pd.Series(np.isin(self._outputs, learned), self._names)

    @cached_property
    @serial_blas
    def extrapolation(self) -> pd.Series:
        """Whether each point lies outside the rows, in a gap, or in none of their few groups."""
        marks = np.zeros(len(self._index), bool)
        for rows, block in self._blocks:
            marks[rows] = block.extrapolation
        return pd.Series(marks, self._index, name="extrapolation")

    def learned_set(self) -> pd.DataFrame:
        """Return the learned rows that the method "kde" sums over."""
        if not self._learned_set:
            raise ValueError("only method='kde' sums over one set of learned rows")
        rows = self._learned_set.rows(self._settings.learned_rows)
        return self._dataset.labelled(rows.copy(), np.arange(rows.shape[1]))

    def mean(self) -> pd.DataFrame:
        table = self._frame(self._moments[0], slice(None))
        for name in self._names[self._is_text]:
            table[name] = self.probabilities(name).idxmax(axis=1).to_numpy(object)
        return table

    def std(self) -> pd.DataFrame:
        return self._frame(self._moments[1])

    def quantile(self, probability: float) -> pd.DataFrame:
        return self._quantile(probability, 0)

    def exceedance(self, level: float | Mapping[Hashable, float]) -> pd.DataFrame:
        """Return P(output > level), for one level or for a level by output name."""
        return self._exceedance(level, 0)

    def probabilities(self, name: Hashable) -> pd.DataFrame:
        """Return the probability of each level of a text output, or point mass of another."""
        column = self._outputs[self._column(name)]
        factor = self._dataset.factors.get(column)
        laws = [law for _, block in self._blocks for ks, law in block.members if column in ks]
        atoms = np.unique(np.concatenate([[], *(law.atoms for law in laws)]))
        atoms = np.arange(len(factor.levels), dtype=float) if factor else atoms
        if laws and not len(atoms):
            raise ValueError(f"{name!r} has no levels or point masses; use density or exceedance")
        shares = self._of_one(name, lambda law: law.masses(atoms), len(atoms))
        return pd.DataFrame(shares, self._index, factor.levels if factor else atoms)

    def interval(
        self, statistic: str = "mean", *arguments: float
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the ends of a 95 % interval for "mean", "std", "quantile" or "exceedance".

        The width reflects the number of independent real rows, however many were learned.
        For example, ``low, high = given.interval("quantile", 0.9)``.
        """
        ends: dict[str, Callable[[float], pd.DataFrame]] = {
            "mean": self._mean_end,
            "std": lambda z: self._frame(self._end(lambda law, *_: law.std_end(z), z)),
            "quantile": lambda z: self._quantile(arguments[0], z),
            "exceedance": lambda z: self._exceedance(arguments[0], z),
        }
        if statistic not in ends:
            raise ValueError(f"statistic must be one of {', '.join(ends)}, not {statistic!r}")
        if len(arguments) != (statistic in ("quantile", "exceedance")):
            raise ValueError(f"interval({statistic!r}) takes the arguments of {statistic}()")
        return ends[statistic](-Z), ends[statistic](Z)

    @serial_blas
    def band(
        self, probability: float = 0.9, *, simultaneous: bool = False
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the ends of a band that holds each output with this probability.

        With ``simultaneous``, it holds a whole row of outputs, such as a curve, instead.
        """
        check_probability(probability)
        outside = 1 - probability
        if not simultaneous:
            return self.quantile(outside / 2), self.quantile(1 - outside / 2)
        ends = self._given(2)
        for rows, block in self._each_block():
            ends[self._cells(rows, block)] = block.simultaneous_band(probability)
        return self._frame(ends[..., 0]), self._frame(ends[..., 1])

    def density(self, name: Hashable, values: ArrayLike) -> pd.DataFrame:
        """Return one output's probability density, with a column for each of ``values``.

        It leaves out the point masses, which ``probabilities`` gives.
        """
        values = np.atleast_1d(np.asarray(values, dtype=float))
        if len(self._index) and not self._of_one(name, lambda law: law.rest, 1).any():
            raise ValueError(f"{name!r} has no scatter between its values, so it has no density")
        result = self._of_one(name, lambda law: law.density(values[None]), len(values))
        return pd.DataFrame(result, self._index, values)

    def crps(self, real: pd.DataFrame) -> pd.DataFrame:
        """Return the continuous ranked probability score of outputs that were then measured.

        ``real`` has a row for each point. The score is in the output's units, and lower is better.
        """
        if len(real) != len(self._index):
            raise ValueError(f"there are {len(self._index)} points, but {len(real)} measured rows")
        names = [name for name in self._names[~self._is_text] if name in real]
        values = np.full((len(real), len(self._names)), np.nan)
        values[:, self._names.get_indexer(names)] = self._dataset.coded(real[names])
        scores = self._gather(lambda law, rows, k: law.crps(values[np.ix_(rows, k)].reshape(-1, 1)))
        return self._frame(scores)[names]

    @serial_blas
    def sample(self, count: int) -> pd.DataFrame:
        """Return ``count`` rows of outputs for each point, indexed by point and then by draw."""
        check_count(count, len(self._index) * len(self._outputs))
        values = self._given(count)
        for rows, block in self._each_block() if count else ():
            values[self._cells(rows, block)] = block.draw(count, self._rng).transpose(0, 2, 1)
        values = values.transpose(0, 2, 1).reshape(-1, len(self._outputs))
        table = self._dataset.labelled(values, self._outputs)
        names = ["query", "draw"]
        table.index = pd.MultiIndex.from_product(
            [self._index.to_flat_index(), range(count)], names=names
        )
        return table

    def _split(
        self, table: TableLaws, rows: np.ndarray, is_given: np.ndarray, method: str
    ) -> Iterator[tuple[np.ndarray, Block]]:
        """Yield blocks of points that have the same inputs, in known groups and in new ones."""
        inputs, points = self._inputs[is_given], self._points[np.ix_(rows, is_given)]
        if not len(outputs := np.setdiff1d(self._outputs, inputs)):
            return
        make: Callable[..., Block] = Block
        if method == KERNEL_METHOD:
            fit = KernelLaws.of(table, inputs, outputs, self._settings)
            members, make = fit.members, partial(KernelBlock, kernel=fit.kernel)
            laws, self.bandwidth.iloc[rows] = laws_at_a_point(fit.kernel), fit.bandwidth
        else:
            members, laws = table.members(inputs, outputs, method), len(outputs)
        is_new = table.rows(inputs).groups_of(at_least_one(points)) < 0
        size = int(np.clip(_BLOCK_LAWS // laws, 1, _BLOCK_POINTS))
        for in_new_groups in (False, True):
            own = np.flatnonzero(is_new == in_new_groups)
            for some in (own[start : start + size] for start in range(0, len(own), size)):
                yield rows[some], make(table, inputs, outputs, members, points[some], in_new_groups)

    def _each_block(self) -> Iterator[tuple[np.ndarray, Block]]:
        """The first blocks keep their laws, and the others make them anew, to bound the memory."""
        laws = 0
        for rows, block in self._blocks:
            laws += block.size
            yield rows, block if laws <= _KEPT_LAWS else dataclasses.replace(block)

    def _cells(self, rows: np.ndarray, block: Block) -> tuple[np.ndarray, ...]:
        return np.ix_(rows, np.searchsorted(self._outputs, block.outputs))

    def _given(self, width: int) -> np.ndarray:
        """Return (points, outputs, width) copies of the outputs that the points have, or NaN."""
        values = np.full((len(self._index), len(self._outputs), width), np.nan)
        _, outputs, inputs = np.intersect1d(self._outputs, self._inputs, return_indices=True)
        values[:, outputs] = self._points[:, inputs, None]
        return values

    def _certain(self) -> Iterator[tuple[np.ndarray, np.ndarray, Law]]:
        """Yield the points that have an output themselves, its place, and their laws."""
        for k in np.flatnonzero(np.isin(self._outputs, self._inputs)):
            values = self._points[:, np.searchsorted(self._inputs, self._outputs[k])]
            if len(rows := np.flatnonzero(~np.isnan(values))):
                yield rows, np.array([k]), Law.certain(values[rows])

    def _laws(self) -> Iterator[tuple[np.ndarray, np.ndarray, Law]]:
        yield from self._certain()
        for rows, block in self._each_block():
            for k, law in block.laws:
                yield rows, np.searchsorted(self._outputs, block.outputs[k]), law

    @serial_blas
    def _gather(self, statistic: Callable[[Law, np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Return a ``statistic`` of laws, their points and their outputs, by point and output."""
        result = np.empty((len(self._index), len(self._outputs)))
        for rows, k, law in self._laws():
            result[np.ix_(rows, k)] = statistic(law, rows, k).reshape(len(rows), len(k))
        return result

    def _end(
        self, end: Callable[[Law, np.ndarray, np.ndarray], np.ndarray], z: float
    ) -> np.ndarray:
        """Gather the end of an interval that is ``z`` standard errors from a statistic."""
        return self._gather(lambda law, rows, k: law.outermost(lambda x: end(x, rows, k), z))

    @serial_blas
    def _of_one(
        self, name: Hashable, statistic: Callable[[Law], np.ndarray], width: int
    ) -> np.ndarray:
        column, result = self._column(name), np.empty((len(self._index), width))
        for rows, k, law in self._laws():
            for place in np.flatnonzero(k == column):
                result[rows] = statistic(law.take(slice(place, None, len(k))))
        return result

    @cached_property
    @serial_blas
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        means, stds = self._given(1)[..., 0], np.zeros((len(self._index), len(self._outputs)))
        for rows, block in self._each_block():
            means[self._cells(rows, block)], stds[self._cells(rows, block)] = block.moments
        return means, stds

    def _mean_end(self, z: float) -> pd.DataFrame:
        means = self._moments[0]
        ends = self._gather(
            lambda law, rows, k: law.mean_end(means[np.ix_(rows, k)].reshape(-1, 1), z)
        )
        return self._frame(ends)

    def _quantile(self, probability: float, z: float) -> pd.DataFrame:
        check_probability(probability)
        return self._frame(self._end(lambda law, *_: law.quantile_end(probability, z), z))

    def _exceedance(self, level: float | Mapping[Hashable, float], z: float) -> pd.DataFrame:
        by_name = (
            level
            if isinstance(level, Mapping)
            else dict.fromkeys(self._names[~self._is_text], level)
        )
        columns = np.array([self._column(name) for name in by_name], dtype=int)
        self._dataset.require_numbers(self._outputs[columns], "exceedance")
        levels = np.zeros(len(self._names))
        levels[columns] = list(by_name.values())
        if np.isnan(levels).any():
            raise ValueError(f"a level must be a number: {level!r}")
        chances = self._end(
            lambda law, rows, k: law.exceedance_end(np.tile(levels[k], len(rows))[:, None], z), z
        )
        return self._frame(chances, columns)

    def _frame(self, values: np.ndarray, columns: np.ndarray | slice | None = None) -> pd.DataFrame:
        columns = ~self._is_text if columns is None else columns
        return pd.DataFrame(values[:, columns], self._index, self._names[columns], copy=True)

    def _column(self, name: Hashable) -> int:
        if name not in self._names:
            raise ValueError(f"{name!r} is not one of the outputs: {list(self._names[:20])}")
        return self._names.get_loc(name)


def check_probability(probability: float) -> None:
    if not 0 < probability < 1:
        raise ValueError(f"a probability must lie between 0 and 1: {probability}")
