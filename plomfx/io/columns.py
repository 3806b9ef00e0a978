"""Named columns of numbers from a user's table."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from plomfx.io.reading import read_table


def read_columns(path: str | Path, names: Sequence[str]) -> pd.DataFrame:
    """Return these columns of finite numbers, in this order and spelling, indexed by line."""
    table = read_table(path)
    if missing := [name for name in names if table.find(name) not in table.numbers]:
        raise ValueError(f"{path} has no column of numbers for {', '.join(missing)}")
    for note in table.notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    columns = table.complete([table.find(name) or name for name in names], False, str(path))
    return columns.set_axis(list(names), axis=1)
