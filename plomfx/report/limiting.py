"""The run that stands for a statistic: which it is, and what its inputs and outputs were."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from plomfx.design.limiting import Criterion
from plomfx.design.numbers import number
from plomfx.estimate import digits_for
from plomfx.report.page import Section
from plomfx.report.scatter import varying
from plomfx.units import Units

_MOST_ROWS = 30


def limiting_sections(
    criteria: Sequence[Criterion], names: Sequence[str], units: Units
) -> list[Section]:
    """Show these inputs and outputs in the run at the nearest limit on a tail, if there is one."""
    limited = [x for x in criteria if x.constraint is not None and x.scatters]
    limited = [x for x in limited if not x.statistic.is_average]
    if not limited or not names:
        return []
    nearest = min(limited, key=lambda x: (not x.is_at_limit, x.margin))
    return [
        Section(
            "The run at the limit", [which_run(nearest, units), run_table(nearest, names, units)]
        )
    ]


def which_run(criterion: Criterion, units: Units) -> str:
    """Say which row of runs.csv it is, why that one, its value and its rank."""
    run, name = criterion.run, criterion.statistic.output
    digits, count = digits_for(criterion.sample), len(criterion.sample)
    value = units.after(number(run[name], digits), name)
    subject = f"Run {run['run']} of runs.csv"
    if not criterion.scatters:
        same = f", as in all {count:,} runs of this design" * (count > 1)
        return f"{subject} has {name} = {value}{same}."
    own = criterion.on_output
    reason = own.statistic.describe_behind(own.sample.to_numpy(), own.worst)
    if np.isinf(own.estimate.value):
        reason = f"is the worst that succeeded, as failed runs leave {own.statistic} unbounded"
    elif own.statistic.is_place(own.estimate.value, own.sample.to_numpy()):
        target = units.after(number(own.estimate.value, digits), name)
        reason = f"is the nearest to {own.statistic} = {target}"
    if own is not criterion:
        reason += f", the quantile that decides {criterion.constraint}"
    rank = _rank(criterion.sample, run[name])
    return (
        f"{subject} {reason}. It has {name} = {value}, the {rank} of {count:,} runs of this design."
    )


def run_table(criterion: Criterion, names: Sequence[str], units: Units) -> pd.DataFrame:
    """Return the run's values, and where each lies among those of the design's runs."""
    run, runs = criterion.run, criterion.runs
    shown, scattered = [x for x in names if x in runs][:_MOST_ROWS], varying(runs, names)

    def written(value: float, name: str) -> str:
        return units.after(number(value, digits_for(runs[name])), name)

    columns = {f"run {run['run']}": [written(run[x], x) for x in shown]}
    if scattered:
        columns["median"] = [written(runs[x].median(), x) for x in shown]
        columns[f"rank among {len(runs):,}"] = [
            _rank(runs[x], run[x]) if x in scattered else "" for x in shown
        ]
    return pd.DataFrame(columns, shown)


def _rank(values: pd.Series, value: float) -> str:
    """Return the same as "3rd highest", from the nearer end."""
    above, below = int((values > value).sum()), int((values < value).sum())
    place, word = (above + 1, "highest") if above <= below else (below + 1, "lowest")
    ending = "th" if place // 10 % 10 == 1 else {1: "st", 2: "nd", 3: "rd"}.get(place % 10, "th")
    return word if place == 1 else f"{place:,}{ending} {word}"
