"""Independent Gaussian fields with zero mean and unit variance (overview 5.5 to 5.7)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from plomfx.fields.correlations import CORRELATIONS, Correlation, SincSquared
from plomfx.fields.frames import Frame, Spherical
from plomfx.fields.modes import Modes, wave_counts
from plomfx.fields.spectrum import MAX_UNCERTAINTY
from plomfx.fields.waves import Waves
from plomfx.priors.checks import check_dispersion
from plomfx.simd import padded

MAX_GERMS = 5000
_CHUNK_VALUES = 200_000


class GaussianField:
    """``count`` germs U(x).

    Args:
        correlation_lengths: L of overview 5.6, along the frame's axes: one length, three, or a row
            of three for each germ.
        correlation: "sinc2", "exponential", "squared_exponential", "matern" or ``Matern(ν)``.
        spectrum_uncertainty: δ_s. Each realization then has a spectrum of its own.
        frame: ``Rotated``, ``Cylindrical`` or ``Spherical``; by default the global axes.
        extent: The size of the body along x1, x2 and x3. With it, the sinc² correlation in the
            global axes is far faster on box meshes, and points that span more are refused.
    """

    def __init__(
        self,
        correlation_lengths: ArrayLike,
        count: int = 1,
        *,
        correlation: str | Correlation = "sinc2",
        spectrum_uncertainty: float = 0.0,
        frame: Frame | None = None,
        extent: ArrayLike | None = None,
    ) -> None:
        if not 1 <= count <= MAX_GERMS:
            raise ValueError(f"a field takes 1 to {MAX_GERMS:,} germs, not {count:,}")
        if isinstance(correlation, str) and correlation not in CORRELATIONS:
            raise ValueError(
                f"correlation must be one of {', '.join(CORRELATIONS)}: {correlation!r}"
            )
        self.count, self.frame = count, frame
        self.correlation = (
            CORRELATIONS[correlation] if isinstance(correlation, str) else correlation
        )
        self.correlation_lengths = _lengths(correlation_lengths, "correlation_lengths", count)
        if isinstance(frame, Spherical) and np.ptp(self.correlation_lengths[:, 1:], axis=1).any():
            raise ValueError("in a spherical frame, the two angular lengths must be equal")
        self.spectrum_uncertainty = check_dispersion(
            spectrum_uncertainty, MAX_UNCERTAINTY, "spectrum_uncertainty"
        )
        self.extent = None if extent is None else _lengths(extent, "extent", 1)[0]
        if frame is not None or not isinstance(self.correlation, SincSquared):
            self.extent = None
        if self.extent is not None:
            for lengths in np.unique(self.correlation_lengths, axis=0):
                wave_counts(lengths, self.extent)

    def realization(self, rng: np.random.Generator) -> "GaussianRealization":
        """Draw one realization, which is a function of position."""
        distinct, kinds = np.unique(self.correlation_lengths, axis=0, return_inverse=True)
        sums: list[Modes | Waves] = []
        for lengths, count in zip(distinct, np.bincount(kinds).tolist(), strict=True):
            if self.extent is not None:
                sums.append(Modes.draw(count, lengths, self.extent, self.spectrum_uncertainty, rng))
            else:
                own = lengths[list(self.frame.length_axes)] if self.frame else lengths
                sums.append(
                    Waves.draw(count, own, self.correlation, self.spectrum_uncertainty, rng)
                )
        return GaussianRealization(self, sums, np.argsort(np.argsort(kinds, kind="stable")))

    def sample(self, points: ArrayLike, rng: np.random.Generator) -> np.ndarray:
        """Draw one realization and return its (n, count) values at the (n, 3) ``points``."""
        return self.realization(rng)(points)


@dataclass(frozen=True)
class GaussianRealization:
    """One realization of a :class:`GaussianField`, the same on any mesh."""

    field: GaussianField
    #: One for each distinct set of lengths.
    sums: Sequence[Modes | Waves]
    #: Each germ's row among the sums' values.
    order: np.ndarray

    def __call__(self, points: ArrayLike) -> np.ndarray:
        """Return the (n, count) values at the (n, 3) ``points``."""
        points = check_points(points)
        values = np.empty((len(points), self.field.count))
        for some, germs in self.chunks(points):
            values[some] = germs.T[: len(values[some])]
        return values

    def chunks(self, points: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield slices of the points, each with (count, n) values, padded to whole vectors."""
        self._check_span(list(points.T))
        step, frame = padded(_CHUNK_VALUES // max(self.field.count, 21)), self.field.frame
        for start in range(0, len(points), step):
            some = slice(start, start + step)
            local = frame.coordinates(points[some]) if frame else points[some]
            coordinates = _padded(local.T)
            yield some, self._join([each.at_points(coordinates) for each in self.sums])

    def on_grid(self, axes: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield padded values on each x1 plane of a tensor grid. The field must have an extent."""
        self._check_span(axes)
        planes = [each.on_grid(axes) for each in self.sums if isinstance(each, Modes)]
        return (_padded(self._join(each)) for each in zip(*planes, strict=True))

    def _join(self, values: Sequence[np.ndarray]) -> np.ndarray:
        return values[0] if len(values) == 1 else np.vstack(values)[self.order]

    def _check_span(self, axes: Sequence[np.ndarray]) -> None:
        for axis, extent in enumerate(() if self.field.extent is None else self.field.extent):
            if len(axes[axis]) and (span := np.ptp(axes[axis])) > extent * (1 + 1e-9):
                raise ValueError(
                    f"the points span {span:.4g} along x{axis + 1}, but the field covers "
                    f"{extent:.4g}; give the size of the body as extent=, or leave it out"
                )


def check_points(points: ArrayLike) -> np.ndarray:
    points = np.asarray(points, dtype=float)
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"points must have shape (n, 3), not {points.shape}")
    if not (np.isfinite(points.min(initial=0)) and np.isfinite(points.max(initial=0))):
        raise ValueError("points must have finite coordinates")
    return points


def _padded(rows: np.ndarray) -> np.ndarray:
    missing = padded(rows.shape[1]) - rows.shape[1]
    return np.ascontiguousarray(np.pad(rows, [(0, 0), (0, missing)]) if missing else rows)


def _lengths(value: ArrayLike, name: str, count: int) -> np.ndarray:
    lengths = np.array(value, dtype=float)
    if (
        lengths.shape not in ((), (3,), (count, 3))
        or not ((lengths > 0) & (lengths < np.inf)).all()
    ):
        each = f", or three for each of the {count} germs" * (count > 1)
        raise ValueError(f"{name} must be one positive length or three{each}: {value!r}")
    return lengths * np.ones((count, 3))
