"""The checks that a model made of its solutions, as rows of a store and as a result shows them."""

import math
from typing import Any, NamedTuple

from plomfx.checks import Check
from plomfx.runs.store.database import Database
from plomfx.runs.store.schema import storable


class RunCheck(NamedTuple):
    """A check that the model made of its own solution, and the run in which it did."""

    run: int
    fidelity: int
    check: Check


def check_row(run: int, check: Check) -> tuple[Any, ...]:
    return run, storable(check.subject), float(check.value), storable(check.remedy)


def read_checks(database: Database) -> list[RunCheck]:
    rows = database.query(
        """SELECT run, fidelity, subject, value, remedy FROM checks JOIN runs USING (run)
        ORDER BY fidelity, remedy = '', CASE WHEN remedy != '' THEN -value END, run, subject"""
    )
    found: dict[tuple[int, str], RunCheck] = {}
    for run, fidelity, subject, value, remedy in rows:
        check = Check(subject, math.nan if value is None else value, remedy)
        found.setdefault((fidelity, subject), RunCheck(run, fidelity, check))
    return list(found.values())
