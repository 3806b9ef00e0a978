"""Learning from plomfx's own tables of runs, whose bookkeeping is no part of the experiment."""

from typing import Any

import numpy as np
import pandas as pd

#: A user's table may have a "run" or a "batch" of its own, but hardly these.
_SIGNS = {"realization", "mirrored"}


def without_bookkeeping(data: Any, groups: Any = None) -> tuple[Any, Any, list[str]]:
    """Return the rows to learn from, their groups, and sentences about what was left out.

    Of a table of runs, those are the inputs and outputs of the full model's runs that succeeded.
    Unless ``groups`` are given, runs that share a realization form one. Other data pass unchanged.
    """
    if not isinstance(data, pd.DataFrame) or not all(name in data for name in _SIGNS):
        return data, groups, []
    from plomfx import runs

    table = runs.planners_table(data.fillna({runs.FAILURE: ""}) if runs.FAILURE in data else data)
    if table[runs.WEIGHT].nunique() > 1:
        raise ValueError(
            f"the rows differ in {runs.WEIGHT!r}, so they are no fair sample of a law; if they are "
            "one, remove that column"
        )
    failed, cheap = ~runs.succeeded(table).to_numpy(), table[runs.FIDELITY].to_numpy() > 0
    kept, own = ~failed & ~cheap, [name for name in data if name in runs.RESERVED_COLUMNS]
    notes = [f"Not learned, as plomfx's own records: {', '.join(own)}."]
    if cheap.any():
        notes.append(f"Left out {cheap.sum():,} runs of a cheap model.")
    if count := (failed & ~cheap).sum():
        notes.append(f"Left out {count:,} runs that failed: results describe the others.")
    if groups is not None:
        groups = np.asarray(groups)[kept] if np.shape(groups) == kept.shape else groups
    elif 1 < len(np.unique(shared := runs.realization_groups(table[kept]))) < kept.sum():
        groups = shared
        notes.append("Runs that share a realization count as one group.")
    return data[kept].drop(columns=own), groups, notes
