"""The questions that a folder has been asked: its objectives, limits and design spaces over time.

A new question searches on all the earlier runs, and verifies with its own.
"""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.design.search.planner import EARLIER
from plomfx.design.search.state import SURFACES
from plomfx.runs import FIDELITY, RunStore

_SETTING = "questions"


@dataclass(frozen=True)
class Question:
    """One question, and the runs that it owns: those from ``first`` on, and before ``end``."""

    problem: DesignProblem
    #: The problem as plain data, by which the folder knows it again.
    statement: dict[str, Any]
    method: str = "sequential"
    has_cheap_model: bool = False
    first: int = 0
    end: int | None = None

    def resumed(self, store: RunStore) -> "Question | None":
        """Return it with the runs of the latest time that it was asked, if it was."""
        end = None
        for first, statement in reversed(_asked(store)):
            if _is_same(statement, self._stored):
                return dataclasses.replace(self, first=first, end=end)
            end = first
        return None

    def posed(self, store: RunStore) -> "Question":
        """Begin it anew, and drop what an interrupted question had still planned."""
        store.drop_plans()
        first = store.planned()
        asked = [each for each in _asked(store) if each[0] < first]
        store.remember(_SETTING, [*asked, [first, self._stored]])
        return dataclasses.replace(self, first=first, end=None)

    def runs(self, store: RunStore) -> pd.DataFrame:
        """Return the finished runs up to this question's last, with a column for each output."""
        runs = store.finished()
        runs = runs if self.end is None else runs[runs["run"] < self.end]
        if not len(runs):
            return runs
        return runs.assign(**{name: np.nan for name in self.problem.outputs if name not in runs})

    def for_planning(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Relabel the runs of earlier questions, and blank those of a cheap model that is gone."""
        if not len(runs := self.problem.coded(runs)):
            return runs
        is_unused = (runs[FIDELITY] > 0) & (not self.has_cheap_model)
        runs = runs.assign(
            stage=runs["stage"].mask((runs["run"] < self.first) | is_unused, EARLIER)
        )
        if is_unused.any():
            runs.loc[is_unused, self.problem.outputs] = np.nan
            runs[FIDELITY] = 0
        return runs

    @property
    def _stored(self) -> dict[str, Any]:
        """Other surfaces lead to another design, so they make another question."""
        return self.statement | ({"method": "plom"} if self.method == "plom" else {})


def check_study(store: RunStore, folder: object, settings: Mapping[str, Any]) -> None:
    """Refuse a folder whose runs were made for other variables or by another kind of search."""
    if not store.planned():
        store.remember_all(settings)
        return
    for name, value in settings.items():
        found = store.settings.get(name)
        is_reordered = name == "variables" and set(found or ()) == set(value)
        is_sequential = name == "method" and {found, value} <= set(SURFACES)
        if found != value and not (is_reordered or is_sequential):
            raise ValueError(
                f"{folder} holds a study with {name} {found}, not {value}; choose another folder"
            )


def _asked(store: RunStore) -> list[list[Any]]:
    """Return the first run and the statement of each question."""
    return store.settings.get(_SETTING, [])


def _is_same(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    def unordered(statement: Mapping[str, Any]) -> dict[str, Any]:
        lists = ("constraints", "integers", "log", "rules")
        # A level of 1.0 is one of 1.
        statement = json.loads(json.dumps(statement).replace(".0)", ")"))
        return {**statement, **{x: set(statement.get(x, ())) for x in lists}}

    return unordered(one) == unordered(other)
