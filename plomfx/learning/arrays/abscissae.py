"""Putting curves that were measured at other places on the abscissa of the runs."""

import numpy as np
import pandas as pd

#: The last number in a column's name.
LAST_NUMBER = r"((?:^-)?\d+\.?\d*(?:e[-+]?\d+)?)\D*$"
#: Two places are one if they differ by less than this share of the runs' step there.
_SAME = 0.01


def numbers_in(labels: pd.Index) -> np.ndarray | None:
    """Return the numbers that some labels end in, if each has one and they rise or fall."""
    found = labels.map(str).str.extract(LAST_NUMBER, expand=False).to_numpy(float, na_value=np.nan)
    steps = np.diff(found)
    return found if (steps > 0).all() or (steps < 0).all() else None


def places_in(labels: pd.Index) -> np.ndarray | None:
    """Return the places that label a curve's values, unless the labels only count them."""
    if labels.dtype.kind == "f":
        return labels.to_numpy()
    numbers = None if isinstance(labels, pd.RangeIndex) else numbers_in(labels)
    if numbers is None or np.isnan(numbers).any():
        return None
    return None if numbers[0] in (0, 1) and (np.diff(numbers) == 1).all() else numbers


def interpolated(name: str, curves: np.ndarray, places: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Return (rows, places, ...) curves on a grid, with NaN beyond their ends.

    Only the nearest point of the grid stands for each place, so that a few readings do not turn
    into many. ``places`` are one row for all curves, or a row for each.
    """
    from plomfx.runs import on_grid

    if places.shape not in (curves.shape[1:2], curves.shape[:2]):
        raise ValueError(
            f"{name!r} has the shape {curves.shape}, but its abscissa has {places.shape}; give a "
            "row for each curve, and a column for each place"
        )
    result = np.full((len(curves), len(grid), *curves.shape[2:]), np.nan)
    slack, order = _SAME * np.abs(np.gradient(grid)) if len(grid) > 1 else 0 * grid, grid.argsort()
    for row, curve, own in zip(
        result, curves, np.broadcast_to(places, curves.shape[:2]), strict=True
    ):
        is_known = ~np.isnan(own) & ~np.isnan(curve).reshape(len(own), -1).all(axis=1)
        if not is_known.any():
            continue
        x, first = np.unique(own[is_known], return_index=True)
        if len(x) < is_known.sum():
            raise ValueError(f"the abscissa of {name!r} repeats a value; give one reading for each")
        inside = order[((grid + slack >= x[0]) & (grid - slack <= x[-1]))[order]]
        if len(inside):
            near = inside[np.searchsorted((grid[inside[1:]] + grid[inside[:-1]]) / 2, x)]
            # A place beyond the runs' ends says nothing of their last point.
            near = np.unique(near[(x >= (grid - slack).min()) & (x <= (grid + slack).max())])
            row[near] = on_grid(grid[near].clip(x[0], x[-1]), (x, curve[is_known][first]))
    if np.isnan(result).all() and not np.isnan(curves).all():
        raise ValueError(
            f"{name!r} is given from {np.nanmin(places):.4g} to {np.nanmax(places):.4g}, where the "
            f"runs, from {grid.min():.4g} to {grid.max():.4g}, have no point; check the units"
        )
    return result
