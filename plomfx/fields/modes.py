"""Germs with the sinc² correlation on a body of known size, summed one axis at a time.

The spectrum is a product of triangles on |k| ≤ π / L. Along each axis the midpoint rule turns it
into cosines and sines, and a germ is a tensor product of those with standard normal coefficients.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from plomfx.fields.spectrum import perturb

#: A germ repeats, with its sign changed, this many correlation lengths beyond its extent. The
#: correlation is then off by at most 0.005, at the far end of the extent.
GUARD_LENGTHS = 10
#: The most cosine and sine products in one germ (8 bytes each).
MAX_MODES = 12_000_000
_CHUNK_VALUES = 4_000_000


def wave_counts(lengths: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Return the number of wave numbers along each axis that covers a body of size ``extent``."""
    counts = np.ceil((extent / lengths + GUARD_LENGTHS) / 2)
    if np.prod(2 * counts) > MAX_MODES:
        raise ValueError(
            f"the extent spans {np.round(extent / lengths).tolist()} correlation lengths, which "
            f"needs {np.prod(2 * counts):.3g} modes; the limit is {MAX_MODES:,}, so leave it out"
        )
    return counts.astype(int)


@dataclass(frozen=True)
class Modes:
    lengths: np.ndarray
    #: Shape (modes along x1, along x2, along x3, germs).
    coefficients: np.ndarray

    @classmethod
    def draw(
        cls,
        count: int,
        lengths: np.ndarray,
        extent: np.ndarray,
        uncertainty: float,
        rng: np.random.Generator,
    ) -> "Modes":
        waves = wave_counts(lengths, extent)
        coefficients = rng.standard_normal((*(2 * waves), count))
        if uncertainty:
            rests = np.stack(
                np.meshgrid(*(1 - _midpoints(n) for n in waves), indexing="ij"), axis=-1
            )
            masses = (2 * rests / waves).prod(axis=-1)
            factors = np.sqrt(perturb(masses, 1 - rests**2, uncertainty, rng) / masses)
            coefficients *= np.tile(factors, (2, 2, 2))[..., None]
        return cls(lengths, coefficients)

    def along(self, axis: int, coordinates: np.ndarray) -> np.ndarray:
        """Return the weighted cosines and sines of one axis, with shape (points, modes)."""
        fractions = _midpoints(self.coefficients.shape[axis] // 2)
        amplitudes = np.sqrt(2 * (1 - fractions) / len(fractions))
        phases = np.outer(coordinates, fractions * np.pi / self.lengths[axis])
        return np.hstack([amplitudes * np.cos(phases), amplitudes * np.sin(phases)])

    def at_points(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the (germs, n) values at (3, n) coordinates."""
        size1, size2, size3, count = self.coefficients.shape
        values = np.empty((count, coordinates.shape[1]))
        step = max(1, _CHUNK_VALUES // (size1 * size2 + size3 * count))
        for start in range(0, values.shape[1], step):
            some = slice(start, start + step)
            first, second, third = (self.along(axis, coordinates[axis, some]) for axis in range(3))
            products = (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
            lines = products @ self.coefficients.reshape(size1 * size2, -1)
            values[:, some] = np.einsum("pk,pkg->gp", third, lines.reshape(-1, size3, count))
        return values

    def on_grid(self, axes: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield the (germs, n2 × n3) values on each x1 plane of a tensor grid."""
        first, second, third = (self.along(axis, axes[axis]) for axis in range(3))
        for weights in first:
            plane = np.tensordot(weights, self.coefficients, 1).transpose(2, 0, 1).copy()
            yield ((second @ plane).reshape(-1, third.shape[1]) @ third.T).reshape(len(plane), -1)


def _midpoints(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count
