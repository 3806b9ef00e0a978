"""From a command's data options to a fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from plomfx.cli.common import say
from plomfx.io import read_table
from plomfx.io.table import find_name
from plomfx.learning import PLoM
from plomfx.learning.dataset import MAX_ROWS, unknown_name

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
        """Fit or load the model. A ``needed`` column is kept even if it looks like a row counter."""
        if self.path.suffix.lower() == MODEL_SUFFIX:
            if self.groups or self.ignore or self.supports or partition:
                raise ValueError(
                    "a saved model is already fitted, so it takes no options on its data"
                )
            model = PLoM.load(self.path).reseed(seed)
            return model.rename(str)
        table = read_table(self.path, sheet=self.sheet, decimal=self.decimal, max_rows=MAX_ROWS)
        everything = [*table.numbers, *table.text]
        groups = resolve([self.groups], everything)[0] if self.groups else None
        supports = dict(self._support(text, everything) for text in self.supports)
        reasons = dict.fromkeys(table.text, "not numbers")
        reasons |= dict.fromkeys(resolve(self.ignore, everything), "ignored")
        wanted = {table.find(name) for word in needed for name in [word, *word.split(",")]} | set(
            supports
        )
        for name in table.numbers.columns[:1]:
            values = table.numbers[name].to_numpy()
            if (
                len(values) >= _LEAST_COUNTER_ROWS
                and values[0] % 1 == 0
                and (np.diff(values) == 1).all()
            ):
                reasons |= (
                    {} if name in wanted or table.numbers.shape[1] == 1 else {name: "a row counter"}
                )
        if groups:
            reasons[groups] = "the groups"
        data = table.complete(
            [n for n in table.numbers if n not in reasons], self.drop_missing, str(self.path)
        )
        labels = (
            (table.text if groups in table.text else table.numbers).loc[data.index, groups]
            if groups
            else None
        )
        self.notes = table.notes
        if reasons:
            self.notes.append(
                f"Not learned: {', '.join(f'{n} ({why})' for n, why in reasons.items())}."
            )
        say(
            "\n".join(
                [f"Learning from {len(data):,} rows of {data.shape[1]:,} columns.", *self.notes]
            )
        )
        return PLoM(partition=partition, supports=supports, random_state=seed).fit(
            data, groups=labels
        )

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
