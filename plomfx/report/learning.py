"""The report of a learned model: whether to trust it, and what it looks like."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plomfx.learning import ArrayModel, PLoM, Validation, with_intervals
from plomfx.report.learned_arrays import array_sections
from plomfx.report.page import Picture, Section, write_page
from plomfx.report.plots import LEARNED, REAL, label, learned_against_real, panels
from plomfx.surrogates import evenly_spaced

_MOST_LISTED, _MOST_PANELS = 60, 12
_BARS = (("shapley", -0.27, LEARNED), ("first", 0, "#4c78a8"), ("total", 0.27, "#aab2bf"))


def write_learning_report(
    model: PLoM | ArrayModel,
    path: str | Path,
    title: str = "A learned distribution",
    *,
    inputs: Sequence[Hashable] | None = None,
    outputs: Sequence[Hashable] | None = None,
    at: pd.DataFrame | None = None,
    indices: pd.DataFrame | None = None,
    notes: Sequence[str] = (),
) -> Validation:
    """Write a self-contained HTML page, and return its held-out check.

    Curves and fields get pictures, for which the model draws some new rows.

    Args:
        inputs, outputs, at: As for ``model.validate``, to check predictions, not learned rows.
        indices: What ``model.sensitivity`` returned, to be drawn.
        notes: Sentences about the data, besides the model's own notices.
    """
    if indices is not None and inputs is not None:
        outputs = outputs or list(indices.index.unique("output"))
        # The indices rest on no points beyond the table's own.
        at = pd.DataFrame(columns=list(inputs), dtype=float) if at is None else at
    check = model.validate(inputs, outputs, at=at)
    shaped = model if isinstance(model, ArrayModel) else ArrayModel.of(model)
    model, scalars = shaped.plom, shaped.layout.scalars
    explanation = "Held-out rows are judged by a second model, which was fitted without them."
    trust: list = [check.verdict, check.table(), explanation]
    if check.predictions is not None and check.predictions["real"].columns.isin(scalars).any():
        numbers = check.predictions.loc[:, check.predictions.columns.isin(scalars, level=1)]
        caption = "Held-out values against their predicted means and 90 % intervals."
        trust.append(Picture.of(_predictions(numbers, model.logarithmic_), caption))
    if indices is None:
        sections = [*array_sections(shaped, at, outputs, check.predictions)]
    else:
        sections = [_sensitivity(indices)]
    # Predicted arrays have their own pictures, and do not come from the learned rows.
    if at is None or indices is not None or not sections or model.method == "paper":
        settings = _published(model) if model.method == "paper" else _settings(model)
        sections += [_comparison(model, scalars), settings]
    shown = [] if indices is None else indices.attrs.get("notices", [])
    if told := [each for each in dict.fromkeys([*notes, *model.notices_]) if each not in shown]:
        sections.insert(0, Section("Notes on the data", told))
    sections.insert(0, Section("Can it be trusted?", trust))
    write_page(path, title, sections, check.caveats if check.trusted else [check.verdict])
    return check


def _sensitivity(indices: pd.DataFrame) -> Section:
    meaning = (
        "An output's Shapley effects and its unexplained share sum to 1. The first-order Sobol "
        "index is what an input explains alone, and the total one is what the other inputs cannot "
        "explain without it."
    )
    picture = Picture.of(_indices(indices), "Shares of each output's variance; 95 % intervals.")
    table = with_intervals(indices).set_axis([f"{y}: {x}" for y, x in indices.index])
    return Section("Sensitivity", [meaning, *indices.attrs.get("notices", []), picture, table])


def _comparison(model: PLoM, scalars: Sequence[Hashable]) -> Section:
    """Entries of arrays stand in only where no single number varies."""
    real, learned = model.preview()
    if (real.loc[:, is_scalar := real.columns.isin(scalars)].nunique() > 1).any():
        real, learned = real.loc[:, is_scalar], learned.loc[:, is_scalar]
    caption = f"{len(real):,} real rows and {len(learned):,} learned ones, in up to six columns."
    items: list = [Picture.of(learned_against_real(real, learned, model.logarithmic_), caption)]
    tables = {"real": real, "learned": learned}
    numbers = real.select_dtypes("number").columns
    if len(columns := numbers[evenly_spaced(len(numbers), _MOST_LISTED)]):
        figures = {
            f"{name} {statistic}": getattr(table[columns], statistic)()
            for statistic in ("mean", "std", "min", "max")
            for name, table in tables.items()
        }
        table = pd.DataFrame(figures).map("{:.4g}".format)
        items.append(table.assign(support=model.describe_supports(columns)))
    shares = {
        f"{column}: {level}": {
            f"{name} share": f"{(table[column].dropna() == level).mean():.1%}"
            for name, table in tables.items()
        }
        for column in real.columns.drop(numbers)
        for level in model.factors_[column]
    }
    if shares:
        items.append(pd.DataFrame(shares).T.head(_MOST_LISTED))
    return Section("Learned against real rows", items)


def _settings(model: PLoM) -> Section:
    diagnostics = model.diagnostics()
    figure = Figure(figsize=(6, 3), layout="constrained")
    _draw_spectrum(figure.subplots(), model)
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


def _published(model: PLoM) -> Section:
    diagnostics, curve = model.diagnostics(), model.concentration_curve()
    figure, (spectrum, concentration, *others) = panels(3 if model.normalize else 2)
    _draw_spectrum(spectrum, model)
    concentration.errorbar(
        curve.index, curve["concentration"], 2 * curve["standard_error"], fmt=".-", color=REAL
    )
    for size in _each(model.basis_size_):
        concentration.axvline(size, color=LEARNED, linewidth=1)
    concentration.set(xlabel="basis size m", ylabel="d²", xscale="log", yscale="log")
    caption = (
        "The spectrum of the diffusion map. Then d² against m, without normalization, with two "
        "standard errors and a line at the m in use."
    )
    for panel in others:
        for found in _each(model.normalization_):
            panel.semilogy(found.history["largest_error"], ".-")
        panel.set(xlabel="iteration", ylabel="largest error of a moment")
        panel.locator_params(axis="x", integer=True)
        caption += " Then the search for the multipliers, whose chains grow in number."
    legend = (
        "This is PLoM as published (Soize 2023, section 7.2 and appendix C), with the columns' "
        f"scaling set to {model.scaling_}. Concentration is d²: 0 for copies of the data, and 2 "
        "for plain sampling. Growth is d² after twice the burn-in over d² after it, which is 1 "
        "for stationary chains."
    )
    return Section(
        "Settings and diagnostics",
        [
            diagnostics.parts.map("{:.4g}".format),
            legend,
            str(diagnostics).splitlines()[-1],
            Picture.of(figure, caption),
            *([_partition_rates(model)] if str(model.partition) in ("True", "tau") else []),
            curve.map("{:.3g}".format).set_axis([f"m = {size}" for size in curve.index]),
        ],
    )


def _partition_rates(model: PLoM) -> Picture:
    curve, figure = model.partition_curve(), Figure(figsize=(6, 3), layout="constrained")
    panel = figure.subplots()
    panel.step(curve.index, curve["tau"], ".-", where="post", color=REAL)
    panel.plot(curve["tau"][[x == model.partition_ for x in curve["groups"]]], "o", color=LEARNED)
    panel.set(xlabel="level of mutual information, i_ref", ylabel="τ")
    caption = "The rate τ of the partition at each level. A disc marks the groups in use."
    return Picture.of(figure, caption)


def _each(attribute: Any) -> list:
    """Return a fitted attribute for each group of the partition."""
    return attribute if isinstance(attribute, list) else [attribute]


def _draw_spectrum(panel: Axes, model: PLoM) -> None:
    for spectrum in _each(model.spectrum_):
        panel.semilogy(np.arange(1, len(spectrum) + 1), spectrum.clip(1e-16), ".-")
    panel.set(xlabel="rank", ylabel="eigenvalue")
    panel.locator_params(axis="x", integer=True)


def _predictions(predictions: pd.DataFrame, logarithmic: Sequence[Hashable]) -> Figure:
    names = predictions["real"].columns
    names = names[evenly_spaced(len(names), _MOST_PANELS)]
    figure, axes = panels(len(names))
    for panel, name in zip(axes, names, strict=True):
        real, mean, low, high = (predictions[kind][name] for kind in ("real", "mean", "q05", "q95"))
        panel.vlines(mean, low, high, color=LEARNED, alpha=0.4, linewidth=1)
        panel.plot(mean, real, ".", color=REAL, ms=4)
        panel.plot(*[[mean.min(), mean.max()]] * 2, color="grey", linewidth=0.8)
        scale = "log" if name in logarithmic and mean.min() > 0 else "linear"
        panel.set(
            title=label(name), xlabel="predicted", ylabel="held out", xscale=scale, yscale=scale
        )
    return figure


def _indices(indices: pd.DataFrame) -> Figure:
    names = indices.index.unique("output")
    names = names[evenly_spaced(len(names), _MOST_PANELS)]
    figure, axes = panels(len(names), height=1.2 + 0.4 * len(indices.loc[names[0]]))
    for panel, name in zip(axes, names, strict=True):
        rows = indices.loc[name]
        for kind, shift, colour in _BARS:
            errors = [rows[kind] - rows[f"{kind}_low"], rows[f"{kind}_high"] - rows[kind]]
            panel.barh(
                np.arange(len(rows)) + shift,
                rows[kind],
                0.27,
                xerr=errors,
                color=colour,
                label=kind,
                error_kw={"linewidth": 0.8},
            )
        panel.set_yticks(range(len(rows)), [label(each) for each in rows.index])
        panel.set(title=label(name), xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
