"""Scaling and principal components: from the data X to the normalized H (overview 7.10)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

#: The cost of a sampler step, rows² × components, may be at most this.
MAX_WORK = 5e10
#: What each centred column may be divided by: its standard deviation, its range, or nothing.
SCALINGS = ("std", "range", "none")
_CHUNK_VALUES = 2_000_000


def column_chunks(rows: int, columns: int) -> Iterator[slice]:
    """Split the columns so that work on very wide data needs little memory besides the data."""
    step = max(1, _CHUNK_VALUES // rows)
    return (slice(start, start + step) for start in range(0, columns, step))


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """LAPACK's signs are arbitrary; fixing them makes a result independent of the units."""
    return vectors * np.where(np.arange(1, len(vectors) + 1) ** 0.5 @ vectors < 0, -1, 1)


@dataclass(frozen=True)
class Reduction:
    """The data, and their coordinates η with zero mean and unit covariance.

    The eigenvectors are combinations of the data's rows, so they need no storage of their own.
    """

    #: Shape (N, n).
    data: np.ndarray
    #: The column means; exact for a constant column.
    mean: np.ndarray
    #: η_d, with shape (N, ν).
    scores: np.ndarray
    #: The share of the scaled data's variance along each principal axis, dropped ones included.
    variance_shares: np.ndarray

    @classmethod
    def fit(
        cls, data: np.ndarray, tolerance: float, components: int | None = None, scaling: str = "std"
    ) -> "Reduction":
        """Scale the columns by one of ``SCALINGS``, and keep the leading principal components.

        Unless their number is given, they leave less than ``tolerance`` of the variance (7.14).
        """
        rows, columns = data.shape
        mean = np.empty(columns)

        def scaled(chunk: slice) -> np.ndarray:
            block = np.subtract(data[:, chunk], data[0, chunk], dtype=float)
            shift = block.mean(axis=0)
            mean[chunk] = data[0, chunk] + shift
            block -= shift
            if scaling == "none":
                return block
            # Dividing by the range first keeps the squares from overflowing.
            block /= np.maximum(np.ptp(block, axis=0), np.finfo(float).tiny)
            if scaling == "std":
                block /= np.maximum(np.linalg.norm(block, axis=0), np.finfo(float).tiny)
            return block

        if columns <= rows:
            vectors, singular_values, _ = np.linalg.svd(scaled(slice(None)), full_matrices=False)
            variances = singular_values**2
        else:
            gram = np.zeros((rows, rows))
            for block in map(scaled, column_chunks(rows, columns)):
                gram += block @ block.T
            variances, vectors = np.linalg.eigh(gram)
            variances, vectors = variances[::-1].clip(0), vectors[:, ::-1]
        if not variances.any():
            raise ValueError("every column is constant, so there is nothing to learn")
        shares = variances / variances.sum()
        rank = int((shares > 1e-13).sum())
        if components is None:
            components = min(rank, int((np.cumsum(shares[::-1]) > tolerance).sum()))
        elif components > rank:
            raise ValueError(f"components is {components}, but the data have only {rank}")
        if rows**2 * components > MAX_WORK:
            raise ValueError(
                f"{rows:,} rows with {components:,} components pass the limit of {MAX_WORK:.0e} "
                "on rows² × components; set components, or raise pca_tolerance"
            )
        scores = np.sqrt(rows - 1) * with_fixed_signs(vectors[:, :components])
        return cls(data, mean, np.ascontiguousarray(scores), shares)

    @cached_property
    def varying_columns(self) -> int:
        return int(np.count_nonzero(np.ptp(self.data, axis=0)))

    @property
    def has_linear_relations(self) -> bool:
        """Whether there are fewer components than columns that vary."""
        return self.scores.shape[1] < self.varying_columns

    def turned(self, axes: np.ndarray) -> "Reduction":
        """Return the reduction whose η lie along other (N, ν) orthonormal axes of the same span."""
        scores, shares = axes * np.sqrt(len(axes) - 1), self.variance_shares.copy()
        shares[: axes.shape[1]] @= (self.scores.T @ scores / (len(axes) - 1)) ** 2
        return replace(self, scores=np.ascontiguousarray(scores), variance_shares=shares)

    def loadings(self, columns: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return (φ μ^½)ᵀ in the data's units, with shape (ν, columns)."""
        return self.scores.T @ (self.data[:, columns] - self.mean[columns]) / (len(self.data) - 1)

    def restore(self, scores: np.ndarray) -> np.ndarray:
        """Map (rows, ν) coordinates back to the data's columns (7.27)."""
        rows = np.empty((len(scores), len(self.mean)))
        (count, components), chunks = self.scores.shape, [*column_chunks(*self.data.shape)]
        # A few very wide rows are quicker to make from the real rows than from the loadings.
        if chunks[1:] and len(scores) * (count - components) < count * components:
            weights = scores @ self.scores.T / (count - 1)
            for chunk in chunks:
                np.matmul(weights, self.data[:, chunk] - self.mean[chunk], out=rows[:, chunk])
        else:
            for chunk in chunks:
                np.matmul(scores, self.loadings(chunk), out=rows[:, chunk])
        rows += self.mean
        return rows
