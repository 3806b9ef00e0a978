"""A costly function of two numbers at very many points, from a table that is refined as needed."""

import functools
from collections.abc import Callable

import numpy as np
from scipy.interpolate import RegularGridInterpolator

#: Up to this many points, the function is called for each.
_EXACT_POINTS = 256
_FIRST_NODES, _HALVINGS = 5, 5
#: An interval is halved again while a straight line misses its middle by this share.
_TOLERANCE = 0.01


def tabulated(
    function: Callable[[float, float], float], x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Return ``function(x, y)`` for each pair of elements, by bilinear interpolation.

    The table starts from quantiles of the points, so it is finest where they crowd.
    """
    x, y = np.broadcast_arrays(x, y)
    exact = np.vectorize(functools.cache(function), otypes=[float])
    with np.errstate(all="ignore"):
        if x.size <= _EXACT_POINTS:
            return exact(x, y)
        axes = [np.unique(np.quantile(each, np.linspace(0, 1, _FIRST_NODES))) for each in (x, y)]
        for _ in range(_HALVINGS):
            axes[0] = _refined(axes[0], lambda nodes: exact(nodes[:, None], axes[1]))
            axes[1] = _refined(axes[1], lambda nodes: exact(axes[0], nodes[:, None]))
        return RegularGridInterpolator(axes, exact(axes[0][:, None], axes[1]))((x, y))


def _refined(nodes: np.ndarray, table: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Add the middle of each interval where a straight line misses any column of the table."""
    middles = (nodes[:-1] + nodes[1:]) / 2
    ends, values = table(nodes), table(middles)
    # A large constant part must not hide the differences between the points.
    differences = np.std(ends[np.isfinite(ends)]) if np.isfinite(ends).any() else 0.0
    allowed = _TOLERANCE * np.abs(values).clip(0.01 * differences, differences)
    lines = (ends[:-1] + ends[1:]) / 2
    is_rough = np.abs(values - lines) > allowed + 1e-12 * np.abs(values)
    is_edge = np.isfinite(ends[:-1]) != np.isfinite(ends[1:])
    return np.union1d(nodes, middles[(is_rough | is_edge).any(axis=1)])
