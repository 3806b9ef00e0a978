"""Maps of the objective and the constraints over the designs."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from plomfx.design import Result
from plomfx.report.plots import REAL, label
from plomfx.runs import succeeded

_POINTS = 70
_LIMIT, _ANSWER = "#d62728", "#ffd21f"


def design_maps(result: Result) -> tuple[Figure, np.ndarray | None]:
    """Draw each statistic along the first two variables, with the others as in the answer.

    Also return each map's median standard error, if the surfaces have posterior draws.
    """
    problem, surfaces = result.problem, result.surfaces
    shown = problem.variables[:2]
    axes_values = [np.linspace(*problem.bounds[name], _POINTS) for name in shown]
    grid = np.meshgrid(*axes_values)
    designs = np.tile(list(result.design.values()), (grid[0].size, 1)).astype(float)
    designs[:, : len(shown)] = np.reshape(grid, (len(shown), -1)).T
    values = surfaces(designs)[:, : len(problem.statistics)]
    values = values.reshape(*values.shape[:2], *grid[0].shape)
    maps, has_draws = values[0], len(values) > 1
    errors = values[1:].std(axis=0) if has_draws else np.zeros_like(maps)
    infeasible = surfaces.risk.excess(designs).reshape(grid[0].shape) > 0
    for constraint, surface in zip(problem.constraints, maps[1:], strict=True):
        infeasible |= constraint.sign * (surface - constraint.limit) > 0

    columns = min(len(maps), 3)
    rows = -(-len(maps) // columns)
    figure = Figure(figsize=(max(4.2 * columns, 6.5), 3.7 * rows + 0.4), layout="constrained")
    titles = [problem.describe()["objective"], *problem.constraints]
    for i, title in enumerate(titles):
        panel = figure.add_subplot(rows, columns, i + 1)
        panel.set_title(str(title).replace("$", r"\$"), fontsize=11, pad=12)
        draw = _draw_curve if len(shown) == 1 else _draw_map
        draw(panel, result, grid, maps, errors, infeasible, i)
        panel.set_xlabel(label(shown[0]))
    keys = {
        "run": Line2D([], [], marker=".", linestyle="", color=REAL),
        "answer": Line2D([], [], marker="*", ms=13, linestyle="", color=_ANSWER, mec=REAL),
        "limit": Line2D([], [], color=_LIMIT),
        "infeasible": Patch(facecolor="none", hatch="//", edgecolor="grey"),
    }
    if not succeeded(result.runs).all():
        keys["infeasible or failing"] = keys.pop("infeasible")
        keys["failed run"] = Line2D([], [], marker="x", linestyle="", color=_LIMIT)
    figure.legend(
        list(keys.values()), list(keys), loc="outside lower center", ncols=5, frameon=False
    )
    return figure, np.median(errors.reshape(len(maps), -1), axis=1) if has_draws else None


def _mark_answer(panel: Any, x: float, y: float) -> None:
    panel.plot(x, y, "*", ms=17, color=_ANSWER, mec=REAL, clip_on=False, zorder=5)


def _draw_map(
    panel: Any,
    result: Result,
    grid: tuple[np.ndarray, ...],
    maps: np.ndarray,
    _: np.ndarray,
    infeasible: np.ndarray,
    index: int,
) -> None:
    problem = result.problem
    x, y = problem.variables[:2]
    panel.figure.colorbar(panel.contourf(*grid, maps[index], 14, cmap="viridis"), ax=panel)
    if infeasible.any():
        veil = panel.contourf(*grid, infeasible, [0.5, 1.5], colors=["#ffffff70"], hatches=["//"])
        veil.set_hatchcolor("grey")
    for i, constraint in enumerate(problem.constraints, 1):
        if index in (0, i) and maps[i].min() < constraint.limit < maps[i].max():
            panel.contour(*grid, maps[i], [constraint.limit], colors=_LIMIT, linestyles="solid")
    good, failed = result.runs[succeeded(result.runs)], result.runs[~succeeded(result.runs)]
    panel.scatter(good[x], good[y], s=12, color=REAL, edgecolor="white", linewidths=0.4)
    panel.scatter(failed[x], failed[y], s=22, color=_LIMIT, marker="x")
    _mark_answer(panel, result.design[x], result.design[y])
    panel.set(xlim=problem.bounds[x], ylim=problem.bounds[y], ylabel=label(y))


def _draw_curve(
    panel: Any,
    result: Result,
    grid: tuple[np.ndarray, ...],
    maps: np.ndarray,
    errors: np.ndarray,
    infeasible: np.ndarray,
    index: int,
) -> None:
    (x,), (name,) = grid, result.problem.variables
    panel.plot(x, maps[index])
    panel.fill_between(
        x, maps[index] - 2 * errors[index], maps[index] + 2 * errors[index], alpha=0.25
    )
    strip = panel.get_xaxis_transform()
    panel.fill_between(
        x, 0, 1, infeasible, transform=strip, facecolor="none", hatch="//", edgecolor="grey"
    )
    for rows, marker, colour in (
        (succeeded(result.runs), ".", REAL),
        (~succeeded(result.runs), "x", _LIMIT),
    ):
        panel.plot(
            result.runs[name][rows],
            np.full(rows.sum(), 0.02),
            marker,
            color=colour,
            transform=strip,
        )
    if index:
        panel.axhline(result.problem.constraints[index - 1].limit, color=_LIMIT)
    _mark_answer(panel, result.design[name], [result.objective, *result.constraints][index].value)
