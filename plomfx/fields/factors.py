"""From Gaussian germs to positive-definite matrices with unit mean (overview 5.2 ii and 5.14).

Maximum entropy under E{N} = I and a finite E{log det N} gives the density det(N)^λ exp(−tr Λ N).
Within a symmetry class its blocks are independent Wishart matrices, so N = Tᵀ T for a triangular T
with independent entries. The anisotropic G0 is the case of a single block.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from plomfx.fields.symmetry import Block
from plomfx.simd import LANES, accumulate, kernel, load, maximum, splat, store

#: A germ beyond this many standard deviations counts as if it were there.
_REACH = 7.0
_DEGREE = 18


@dataclass(frozen=True)
class Factor:
    """T, in the basis of the class's blocks."""

    #: Rows are the blocks' basis vectors.
    basis: np.ndarray
    #: The row, column, germ and sign of each entry, in the order of rows and then of columns.
    entries: np.ndarray
    #: Each germ's entry of T as a Chebyshev series in U / reach, with shape (germs, degree + 1).
    series: np.ndarray

    @classmethod
    def of(cls, blocks: Sequence[Block], dispersion: float) -> "Factor":
        """Return the factor for which E‖N − I‖² = n δ², with δ > 0."""
        exponent = optimize.brentq(
            lambda power: class_dispersion(blocks, np.exp(power)) - dispersion, -1, 700, xtol=1e-14
        )
        series: list[np.ndarray] = []
        entries, first = [], 0
        for block in blocks:
            size, shape = block.size, _shape(block, np.exp(exponent))
            for i, j in itertools.combinations_with_replacement(range(size), 2):
                rows, columns = (first + size * np.arange(block.copies) + k for k in (i, j))
                entries += [(r, c, len(series), 1) for r, c in zip(rows, columns, strict=True)]
                normal = np.eye(_DEGREE + 1)[1] * _REACH / np.sqrt(2 * shape)
                own_shape = shape - i * (1 + block.is_complex) / 2
                series.append(_root_gamma(own_shape) / np.sqrt(shape) if i == j else normal)
                if i < j and block.is_complex:
                    germ = len(series)
                    entries += [(rows[0], columns[1], germ, 1), (rows[1], columns[0], germ, -1)]
                    series.append(normal)
            first += block.copies * size
        # Sorting by index within the block makes a complex block triangular too.
        order = np.argsort(
            np.concatenate([np.tile(range(b.size), b.copies) for b in blocks]), kind="stable"
        )
        table = np.array(entries)
        table[:, :2] = np.argsort(order)[table[:, :2]]
        basis = np.vstack([vectors for block in blocks for vectors in block.vectors])[order]
        return cls(basis, table[np.lexsort(table[:, 1::-1].T)], np.array(series))


def germ_count(blocks: Sequence[Block]) -> int:
    """Return n_sym, the dimension of a class."""
    return sum(b.size**2 if b.is_complex else b.size * (b.size + 1) // 2 for b in blocks)


def class_dispersion(blocks: Sequence[Block], exponent: float) -> float:
    """Return δ for the density with this λ. N⁻¹ has a finite variance for λ > 1."""
    weights = np.array([block.copies * block.size for block in blocks])
    variances = [_shape(block, 0) / _shape(block, exponent) for block in blocks]
    return float(np.sqrt(weights @ variances / weights.sum()))


def _shape(block: Block, exponent: float) -> float:
    return block.copies * exponent + (1 + block.is_complex) * (block.size - 1) / 2 + 1


def _root_gamma(shape: float) -> np.ndarray:
    """Return the series of √γ(shape, u) of overview 5.2 (c)."""

    def exact(x: np.ndarray) -> np.ndarray:
        tail = special.ndtr(-_REACH * np.abs(x))
        lower, upper = special.gammaincinv(shape, tail), special.gammainccinv(shape, tail)
        return np.sqrt(np.where(x < 0, lower, upper))

    return np.polynomial.chebyshev.chebinterpolate(exact, _DEGREE)


class GermMap:
    """Maps germs to C_ℓ + Fᵀ F, where F = T_k ⋯ T_1 ``root``. T_1 takes the first germs."""

    def __init__(self, factors: Sequence[Factor], root: np.ndarray, lower: np.ndarray) -> None:
        firsts = np.cumsum([0] + [len(each.series) for each in factors])
        entries = [
            f.entries + np.array([0, 0, n, 0]) for f, n in zip(factors, firsts, strict=False)
        ]
        self._entries = np.vstack(entries)
        self._series = np.vstack([each.series for each in factors])
        self._degrees = np.where(self._series[:, 2:].any(axis=1), _DEGREE, 1)
        self._root, self._lower = factors[0].basis @ root, lower

    def __call__(self, germs: np.ndarray, out: np.ndarray, rows: np.ndarray) -> None:
        """Write each column's matrix to ``out[rows]``, flat or packed; −1 is skipped."""
        _map(germs, self._series, self._degrees, self._entries, self._root, self._lower, out, rows)


@kernel
def _map(
    germs: np.ndarray,
    series: np.ndarray,
    degrees: np.ndarray,
    entries: np.ndarray,
    root: np.ndarray,
    lower: np.ndarray,
    out: np.ndarray,
    rows: np.ndarray,
) -> None:
    size = len(root)
    values, factor = np.empty((len(germs), LANES)), np.empty((size, size, LANES))
    entry, is_whole = np.empty((out.shape[1], LANES)), out.shape[1] == size * size
    for n in range(0, len(rows), LANES):
        own = rows[n : n + LANES]
        if own.max() < 0:
            continue
        for g in range(len(germs)):
            x = 0.0 - maximum(0.0 - maximum(load(germs, (g, n)) * (1 / _REACH), -1.0), -1.0)
            # Clenshaw's recurrence.
            last = before = splat(0.0)
            for k in range(degrees[g], 0, -1):
                last, before = (x + x) * last + (series[g, k] - before), last
            store(values, (g, 0), x * last + (series[g, 0] - before))
        for i in range(size):
            for j in range(size):
                store(factor, (i, j, 0), root[i, j])
        # T is upper triangular, so its rows can overwrite F from the top.
        for e in range(len(entries)):
            i, k = entries[e, 0], entries[e, 1]
            weight = load(values, (entries[e, 2], 0)) * entries[e, 3]
            for j in range(size):
                if i == k:
                    store(factor, (i, j, 0), weight * load(factor, (i, j, 0)))
                else:
                    accumulate(factor, (i, j, 0), weight * load(factor, (k, j, 0)))
        place = 0
        for i in range(size):
            for j in range(i, size):
                total = splat(lower[i, j])
                for k in range(size):
                    total += load(factor, (k, i, 0)) * load(factor, (k, j, 0))
                if is_whole:
                    store(entry, (i * size + j, 0), total)
                    store(entry, (j * size + i, 0), total)
                else:
                    store(entry, (place, 0), total)
                place += 1
        for lane in range(len(own)):
            if own[lane] >= 0:
                row = out[own[lane]]
                for place in range(len(row)):
                    row[place] = entry[place, lane]
