"""The learned model of one group of the partition: columns that are independent of the rest."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from plomfx.learning.reduction import Reduction
from plomfx.learning.sampling import tuning
from plomfx.learning.sampling.sampler import Sampler
from plomfx.learning.supports import Supports, nearest_rows

_CHAINS = 8
#: Learned rows are made and handed on in blocks of about this many numbers.
BLOCK_VALUES = 20_000_000


@dataclass(frozen=True)
class ColumnGroup:
    #: The positions of its columns in the data.
    columns: np.ndarray
    reduction: Reduction
    supports: Supports
    sampler: Sampler
    pilot: tuning.Pilot
    kernel_width: float
    #: The diffusion map's eigenvalues, to one beyond the basis.
    spectrum: np.ndarray

    @classmethod
    def fit(
        cls,
        columns: np.ndarray,
        values: np.ndarray,
        groups: np.ndarray,
        supports: Supports,
        settings: Mapping[str, float | None],
        rng: np.random.Generator,
    ) -> "ColumnGroup":
        """``settings`` are the parameters of :class:`plomfx.PLoM`."""
        given: dict = dict(settings)
        reduction = Reduction.fit(values, given["pca_tolerance"], given["components"])
        names = ("bandwidth", "kernel_width", "basis_size", "burn_in", "spacing")
        sampler, diffusion, pilot = tuning.tune(
            reduction.scores, groups, rng, **{n: given[n] for n in names}
        )
        return cls(
            columns,
            reduction,
            supports,
            sampler,
            pilot,
            diffusion.kernel_width,
            diffusion.eigenvalues,
        )

    def scores(self, count: int, block: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield ``count`` learned η in blocks of ``block`` rows; the last may be shorter."""
        waiting = self.reduction.scores[:0]
        for matrices in self._matrices(count, rng):
            waiting = np.vstack([waiting, matrices])
            while count and len(waiting) >= (size := min(block, count)):
                yield waiting[:size]
                waiting, count = waiting[size:], count - size

    def rows(self, scores: np.ndarray, anchors: np.ndarray | None = None) -> np.ndarray:
        """Return the valid rows with these η. ``anchors`` are nearby real rows, if known."""
        rows = self.reduction.restore(scores)
        if self.supports.restrict_anything:
            anchors = nearest_rows(scores, self.reduction.scores) if anchors is None else anchors
            self.supports.repair(rows, anchors, self.reduction)
        return rows

    def _matrices(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield whole learned matrices, each shuffled and stacked, until there are enough rows."""
        size, dimension = self.reduction.scores.shape
        while count > 0:
            chains = min(_CHAINS, 2 * -(-count // (2 * tuning.DRAWS * size)))
            draws = self.sampler.matrices(chains, self.pilot.burn_in, self.pilot.spacing, rng)
            for matrices in itertools.islice(
                draws, min(tuning.DRAWS, -(-count // (chains * size)))
            ):
                order = rng.permuted(np.arange(chains * size).reshape(chains, size), axis=1)
                count -= chains * size
                yield matrices.reshape(-1, dimension)[order.ravel()]


def join(column_groups: list[ColumnGroup], blocks: list[np.ndarray]) -> np.ndarray:
    """Put each group's block of rows into its own columns."""
    if len(column_groups) == 1:
        return blocks[0]
    return np.hstack(blocks)[
        :, np.argsort(np.concatenate([group.columns for group in column_groups]))
    ]
