"""The runs in a study's folder, read without its model and without any change to the folder."""

import contextlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from plomfx.runs.families import Family, family_of
from plomfx.runs.store import (
    FAILURE,
    FIDELITY,
    RESERVED_COLUMNS,
    Arrays,
    RunStore,
    succeeded,
    users_table,
)
from plomfx.runs.store.database import Database
from plomfx.runs.watching.dependencies import STORE_NAME
from plomfx.units import Units


@dataclass(frozen=True, eq=False)
class StoredStudy:
    #: The runs of the full model that succeeded, as ``runs.csv`` has them, and how many failed.
    runs: pd.DataFrame = field(repr=False)
    failed: int
    #: The columns of the designs, of the random inputs that were recorded, and of the outputs.
    variables: list[str]
    random_inputs: list[str]
    outputs: list[str]
    #: The outputs that are arrays, with a row for each of ``runs``.
    arrays: Arrays
    units: Units = field(repr=False)
    #: How many runs of cheaper models the folder has besides.
    cheap: int = 0

    @property
    def abscissae(self) -> set[str]:
        """The arrays that others lie on."""
        return set(self.arrays.abscissae.values())

    def family(self, name: str) -> Family:
        """Return an array of all ``runs`` on common entries, with what those lie on."""
        return family_of(self.arrays, name)


def read_study(folder: str | Path) -> StoredStudy:
    """Read the finished runs in the folder of ``propagate``, ``optimize`` or a command."""
    if not (path := Path(folder, STORE_NAME).absolute()).is_file():
        raise ValueError(f"{folder} is not the folder of a study, since it has no {STORE_NAME}")
    with contextlib.closing(Database(path, None)) as database:
        store = RunStore(database)
        every = store.finished()
        full = every[every[FIDELITY] == 0]
        runs = users_table(full[succeeded(full)]).drop(columns=FAILURE, errors="ignore")
        runs = runs.dropna(axis="columns", how="all").reset_index(drop=True)
        if runs.empty:
            raise ValueError(f"no run of the full model in {folder} has succeeded")
        inputs, arrays = store.input_names(), store.arrays(runs["run"].tolist())
    recorded = arrays.recorded_inputs
    names = [name for name in runs if name not in RESERVED_COLUMNS]
    units = Units()
    # A study that was stopped has no result yet.
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        units = Units(json.loads(Path(folder, "result.json").read_bytes())["units"])
    return StoredStudy(
        runs,
        len(full) - len(runs),
        [name for name in names if name in inputs],
        [name for name in names if name in recorded and name not in inputs],
        [name for name in names if name not in (*inputs, *recorded)],
        arrays,
        units,
        len(every) - len(full),
    )
