"""A fitted model's state: its making from checked settings, and its streams of learned rows."""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from plomfx.learning.column_group import BLOCK_VALUES, ColumnGroup, join
from plomfx.learning.conditionals.learned_set import LearnedSet
from plomfx.learning.conditionals.table_laws import TableLaws
from plomfx.learning.curves.morphing import Morphing
from plomfx.learning.curves.whole_runs import WholeRuns, numbers_beside_arrays
from plomfx.learning.dataset import Dataset, check_count, number_groups
from plomfx.learning.encoding import Encoding
from plomfx.learning.gaps import draw_gaps
from plomfx.learning.limits import Limits
from plomfx.learning.partition import LEAST_ROWS, independent_columns, too_few_rows
from plomfx.learning.reduction import Reduction
from plomfx.learning.repair import Repair
from plomfx.learning.supports import Support, Supports
from plomfx.surrogates import evenly_spaced, held_out_rows

#: The size of the learned set behind a statistic.
LEARNED_ROWS = 10_000
#: Checks and pictures look at no more columns than this, of an array or outside all arrays.
CHECKED_COLUMNS = 200
#: Many arrays share so many, but each keeps enough to be known as one.
_CHECKED_ENTRIES, _LEAST_CHECKED = 600, 40
_WHOLE_VALUES = 200_000
#: The settings that tuning the sampler finds, unless they are given.
TUNED = ("components", "bandwidth", "kernel_width", "basis_size", "burn_in", "spacing", "partition")
#: Work that runs on one BLAS thread gives the same bits on any number of cores.
serial_blas = ThreadpoolController().wrap(limits=1, user_api="blas")


def learned_count(rows: int) -> int:
    """Return how many rows to learn for conditional statistics."""
    return max(2 * rows, min(8 * rows, 5000))


