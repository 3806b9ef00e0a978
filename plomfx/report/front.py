"""The report of a Pareto front."""

import numpy as np
import pandas as pd

from plomfx.design import Front
from plomfx.report.answer import active_rules, bounds_reached
from plomfx.report.numbers import with_interval
from plomfx.report.page import Picture, Section
from plomfx.report.plots import LEARNED, REAL, label, panels

_FEASIBLE = {True: "yes", False: "no", None: "not established"}


def front_section(front: Front) -> Section:
    """Return the trade-off between two objectives."""
    first, count = front.points[0], len(front.points)
    feasible = sum(point.feasible is True for point in front.points)
    verdict = f"{count} designs trade {first.problem.objective} against {front.second}."
    if count == 1:
        verdict = f"One design is best for both {first.problem.objective} and {front.second}."
    if first.problem.constraints or feasible < count:
        verdict += f" Shown to be feasible: {feasible} of {count}."
    caption = f"Each design has {first.verification_runs} fresh runs, and 95 % intervals."
    if first.deterministic:
        caption = "Each point is the run at its design."
    caption += " Orange ones are not shown to be feasible." * (feasible < count)
    items = [_picture(front, caption), _statistics(front), _designs(front), *front.notices]
    return Section("Pareto front", items, verdict, feasible == count or None)


def _picture(front: Front, caption: str) -> Picture:
    figure, (panel,) = panels(1, 4)
    first = front.points[0]
    for number, (point, x) in enumerate(zip(front.points, front.second_values, strict=True), 1):
        y = point.objective
        errors = [np.nan_to_num([[e.value - e.low], [e.high - e.value]], posinf=0) for e in (y, x)]
        colour = REAL if point.feasible else LEARNED
        panel.errorbar(x.value, y.value, errors[0], errors[1], fmt="o", color=colour)
        panel.annotate(f"  {number}", (x.value, y.value), va="bottom")
    panel.set_xlabel(label(front.second, first.units))
    panel.set_ylabel(label(first.problem.objective, first.units))
    return Picture.of(figure, caption)


def _statistics(front: Front) -> pd.DataFrame:
    rows = []
    for point, second in zip(front.points, front.second_values, strict=True):
        problem, heading = point.problem, point.units.heading
        row = {heading(problem.objective): with_interval(point.objective)}
        row[heading(front.second)] = with_interval(second)
        for limit, estimate in zip(problem.constraints, point.constraints, strict=True):
            row[point.units.after(limit, limit)] = with_interval(estimate, limit.limit)
        rows.append(row | {"feasible": _FEASIBLE[point.feasible]})
    return _numbered(rows)


def _designs(front: Front) -> pd.DataFrame:
    rows = []
    for point in front.points:
        space, design = point.problem.space, point.design
        row = {point.units.heading(name): x for name, x in space.written(design, 4).items()}
        causes = [str(x.constraint) for x in point.criteria if x.is_at_limit]
        causes += active_rules(space, design)
        causes += [f"{side} bound of {x}" for x, side in bounds_reached(space, design).items()]
        rows.append(row | {"active limits and bounds": "; ".join(causes) or "none"})
    return _numbered(rows)


def _numbered(rows: list[dict[str, str]]) -> pd.DataFrame:
    return pd.DataFrame(rows, [f"design {k}" for k in range(1, len(rows) + 1)])
