"""The table of ``predict --at``: which of its columns are inputs, and which only pass through."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.cli.common import assignment
from plomfx.cli.source import NUMBERS_ONLY, Source, as_written, with_whole_numbers
from plomfx.io import Table, read_table
from plomfx.io.names import find_name, listed, unknown_name
from plomfx.learning import PLoM

#: A name that is this like one of the model's is taken for a slip, not for a label.
_LIKENESS = 0.75


@dataclass(frozen=True)
class Asked:
    """The points as the user gave them."""

    table: Table
    #: None for one point that was typed as NAME=VALUE.
    path: Path | None

    @classmethod
    def read(cls, words: Sequence[str], decimal: str | None) -> "Asked":
        if len(words) == 1 and ("=" not in words[0] or Path(words[0]).is_file()):
            if not (path := Path(words[0])).is_file():
                raise ValueError(f"--at takes a table or NAME=VALUE, and there is no file {path}")
            return cls(read_table(path, decimal=decimal), path)
        pairs = [(name.strip(), value.strip()) for name, value in map(assignment, words)]
        if len({name.casefold() for name, _ in pairs}) < len(pairs):
            raise ValueError("--at gives one value for each name; for several points, give a table")
        typed = pd.DataFrame(dict(pairs), index=[1], dtype=object)
        numbers = typed.apply(pd.to_numeric, errors="coerce").astype(float)
        numbers = numbers.loc[:, np.isfinite(numbers).all()]
        return cls(Table(numbers, typed.drop(columns=numbers.columns), order=list(typed)), None)

    def __str__(self) -> str:
        return str(self.path or "--at")


@dataclass(frozen=True)
class Points:
    #: All columns that are written again, under the model's names where it knows them.
    table: pd.DataFrame
    inputs: list[str]
    path: Path | None

    def note_extrapolation(self, marked: Sequence[int], source: Source) -> None:
        """Tell of the rows, by their labels, that lie outside the data."""
        if marked and self.path:
            source.note(
                f"{len(marked):,} of {len(self.table):,} points are extrapolation, and marked so. "
                f"Their rows in {self.path.name}: {listed(marked)}."
            )
        elif marked:
            source.note(
                "The point lies outside the data, or far from all rows that have some output, so "
                "the prediction is extrapolation."
            )

    @classmethod
    def match(
        cls, asked: Asked, model: PLoM, source: Source, outputs: list[str], target: Path
    ) -> "Points":
        """One of the ``outputs``, or a column without any value, is no input."""
        read, path, exact = asked.table, asked.path, set(model.columns_)
        table = read.frame.dropna(axis=1, how="all")
        columns = [*map(str, source.study.layout.scalars if source.study else model.columns_)]
        known = {name: name if name in exact else find_name(name, columns) for name in table}
        inputs = [name for name in known.values() if name and name not in outputs]
        others = [name for name in table if not known[name]]
        for name in others if path is None else ():
            raise ValueError(unknown_name("learned input", name, columns))
        free = {name.casefold(): name for name in columns if name not in inputs}
        for name in (name for name in others if not find_name(name, source.columns)):
            close = get_close_matches(name.casefold(), free, 1, _LIKENESS)
            if close or not inputs:
                hint = (
                    f"did you mean {free[close[0]]!r}?" if close else f"there are {listed(columns)}"
                )
                raise ValueError(f"in {path}, the data have no column {name!r}; {hint}")
        if not inputs:
            raise ValueError(f"{asked} has no input among the learned columns: {listed(columns)}")
        if path is None:
            return cls(table.set_axis(list(known.values()), axis=1), inputs, path)
        source.note(*(f"{path.name}: {note}" for note in read.notes))
        if others:
            source.note(f"Copied from {path.name}, and not used to predict: {listed(others)}.")
        if target.suffix.lower() not in NUMBERS_ONLY:
            table = as_written(table, others, path, decimal=source.decimal)
        table = with_whole_numbers(table, others)
        return cls(table.set_axis([known[name] or name for name in table], axis=1), inputs, path)
