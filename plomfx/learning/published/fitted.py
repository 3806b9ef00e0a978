"""A table learned as published: nothing in it is changed, and no learned row is repaired."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from plomfx.io.finite import require_finite
from plomfx.io.names import listed
from plomfx.learning.column_group import BLOCK_VALUES, in_blocks
from plomfx.learning.dataset import Dataset, number_groups
from plomfx.learning.encoding import Encoding
from plomfx.learning.fitted import Fitted, check_settings, declared_supports, serial_blas
from plomfx.learning.published.part import Part
from plomfx.learning.published.partition import (
    PartitionSearch,
    chance_if_independent,
    least_rows,
    separate_axes,
)
from plomfx.learning.published.settings import SCALING
from plomfx.learning.reduction import Reduction
from plomfx.learning.supports import Support, Supports

#: The p-value below which a user's groups are called dependent. The test leans that way a little.
_DEPENDENT = 1e-5


@dataclasses.dataclass
class PublishedFit(Fitted):
    """It has ``parts`` of H in place of groups of columns."""

    #: The ``reduction`` and the ``parts``, once they are needed.
    learned: tuple[Reduction, list[Part]] | None = None

    @classmethod
    def fit(cls, settings: dict[str, Any], dataset: Dataset, labels: Any, seed: int) -> Self:
        check_settings(settings)
        values, width = dataset.values, len(dataset.columns)
        if text := [repr(dataset.columns[k]) for k in dataset.factors]:
            raise ValueError(
                f"the published sampler takes only numbers; leave out the text of {listed(text)}"
            )
        require_finite(values, dataset.index, dataset.columns)
        logged = _positive_columns(settings, dataset)
        dataset = dataclasses.replace(dataset, logarithmic=logged)
        supports = Supports.unbounded(width)
        supports.low[logged] = 0
        return cls(settings, dataset, number_groups(values, labels), supports, values, [], seed)

    @property
    def coordinates(self) -> np.ndarray:
        """X of 7.7: the data, with the logarithms of the columns that are declared positive."""
        return Encoding.of(self.dataset, self.supports).encode(self.complete)

    @property
    def scaling(self) -> str:
        return self.settings["scaling"] or SCALING

    @property
    def reduction(self) -> Reduction:
        return self._learn()[0]

    @property
    def parts(self) -> list[Part]:
        return self._learn()[1]

    def _learn(self) -> tuple[Reduction, list[Part]]:
        if self.learned is None:
            self.learned = self._reduce_and_tune()
        return self.learned

    @serial_blas
    def _reduce_and_tune(self) -> tuple[Reduction, list[Part]]:
        settings = self.settings
        sizes = settings["pca_tolerance"], settings["components"]
        reduction = Reduction.fit(self.coordinates, *sizes, self.scaling)
        reduction, sets = self._split(reduction)
        return reduction, [
            Part.fit(reduction.scores, components, settings, self.rng(0, i))
            for i, components in enumerate(sets)
        ]

    def partition_search(self, scores: np.ndarray) -> PartitionSearch:
        return PartitionSearch(scores, self.rng(9))

    def _split(self, reduction: Reduction) -> tuple[Reduction, list[np.ndarray]]:
        """Return the reduction with the axes that the partition uses, and its components' sets."""
        partition, everything = self.settings["partition"], np.arange(reduction.scores.shape[1])
        if (is_flag := isinstance(partition, bool | np.bool_)) and not partition:
            return reduction, [everything]
        reduction, by_columns = separate_axes(reduction, self.scaling, self.rng(9, 1))
        if is_flag:
            return reduction, self.partition_search(reduction.scores).groups(by_columns)
        sets = [np.array(each) for each in partition]
        are_lists = sets and all(each.ndim == 1 and each.dtype.kind in "iu" for each in sets)
        if not are_lists or not np.array_equal(np.sort(np.concatenate(sets)), everything):
            raise ValueError(
                "the published partition splits principal components, not columns, so it must "
                f"list each of 0 to {everything[-1]} exactly once"
            )
        return reduction, sets

    def trial_settings(self, kept: np.ndarray) -> dict[str, Any]:
        """The sizes that the user gave are the model, so they stay as far as the rows allow."""
        settings, rows = dict(self.settings), int(kept.sum())
        if not isinstance(settings["partition"], bool | np.bool_):
            settings["components"] = self.reduction.scores.shape[1]
        if settings["components"]:
            scores = self.reduction.scores[kept]
            most = int(np.linalg.matrix_rank(scores - scores[0]))
            if settings["components"] > most:
                settings |= {"components": most, "partition": bool(settings["partition"])}
        return settings | {
            "basis_size": settings["basis_size"] and min(settings["basis_size"], rows)
        }

    @property
    def dimension(self) -> int:
        return max(len(part.components) for part in self.parts)

    def attributes(self) -> list[dict[str, Any]]:
        return [
            part.settings
            | {
                "spectrum": part.spectrum,
                "basis": part.free.vectors,
                "normalization": part.normalization,
            }
            for part in self.parts
        ]

    def notices(self) -> list[str]:
        """Say where the published method does what a user may not expect."""
        values, sentences = self.complete, []
        if not self.settings["normalize"] and any(x.free.vectors is not None for x in self.parts):
            sentences.append(
                "As published, learned rows vary less than the real ones, and at times far less. "
                "Normalize them to keep the variance."
            )
        least = values.min(axis=0)
        is_near_zero = (least >= 0) & (least < values.max(axis=0) - least)
        if len(names := self.dataset.columns[is_near_zero & ~self.dataset.logarithmic]):
            sentences.append(
                "As published, learned rows keep no bounds, so they may be negative in "
                f"{listed(names)}. A column that is declared positive is learned in its logarithm."
            )
        if not self.settings["basis_size"] and any(x.free.vectors is None for x in self.parts):
            sentences.append(
                f"With {len(values) - 1} components, the basis has as many vectors as there are "
                "rows, which is plain MCMC. Set fewer components, or a larger PCA tolerance."
            )
        return sentences + self._partition_notices()

    def _partition_notices(self) -> list[str]:
        partition, scores = self.settings["partition"], self.reduction.scores
        groups, least = [part.components for part in self.parts], least_rows(scores.shape[1])
        if not isinstance(partition, bool | np.bool_):
            if len(groups) > 1 and chance_if_independent(scores, groups, self.rng(9)) < _DEPENDENT:
                return ["The given groups of components are learned apart, but they are dependent."]
            return []
        if not partition:
            return []
        if len(groups) > 1:
            members = ", ".join(str(group.tolist()) for group in groups)
            return [f"These independent groups of components are learned apart: {members}."]
        if len(scores) < least:
            return [
                f"The components are learned together, since it takes {least} rows to tell whether "
                "they are independent. You can give the groups."
            ]
        return ["The components are learned together, since no independent groups were found."]

    def matrices(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield ``count`` learned matrices of η, with the parts side by side (7.2.4)."""
        order = np.argsort(np.concatenate([part.components for part in self.parts]))
        generators = rng.spawn(len(self.parts))
        streams = [x.chains.matrices(count, g) for x, g in zip(self.parts, generators, strict=True)]
        return (np.hstack(each)[:, order] for each in zip(*streams, strict=True))

    def restore(self, scores: np.ndarray) -> np.ndarray:
        """Return the rows with these η, in the user's units (7.27)."""
        rows, logged = self.reduction.restore(scores), self.dataset.logarithmic
        rows[:, logged] = np.exp(rows[:, logged])
        return rows

    def blocks(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        return self.rows_of(self.matrices(-(-count // len(self.complete)), rng), count, rng)

    def rows_of(
        self, matrices: Iterator[np.ndarray], count: int, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Yield ``count`` rows in blocks: whole matrices, and random rows of a last one."""
        rows, width = self.complete.shape
        chosen = np.sort(rng.permutation(rows)[: count % rows])
        whole = itertools.islice(matrices, count // rows)
        size = int(np.clip(BLOCK_VALUES // width, 1, 20_000))
        scores = in_blocks(itertools.chain(whole, (x[chosen] for x in matrices)), count, size)
        block = serial_blas(lambda: self.restore(next(scores)))
        return (block() for _ in range(0, count, size))


def _positive_columns(settings: Mapping[str, Any], dataset: Dataset) -> np.ndarray:
    """Mark the columns that are declared positive, and refuse the supports that need a repair."""
    logged = np.zeros(len(dataset.columns), bool)
    for k, support in declared_supports(settings, dataset).items():
        name, logged[k] = dataset.columns[k], support == Support(low=0)
        if not logged[k] and support != Support():
            raise ValueError(
                f"the published sampler repairs no row, so the support of {name!r} can only be "
                "'real', or 'positive' to learn its logarithm"
            )
        if logged[k] and not dataset.values[:, k].all():
            raise ValueError(f"column {name!r} holds a 0, so it has no logarithm to learn")
    return logged
