"""Refusing a table with cells that are not finite numbers."""

from typing import Any

import numpy as np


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
