"""Matplotlib figures that any report may use. They need no display, and leave pyplot alone."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

REAL, LEARNED = "#1d2430", "#e8892b"
_MOST_COLUMNS = 6
_MOST_POINTS = 6000


def label(name: object) -> str:
    """Return a user's name in a form that Matplotlib does not read as mathematics."""
    text = str(name)
    return (text if len(text) <= 32 else text[:31] + "…").replace("$", r"\$")


def panels(count: int, height: float = 2.8) -> tuple[Figure, list[Axes]]:
    """Return a figure with ``count`` panels, three to a row."""
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = Figure(figsize=(max(3.4 * columns, 5.5), height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def learned_against_real(real: pd.DataFrame, learned: pd.DataFrame) -> Figure:
    """Draw each column's histogram and each pair's scatter, for up to six varying columns."""
    varying = real.columns[real.min() < real.max()]
    names = varying[np.unique(np.linspace(0, len(varying) - 1, _MOST_COLUMNS).round().astype(int))]
    size = len(names)
    side = max(1.9 * size, 5)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots(size, size, squeeze=False, sharex="col")
    shown = learned.iloc[:: 1 + len(learned) // _MOST_POINTS]
    for (row, column), panel in np.ndenumerate(axes):
        x, y = names[column], names[row]
        if column > row:
            panel.remove()
        elif column == row:
            bins = np.histogram_bin_edges(np.concatenate([real[x], learned[x]]), 25).tolist()
            panel.hist(learned[x], bins, density=True, color=LEARNED, alpha=0.6)
            panel.hist(real[x], bins, density=True, color=REAL, histtype="step")
            panel.set_yticks([])
        else:
            panel.scatter(shown[x], shown[y], s=3, color=LEARNED, alpha=0.35, linewidths=0)
            panel.scatter(real[x], real[y], s=4, color=REAL, linewidths=0)
            panel.tick_params(labelleft=column == 0)
        panel.tick_params(labelsize=8)
        panel.set(xlabel=label(x) * (row == size - 1), ylabel=label(y) * (column == 0 < row))
    keys = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in (REAL, LEARNED)]
    figure.legend(keys, ["real", "learned"], loc="upper right")
    return figure
