"""Matplotlib figures that any report may use. They need no display, and leave pyplot alone."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from plomfx.units import Units

REAL, LEARNED, LIMIT = "#1d2430", "#e8892b", "#d62728"
_MOST_COLUMNS, _MOST_TICKS = 6, 10
_MOST_POINTS = 6000


def label(name: object, units: Units | None = None) -> str:
    """Return a user's name and its unit, in a form that Matplotlib does not read as mathematics."""
    text, unit = str(name), units.of(name) if units else ""
    text = (text if len(text) <= 32 else text[:31] + "…") + f", {unit}" * bool(unit)
    return text.replace("$", r"\$")


def panels(count: int, height: float = 2.8) -> tuple[Figure, list[Axes]]:
    """Return a figure with ``count`` panels, three to a row."""
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = Figure(figsize=(max(3.4 * columns, 5.5), height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def learned_against_real(
    real: pd.DataFrame, learned: pd.DataFrame, logarithmic: Collection[Hashable] = ()
) -> Figure:
    """Draw each column's histogram and each pair's scatter, for up to six varying columns.

    A column may hold text or gaps. The ``logarithmic`` ones get such an axis.
    """
    varying = real.columns[real.nunique() > 1]
    names = varying[np.unique(np.linspace(0, len(varying) - 1, _MOST_COLUMNS).round().astype(int))]
    size = len(names)
    side = max(1.9 * size, 5)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots(size, size, squeeze=False, sharex="col")
    levels = {
        name: sorted(real[name].dropna().unique())
        for name in real[names].select_dtypes(exclude="number")
    }
    real, learned = (_with_positions(table[names], levels) for table in (real, learned))
    shown = learned.iloc[:: 1 + len(learned) // _MOST_POINTS]
    for (row, column), panel in np.ndenumerate(axes):
        x, y = names[column], names[row]
        if column > row:
            panel.remove()
            continue
        if column == row:
            both = pd.concat([real[x], learned[x]])
            bins = (np.geomspace if x in logarithmic else np.linspace)(both.min(), both.max(), 26)
            bins = np.arange(len(levels[x]) + 1) - 0.5 if x in levels else bins
            for table, colour, is_filled in (learned, LEARNED, True), (real, REAL, False):
                counts = np.histogram(table[x].dropna(), bins)[0]
                panel.stairs(
                    counts / counts.sum(),
                    bins,
                    color=colour,
                    fill=is_filled,
                    alpha=0.6 if is_filled else 1,
                )
            panel.set_yticks([])
        else:
            panel.scatter(shown[x], shown[y], s=3, color=LEARNED, alpha=0.35, linewidths=0)
            panel.scatter(real[x], real[y], s=4, color=REAL, linewidths=0)
            panel.set_yscale("log" if y in logarithmic else "linear")
            _name_levels(panel.yaxis, levels.get(y))
            panel.tick_params(which="both", labelleft=column == 0)
        if row == size - 1:
            panel.set_xscale("log" if x in logarithmic else "linear")
            _name_levels(panel.xaxis, levels.get(x), rotation=45, ha="right")
        panel.tick_params(which="both", labelsize=8)
        panel.set(xlabel=label(x) * (row == size - 1), ylabel=label(y) * (column == 0 < row))
    keys = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in (REAL, LEARNED)]
    figure.legend(keys, ["real", "learned"], loc="upper right")
    return figure


def _with_positions(table: pd.DataFrame, levels: Mapping[Hashable, list[str]]) -> pd.DataFrame:
    """Put each level at its number, scattered a little so that its rows can be told apart."""
    table, rng = table.copy(), np.random.default_rng(0)
    for name, own in levels.items():
        positions = table[name].map({level: k for k, level in enumerate(own)}).astype(float)
        table[name] = positions + rng.uniform(-0.3, 0.3, len(table))
    return table


def _name_levels(axis: Axis, levels: list[str] | None, **style: Any) -> None:
    if levels:
        ticks = range(0, len(levels), 1 + len(levels) // (_MOST_TICKS + 1))
        axis.set_ticks(ticks, [label(levels[k]) for k in ticks], **style)
