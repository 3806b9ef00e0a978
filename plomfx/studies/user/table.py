"""A study whose model is a table of experiments, which the user fills in."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import plomfx
from plomfx.design import Result
from plomfx.design.experiments.confirmation import usual_confirmations
from plomfx.design.table import STAGES
from plomfx.io import read_table
from plomfx.io.reading.cells import is_number
from plomfx.io.reading.growing import RECORDS, Growth
from plomfx.io.table import Dialect, Table
from plomfx.runs import FAILURE, RESERVED_COLUMNS
from plomfx.studies.user.mistakes import at_key


@dataclass(frozen=True)
class TableStudy:
    problem: plomfx.DesignProblem
    #: The file need not exist yet.
    path: Path
    budget: int
    seed: int | None

    def result(self) -> Result:
        if self._rows.empty:
            raise ValueError(f"{self.path.name} has no runs yet; plomfx suggest proposes the first")
        with at_key(self.path.name):
            result = self._search(None, None).result()
        return dataclasses.replace(
            result, caveats=[*result.caveats, *_notes(self.path, self._table)]
        )

    def suggest(
        self, count: int, candidates: Path | None, confirmations: int | None
    ) -> tuple[pd.DataFrame, list[str]]:
        """Return rows with empty outputs, which can be pasted below the file's, and notices."""
        problem, notes, listed = self.problem, _notes(self.path, self._table), None
        if candidates:
            table = read_table(candidates, labels=problem.space.labels)
            notes += _notes(candidates, table)
            listed = _respelt(table, [*problem.variables, *problem.outputs])
        with at_key(self.path.name):
            search = self._search(listed, confirmations)
            designs = search.ask(count)
        if candidates and listed is not None and designs["stage"].ne("verify").any():
            # A candidate's other columns, such as its name, tell which one to fetch.
            own = [*problem.variables, *problem.outputs, *RESERVED_COLUMNS]
            others = listed.drop(columns=own, errors="ignore").loc[designs.index]
            designs = designs.join(_as_written(candidates, others))
        designs = designs.assign(**dict.fromkeys([*problem.outputs, FAILURE], np.nan))
        designs = designs[[*designs.columns.drop(list(RECORDS)), *RECORDS]]
        if (own_table := self._table) is not None:
            designs = designs.rename(columns=lambda name: own_table.find(name) or name)
            designs = designs.reindex(columns=list(dict.fromkeys([*own_table.frame, *designs])))
        return designs.reset_index(drop=True), [*search.notices, *notes]

    @property
    def dialect(self) -> Dialect | None:
        return self._table.dialect if self._table else None

    def results(self) -> pd.DataFrame:
        """Return the outputs that the file has so far."""
        return self._rows.reindex(columns=self.problem.outputs)

    @cached_property
    def _table(self) -> Table | None:
        labels = {**self.problem.space.labels, "stage": (), FAILURE: ()}
        growth = Growth(STAGES, self.problem.outputs)
        return read_table(self.path, growth=growth, labels=labels) if self.path.exists() else None

    @cached_property
    def _rows(self) -> pd.DataFrame:
        names = [*self.problem.variables, *self.problem.outputs, *RECORDS, "mirrored"]
        return pd.DataFrame() if self._table is None else _respelt(self._table, names)

    def _search(self, candidates: pd.DataFrame | None, confirmations: int | None) -> plomfx.Search:
        problem, budget = self.problem, self.budget
        if confirmations is None:
            confirmations = usual_confirmations(problem, budget, candidates is not None)
        return plomfx.Search(problem, budget, self.seed, self._rows, candidates, confirmations)


def _respelt(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """Return all the columns, with these names in the study's spelling."""
    return table.frame.rename(columns={table.find(name): name for name in reversed(names)})


def _as_written(path: Path, columns: pd.DataFrame) -> pd.DataFrame:
    """Give some of a file's numbers their own spelling back, as the name 007 or a date."""

    def cell(text: object, number: float) -> object:
        if not isinstance(text, str):
            return number
        if re.match(r"0\d", text) or not is_number(text):
            return text
        return int(text) if text.isdecimal() else number

    numbers = columns.select_dtypes("number")
    if numbers.empty:
        return columns
    texts = read_table(path, labels=dict.fromkeys(numbers, ())).frame.reindex(columns.index)
    return columns.assign(**{x: list(map(cell, texts[x], numbers[x])) for x in numbers})


def _notes(path: Path, table: Table | None) -> list[str]:
    usual = f"In {FAILURE!r}, there are no values."
    return [f"In {path.name}: {note}" for note in (table.notes if table else ()) if note != usual]
