"""Named columns of numbers from a user's table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.io.reading import read_table


def read_columns(path: str | Path, names: Sequence[str]) -> pd.DataFrame:
    """Return these columns of finite numbers, in this order and spelling, indexed by line."""
    table = read_table(path)
    if missing := [name for name in names if table.find(name) not in table.numbers]:
        raise ValueError(f"{path} has no column of numbers for {', '.join(missing)}")
    columns = table.numbers[list(map(table.find, names))]
    for row, column in np.argwhere(~np.isfinite(columns.to_numpy())):
        raise ValueError(
            f"{path}: row {columns.index[row]}, column {columns.columns[column]!r} is empty, "
            "NaN or infinite"
        )
    return columns.set_axis(list(names), axis=1)
