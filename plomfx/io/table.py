"""A user's table, as it was read from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from plomfx.io.names import find_name


@dataclass(frozen=True)
class Dialect:
    """How a text file parts its cells, and marks its decimals."""

    separator: str
    decimal: str = "."


@dataclass
class Table:
    """The columns of a file, indexed by the file's row numbers."""

    #: Floats, with NaN for a gap.
    numbers: pd.DataFrame
    #: Objects, with None for a gap. A column without any value is here too.
    text: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: Sentences for the user about all that was left out or reinterpreted.
    notes: list[str] = field(default_factory=list)
    #: The columns of both kinds in the file's order, where it has both.
    order: list[str] = field(default_factory=list)
    #: That of a text file.
    dialect: Dialect | None = None

    @property
    def frame(self) -> pd.DataFrame:
        """All columns, in the file's order."""
        if self.text.columns.empty:
            return self.numbers
        return pd.concat([self.numbers, self.text], axis=1)[self.order]

    def find(self, name: str) -> str | None:
        """Return the column with this name, whatever its letter case and outer spaces."""
        return find_name(name, [*self.numbers, *self.text])

    def column(self, name: str) -> pd.Series:
        return self.text[name] if name in self.text else self.numbers[name]

    def complete(
        self, columns: Sequence[str], drop: bool, where: str, remedy: str = ""
    ) -> pd.DataFrame:
        """Return some columns, in the order given, with no empty, NaN or infinite cell.

        ``drop`` skips the rows that have one. Otherwise the error ends with the ``remedy``.
        """
        is_all = list(columns) == list(self.numbers)
        numbers = self.numbers if is_all else self.numbers[list(columns)]
        valid = np.isfinite(numbers.to_numpy())
        if valid.all():
            return numbers
        if not drop:
            row, column = np.argwhere(~valid)[0]
            raise ValueError(
                f"{where}: row {numbers.index[row]}, column {numbers.columns[column]!r} is empty, "
                f"NaN or infinite{'; ' * bool(remedy)}{remedy}"
            )
        self.notes.append(f"Left out {(~valid.all(axis=1)).sum()} rows with missing values.")
        return numbers[valid.all(axis=1)]


def default_names(count: int) -> list[str]:
    return [f"x{i + 1}" for i in range(count)]
