"""Independent Gaussian fields with zero mean and unit variance (overview 5.5 to 5.7)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from plomfx.fields.correlations import CORRELATIONS, Correlation, SincSquared
from plomfx.fields.frames import CurvedFrame, Frame, Spherical
from plomfx.fields.modes import Modes, wave_counts
from plomfx.fields.realizations import Realization, check_points, write_rows
from plomfx.fields.spectrum import MAX_UNCERTAINTY
from plomfx.fields.waves import Waves
from plomfx.priors.checks import check_dispersion
from plomfx.simd import padded

MAX_GERMS = 5000
_CHUNK_VALUES = 200_000


class GaussianField:
    """``count`` germs U(x).

    Args:
        correlation_lengths: L of overview 5.6, along the frame's axes: one length, three, or two
            for a field in the plane x3 = 0. Each germ may have a row of its own.
        correlation: "sinc2", "exponential", "squared_exponential", "matern" or ``Matern(ν)``.
        spectrum_uncertainty: δ_s. Each realization then has a spectrum of its own.
        frame: ``Rotated``, ``Cylindrical`` or ``Spherical``; by default the global axes.
        extent: The size of the body along each axis. With it, the sinc² correlation in the global
            axes is far faster on box meshes, and points that span more are refused.
    """

    is_homogeneous = True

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
        has_no_radius = isinstance(frame, CurvedFrame) and frame.radius is None
        if has_no_radius and np.ptp(self.correlation_lengths, axis=1).any():
            raise ValueError(
                "with unequal correlation lengths, the frame needs the radius at which they hold"
            )
        if isinstance(frame, Spherical) and np.ptp(self.correlation_lengths[:, 1:], axis=1).any():
            raise ValueError("in a spherical frame, the two angular lengths must be equal")
        self.spectrum_uncertainty = check_dispersion(
            spectrum_uncertainty, MAX_UNCERTAINTY, "spectrum_uncertainty"
        )
        self.extent = None if extent is None else _lengths(extent, "extent", 1)[0]
        if self.extent is not None and (self.is_plane or len(self.extent) == 2):
            self.extent = np.append(self.extent[:2], 0.0)
        if frame is not None or not isinstance(self.correlation, SincSquared):
            self.extent = None
        if self.extent is not None:
            for lengths in np.unique(self.three_lengths(), axis=0):
                wave_counts(lengths, self.extent)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one value."""
        return (self.count,)

    @property
    def is_plane(self) -> bool:
        """Whether the field has two correlation lengths, and so lies in the plane x3 = 0."""
        return self.correlation_lengths.shape[1] == 2

    def realization(self, rng: np.random.Generator) -> "GaussianRealization":
        """Draw one realization, which is a function of position."""
        distinct, kinds = np.unique(self.three_lengths(), axis=0, return_inverse=True)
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

    def mean_at(self, points: ArrayLike) -> np.ndarray:
        """Return the (n, count) mean, which is zero."""
        return np.zeros((len(check_points(points)), self.count))

    def write(
        self, germs: np.ndarray, points: np.ndarray, out: np.ndarray, rows: np.ndarray
    ) -> None:
        """Copy (count, n) germs to ``out[rows]``, skipping −1."""
        write_rows(germs.T, out, rows)

    def check_span(self, axes: Sequence[np.ndarray]) -> None:
        """Refuse points with these coordinates along each axis, unless the field covers them."""
        if self.is_plane and axes[2].any():
            raise ValueError(
                "a field with two correlation lengths lies in the plane x3 = 0, but the points do "
                "not; give three lengths, or one"
            )
        for axis, extent in enumerate(() if self.extent is None else self.extent):
            if len(axes[axis]) and (span := np.ptp(axes[axis])) > extent * (1 + 1e-9):
                raise ValueError(
                    f"the points span {span:.4g} along x{axis + 1}, but the field covers "
                    f"{extent:.4g}; give the size of the body as extent=, or leave it out"
                )

    def three_lengths(self) -> np.ndarray:
        """Return (count, 3) lengths. In a plane field, the second holds all around x1."""
        return self.correlation_lengths[:, [0, 1, -1]]


@dataclass(frozen=True)
class GaussianRealization(Realization):
    """One realization of a :class:`GaussianField`, the same on any mesh."""

    field: GaussianField
    #: One for each distinct set of lengths.
    sums: Sequence[Modes | Waves]
    #: Each germ's row among the sums' values.
    order: np.ndarray

    @property
    def germs(self) -> "GaussianRealization":
        return self

    def chunks(self, points: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield slices of the points, each with (count, n) values, padded to whole vectors."""
        self.field.check_span(list(points.T))
        step, frame = padded(_CHUNK_VALUES // max(self.field.count, 21)), self.field.frame
        for start in range(0, len(points), step):
            some = slice(start, start + step)
            local = frame.coordinates(points[some]) if frame else points[some]
            coordinates = _padded(local.T)
            yield some, self._join([each.at_points(coordinates) for each in self.sums])

    def on_grid(self, axes: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield padded values on each x1 plane of a tensor grid. The field must have an extent."""
        self.field.check_span(axes)
        planes = [each.on_grid(axes) for each in self.sums if isinstance(each, Modes)]
        return (_padded(self._join(each)) for each in zip(*planes, strict=True))

    def _join(self, values: Sequence[np.ndarray]) -> np.ndarray:
        return values[0] if len(values) == 1 else np.vstack(values)[self.order]


def _padded(rows: np.ndarray) -> np.ndarray:
    missing = padded(rows.shape[1]) - rows.shape[1]
    return np.ascontiguousarray(np.pad(rows, [(0, 0), (0, missing)]) if missing else rows)


def _lengths(value: ArrayLike, name: str, count: int) -> np.ndarray:
    lengths = np.array(value, dtype=float)
    shapes = (), (1,), (2,), (3,), (count, 2), (count, 3)
    if lengths.shape not in shapes or not ((lengths > 0) & (lengths < np.inf)).all():
        each = f", or a row of them for each of the {count} germs" * (count > 1)
        raise ValueError(f"{name} must be one positive length, two or three{each}: {value!r}")
    return lengths * np.ones((count, 2 if lengths.shape[-1:] == (2,) else 3))
