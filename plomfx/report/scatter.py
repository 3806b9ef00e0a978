"""How the outputs scatter at one design, and where the statistics and their limits lie in that."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from plomfx.design.limiting import Criterion
from plomfx.estimate import are_equal
from plomfx.report.page import Picture
from plomfx.report.plots import LIMIT, REAL, label, panels
from plomfx.units import Units

_LEAST_RUNS, _MOST_PANELS = 10, 12
_BARS = "#9db4cf"


def varying(runs: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Return those of these columns that differ between the runs by more than round-off."""
    columns = {name: _finite(runs, name) for name in names if name in runs}
    return [name for name, x in columns.items() if len(x) > 1 and not are_equal(x)]


def histograms(
    runs: pd.DataFrame, outputs: Sequence[str], criteria: Sequence[Criterion], units: Units
) -> list[Picture]:
    """Draw those outputs that vary, if there are runs enough for a shape."""
    names = varying(runs, outputs)[:_MOST_PANELS]
    if len(runs) < _LEAST_RUNS or not names:
        return []
    figure, axes = panels(len(names), 2.6)
    for panel, name in zip(axes, names, strict=True):
        values = _finite(runs, name)
        bins = int(np.clip(1.5 * np.sqrt(len(values)), 6, 40))
        panel.hist(values.astype(np.float32).astype(float), bins, color=_BARS)
        panel.set(xlabel=label(name, units), ylabel="runs")
        panel.locator_params(nbins=4)
        panel.locator_params("y", integer=True)
        for each in (x for x in criteria if x.statistic.output == name):
            _mark(panel, each, values)
        if panel.get_legend_handles_labels()[0]:
            panel.legend(fontsize=8, frameon=False, loc="lower left", bbox_to_anchor=(0, 1))
    return [Picture.of(figure, f"The scatter of {len(runs):,} runs at this design.")]


def _mark(panel: Axes, criterion: Criterion, values: np.ndarray) -> None:
    """Draw a statistic that is a place among the values, and any limit or level not too far off."""
    statistic, value, limit = criterion.statistic, criterion.estimate.value, criterion.constraint
    level, kind = None if limit is None else limit.limit, "limit"
    if statistic.is_place(value, values):
        panel.axvline(value, color=REAL, linestyle="--", linewidth=1, label=label(statistic))
    else:
        # Any limit on a probability has its level as the limit on the output.
        equivalent = statistic.limit_on_output(statistic <= 0.5)
        level, kind = None if equivalent.statistic == statistic else equivalent.limit, "level"
    if level is not None and abs(level - values.mean()) < 3 * np.ptp(values):
        panel.axvline(level, color=LIMIT, label=f"{kind} {level:.12g}")


def _finite(runs: pd.DataFrame, name: str) -> np.ndarray:
    values = pd.to_numeric(runs[name], errors="coerce").to_numpy(float)
    return values[np.isfinite(values)]
