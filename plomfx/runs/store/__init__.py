"""The run store: a SQLite file that holds a study's settings, its plans and its finished runs."""

from plomfx.runs.store.arrays import Arrays
from plomfx.runs.store.checks import RunCheck
from plomfx.runs.store.run_store import RunStore
from plomfx.runs.store.tables import (
    FAILURE,
    FIDELITY,
    RESERVED_COLUMNS,
    RUN_COLUMNS,
    WEIGHT,
    check_names,
    planners_table,
    realization_groups,
    succeeded,
    users_table,
)

__all__ = [
    "FAILURE",
    "FIDELITY",
    "RESERVED_COLUMNS",
    "RUN_COLUMNS",
    "WEIGHT",
    "Arrays",
    "RunCheck",
    "RunStore",
    "check_names",
    "planners_table",
    "realization_groups",
    "succeeded",
    "users_table",
]
