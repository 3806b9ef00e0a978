"""The rows that a surrogate is fitted to, and ways to scale, thin and split them."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np

#: Queries further out than this many standard deviations are answered as if they were there.
_FURTHEST = 1e4


@dataclass(frozen=True)
class Standardizer:
    """Shifts and scales each column, to a mean of 0 and a standard deviation of 1 when fitted."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Standardizer":
        shifted = values - values[0]
        scale = shifted.std(axis=0)
        return cls(values[0] + shifted.mean(axis=0), np.where(scale > 0, scale, 1))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.scale).clip(-_FURTHEST, _FURTHEST)

    def restore(self, values: np.ndarray) -> np.ndarray:
        return self.mean + self.scale * values


@dataclass(frozen=True)
class Observations:
    """Rows of standardized inputs and outputs."""

    #: With shape (rows, inputs).
    inputs: np.ndarray
    #: With shape (rows,) for one output, or (rows, outputs).
    outputs: np.ndarray
    #: Whole numbers from 0. Rows of different groups have independent noise.
    groups: np.ndarray
    #: The relative size of each row's noise.
    scales: np.ndarray
    #: −1 where a row's random numbers mirror those of its group's other rows, and otherwise 1.
    signs: np.ndarray

    @classmethod
    def of(
        cls, inputs: np.ndarray, outputs: np.ndarray, groups: np.ndarray | None = None
    ) -> "Observations":
        """Return rows with noise of one size, which are independent unless they have groups."""
        ones = np.ones(len(inputs))
        return cls(inputs, outputs, np.arange(len(ones)) if groups is None else groups, ones, ones)

    def take(self, rows: np.ndarray) -> "Observations":
        return Observations(*(getattr(self, x.name)[rows] for x in dataclasses.fields(self)))

    def with_outputs(self, outputs: np.ndarray) -> "Observations":
        return dataclasses.replace(self, outputs=outputs)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The two rows of each ordered pair within a group, and their squared distance."""
        i, j = np.nonzero(self.groups[:, None] == self.groups)
        return i, j, ((self.inputs[i] - self.inputs[j]) ** 2).sum(axis=1)

    @cached_property
    def shared_groups(self) -> list[np.ndarray]:
        """For each size above 1, the (groups, size) rows of the groups of that size."""
        order = np.argsort(self.groups, kind="stable")
        sizes = np.bincount(self.groups)[self.groups[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes) if size > 1]


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """Return up to ``most`` indices that are spread evenly over ``range(count)``."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def shuffled_groups(groups: np.ndarray) -> np.ndarray:
    """Number the groups anew, in a fixed and scattered order."""
    return np.random.default_rng(0).permutation(groups.max() + 1)[groups]


def held_out_rows(groups: np.ndarray) -> np.ndarray:
    """Return a mask on a fixed, scattered fifth of the groups."""
    return shuffled_groups(groups) % 5 == 0
