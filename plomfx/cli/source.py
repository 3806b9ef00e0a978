"""From a command's data options to a fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.cli.common import say
from plomfx.io import read_table
from plomfx.io.names import find_name, unknown_name
from plomfx.learning import MAX_ROWS, PLoM

MODEL_SUFFIX = ".npz"
_LEAST_COUNTER_ROWS = 10


def resolve(words: Sequence[str], columns: Sequence[object]) -> list[str]:
    """Return the columns that a user's words name. A word may list several, with commas."""
    found = []
    for word in words:
        for name in [word] if find_name(word, columns) else word.split(","):
            if (column := find_name(name, columns)) is None:
                raise ValueError(unknown_name("column", name, map(str, columns)))
            found.append(column)
    return found


def _row_counter(numbers: pd.DataFrame) -> set[str]:
    """Return the first column's name, if it only counts the rows."""
    if len(numbers) < _LEAST_COUNTER_ROWS or numbers.shape[1] < 2:
        return set()
    first = numbers.iloc[:, 0].to_numpy()
    return {numbers.columns[0]} if first[0] % 1 == 0 and (np.diff(first) == 1).all() else set()


@dataclass
class Source:
    """A table or a saved model, and how to read it."""

    path: Path
    groups: str | None
    ignore: list[str]
    supports: list[str]
    drop_missing: bool
    sheet: str | None
    decimal: str | None
    #: What was left out of the model, in sentences.
    notes: list[str] = field(default_factory=list)

    def model(self, seed: int, partition: bool = False, needed: Sequence[str] = ()) -> PLoM:
        """Fit or load the model. A ``needed`` column is never taken for a row counter."""
        if self.path.suffix.lower() == MODEL_SUFFIX:
            if self.groups or self.ignore or self.supports or partition:
                raise ValueError("a saved model is already fitted, so it takes no data options")
            return PLoM.load(self.path).reseed(seed).rename(str)
        table = read_table(self.path, sheet=self.sheet, decimal=self.decimal, max_rows=MAX_ROWS)
        everything = [*table.numbers, *table.text]
        groups = resolve([self.groups], everything)[0] if self.groups else None
        supports = dict(self._support(text, everything) for text in self.supports)
        wanted = {table.find(name) for word in needed for name in [word, *word.split(",")]}
        reasons = dict.fromkeys(table.text, "not numbers")
        reasons |= dict.fromkeys(
            _row_counter(table.numbers) - {*wanted, *supports}, "a row counter"
        )
        reasons |= dict.fromkeys(resolve(self.ignore, everything), "ignored")
        reasons |= {groups: "the groups"} if groups else {}
        learned = [name for name in table.numbers if name not in reasons]
        remedy = "--drop-missing leaves out such rows"
        data = table.complete(learned, self.drop_missing, str(self.path), remedy)
        labels = table.column(groups)[data.index] if groups else None
        self.notes = table.notes
        if reasons:
            left_out = ", ".join(f"{name} ({why})" for name, why in reasons.items())
            self.notes.append(f"Not learned: {left_out}.")
        say(
            "\n".join(
                [f"Learning from {len(data):,} rows of {len(learned):,} columns.", *self.notes]
            )
        )
        model = PLoM(partition=partition, supports=supports, random_state=seed)
        return model.fit(data, groups=labels)

    @staticmethod
    def _support(text: str, columns: Sequence[str]) -> tuple[str, Any]:
        name, _, kind = text.rpartition("=")
        if not name:
            raise ValueError(
                f"--support takes NAME=KIND, such as cost=positive or share=0:1, not {text!r}"
            )
        ends = kind.split(":")
        support = tuple(float(end) if end else None for end in ends) if len(ends) > 1 else kind
        return resolve([name], columns)[0], support
