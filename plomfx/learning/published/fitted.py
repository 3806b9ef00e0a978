"""A table learned as published: nothing in it is changed, and no learned row is repaired."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from scipy import linalg

from plomfx.io.finite import require_finite
from plomfx.io.names import listed
from plomfx.learning.column_group import BLOCK_VALUES, in_blocks
from plomfx.learning.dataset import Dataset, number_groups
from plomfx.learning.encoding import Encoding
from plomfx.learning.fitted import Fitted, check_settings, declared_supports, serial_blas
from plomfx.learning.published.part import Part
from plomfx.learning.published.partition import DEPENDENT_GROUPS, Partition, PartitionSearch
from plomfx.learning.published.settings import PER_GROUP, SCALING, by_group
from plomfx.learning.reduction import Reduction
from plomfx.learning.supports import Support, Supports

#: Eigenvalues that differ by less than this share are equal.
_TIED = 1e-4
NARROW_BANDS = (
    "As published, learned rows vary less than the real ones, and at times far less. So kernel "
    "conditionals are too narrow: a 90 % band may hold under half of new rows. Normalize the model "
    "to keep the variance."
)


@dataclasses.dataclass
class PublishedFit(Fitted):
    """It has ``parts`` of H in place of groups of columns."""

    #: The partition and the ``parts``, once they are needed.
    learned: tuple[Partition, list[Part]] | None = None

    @classmethod
    def fit(cls, settings: dict[str, Any], dataset: Dataset, labels: Any, seed: int) -> Self:
        for own in by_group(settings):
            check_settings(own | {"partition": True} if isinstance(own["partition"], str) else own)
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
    def partition(self) -> Partition:
        return self._learn()[0]

    @property
    def reduction(self) -> Reduction:
        return self.partition.reduction

    @property
    def parts(self) -> list[Part]:
        return self._learn()[1]

    def _learn(self) -> tuple[Partition, list[Part]]:
        if self.learned is None:
            self.learned = self._reduce_and_tune()
        return self.learned

    @serial_blas
    def _reduce_and_tune(self) -> tuple[Partition, list[Part]]:
        settings = self.settings
        sizes = settings["pca_tolerance"], settings["components"]
        reduction = _keep_normalized(Reduction.fit(self.coordinates, *sizes, self.scaling))
        partition = Partition.of(reduction, settings["partition"], self.scaling, self.rng(9))
        each = zip(partition.groups, by_group(settings, len(partition.groups)), strict=True)
        return partition, [
            Part.fit(partition.reduction.scores, components, own, self.rng(0, i))
            for i, (components, own) in enumerate(each)
        ]

    def partition_search(self) -> PartitionSearch:
        return PartitionSearch(self.reduction.scores, self.rng(9))

    def trial_settings(self, kept: np.ndarray) -> dict[str, Any]:
        """The sizes that the user gave are the model, so they stay as far as the rows allow."""
        settings, rows = dict(self.settings), int(kept.sum())
        if _has_given_groups(settings):
            settings["components"] = self.reduction.scores.shape[1]
        if settings["components"]:
            scores = self.reduction.scores[kept]
            most = int(np.linalg.matrix_rank(scores - scores[0]))
            if settings["components"] > most:
                settings["components"] = most
                settings["partition"] = _has_given_groups(settings) or settings["partition"]
        if not _has_given_groups(settings):
            settings |= {name: None for name in PER_GROUP if np.ndim(settings[name])}
        sizes = [x["basis_size"] and min(x["basis_size"], rows) for x in by_group(settings)]
        settings["basis_size"] = sizes if sizes[1:] else sizes[0]
        return settings

    @property
    def loses_variance(self) -> bool:
        return any(x.free.vectors is not None and not x.normalization for x in self.parts)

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
        values, sentences = self.complete, [NARROW_BANDS] * self.loses_variance
        least = values.min(axis=0)
        is_near_zero = (least >= 0) & (least < values.max(axis=0) - least)
        if len(names := self.dataset.columns[is_near_zero & ~self.dataset.logarithmic]):
            sentences.append(
                "As published, learned rows keep no bounds, so they may be negative in "
                f"{listed(names)}. A column that is declared positive is learned in its logarithm."
            )
        if self.settings["basis_size"] is None and any(x.free.vectors is None for x in self.parts):
            sentences.append(
                f"With {len(values) - 1} components, the basis has as many vectors as there are "
                "rows, which is plain MCMC. Set fewer components, or a larger PCA tolerance."
            )
        return sentences + self.partition.notices + self._part_notices

    def warnings(self) -> list[str]:
        """Return the notices which say that a setting did not do what was asked."""
        return [x for x in self.partition.notices if DEPENDENT_GROUPS in x] + self._part_notices

    @property
    def _part_notices(self) -> list[str]:
        each = zip(self.parts, by_group(self.settings, len(self.parts)), strict=True)
        return list(dict.fromkeys(x for part, own in each for x in part.notices(own)))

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


def _has_given_groups(settings: Mapping[str, Any]) -> bool:
    return not isinstance(settings["partition"], bool | np.bool_ | str)


def _keep_normalized(reduction: Reduction) -> Reduction:
    """If all eigenvalues are equal, any axes are principal. Then the columns are taken."""
    shares, dimension = reduction.variance_shares, reduction.scores.shape[1]
    if (
        dimension < max(reduction.varying_columns, 2)
        or shares[dimension - 1] < (1 - _TIED) * shares[0]
    ):
        return reduction
    columns = (reduction.data - reduction.mean)[:, np.ptp(reduction.data, axis=0) > 0]
    return reduction.turned(linalg.polar(columns / np.ptp(columns, axis=0))[0])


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
