"""The table of ``predict --at``: which of its columns are inputs, and which only pass through."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from plomfx.cli.source import NUMBERS_ONLY, Source, as_written, with_whole_numbers
from plomfx.io import Table
from plomfx.io.names import find_name, listed
from plomfx.learning import PLoM

#: A name that is this like one of the model's is taken for a slip, not for a label.
_LIKENESS = 0.75


@dataclass(frozen=True)
class Points:
    #: All columns that are written again, under the model's names where it knows them.
    table: pd.DataFrame
    inputs: list[str]

    @classmethod
    def match(
        cls, read: Table, path: Path, model: PLoM, source: Source, outputs: list[str], target: Path
    ) -> "Points":
        """One of the ``outputs``, or a column without any value, is no input."""
        table, columns = read.frame.dropna(axis=1, how="all"), list(model.columns_)
        exact = set(columns)
        known = {name: name if name in exact else find_name(name, columns) for name in table}
        inputs = [name for name in known.values() if name and name not in outputs]
        others = [name for name in table if not known[name]]
        free = {name.casefold(): name for name in columns if name not in inputs}
        for name in (name for name in others if not find_name(name, source.columns)):
            close = get_close_matches(name.casefold(), free, 1, _LIKENESS)
            if close or not inputs:
                hint = (
                    f"did you mean {free[close[0]]!r}?" if close else f"there are {listed(columns)}"
                )
                raise ValueError(f"in {path}, the data have no column {name!r}; {hint}")
        if not inputs:
            raise ValueError(f"{path} has no input among the learned columns: {listed(columns)}")
        source.note(*(f"{path.name}: {note}" for note in read.notes))
        if others:
            source.note(f"Copied from {path.name}, and not used to predict: {listed(others)}.")
        if target.suffix.lower() not in NUMBERS_ONLY:
            table = as_written(table, others, path, decimal=source.decimal)
        table = with_whole_numbers(table, others)
        return cls(table.set_axis([known[name] or name for name in table], axis=1), inputs)