@dataclasses.dataclass
class Fitted:
    """All that ``fit`` finds, and the number of random streams used since."""

    #: The parameters of :class:`plomfx.PLoM`.
    settings: dict[str, Any]
    dataset: Dataset
    groups: np.ndarray
    supports: Supports
    #: The data with a random draw in each gap.
    complete: np.ndarray
    #: The ``column_groups``, once they are needed. Most predictions do without them.
    tuned: list[ColumnGroup] | None
    seed: int
    calls: int = 0

    @classmethod
    @serial_blas
    def fit(cls, settings: dict[str, Any], dataset: Dataset, labels: Any, seed: int) -> "Fitted":
        check_settings(settings)
        groups = number_groups(dataset.values, labels)
        declared = declared_supports(settings, dataset)
        supports = Supports.detect(dataset.values, declared, not settings["plain"], dataset.arrays)
        fitted = cls(settings, dataset, groups, supports, dataset.values, None, seed)
        fitted.complete = next(draw_gaps(dataset, supports, fitted.rng(6)))
        return fitted

    @property
    def column_groups(self) -> list[ColumnGroup]:
        if self.tuned is None:
            self.tuned = self._tune()
        return self.tuned

    @serial_blas
    def _tune(self) -> list[ColumnGroup]:
        encoding = Encoding.of(self.dataset, self.supports)
        declared, found = declared_supports(self.settings, self.dataset), []
        for i, columns in enumerate(sets := self._column_sets(encoding)):
            own = self.groups
            if len(sets) > 1:
                values = self.complete[:, columns]
                own = number_groups(values, own if len(columns) > 1 else None)
            repair = self._repair(columns, encoding, list(declared))
            found.append(ColumnGroup.fit(columns, repair, own, self.settings, self.rng(0, i)))
        return found

    def real_rows(self, columns: np.ndarray) -> np.ndarray:
        """Return some complete columns, with no copy if they are all."""
        is_all = len(columns) == self.complete.shape[1]
        return self.complete if is_all else self.complete[:, columns]

    def _repair(self, columns: np.ndarray, encoding: Encoding, declared: list[int]) -> Repair:
        dataset, settings = self.dataset, self.settings
        real = self.real_rows(columns)
        supports = self.supports if real is self.complete else self.supports.take(columns)
        encoding = encoding.take(columns)
        reduction = Reduction.fit(
            encoding.encode(real), settings["pca_tolerance"], settings["components"]
        )
        if settings["plain"]:
            limits = Limits.plain(real, supports, reduction)
        else:
            is_free = ~np.isin(columns, declared)
            limits = Limits.find(real, supports, reduction, is_free, encoding, dataset, columns)
        return Repair.of(real, encoding, reduction, limits, dataset, columns)

    def _column_sets(self, encoding: Encoding) -> list[np.ndarray]:
        """Return the groups of the partition, joined wherever a relation spans them."""
        partition, dataset = self.settings["partition"], self.dataset
        everything = np.arange(len(dataset.columns))
        if not isinstance(partition, bool | np.bool_):
            sets = [dataset.locate(names) for names in partition]
            if not sets or not np.array_equal(np.sort(np.concatenate(sets)), everything):
                raise ValueError("partition must name every column exactly once")
        elif partition and len(self.complete) >= LEAST_ROWS:
            coordinates = encoding.encode(self.complete)
            sets = [encoding.sources[each] for each in independent_columns(coordinates)]
        else:
            return [everything]
        labels = everything.copy()
        for linked in [*sets, *(dataset.locate(each.columns) for each in dataset.relations)]:
            labels[np.isin(labels, labels[linked])] = labels[linked[0]]
        return [np.flatnonzero(labels == x) for x in dict.fromkeys(labels[[s[0] for s in sets]])]

    def notices(self) -> list[str]:
        """Say where the sampler does what a user may not expect."""
        is_declined = self.settings["partition"] is True and len(self.complete) < LEAST_ROWS
        return [too_few_rows("columns")] if is_declined and len(self.column_groups) == 1 else []

    def rng(self, *key: int) -> np.random.Generator:
        """Return the random stream with this key, the same at each call."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def next_rng(self) -> np.random.Generator:
        self.calls += 1
        return self.rng(1, self.calls)

    @cached_property
    def trial(self) -> "Fitted":
        """The same model without the held-out fifth of the groups."""
        return self.without(held_out_rows(self.groups))

    def without(self, held: np.ndarray) -> "Fitted":
        """Fit the same model without the rows of a mask."""
        kept = ~held
        if len(np.unique(self.groups[kept])) < 5:
            raise ValueError("holding rows out needs at least 7 independent rows")
        settings = self.trial_settings(kept)
        return type(self).fit(settings, self.dataset.take(kept), self.groups[kept], self.seed)

    def trial_settings(self, kept: np.ndarray) -> dict[str, Any]:
        """Return the settings for some of the rows: the same, with sizes chosen anew."""
        return self.settings | {"components": None, "basis_size": None}

    @property
    def dimension(self) -> int:
        """The most that are learned together. A factor is one, whatever its levels."""
        return max(min(x.reduction.scores.shape[1], len(x.columns)) for x in self.column_groups)

    def attributes(self) -> list[dict[str, Any]]:
        """Return the settings in use, for each group of the partition."""
        return [
            {
                "components": group.reduction.scores.shape[1],
                "bandwidth": group.sampler.bandwidth,
                "kernel_width": group.kernel_width,
                "basis_size": group.sampler.basis.shape[1],
                "burn_in": group.pilot.burn_in,
                "spacing": group.pilot.spacing,
                "spectrum": group.spectrum,
            }
            for group in self.column_groups
        ]

    def blocks(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield ``count`` learned rows, in blocks of bounded size."""
        size = int(np.clip(BLOCK_VALUES // len(self.dataset.columns), 1, 20_000))
        if self._whole_runs:
            runs, numbers = self._whole_runs
            size, learned = -(-size // 4), numbers.blocks(count, rng.spawn(1)[0])
            pieces = (x[k : k + size] for x in learned for k in range(0, len(x), size))
            return (serial_blas(runs.rows)(each, rng) for each in pieces)
        generators = rng.spawn(len(self.column_groups))
        streams = [
            (morphing, group.scores(count, size, own))
            for morphing, group, own in zip(
                self.morphings, self.column_groups, generators, strict=True
            )
        ]

        @serial_blas
        def block() -> np.ndarray:
            return join(self.column_groups, [each.rows(next(scores)) for each, scores in streams])

        return (block() for _ in range(0, count, size))

    @property
    def has_set_sampler(self) -> bool:
        return any(self.settings[name] for name in TUNED)

    @cached_property
    def _whole_runs(self) -> tuple[WholeRuns, "Fitted"] | None:
        """The law of a table's arrays and the model of its numbers, unless the sampler is set."""
        if self.has_set_sampler or (numbers := numbers_beside_arrays(self.dataset)) is None:
            return None
        dataset, declared = self.dataset.only(numbers), self.settings["supports"] or {}
        supports = {name: x for name, x in declared.items() if name in dataset.columns}
        fitted = Fitted.fit(self.settings | {"supports": supports}, dataset, self.groups, self.seed)
        return WholeRuns(self.laws, numbers), fitted

    @cached_property
    @serial_blas
    def morphings(self) -> list[Morphing]:
        return [
            Morphing.of(x.repair, x.columns, self.dataset, self.supports)
            for x in self.column_groups
        ]

    def draw(
        self, count: int, rng: np.random.Generator, columns: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Return some columns of ``count`` learned rows."""
        rows, filled = np.empty((count, len(self.dataset.columns[columns]))), 0
        for block in self.blocks(count, rng):
            rows[filled : filled + len(block)] = block[:, columns]
            filled += len(block)
        return rows

    @cached_property
    def laws(self) -> TableLaws:
        """The laws of columns given others. A table too large to learn again uses its own rows."""
        count = learned_count(len(self.groups))
        is_affordable = count * len(self.dataset.columns) <= BLOCK_VALUES
        declared = declared_supports(self.settings, self.dataset)
        learn = self._learned if is_affordable else None
        rows, width = self.dataset.values.shape
        matrices = max(2, min(-(-LEARNED_ROWS // rows), BLOCK_VALUES // width // rows))
        learned = LearnedSet(self.settings["method"] == "paper", rows * matrices, self._kernel_rows)
        return TableLaws(self.dataset, self.supports, declared, self.groups, learn, learned)

    def _kernel_rows(self, count: int) -> np.ndarray:
        check_count(count, len(self.dataset.columns))
        return self.draw(count, self.rng(2))

    def _learned(self, is_trial: bool) -> np.ndarray:
        return (self.trial if is_trial else self)._learned_set

    @cached_property
    def _learned_set(self) -> np.ndarray:
        return self.draw(learned_count(len(self.groups)), self.rng(2))

    def checked_among(self, columns: np.ndarray, *, whole: bool = False) -> np.ndarray:
        """Thin out some columns, so that no large array crowds out the others.

        With ``whole``, arrays keep all their entries where that costs little.
        """
        arrays = [
            x for each in self.dataset.arrays if len(x := np.intersect1d(each.positions, columns))
        ]
        most = np.clip(_CHECKED_ENTRIES // max(len(arrays), 1), _LEAST_CHECKED, CHECKED_COLUMNS)
        if whole and len(self.groups) * sum(map(len, arrays)) <= _WHOLE_VALUES:
            most = len(columns)
        rest = columns[~np.isin(columns, np.concatenate([[], *arrays]))]
        kept = [each[evenly_spaced(len(each), most)] for each in arrays]
        kept.append(rest[evenly_spaced(len(rest), CHECKED_COLUMNS)])
        return columns[np.isin(columns, np.concatenate(kept))]

    def checked_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return some columns' positions, and a fixed set of whole learned matrices of them."""
        return self._checked_rows

    @cached_property
    def _checked_rows(self) -> tuple[np.ndarray, np.ndarray]:
        rows, width = self.dataset.values.shape
        columns = self.checked_among(np.arange(width))
        count = rows * max(2, min(LEARNED_ROWS, 5 * BLOCK_VALUES // width) // rows)
        return columns, self.draw(count, self.rng(5), columns)


def check_settings(settings: Mapping[str, Any]) -> None:
    for name in ("components", "basis_size", "burn_in", "spacing", "draws"):
        value = settings[name]
        if value is not None and not (isinstance(value, int | np.integer) and value > 0):
            raise ValueError(f"{name} must be a positive whole number or None: {value!r}")
    for name in ("bandwidth", "kernel_width"):
        value = settings[name]
        is_number = isinstance(value, int | float | np.number)
        if value is not None and not (is_number and 0 < value < np.inf):
            raise ValueError(f"{name} must be a positive number or None: {value!r}")
    value = settings["pca_tolerance"]
    if not (isinstance(value, int | float | np.number) and 0 <= value < 1):
        raise ValueError(f"pca_tolerance must lie in [0, 1): {value!r}")
    if isinstance(value := settings["partition"], str | int | float | None) and not isinstance(
        value, bool
    ):
        raise ValueError(f"partition must be True, False or a list of groups: {value!r}")


def declared_supports(settings: Mapping[str, Any], dataset: Dataset) -> dict[int, Support]:
    """Return the supports that the settings declare, and those of the factors, by position."""
    declared = {}
    for name, value in (settings["supports"] or {}).items():
        (column,) = dataset.locate([name])
        declared[column] = Support.parse(value)
        if column in dataset.factors and not declared[column].levels:
            raise ValueError(f"column {name!r} holds text, so its support is its levels")
        if not declared[column].admits(dataset.values[:, column]):
            raise ValueError(f"column {name!r} has values outside its support {value!r}")
    return declared | dict.fromkeys(dataset.factors, Support(levels=True))
