"""The coordinates in which rows are learned: logarithms, and a flag for each level of a factor."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plomfx.columns import Sum
from plomfx.learning.dataset import Dataset
from plomfx.learning.supports import Supports


@dataclass(frozen=True)
class Encoding:
    """Each column keeps its place. A factor has one flag there, and its others at the end."""

    #: Whether each column is learned in its logarithm.
    logged: np.ndarray
    #: The number of levels of each factor, by position.
    levels: Mapping[int, int]

    @classmethod
    def of(cls, dataset: Dataset, supports: Supports) -> "Encoding":
        """The terms of a sum keep their own scale, as does a column that may be negative."""
        logged = dataset.logarithmic & (supports.low >= 0)
        for relation in dataset.relations:
            if isinstance(relation, Sum):
                logged[dataset.locate(relation.columns)] = False
        return cls(logged, {k: len(factor.levels) for k, factor in dataset.factors.items()})

    def take(self, columns: np.ndarray) -> "Encoding":
        """Return the encoding of some columns, whose positions are sorted."""
        levels = {int(columns.searchsorted(k)): n for k, n in self.levels.items() if k in columns}
        return Encoding(self.logged[columns], levels)

    @cached_property
    def sources(self) -> np.ndarray:
        """The column behind each coordinate."""
        flags = [np.full(max(count - 2, 0), k) for k, count in self.levels.items()]
        return np.concatenate([np.arange(len(self.logged)), *flags])

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return the coordinates of complete rows. One level's flag follows from the others."""
        if not self.levels and not self.logged.any():
            return values
        flags = [values[:, [k]] == np.arange(2, count) for k, count in self.levels.items()]
        encoded = np.hstack([values, *flags])
        encoded[:, list(self.levels)] = values[:, list(self.levels)] == 1
        encoded[:, np.flatnonzero(self.logged)] = np.log(values[:, self.logged])
        return encoded

    def shift(self, values: np.ndarray, moves: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return values of some columns, after moves of their coordinates.

        A logarithm moves by asinh of its move. That hardly changes a small move, and gives a large
        one the tail of a normal law, without which a target for a mean could have no solution.
        """
        logged = self.logged[columns]
        return np.where(logged, values * np.exp(np.arcsinh(moves * logged)), values + moves)
