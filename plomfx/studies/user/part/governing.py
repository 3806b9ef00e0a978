"""How often each load case and each spot has an output's peak, over the runs of a design."""

from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.limiting import Criterion
from plomfx.design.numbers import number
from plomfx.estimate import Estimate, estimate_share
from plomfx.io.names import listed
from plomfx.studies.user import schema
from plomfx.studies.user.models import PLACES
from plomfx.studies.user.part.whereabouts import Whereabouts
from plomfx.studies.user.shown import Shown

#: Peaks within this share of the part's size are one spot.
_REACH = 0.1
_MOST_SPOTS = 5


def governing_spots(
    criterion: Criterion, shown: Shown, content: schema.StudyFile, where: Whereabouts
) -> list[str | pd.DataFrame]:
    """Return a table of the commonest spots, or a sentence if there is just one."""
    name, units = criterion.statistic.output, content.named_units
    found = _places(shown, list(content.outputs).index(name))
    if not criterion.scatters or len(found := found.join(criterion.sample.rename("value"))) < 2:
        return []
    rows, left, reach = list[dict[str, Any]](), found, _REACH * where.size
    while len(left) and len(rows) < _MOST_SPOTS:
        *point, case = left[["x", "y", "z", "case"]].value_counts().index[0]
        is_near = np.linalg.norm(left[["x", "y", "z"]] - point, axis=1) <= reach
        is_own = is_near & (left["case"] == case)
        share = estimate_share(found.index.isin(left.index[is_own]))
        worst = criterion.worst * (criterion.worst * left["value"][is_own]).max()
        row = {
            "around": where.describe(np.array(point)),
            "load case": content.cases[int(case)],
            "runs": int(is_own.sum()),
            "share": f"{Estimate(*100 * np.array(astuple(share))):.0f} %",
            f"worst {name}": units.after(number(worst), name),
        }
        rows, left = [*rows, row], left[~is_own]
    radius = f"{reach:.2g} {where.unit}".strip()
    has_cases = len(content.cases) > 1
    if len(rows) == 1:
        same = ", in the same load case" * has_cases
        return [f"In all {len(found):,} runs, {name} is found within {radius} of one spot{same}."]
    table = pd.DataFrame(sorted(rows, key=lambda x: -x["runs"]), range(1, len(rows) + 1))
    counts = (f"{content.cases[int(k)]} in {n:,}" for k, n in found["case"].value_counts().items())
    sentence = f"The load case that governs {name} is {listed(counts)} runs. " * has_cases
    sentence += f"Where {name} is found in {len(found):,} runs, each spot to within {radius}"
    sentence += f", leaving out {len(left):,} at rarer spots" * bool(len(left))
    return [f"{sentence}:", table if has_cases else table.drop(columns="load case")]


def _places(shown: Shown, row: int) -> pd.DataFrame:
    """Return an output's point and case in each run. Runs of older releases recorded none."""
    result, records = shown.result, {}
    arrays = result.arrays.each(PLACES) if PLACES in result.arrays else ()
    for label, array in zip(result.runs.index, arrays, strict=False):
        if array is not None and label in shown.runs.index:
            records[label] = array[row]
    return pd.DataFrame.from_dict(records, "index", columns=["x", "y", "z", "case"]).dropna()
