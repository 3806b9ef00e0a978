"""One grid for curves that each have their own steps."""

from collections.abc import Callable, Iterable

import numpy as np

#: A curve's strictly rising abscissa, and its values with a row for each step.
Curve = tuple[np.ndarray, np.ndarray]
#: The grid keeps each curve to within this share of its range, if it may have enough points.
TOLERANCE = 0.01
#: A run reaches a point that it misses by the round-off of steps added up in either precision.
_SINGLE, _DOUBLE = 2e-6, 1e-12


def strictly_rising(x: np.ndarray) -> np.ndarray:
    """Set equal steps apart by round-off, so that both sides of a jump can be on a grid."""
    repeats = np.arange(len(x)) - x.searchsorted(x)
    return np.maximum.accumulate(x + repeats * np.spacing(np.abs(x).max()))


def on_grid(grid: np.ndarray, curve: Curve) -> np.ndarray:
    """Interpolate linearly, with NaN beyond the curve's ends."""
    values = _interpolated(grid, *curve)
    values[~_is_reached(grid, curve[0])] = np.nan
    return values


def resolving(
    grid: np.ndarray, curves: Callable[[], Iterable[Curve]], most: int
) -> tuple[np.ndarray, float]:
    """Add to a grid those of the curves' own steps that it would cut off, up to ``most`` points.

    Also return the share of its range to within which each curve is kept.
    """
    tolerance = TOLERANCE
    while (finer := _refined(grid, curves, tolerance, most)) is None:
        if (tolerance := 2 * tolerance) >= 1:
            return grid, 1.0
    if len(finer) > 3 * len(grid) and (count := min(4 * len(finer), 3 * most // 4)) > len(finer):
        # Curves are aligned by their entries, which fails if nearly all lie where the peaks move.
        even = np.interp(np.linspace(0, len(grid) - 1, count), np.arange(len(grid)), grid)
        if (balanced := _refined(np.unique(even), curves, tolerance, most)) is not None:
            finer = balanced
    return finer, tolerance


def _refined(
    grid: np.ndarray, curves: Callable[[], Iterable[Curve]], tolerance: float, most: int
) -> np.ndarray | None:
    """A point that one curve needs may move another's chord, so all are gone through again."""
    size = 0
    while size < (size := len(grid)):
        for curve in curves():
            while len(missed := _missed(grid, curve, tolerance)):
                if len(grid := np.union1d(grid, missed)) > most:
                    return None
    return grid


def _missed(grid: np.ndarray, curve: Curve, tolerance: float) -> np.ndarray:
    """Return the curve's furthest step from its chord in each interval, if that is too far."""
    x, y = curve[0], curve[1].reshape(len(curve[0]), -1)
    if not len(own := grid[_is_reached(grid, x)]):
        return x[:1]
    # A column that varies only by round-off has no shape to keep.
    low, high = np.fmin.reduce(y), np.fmax.reduce(y)
    ranges = high - low + 1e-10 * np.maximum(high, -low) + np.finfo(float).tiny
    errors = np.abs(y - _interpolated(x, own, _interpolated(own, x, y))) / ranges
    errors = np.fmax.reduce(errors, axis=1)
    far = np.flatnonzero(errors > tolerance)
    far = x[far[np.argsort(-errors[far], kind="stable")]]
    far = far[~np.isin(far, own)] if len(far) else far
    return far[np.unique(own.searchsorted(far), return_index=True)[1]]


def _is_reached(grid: np.ndarray, x: np.ndarray) -> np.ndarray:
    ends = np.abs(x[[0, -1]])
    before, after = _SINGLE * np.minimum(ends, x[-1] - x[0]) + _DOUBLE * ends.max()
    return (grid >= x[0] - before) & (grid <= x[-1] + after)


def _interpolated(points: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    columns = [np.interp(points, x, column) for column in y.reshape(len(x), -1).T]
    return np.stack(columns, axis=1).reshape(len(points), *y.shape[1:])
