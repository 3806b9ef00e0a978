"""The report of runs at given designs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from plomfx.design import Propagation
from plomfx.estimate import Estimate
from plomfx.report.page import Picture, Section
from plomfx.report.plots import LEARNED, REAL, label, panels
from plomfx.report.provenance import failure_sections, provenance
from plomfx.runs.run import describe_design

_MOST_PANELS, _MOST_DESIGNS = 18, 8


def propagation_sections(result: Propagation) -> list[Section]:
    """Return histograms for one design, or outputs against variables for several."""
    runs, designs = result.runs, pd.DataFrame(result.designs)
    varied = [name for name in designs if designs[name].nunique(dropna=False) > 1]
    items: list[str | pd.DataFrame | Picture] = [result.basis, *result.notices]
    if result.outputs:
        items.append(_picture(runs, varied, result.outputs))
    if len(result.summary) and len(designs) <= _MOST_DESIGNS:
        items.append(_statistics(result, varied))
    elif len(result.summary):
        items.append("summary.csv has each design's statistics.")
    facts = {"runs": len(runs), "seed": result.seed}
    return [Section("Outputs", items), *failure_sections(runs), provenance(facts, result.checks)]


def _picture(runs: pd.DataFrame, varied: Sequence[str], outputs: Sequence[str]) -> Picture:
    pairs = [(x, y) for y in outputs for x in varied or [""]][:_MOST_PANELS]
    figure, axes = panels(len(pairs))
    for panel, (x, y) in zip(axes, pairs, strict=True):
        panel.locator_params(nbins=4)
        panel.set(xlabel=label(x or y), ylabel=label(y) if x else "runs")
        if not x:
            values = runs[y][np.isfinite(runs[y])]
            panel.hist(values.astype(np.float32).astype(float), 25, color=LEARNED)
        elif pd.api.types.is_numeric_dtype(runs[x]):
            panel.scatter(runs[x], runs[y], s=6, color=REAL)
        else:
            places, texts = pd.factorize(runs[x], use_na_sentinel=False)
            panel.scatter(places, runs[y], s=6, color=REAL)
            panel.set_xticks(range(len(texts)), [*map(label, texts)], rotation=30, ha="right")
    return Picture.of(figure, "The outputs and the random inputs of all runs.")


def _statistics(result: Propagation, varied: Sequence[str]) -> pd.DataFrame:
    """Return a column of estimates for each design."""
    cells = [str(Estimate(*row)) for row in result.summary[["value", "low", "high"]].to_numpy()]
    names = [
        describe_design({name: x for name, x in design.items() if name in varied}) or "estimate"
        for design in result.designs
    ]
    table = np.reshape(cells, (len(names), -1)).T
    return pd.DataFrame(table, result.summary["statistic"][: len(table)], names)
