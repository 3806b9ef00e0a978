"""A sample summed up in a few bins, each of which becomes a term of a mixture."""

from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Bins:
    """Bins that are narrow in value where the rows are few, and hold few where they crowd."""

    #: Each row's bin, with shape (rows, outputs).
    numbers: np.ndarray
    #: All these have shape (outputs, bins). A bin may be empty.
    shares: np.ndarray
    centres: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, count: int) -> "Bins":
        """Sum up each column of ``values``."""
        rows, width = values.shape
        least, span = values.min(axis=0), np.ptp(values, axis=0)
        places = (values - least) / np.where(span > 0, span, 1)
        places += stats.rankdata(values, axis=0) / rows
        numbers = np.minimum((places * count / 2).astype(int), count - 1)
        if width == 1:
            used, numbers = np.unique(numbers, return_inverse=True)
            count = len(used)
        cells = numbers + count * np.arange(width)

        def sums(terms: np.ndarray) -> np.ndarray:
            return np.bincount(cells.ravel(), terms.ravel(), width * count).reshape(width, count)

        sizes = sums(np.ones_like(values))
        centres = sums(values) / np.maximum(sizes, 1)
        variances = sums((values - centres.ravel()[cells]) ** 2) / np.maximum(sizes, 1)
        return cls(numbers, sizes / rows, centres, variances)

    @property
    def count(self) -> int:
        return self.shares.shape[1]

    @property
    def edges(self) -> np.ndarray:
        """The values between the bins of the first column."""
        return (self.centres[0, 1:] + self.centres[0, :-1]) / 2

    def widths(self, bandwidth: float | np.ndarray) -> np.ndarray:
        return np.sqrt(self.variances + np.square(bandwidth))
