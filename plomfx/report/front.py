"""The report of a Pareto front."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from plomfx.design import Front
from plomfx.design.margin import about_the_margin
from plomfx.design.numbers import with_interval
from plomfx.report.answer import active_rules, bounds_reached, margin_of
from plomfx.report.page import Picture, Section
from plomfx.report.plots import LEARNED, REAL, label, panels

_FEASIBLE = {True: "yes", False: "no", None: "not established"}


def front_section(front: Front) -> Section:
    """Return the trade-off between two objectives."""
    first, count = front.points[0], len(front.points)
    feasible = sum(point.feasible is True for point in front.points)
    verdict = f"{count} designs trade between two objectives: {front.goals}."
    if count == 1:
        verdict = f"One design is best for both objectives: {front.goals}."
    if first.problem.constraints or feasible < count:
        verdict += f" Shown to be feasible: {feasible} of {count}."
    caption = f"Each design has {first.verification_runs} fresh runs, and 95 % intervals."
    if first.deterministic:
        caption = "Each point is the run at its design."
    caption += " Orange ones are not shown to be feasible." * (feasible < count)
    items = [_picture(front, caption), _statistics(front), _designs(front), *front.notices]
    items += _margins(front)
    return Section("Pareto front", items, verdict, feasible == count or None)


def _margins(front: Front) -> Iterator[str]:
    """Say what the margin for verification costs at each end that a limit holds."""
    for place, end in zip((1, len(front.points)), front.ends, strict=True):
        if any(x.is_at_limit for x in end.criteria) and (text := about_the_margin(end)):
            yield f"Design {place} is the best for {end.problem.objective}. {text}"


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
        row = {heading(problem.objective): with_interval(point.criteria[0].shown)}
        row[heading(front.second)] = with_interval(second)
        for limit, estimate in zip(problem.constraints, point.constraints, strict=True):
            row[point.units.after(limit, limit)] = with_interval(estimate, limit.limit)
        row |= {heading(x.statistic): with_interval(x.shown) for x in point.further}
        rows.append(row | {"feasible": _FEASIBLE[point.feasible]})
    return _numbered(rows)


def _designs(front: Front) -> pd.DataFrame:
    rows = []
    for point in front.points:
        space, design = point.problem.space, point.design
        row = {point.units.heading(name): x for name, x in space.written(design, 4).items()}
        causes = [
            f"{x.constraint}" + f", with a margin of {margin_of(x)}" * bool(margin_of(x))
            for x in point.criteria
            if x.is_at_limit
        ]
        causes += active_rules(space, design)
        causes += [f"{side} bound of {x}" for x, side in bounds_reached(space, design).items()]
        rows.append(row | {"active limits and bounds": "; ".join(causes) or "none"})
    return _numbered(rows)


def _numbered(rows: list[dict[str, str]]) -> pd.DataFrame:
    return pd.DataFrame(rows, [f"design {k}" for k in range(1, len(rows) + 1)])
