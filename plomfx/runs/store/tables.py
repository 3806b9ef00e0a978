"""Tables of runs: their columns, and their two forms, for planners and for users."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

#: The columns of every table of runs, besides the inputs and the outputs.
RUN_COLUMNS = ("run", "batch", "stage", "realization", "mirrored")
#: The column that is 0 for a run of the full model, and 1, 2, ... for those of cheaper ones.
FIDELITY = "run_fidelity"
#: The column with each run's weight in an average, which is 1 unless its plan gave another.
WEIGHT = "run_weight"
#: Where any run failed, this column has the cause, and is empty for the others.
FAILURE = "failure"
#: The columns that are neither inputs nor outputs.
RESERVED_COLUMNS = (*RUN_COLUMNS, FIDELITY, WEIGHT, FAILURE)

_CHEAP = "cheap "
_RESERVED = frozenset(RESERVED_COLUMNS)
_TYPES = dict(
    zip((*RUN_COLUMNS, FIDELITY, WEIGHT), (int, int, str, int, bool, int, float), strict=True)
)


def succeeded(runs: pd.DataFrame) -> pd.Series:
    """Return whether each row of a table of runs has its outputs."""
    return runs[FAILURE] == "" if FAILURE in runs else pd.Series(True, runs.index)


def realization_groups(runs: pd.DataFrame) -> np.ndarray:
    """Number the independent realizations from 0; a mirror image belongs with its original."""
    if "realization" not in runs:
        return np.arange(len(runs))
    labels = runs["realization"]
    return pd.factorize(
        labels - runs["mirrored"] if "mirrored" in runs else labels, use_na_sentinel=False
    )[0]


def users_table(finished: pd.DataFrame) -> pd.DataFrame:
    """Return a planner's table as results and ``runs.csv`` show it.

    The stages of cheaper models start with "cheap". There is a column for the fidelity only if any
    run is of such a model, and one for the weight only if any is not 1.
    """
    table, is_cheap = finished.copy(), finished[FIDELITY].to_numpy() > 0
    if not is_cheap.any():
        del table[FIDELITY]
    elif "stage" in table:
        table["stage"] = table["stage"].mask(is_cheap, _CHEAP + table["stage"].astype(str))
    if (finished[WEIGHT].to_numpy() == 1).all():
        del table[WEIGHT]
    return table


def planners_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return a user's table with plain stages, and each run's fidelity and weight."""
    table, is_cheap = table.copy(), pd.Series(False, table.index)
    if "stage" in table:
        stages = table["stage"].astype(str)
        if (is_cheap := stages.str.startswith(_CHEAP, na=False)).any():
            table["stage"] = table["stage"].mask(is_cheap, stages.str.removeprefix(_CHEAP))
    place = list(table).index("mirrored") + 1 if "mirrored" in table else table.shape[1]
    for name, default, kind in (FIDELITY, is_cheap, np.int64), (WEIGHT, 1.0, float):
        if name not in table:
            table.insert(place, name, np.nan)
        values = table[name].to_numpy(float)
        table[name] = np.where(np.isnan(values), default, values).astype(kind)
        place = list(table).index(name) + 1
    return table


def check_names(names: Iterable[str]) -> None:
    """Refuse names of inputs and outputs that would share a column of the table of runs."""
    for name, count in Counter([*RESERVED_COLUMNS, *names]).items():
        if count > 1:
            raise ValueError(
                f"the name {name!r} is used twice: inputs and outputs need distinct names, other "
                f"than {', '.join(RESERVED_COLUMNS)}"
            )


def tabulate(rows: Sequence[Sequence[Any]]) -> pd.DataFrame:
    """Return a planners' table of rows with the reserved columns, and JSON inputs and outputs."""
    *labels, causes, inputs, outputs = list(zip(*rows, strict=True)) or [()] * (len(_TYPES) + 3)
    columns: dict[str, Any] = {
        name: np.array(values, _TYPES[name]) for name, values in zip(_TYPES, labels, strict=True)
    }
    records = decode_all(inputs)
    for record, outcome in zip(records, decode_all(outputs), strict=True):
        for name, value in outcome.items():
            record[f"output_{name}" if name in record or name in _RESERVED else name] = value
    for name in dict.fromkeys(itertools.chain.from_iterable(records)):
        columns[name] = [record.get(name, np.nan) for record in records]
    return pd.DataFrame(columns | ({FAILURE: causes} if any(causes) else {}))


def decode_all(texts: Iterable[str]) -> list[Any]:
    """One call of the parser is several times quicker than one for each text."""
    return json.loads(f"[{','.join(texts)}]")


def joined(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of two planners' tables, as if they had been tabulated together."""
    if not len(first):
        return second
    table = pd.concat([first, second], ignore_index=True)
    if FAILURE in table:
        table[FAILURE] = table.pop(FAILURE).fillna("")
    return table
