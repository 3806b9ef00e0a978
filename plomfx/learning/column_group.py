"""The learned model of one group of the partition: columns that are independent of the rest."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from plomfx.learning.reduction import Reduction
from plomfx.learning.repair import Repair
from plomfx.learning.sampling import tuning
from plomfx.learning.sampling.sampler import Sampler

_CHAINS = 8
#: Learned rows are made and handed on in blocks of about this many numbers.
BLOCK_VALUES = 20_000_000


@dataclass(frozen=True)
class ColumnGroup:
    #: The positions of its columns in the data.
    columns: np.ndarray
    repair: Repair
    sampler: Sampler
    pilot: tuning.Pilot
    kernel_width: float
    #: The diffusion map's eigenvalues, to one beyond the basis.
    spectrum: np.ndarray

    @classmethod
    def fit(
        cls,
        columns: np.ndarray,
        repair: Repair,
        groups: np.ndarray,
        settings: Mapping[str, float | None],
        rng: np.random.Generator,
    ) -> "ColumnGroup":
        """``settings`` are the parameters of :class:`plomfx.PLoM`."""
        given: dict = dict(settings)
        names = ("bandwidth", "kernel_width", "basis_size", "burn_in", "spacing")
        sampler, diffusion, pilot = tuning.tune(
            repair.reduction.scores,
            groups,
            rng,
            may_bunch=given["plain"],
            **{n: given[n] for n in names},
        )
        return cls(columns, repair, sampler, pilot, diffusion.kernel_width, diffusion.eigenvalues)

    @property
    def reduction(self) -> Reduction:
        return self.repair.reduction

    def scores(self, count: int, block: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield ``count`` learned η in blocks of ``block`` rows; the last may be shorter."""
        return in_blocks(self._matrices(count, rng), count, block)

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


def in_blocks(pieces: Iterator[np.ndarray], count: int, block: int) -> Iterator[np.ndarray]:
    """Yield the first ``count`` rows of some pieces, in blocks of ``block`` rows or the rest."""
    waiting: list[np.ndarray] = []
    held = 0
    for piece in pieces:
        waiting.append(piece)
        held += len(piece)
        while count and held >= (size := min(block, count)):
            rows = np.vstack(waiting) if len(waiting) > 1 else waiting[0]
            yield rows[:size]
            waiting, held, count = [rows[size:]], held - size, count - size


def join(column_groups: list[ColumnGroup], blocks: list[np.ndarray]) -> np.ndarray:
    """Put each group's block of rows into its own columns."""
    if len(column_groups) == 1:
        return blocks[0]
    return np.hstack(blocks)[
        :, np.argsort(np.concatenate([group.columns for group in column_groups]))
    ]
