"""The non-Gaussian elasticity field with anisotropic fluctuations (overview 5.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from plomfx.fields import kelvin
from plomfx.fields.germs import Germs, wave_counts
from plomfx.priors import PositiveDefinite
from plomfx.simd import kernel

DEFAULT_EXTENT_LENGTHS = 32
_TABLE_REACH = 8.0
_TABLE_POINTS = 1025


class ElasticityField:
    """The random field C(x) = C_ℓ + Ā^½ L(x)ᵀ L(x) Ā^½ of overview 5.2, built on 21 germs.

    At each point it follows :class:`plomfx.priors.PositiveDefinite`.

    Args:
        mean: The (6, 6) mean stiffness, in Kelvin notation.
        dispersion: δ, below √(7/11). Zero gives the mean material.
        correlation_lengths: The germs' lengths L along x1, x2 and x3 (overview 5.6), or one
            length for all three.
        extent: The size of the body along each axis; 32 correlation lengths by default. A
            smaller extent is faster, and points that span more are refused.
        epsilon: ε in the lower bound C_ℓ = ε C̄ / (1 + ε).
    """

    def __init__(
        self,
        mean: ArrayLike,
        dispersion: float,
        correlation_lengths: ArrayLike,
        *,
        extent: ArrayLike | None = None,
        epsilon: float = 1e-6,
    ) -> None:
        if np.shape(mean) != (6, 6):
            raise ValueError(f"the mean must be a 6 × 6 Kelvin matrix, not {np.shape(mean)}")
        self.ensemble = PositiveDefinite(mean, dispersion, epsilon)
        self.correlation_lengths = _three_lengths(correlation_lengths, "correlation_lengths")
        if extent is None:
            extent = DEFAULT_EXTENT_LENGTHS * self.correlation_lengths
        self.extent = _three_lengths(extent, "extent")
        wave_counts(self.correlation_lengths, self.extent)

    def realization(self, rng: np.random.Generator) -> "StiffnessRealization":
        """Draw one realization, which is a function of position."""
        germs = Germs.draw(kelvin.PACKED_SIZE, self.correlation_lengths, self.extent, rng)
        return StiffnessRealization(self, germs)

    def sample(self, points: ArrayLike, rng: np.random.Generator) -> np.ndarray:
        """Draw one realization and return its (n, 6, 6) values at the (n, 3) ``points``."""
        return self.realization(rng)(points)

    def write_stiffness(self, germs: np.ndarray, out: np.ndarray, rows: np.ndarray) -> None:
        """Map (n, 21) germ values to packed stiffnesses in ``out[rows]``; row −1 is skipped."""
        ensemble = self.ensemble
        if ensemble.dispersion == 0:
            out[rows[rows >= 0]] = kelvin.pack(ensemble.mean)
            return
        root = ensemble.entry_scale * ensemble.root
        _map_germs(germs, self._diagonal_table, root, ensemble.lower_bound, out, rows)

    @cached_property
    def _diagonal_table(self) -> np.ndarray:
        """√(2 γ(a_j, u)) of overview 5.2 (c), on a regular grid of u."""
        germ = np.linspace(-_TABLE_REACH, _TABLE_REACH, _TABLE_POINTS)
        shapes, tail = self.ensemble.gamma_shapes[:, None], special.ndtr(-np.abs(germ))
        lower, upper = special.gammaincinv(shapes, tail), special.gammainccinv(shapes, tail)
        return np.sqrt(2 * np.where(germ < 0, lower, upper))


@dataclass(frozen=True)
class StiffnessRealization:
    """One realization of an :class:`ElasticityField`, the same on any mesh."""

    field: ElasticityField
    germs: Germs

    def __call__(self, points: ArrayLike) -> np.ndarray:
        """Return the (n, 6, 6) Kelvin stiffness at the (n, 3) ``points``."""
        points = np.asarray(points, dtype=float)
        if points.ndim != 2 or points.shape[1] != 3:
            raise ValueError(f"points must have shape (n, 3), not {points.shape}")
        if not np.isfinite(points).all():
            raise ValueError("points must have finite coordinates")
        packed, rows = np.empty((len(points), kelvin.PACKED_SIZE)), np.arange(len(points))
        for chunk, germs in self.germs.at_points(points):
            self.field.write_stiffness(germs, packed, rows[chunk])
        return kelvin.unpack(packed)

    def fill_grid(self, axes: Sequence[np.ndarray], out: np.ndarray, rows: np.ndarray) -> None:
        """Write the packed stiffness at point (i, j, k) of a tensor grid to ``out[rows[i, j, k]]``.

        Points whose row is −1 are skipped. This is far faster than evaluating scattered points.
        """
        for germs, plane_rows in zip(self.germs.on_grid(axes), rows, strict=True):
            self.field.write_stiffness(germs, out, plane_rows.ravel())


def _three_lengths(value: ArrayLike, name: str) -> np.ndarray:
    lengths = np.array(value, dtype=float)
    if lengths.shape not in ((), (3,)) or not (np.isfinite(lengths) & (lengths > 0)).all():
        raise ValueError(f"{name} must be one positive length or three: {value!r}")
    return lengths * np.ones(3)


@kernel
def _map_germs(
    germs: np.ndarray,
    diagonal_table: np.ndarray,
    root: np.ndarray,
    lower_bound: np.ndarray,
    out: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Set C = C_ℓ + Fᵀ F at each point, with F = (L / σ) · ``root``."""
    factor = np.empty((6, 6))
    spacing = 2 * _TABLE_REACH / (_TABLE_POINTS - 1)
    for point in range(len(rows)):
        if rows[point] < 0:
            continue
        for j in range(6):
            germ = germs[point, kelvin.PACKED_INDEX[j, j]]
            place = (min(max(germ, -_TABLE_REACH), _TABLE_REACH) + _TABLE_REACH) / spacing
            left = min(int(place), _TABLE_POINTS - 2)
            slope = diagonal_table[j, left + 1] - diagonal_table[j, left]
            diagonal = diagonal_table[j, left] + (place - left) * slope
            for column in range(6):
                entry = diagonal * root[j, column]
                for k in range(j + 1, 6):
                    entry += germs[point, kelvin.PACKED_INDEX[j, k]] * root[k, column]
                factor[j, column] = entry
        for place in range(kelvin.PACKED_SIZE):
            row, column = kelvin.PACKED_ROWS[place], kelvin.PACKED_COLUMNS[place]
            entry = lower_bound[row, column]
            for j in range(6):
                entry += factor[j, row] * factor[j, column]
            out[rows[point], place] = entry
