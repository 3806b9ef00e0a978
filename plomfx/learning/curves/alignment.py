"""Warps γ of the abscissa that bring the landmarks of a family of curves into line."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import interpolate

from plomfx.simd import kernel

#: An aligned curve has so many points for each of its own, but up to this many in all.
_REFINEMENT, _MOST_POINTS = 2, 2000
_LEAST_GAP, _MARGIN, _CORRECTIONS = 1e-3, 0.05, 3


@dataclass(frozen=True)
class Alignment:
    """γ is the monotone cubic from 0 to 1 that takes the usual landmarks to a curve's own."""

    #: The usual landmarks, between 0 and 1, and the number of a curve's points.
    usual: np.ndarray
    width: int
    #: Before the first place and after the second, γ moves nothing.
    ends: tuple[float, float] = (0.0, 1.0)

    @classmethod
    def of(cls, landmarks: np.ndarray, width: int) -> "Alignment":
        """What lies well clear of all landmarks, such as a load curve's elastic start, stays."""
        usual = landmarks.mean(axis=0)
        first, last = 1.5 * np.array([landmarks.min(), landmarks.max()]) - usual[[0, -1]] / 2
        return cls(usual, width, (max(first - _MARGIN, 0), min(last + _MARGIN, 1)))

    def aligned(self, curves: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        """Return y(γ), by a cubic that rounds a peak between points and hardly rings at a step.

        What ``restored`` would lose is added, so that it counts among the errors of a prediction.
        """
        grid, warps = np.linspace(0, 1, self.width), self._warps(landmarks).clip(0, 1)
        cubics = (interpolate.Akima1DInterpolator(grid, y, method="makima") for y in curves)
        aligned = np.array([y(x) for y, x in zip(cubics, warps, strict=True)])
        for _ in range(_CORRECTIONS):
            aligned += at_places(curves - self.restored(aligned, landmarks), warps)
        return aligned

    def restored(self, aligned: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        """Return the curves y, from y(γ) and their landmarks."""
        curves = np.empty((len(aligned), self.width))
        _unwarp(np.ascontiguousarray(aligned), self._warps(landmarks), curves)
        return curves

    def _warps(self, landmarks: np.ndarray) -> np.ndarray:
        knots, usual = self._knots(landmarks), self._knots(self.usual[None])
        secants = np.diff(knots) / np.diff(usual)
        # The harmonic mean of two secants keeps a cubic monotone (Fritsch and Butland 1984).
        inner = 2 / (1 / secants[:, 1:] + 1 / secants[:, :-1])
        outer = (3 * secants[:, [0, -1]] - inner[:, [0, -1]]) / 2
        outer = np.where(np.isin(self.ends, (0, 1)), outer, np.minimum(1, 3 * secants[:, [0, -1]]))
        shifts = np.hstack([knots - usual, outer[:, :1] - 1, inner - 1, outer[:, 1:] - 1])
        return np.hstack([shifts, np.ones((len(shifts), 1))]) @ self._basis

    def _knots(self, landmarks: np.ndarray) -> np.ndarray:
        """Return the ends with the landmarks between them, moved apart if they are out of order."""
        first, last = self.ends
        gaps = np.diff(np.sort(landmarks.clip(first, last)), prepend=first, append=last)
        knots = np.cumsum(np.pad(gaps.clip(_LEAST_GAP), ((0, 0), (1, 0))), axis=1)
        return first + (last - first) * knots / knots[:, -1:]

    @cached_property
    def _basis(self) -> np.ndarray:
        """At the aligned points: Hermite's cubics for values, those for slopes, and γ(s) = s."""
        count = max(self.width, min(_REFINEMENT * (self.width - 1) + 1, _MOST_POINTS))
        values, slopes = np.vsplit(np.eye(2 * len(self.usual) + 4), 2)
        cubics = interpolate.CubicHermiteSpline(self._knots(self.usual[None])[0], values, slopes)
        places = np.linspace(0, 1, count)
        return np.vstack([cubics(places.clip(*self.ends)).T, places])


@kernel
def _unwarp(aligned: np.ndarray, warps: np.ndarray, curves: np.ndarray) -> None:
    """Interpolate each row linearly, from the places in ``warps`` to even ones."""
    last, spacing = warps.shape[1] - 1, 1 / (curves.shape[1] - 1)
    for row in range(len(curves)):
        values, places, k = aligned[row], warps[row], 1
        for j in range(curves.shape[1]):
            while k < last and places[k] < j * spacing:
                k += 1
            share = (j * spacing - places[k - 1]) / max(places[k] - places[k - 1], 1e-300)
            curves[row, j] = values[k - 1] + min(max(share, 0), 1) * (values[k] - values[k - 1])


def at_places(curves: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Interpolate each curve linearly at its own row of places in [0, 1]."""
    positions = places * (curves.shape[1] - 1) + curves.shape[1] * np.arange(len(curves))[:, None]
    return np.interp(positions, np.arange(curves.size), curves.ravel())
