"""Maps of the objective and the constraints over the designs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from plomfx.design import Result
from plomfx.design.space import DesignSpace, Labels, Variable, as_written
from plomfx.report.plots import LIMIT, REAL, label
from plomfx.runs import succeeded

_POINTS = 70
#: A curve has a dot for each value of a variable with at most this many.
_MOST_DOTS = 30
#: An axis has a tick for each value of a variable with at most this many.
_MOST_TICKS = 8
_MOST_NUMBERS, _MOST_TEXTS = 8, 4
_ANSWER, _BARRED = "#ffd21f", "#d9d9d9"


@dataclass(frozen=True)
class _Slice:
    """The surfaces along one or two variables, through the answer."""

    result: Result
    variables: list[Variable]
    grid: tuple[np.ndarray, ...]
    #: With shape (statistics, *grid). There are errors only if the surfaces have draws.
    values: np.ndarray
    errors: np.ndarray | None
    infeasible: np.ndarray
    #: Where the designs break a rule.
    barred: np.ndarray

    @classmethod
    def of(cls, result: Result, shown: list[int]) -> "_Slice":
        problem, surfaces, space = result.problem, result.surfaces, result.problem.space
        variables = [space.variables[k] for k in shown]
        answer = problem.designs_of(pd.DataFrame([result.design]))
        axes = [_axis(each, len(shown) == 1) for each in variables]
        if space.rules:
            # However little the rules leave, the answer itself is there to draw.
            axes = [np.union1d(axis, answer[0, k]) for axis, k in zip(axes, shown, strict=True)]
        grid = np.meshgrid(*axes)
        designs = through_answer(result, variables, [each.ravel() for each in grid])
        values = surfaces(designs)[:, : len(problem.statistics)]
        values = values.reshape(*values.shape[:2], *grid[0].shape)
        errors = values[1:].std(axis=0) if len(values) > 1 else None
        infeasible = surfaces.risk.excess(designs).reshape(grid[0].shape) > 0
        for constraint, surface in zip(problem.constraints, values[0, 1:], strict=True):
            infeasible |= constraint.sign * (surface - constraint.limit) > 0
        barred = ~space.obeys(designs).reshape(grid[0].shape)
        return cls(result, variables, grid, values[0], errors, infeasible & ~barred, barred)

    def places(self, runs: pd.DataFrame) -> list[np.ndarray]:
        """Return where runs are drawn. None is drawn where this slice breaks a rule."""
        places = [each.codes(runs[each.name]) for each in self.variables]
        if not ((space := self.result.problem.space).rules and len(runs)):
            return places
        is_drawn = space.obeys(through_answer(self.result, self.variables, places))
        return [each[is_drawn] for each in places]

    @property
    def answer(self) -> list[np.ndarray]:
        return [each.codes(pd.Series([self.result.design[each.name]])) for each in self.variables]


def through_answer(
    result: Result, variables: list[Variable], places: list[np.ndarray]
) -> np.ndarray:
    """Return the answer, moved to these places. A variable with few values has a band for each."""
    problem = result.problem
    shown = [problem.variables.index(each.name) for each in variables]
    designs = problem.designs_of(pd.DataFrame([result.design])).repeat(len(places[0]), axis=0)
    for k, each, values in zip(shown, variables, places, strict=True):
        designs[:, k] = each.nearest(values) if _has_dots(each) else values
    return problem.space.region.balanced(designs, shown)


def design_maps(result: Result) -> tuple[Figure, np.ndarray | None]:
    """Draw statistics along the numbers, two at a time, and over each choice among texts.

    They are the objective and those at their limits. The other limits are lines in the objective's
    maps. Also return each statistic's median standard error, if the surfaces have posterior draws.
    """
    problem, slices, units = result.problem, _slices(result), result.units
    named = [problem.describe()["objective"], units.of(problem.objective)]
    titles = {0: ", ".join(filter(None, named))}
    for i, criterion in enumerate(result.criteria):
        if criterion.is_at_limit:
            titles[i] = units.after(criterion.constraint, criterion.constraint)
    columns = min(len(slices) if len(titles) == 1 else len(titles), 3)
    places = len(titles) if len(titles) < 3 else -(-len(titles) // 3) * 3
    rows = -(-places * len(slices) // columns)
    figure = Figure(figsize=(max(4.2 * columns, 6.5), 3.7 * rows + 0.4), layout="constrained")
    for number, each in enumerate(slices):
        for place, (i, title) in enumerate(titles.items(), number * places + 1):
            panel = figure.add_subplot(rows, columns, place)
            panel.set_title(title.replace("$", r"\$"), fontsize=11, pad=12)
            for axis, variable in zip("xy", each.variables, strict=False):
                scale = "log" if variable.is_log else "linear"
                panel.set(**{f"{axis}scale": scale, f"{axis}label": label(variable.name, units)})
            (_draw_curve if len(each.variables) == 1 else _draw_map)(panel, each, i)
            for ticks, variable in zip((panel.xaxis, panel.yaxis), each.variables, strict=False):
                _mark_values(ticks, variable)
    keys = {
        "run": Line2D([], [], marker=".", linestyle="", color=REAL),
        "answer": Line2D([], [], marker="*", ms=13, linestyle="", color=_ANSWER, mec=REAL),
        "limit": Line2D([], [], color=LIMIT),
        "infeasible": Patch(facecolor="none", hatch="//", edgecolor="grey"),
    }
    if not succeeded(result.runs).all():
        keys["infeasible or failing"] = keys.pop("infeasible")
        keys["failed run"] = Line2D([], [], marker="x", linestyle="", color=LIMIT)
    if any(each.barred.any() for each in slices):
        keys["breaks a rule"] = Patch(facecolor=_BARRED)
    figure.legend(
        list(keys.values()),
        list(keys),
        loc="outside lower center",
        ncols=5 if len(keys) < 6 else 3,
        frameon=False,
    )
    errors = [x.errors[:, ~x.barred] for x in slices if x.errors is not None]
    return figure, np.median(np.hstack(errors), axis=1) if errors else None


def not_drawn(space: DesignSpace) -> list[str]:
    """Return the variables that there is no room for."""
    numbers = [k for k in space.free if k not in space.texts]
    return [space.names[k] for k in numbers[_MOST_NUMBERS:] + space.texts[_MOST_TEXTS:]]


def _slices(result: Result) -> list[_Slice]:
    """Where the rules leave only a line of a plane, curves take the map's place."""
    space, slices = result.problem.space, []
    numbers = [k for k in space.free if k not in space.texts][:_MOST_NUMBERS]
    for pair in (numbers[k : k + 2] for k in range(0, len(numbers), 2)):
        cut = _Slice.of(result, pair)
        is_thin = len(pair) == 2 and cut.barred.mean() > 0.97
        slices += [_Slice.of(result, [k]) for k in pair] if is_thin else [cut]
    return slices + [_Slice.of(result, [k]) for k in space.texts[:_MOST_TEXTS]]


