"""What the report of a table's best design has of its own."""

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator, NullFormatter

from plomfx.design import Result
from plomfx.design.experiments.surfaces import TableSurfaces
from plomfx.report.page import Picture, Section
from plomfx.report.plots import REAL, label, panels
from plomfx.runs.run import short_number
from plomfx.units import Units


def measured_column(result: Result) -> dict[str, list[object]]:
    """Return the best measured row, as a column to stand beside the answer."""
    best = result.best_row
    assert best is not None
    outputs = [
        best.outputs[x.output] if x.is_average else np.nan for x in result.problem.statistics
    ]
    values = [*best.design.values(), *outputs]
    cells = [x if isinstance(x, str) else "" if np.isnan(x) else short_number(x) for x in values]
    return {f"{best.title.lower()}: row {best.row}": [*cells, ""]}


def held_out_section(surfaces: TableSurfaces, units: Units) -> Section:
    """Show how well each output is predicted for designs that the fit has not seen."""
    names = surfaces.problem.outputs
    figure, axes = panels(len(names), 3.6)
    for panel, name, law in zip(axes, names, surfaces.laws, strict=False):
        panel.scatter(law.predictions, law.values, s=10, color=REAL, alpha=0.6, linewidths=0)
        ends = [law.values.min(), law.values.max()]
        panel.plot(ends, ends, color="grey", linewidth=1)
        scale = "log" if law.is_logged else "linear"
        panel.set(title=label(name, units), xscale=scale, yscale=scale)
        panel.set(xlabel="predicted", ylabel="measured")
        for axis in (panel.xaxis, panel.yaxis) if law.is_logged else ():
            multiples = (1, 2, 5) if ends[1] < 100 * ends[0] else (1,)
            axis.set_major_locator(LogLocator(subs=multiples, numticks=6))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())
    facts = pd.DataFrame(
        {
            "rows": [len(law.values) for law in surfaces.laws],
            "scale": ["logarithmic" if law.is_logged else "linear" for law in surfaces.laws],
            "variance predicted": [f"{max(law.explained, 0):.0%}" for law in surfaces.laws],
        },
        names,
    )
    caption = "Each row against its prediction from the rows of the other designs."
    return Section("How well the surfaces predict", [Picture.of(figure, caption), facts])
