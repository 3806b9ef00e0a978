"""The report of a learned model: whether to trust it, and what it looks like."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from plomfx.learning import PLoM, Validation
from plomfx.report.page import Picture, Section, write_page
from plomfx.report.plots import LEARNED, REAL, label, learned_against_real, panels
from plomfx.surrogates import evenly_spaced

_MOST_LISTED, _MOST_PANELS = 60, 12


def write_learning_report(
    model: PLoM,
    path: str | Path,
    title: str = "A learned distribution",
    *,
    inputs: Sequence[Hashable] | None = None,
    indices: pd.DataFrame | None = None,
    notes: Sequence[str] = (),
) -> Validation:
    """Write a self-contained HTML page, and return its held-out check.

    Args:
        inputs: Check the predictions from these columns, in place of the learned rows.
        indices: What ``model.sensitivity`` returned, to be drawn.
        notes: Sentences about the data.
    """
    outputs = None if indices is None else list(indices.index.unique("output"))
    check = model.validate(inputs, outputs)
    explanation = "These checks use a fifth of the rows, which a second model was fitted without."
    trust: list = [check.verdict, check.table(), explanation]
    if check.predictions is not None:
        caption = "Held-out values against their predicted means and 90 % intervals."
        trust.append(Picture.of(_predictions(check.predictions), caption))
    sections = [Section("Can it be trusted?", trust)]
    if indices is not None:
        caption = (
            "Each input's share of the variance, alone and with its interactions; 95 % intervals."
        )
        table = indices.map("{:.3f}".format).set_axis([f"{y}: {x}" for y, x in indices.index])
        sections.append(Section("Sobol indices", [Picture.of(_indices(indices), caption), table]))
    sections += [_comparison(model, notes), _settings(model)]
    write_page(path, title, sections, [] if check.trusted else [check.verdict])
    return check


def _comparison(model: PLoM, notes: Sequence[str]) -> Section:
    real, learned = model.preview()
    columns = real.columns[evenly_spaced(real.shape[1], _MOST_LISTED)]
    figures = {
        f"{name} {statistic}": getattr(table[columns], statistic)()
        for statistic in ("mean", "std", "min", "max")
        for name, table in (("real", real), ("learned", learned))
    }
    table = (
        pd.DataFrame(figures).map("{:.4g}".format).assign(support=model.describe_supports(columns))
    )
    caption = f"{len(real):,} real rows and {len(learned):,} learned ones, in up to six columns."
    picture = Picture.of(learned_against_real(real, learned), caption)
    return Section("Learned against real rows", [*notes, picture, table])


def _settings(model: PLoM) -> Section:
    diagnostics = model.diagnostics()
    figure = Figure(figsize=(6, 3), layout="constrained")
    panel = figure.subplots()
    for spectrum in model.spectrum_ if isinstance(model.spectrum_, list) else [model.spectrum_]:
        panel.semilogy(np.arange(1, len(spectrum) + 1), spectrum.clip(1e-16), ".-")
    panel.set(xlabel="rank", ylabel="eigenvalue")
    legend = (
        "Concentration is d²: 0 for copies of the data, and 2 for plain sampling. Distortion and "
        "scatter say how far learned rows depart from the data's distribution and manifold. Growth "
        "is 1 for chains that have converged."
    )
    return Section(
        "Settings and diagnostics",
        [
            diagnostics.parts.map("{:.4g}".format),
            legend,
            str(diagnostics).splitlines()[-1],
            Picture.of(figure, "The spectrum of the diffusion map, up to the end of the basis."),
        ],
    )


def _predictions(predictions: pd.DataFrame) -> Figure:
    names = predictions["real"].columns
    names = names[evenly_spaced(len(names), _MOST_PANELS)]
    figure, axes = panels(len(names))
    for panel, name in zip(axes, names, strict=True):
        real, mean, low, high = (predictions[kind][name] for kind in ("real", "mean", "q05", "q95"))
        panel.vlines(mean, low, high, color=LEARNED, alpha=0.4, linewidth=1)
        panel.plot(mean, real, ".", color=REAL, ms=4)
        panel.axline((mean.iloc[0],) * 2, slope=1, color="grey", linewidth=0.8)
        panel.set(title=label(name), xlabel="predicted", ylabel="held out")
    return figure


def _indices(indices: pd.DataFrame) -> Figure:
    names = indices.index.unique("output")
    names = names[evenly_spaced(len(names), _MOST_PANELS)]
    figure, axes = panels(len(names), height=1.2 + 0.4 * len(indices.loc[names[0]]))
    for panel, name in zip(axes, names, strict=True):
        rows = indices.loc[name]
        for kind, shift, colour in (("first", -0.2, "#4c78a8"), ("total", 0.2, LEARNED)):
            errors = [rows[kind] - rows[f"{kind}_low"], rows[f"{kind}_high"] - rows[kind]]
            panel.barh(
                np.arange(len(rows)) + shift, rows[kind], 0.4, xerr=errors, color=colour, label=kind
            )
        panel.set_yticks(range(len(rows)), [label(each) for each in rows.index])
        panel.set(title=label(name), xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))
    axes[0].legend(loc="lower right")
    return figure
