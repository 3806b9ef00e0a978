"""Independent homogeneous Gaussian fields with the sinc² correlation (overview 5.5 to 5.7).

The spectrum is a product of triangles on |k| ≤ π / L. Along each axis the midpoint rule turns it
into cosines and sines, and a germ is a tensor product of those with standard normal coefficients.
It is exactly Gaussian with unit variance at every point, and does not depend on any mesh.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

#: A germ repeats, with its sign changed, this many correlation lengths beyond its extent. The
#: correlation is then off by at most 0.005, at the far end of the extent.
GUARD_LENGTHS = 10
#: The most cosine and sine products in one germ (8 bytes each).
MAX_MODES = 12_000_000
_CHUNK_VALUES = 4_000_000


def wave_counts(correlation_lengths: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Return the number of wave numbers along each axis that covers a body of size ``extent``."""
    counts = np.ceil((extent / correlation_lengths + GUARD_LENGTHS) / 2)
    if np.prod(2 * counts) > MAX_MODES:
        raise ValueError(
            f"the extent spans {np.round(extent / correlation_lengths).tolist()} correlation "
            f"lengths, which needs {np.prod(2 * counts):.3g} modes; the limit is {MAX_MODES:,}"
        )
    return counts.astype(int)


@dataclass(frozen=True)
class Germs:
    """One realization of several germs U(x)."""

    correlation_lengths: np.ndarray
    extent: np.ndarray
    #: Shape (modes along x1, along x2, along x3, germs).
    coefficients: np.ndarray

    @classmethod
    def draw(
        cls,
        count: int,
        correlation_lengths: np.ndarray,
        extent: np.ndarray,
        rng: np.random.Generator,
    ) -> "Germs":
        modes = 2 * wave_counts(correlation_lengths, extent)
        return cls(correlation_lengths, extent, rng.standard_normal((*modes, count)))

    def modes(self, axis: int, coordinates: np.ndarray) -> np.ndarray:
        """Return the weighted cosines and sines of one axis, with shape (points, modes)."""
        waves = self.coefficients.shape[axis] // 2
        fractions = (np.arange(waves) + 0.5) / waves
        amplitudes = np.sqrt(2 * (1 - fractions) / waves)
        phases = np.outer(coordinates, fractions * np.pi / self.correlation_lengths[axis])
        return np.hstack([amplitudes * np.cos(phases), amplitudes * np.sin(phases)])

    def at_points(self, points: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield slices of the (n, 3) ``points``, each with its (points, germs) values."""
        self._check_span(list(points.T))
        size1, size2, size3, count = self.coefficients.shape
        step = max(1, _CHUNK_VALUES // (size1 * size2 + size3 * count))
        for start in range(0, len(points), step):
            chunk = slice(start, start + step)
            first, second, third = (self.modes(axis, points[chunk, axis]) for axis in range(3))
            products = (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
            lines = products @ self.coefficients.reshape(size1 * size2, -1)
            yield chunk, np.einsum("pk,pkg->pg", third, lines.reshape(-1, size3, count))

    def on_grid(self, axes: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield the (n2 × n3, germs) values on each x1 plane of a tensor grid."""
        self._check_span(axes)
        first, second, third = (self.modes(axis, axes[axis]) for axis in range(3))
        for weights in first:
            plane = np.tensordot(weights, self.coefficients, 1)
            values = third @ np.tensordot(second, plane, 1)
            yield values.reshape(-1, values.shape[-1])

    def _check_span(self, axes: Sequence[np.ndarray]) -> None:
        for axis, (coordinates, extent) in enumerate(zip(axes, self.extent, strict=True)):
            if len(coordinates) and np.ptp(coordinates) > extent * (1 + 1e-9):
                raise ValueError(
                    f"the points span {np.ptp(coordinates):.4g} along x{axis + 1}, but the field "
                    f"covers {extent:.4g}; give the field the size of the body as extent="
                )