def _mark_values(axis: Any, variable: Variable) -> None:
    if variable.count <= _MOST_TICKS and not isinstance(variable, Labels):
        values = variable.at(np.arange(variable.count))
        axis.set_ticks(values, [as_written(variable.label(x)) for x in values.tolist()])
        axis.set_ticks([], minor=True)


def _has_dots(variable: Variable) -> bool:
    return isinstance(variable, Labels) or variable.count <= _MOST_DOTS


def _axis(variable: Variable, is_alone: bool) -> np.ndarray:
    if is_alone and _has_dots(variable):
        return variable.at(np.arange(variable.count))
    return (np.geomspace if variable.is_log else np.linspace)(variable.low, variable.high, _POINTS)


def _mark_answer(panel: Any, x: Any, y: Any) -> None:
    panel.plot(x, y, "*", ms=17, color=_ANSWER, mec=REAL, clip_on=False, zorder=5)


def _draw_map(panel: Any, cut: _Slice, index: int) -> None:
    grid, runs, (x, y) = cut.grid, cut.result.runs, cut.variables
    maps = [np.ma.masked_where(cut.barred, each) for each in cut.values]
    panel.set_facecolor(_BARRED)
    panel.figure.colorbar(panel.contourf(*grid, maps[index], 14, cmap="viridis"), ax=panel)
    if cut.infeasible.any():
        veil = panel.contourf(
            *grid, cut.infeasible, [0.5, 1.5], colors=["#ffffff70"], hatches=["//"]
        )
        veil.set_hatchcolor("grey")
    for i, constraint in enumerate(cut.result.problem.constraints, 1):
        if index in (0, i) and maps[i].min() < constraint.limit < maps[i].max():
            panel.contour(*grid, maps[i], [constraint.limit], colors=LIMIT, linestyles="solid")
    good, failed = cut.places(runs[succeeded(runs)]), cut.places(runs[~succeeded(runs)])
    panel.scatter(*good, s=12, color=REAL, edgecolor="white", linewidths=0.4)
    panel.scatter(*failed, s=22, color=LIMIT, marker="x")
    _mark_answer(panel, *cut.answer)
    panel.set(xlim=(x.low, x.high), ylim=(y.low, y.high))


def _draw_curve(panel: Any, cut: _Slice, index: int) -> None:
    (x,), (variable,), result = cut.grid, cut.variables, cut.result
    values = np.where(cut.barred, np.nan, cut.values[index])
    errors = 0 * values if cut.errors is None else 2 * cut.errors[index]
    edges, repeats = x, 1
    if _has_dots(variable):
        panel.errorbar(x, values, errors, fmt="o")
        gaps = np.diff(np.log(x) if variable.is_log else x) / 2
        reach = np.column_stack([-np.append(gaps[0], gaps), np.append(gaps, gaps[-1])])
        edges = (x[:, None] * np.exp(reach) if variable.is_log else x[:, None] + reach).ravel()
        repeats = 2
        panel.set_xlim(edges[0], edges[-1])
    else:
        panel.plot(x, values)
        panel.fill_between(x, values - errors, values + errors, alpha=0.25)
    if isinstance(variable, Labels):
        panel.set_xticks(x, [*map(label, variable.labels)], rotation=30, ha="right")
    strip = panel.get_xaxis_transform()
    for where, style in (
        (cut.infeasible, {"facecolor": "none", "hatch": "//", "edgecolor": "grey"}),
        (cut.barred, {"facecolor": _BARRED}),
    ):
        panel.fill_between(edges, 0, 1, where.repeat(repeats), transform=strip, **style)
    is_good = succeeded(result.runs)
    marks = [(is_good, ".", REAL), (~is_good, "x", LIMIT)]
    for rows, marker, colour in [] if isinstance(variable, Labels) else marks:
        (places,) = cut.places(result.runs[rows])
        panel.plot(places, np.full(len(places), 0.02), marker, color=colour, transform=strip)
    if index:
        panel.axhline(result.problem.constraints[index - 1].limit, color=LIMIT)
    _mark_answer(panel, cut.answer[0], [result.objective, *result.constraints][index].value)
