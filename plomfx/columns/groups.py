"""Rows that share most of their inputs: one mix at several ages, or one design tested twice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

#: Columns belong together if, shuffled, they would form this many times as many combinations.
_BOUND = 1.3
#: One more column is set free only if that merges groups by this factor.
_MERGING = 1.25
_MOST_FREE, _MOST_COLUMNS = 12, 2000


@dataclass(frozen=True)
class Groups:
    """The inputs that define a group, and the combinations of them that the rows have."""

    #: The positions of those inputs. Where they are all, a group is the repeats of one design.
    columns: np.ndarray
    #: Each row's group, from 0.
    numbers: np.ndarray
    #: Each group's values, as whole numbers that ignore round-off.
    keys: pd.Index

    @classmethod
    def find(cls, inputs: np.ndarray) -> "Groups":
        """Set free, one by one, the inputs that vary within groups.

        In a factorial plan every input can be set free, but the others form all their
        combinations, and so describe no specimen. That plan has no groups but its repeats.
        """
        rng, width = np.random.default_rng(0), inputs.shape[1]
        hashes = _hashes(inputs)
        distinct = hashes[~pd.Index(hashes.sum(axis=1)).duplicated()]
        shuffled = rng.permuted(distinct, axis=0)
        kept = np.flatnonzero((distinct != distinct[0]).any(axis=0))
        columns, best = np.arange(width), _BOUND / _MERGING
        for _ in range(min(len(kept) - 2, _MOST_FREE) if width <= _MOST_COLUMNS else 0):
            without = distinct[:, kept].sum(axis=1, keepdims=True) - distinct[:, kept]
            counts = _count_distinct(without)
            # Of equal choices, free the input that has the most values of its own.
            kept = np.delete(kept, np.lexsort([-_count_distinct(distinct[:, kept]), counts])[0])
            ratio = _count_distinct(shuffled[:, kept].sum(axis=1)) / counts.min()
            if ratio > _MERGING * best:
                columns, best = kept, ratio
        return cls.by(inputs, columns)

    @classmethod
    def by(cls, inputs: np.ndarray, columns: np.ndarray) -> "Groups":
        """Group the rows that agree in some columns."""
        numbers, keys = pd.factorize(_hashes(inputs)[:, columns].sum(axis=1))
        return cls(columns, numbers, pd.Index(keys))

    def of(self, points: np.ndarray) -> np.ndarray:
        """Return the group of each point, or −1 if it is in none."""
        return self.keys.get_indexer(_hashes(points)[:, self.columns].sum(axis=1))


def _hashes(values: np.ndarray) -> np.ndarray:
    """Return numbers whose sum over some columns identifies a row's values there, to 11 digits."""
    fractions, exponents = np.frexp(np.nan_to_num(values, nan=np.pi * 1e300))
    rounded = np.ldexp(np.rint(fractions * 2.0**36), exponents - 36) + 0.0
    salted = rounded.view(np.uint64) + np.arange(values.shape[1], dtype=np.uint64)
    return pd.util.hash_array(salted.ravel()).reshape(values.shape)


def _count_distinct(values: np.ndarray) -> np.ndarray:
    return 1 + np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0)
