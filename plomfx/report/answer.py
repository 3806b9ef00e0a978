"""The parts of an answer: the statistics against their limits, and the design within its bounds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.limiting import Criterion
from plomfx.design.numbers import interval, number
from plomfx.design.space import DesignSpace, Labels, Range, Variable, as_written
from plomfx.design.space.rules import comparisons, values_of
from plomfx.expressions import Expression
from plomfx.io.names import listed
from plomfx.units import Units

VERDICTS = {True: "holds", False: "violated", None: "not established"}
#: A variable is on a bound within this share of its range, and a rule within this of its terms.
_NEAR = 0.002


def criteria_table(
    criteria: Sequence[Criterion], names: Sequence[str], units: Units, is_searched: bool
) -> pd.DataFrame:
    """Return each statistic with its interval, and the verdict on its limit.

    Args:
        is_searched: Whether a search chose the design, so that a limit can be active.
    """
    rows = []
    for each in criteria:
        limit = None if each.constraint is None else each.constraint.limit
        value = number(each.estimate.value, each.shown.digits(limit))
        rows.append(
            {
                "value": units.after(value, each.statistic),
                "95 % interval": interval(each.shown, limit),
                "verdict": _verdict(each, is_searched),
                **_error_parts(each),
            }
        )
    table = pd.DataFrame(rows, list(names))
    return table.loc[:, ~table.isin(["", "no scatter"]).all()]


def about_the_mesh(criteria: Sequence[Criterion]) -> list[str]:
    """Explain the table's columns on the mesh, if it has them."""
    text = "The values are those of the model's own mesh, and the intervals include its error."
    return [text] * any(any(_error_parts(each).values()) for each in criteria)


def _error_parts(criterion: Criterion) -> dict[str, str]:
    parts, sampling, mesh = criterion.error_parts, "", ""
    if parts and not parts.is_negligible:
        sampling = interval(parts.sampling)
        is_bounded = np.isfinite(parts.mesh.high - parts.mesh.low)
        mesh = f"{parts.mesh.value:+.2g}" if is_bounded else "unbounded"
    return {"sampling alone": sampling, "a finer mesh adds": mesh}


def _verdict(criterion: Criterion, is_searched: bool) -> str:
    if (limit := criterion.constraint) is None:
        return ""
    if not (holds := limit.holds(criterion.estimate)):
        return VERDICTS[holds]
    active = ", and is active" * (is_searched and criterion.is_at_limit)
    return ", by ".join(filter(None, ["holds", margin_of(criterion)])) + active


def margin_of(criterion: Criterion) -> str:
    """Return the same as "16 %", where a statistic is inside its limit by a share of that."""
    limit = criterion.constraint
    if limit is None or not (limit.limit and limit.statistic.has_output_unit):
        return ""
    return f"{float(f'{100 * criterion.margin:.2g}'):,g} %" * bool(criterion.margin > 0)


def design_table(space: DesignSpace, design: Mapping[str, Any], units: Units) -> pd.DataFrame:
    """Return each variable's value and range, and whether it is on a bound."""
    written, sides = space.written(design, 4), bounds_reached(space, design)
    table = pd.DataFrame(
        {
            "design": [units.after(written[name], name) for name in space.names],
            "range": [range_of(each) for each in space.variables],
            "on a bound": [sides.get(name, "") for name in space.names],
        },
        space.names,
    )
    return table if sides else table.drop(columns="on a bound")


def range_of(variable: Variable) -> str:
    """Return the values that a variable may take, in words."""
    if variable.count == 1:
        return "fixed"
    if not isinstance(variable, Range):
        return "one of " + listed(map(as_written, variable.labels))
    text = f"{as_written(variable.low)} to {as_written(variable.high)}"
    text += f" in steps of {as_written(variable.step)}" * bool(variable.step)
    return text + ", on a log scale" * variable.is_log


def bounds_reached(space: DesignSpace, design: Mapping[str, Any]) -> dict[str, str]:
    """Return "lower" or "upper" for each variable that is on a bound. Texts have none."""
    sides = {}
    for each in (x for x in space.free.values() if not isinstance(x, Labels)):
        place, *ends = each.to_unit(np.array([design[each.name], each.low, each.high], float))
        for side, end in zip(("lower", "upper"), ends, strict=True):
            if abs(place - end) <= _NEAR * (each.count == np.inf):
                sides[each.name] = side
    return sides


def active_rules(space: DesignSpace, design: Mapping[str, Any]) -> list[str]:
    """Return the rules that leave a design no room."""
    values = values_of(space.variables, space.codes(pd.DataFrame([design])))

    def is_active(rule: Expression) -> bool:
        with np.errstate(all="ignore"):
            gaps = [each.gap(values) for each in comparisons(rule.root)]
        return any(np.all(np.abs(gap) <= _NEAR * size) for gap, size in gaps)

    return [rule.text for rule in space.rules if isinstance(rule, Expression) and is_active(rule)]


def what_holds_it(
    space: DesignSpace, design: Mapping[str, Any], criteria: Sequence[Criterion]
) -> str:
    """Say which limits, rules and bounds the design has come up against."""
    causes = [f"the limit {x.constraint}" for x in criteria if x.is_at_limit]
    causes += [f"the rule {text}" for text in active_rules(space, design)]
    sides = bounds_reached(space, design)
    causes += [f"the {side} bound of {name}" for name, side in sides.items()]
    if not causes:
        return (
            "No variable is on a bound"
            + ", and no statistic is near its limit" * (len(criteria) > 1)
            + "."
        )
    advice = " A wider range might give a better one." * bool(sides)
    return f"The design has come up against {'; '.join(causes)}.{advice}"
