"""The report of runs at given designs."""

import numpy as np
import pandas as pd

from plomfx.design import Propagation
from plomfx.estimate import Estimate
from plomfx.report.page import Picture, Section
from plomfx.report.plots import LEARNED, REAL, label, panels
from plomfx.report.provenance import failure_sections, provenance

_MOST_PANELS, _MOST_DESIGNS = 18, 8


def propagation_sections(result: Propagation) -> list[Section]:
    """Return histograms for one design, or outputs against variables for several."""
    runs, varied = (
        result.runs,
        [name for name in result.designs[0] if result.runs[name].nunique() > 1],
    )
    pairs = [(x, y) for y in result.outputs for x in varied or [""]][:_MOST_PANELS]
    items: list[str | pd.DataFrame | Picture] = [result.basis, *result.notices]
    if pairs:
        figure, axes = panels(len(pairs))
        for panel, (x, y) in zip(axes, pairs, strict=True):
            if not x:
                panel.hist(
                    runs[y][np.isfinite(runs[y])].astype(np.float32).astype(float),
                    25,
                    color=LEARNED,
                )
            else:
                panel.scatter(runs[x], runs[y], s=6, color=REAL)
            panel.locator_params(nbins=4)
            panel.set(xlabel=label(x or y), ylabel=label(y) if x else "runs")
        items.append(Picture.of(figure, "The outputs and the random inputs of all runs."))
    if len(summary := result.summary) and len(result.designs) <= _MOST_DESIGNS:
        cells = [str(Estimate(*row)) for row in summary[["value", "low", "high"]].to_numpy()]
        names = [
            ", ".join(f"{name} = {x[name]:.4g}" for name in varied) or "estimate"
            for x in result.designs
        ]
        table = np.reshape(cells, (len(names), -1)).T
        items.append(pd.DataFrame(table, summary["statistic"][: len(table)], names))
    elif len(summary):
        items.append("summary.csv has each design's statistics.")
    facts = {"runs": len(runs), "seed": result.seed}
    return [Section("Outputs", items), *failure_sections(runs), provenance(facts, result.checks)]
