"""Cells that are not finite numbers."""

from typing import Any

import numpy as np


def unmasked(values: Any) -> np.ndarray:
    """Return an array, with a gap for each cell that a masked array, or a list of them, hides."""
    is_list = isinstance(values, list | tuple) and any(map(np.ma.isMA, values))
    if not (is_list or np.ma.isMA(values)):
        return np.asarray(values)
    masked = np.ma.stack(values) if is_list else values
    return np.where(np.ma.getmaskarray(masked), np.nan, masked.data.astype(_with_gaps(masked)))


def _with_gaps(values: np.ndarray) -> np.dtype:
    return np.result_type(values.dtype, float if values.dtype.kind in "biufc" else object)


def require_finite(values: np.ndarray, labels: Any, columns: Any) -> None:
    """Name the first cell that is empty, NaN or infinite."""
    if np.isfinite(values.min(initial=0)) and np.isfinite(values.max(initial=0)):
        return
    for label, row in zip(labels, values, strict=True):
        if not np.isfinite(row).all():
            column = np.isfinite(row).argmin()
            raise ValueError(
                f"row {label}, column {columns[column]!r} is {row[column]}; drop such rows first, "
                "for example with data[np.isfinite(data).all(axis=1)]"
            )
