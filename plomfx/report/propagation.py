"""The report of runs at given designs."""

from collections.abc import Mapping, Sequence

import pandas as pd

from plomfx.design import Propagation, Statistic, mean, quantile, std
from plomfx.design.numbers import number, with_interval
from plomfx.report.answer import about_the_mesh, criteria_table
from plomfx.report.arrays import band_sections
from plomfx.report.page import Picture, Section
from plomfx.report.plots import REAL, label, panels
from plomfx.report.provenance import failure_sections, provenance
from plomfx.report.scatter import histograms, varying
from plomfx.runs.run import describe_design

_MOST_PANELS, _MOST_DESIGNS, _MOST_OUTPUTS = 18, 8, 30


def propagation_sections(
    result: Propagation, facts: Mapping[str, object] | None = None, with_arrays: bool = True
) -> list[Section]:
    """Return the answer, any arrays and failures, and how it was computed, with these ``facts``."""
    known = {"runs": len(result.runs), "seed": result.seed, **(facts or {})}
    arrays = band_sections(result.shown_bands, result.units) if with_arrays else []
    last = [*failure_sections(result.runs), provenance(known, result.checks)]
    return [_answer(result), *arrays, *last]


def answered_outputs(result: Propagation) -> list[str]:
    """Return the outputs that statistics were asked of, or else all but the random inputs."""
    return list(dict.fromkeys(x.output for x in result.asked)) or result.own_outputs


def varied_inputs(result: Propagation) -> list[str]:
    """Return the inputs that differ between the designs."""
    designs = pd.DataFrame(result.designs)
    return [name for name in designs if designs[name].nunique(dropna=False) > 1]


def _answer(result: Propagation) -> Section:
    said = [result.basis, *result.notices]
    items = _at_one(result, said) if len(result.designs) == 1 else _at_several(result, said)
    verdicts = {x.holds for x in result.limits}
    is_good = False if False in verdicts else None if None in verdicts else True
    return Section("Answer", items, result.verdict, is_good)


def _at_one(result: Propagation, said: Sequence[str]) -> list[str | pd.DataFrame | Picture]:
    criteria, units = result.criteria(), result.units
    drawn = histograms(result.runs_of(0), answered_outputs(result), criteria, units)
    if not criteria:
        return [*[_outputs(result)] * bool(result.own_outputs), *said, *drawn]
    names = [
        x.statistic if x.constraint is None else units.after(x.constraint, x.statistic)
        for x in criteria
    ]
    table = criteria_table(criteria, [*map(str, names)], units, is_searched=False)
    for limit in (x for x in result.limits if x.holds is None):
        table.loc[units.after(limit.constraint, limit.constraint), "verdict"] = "not established"
    return [
        table,
        *said,
        *about_the_mesh(criteria),
        *drawn,
        "Each output:" if result.deterministic else "Each output, with 95 % intervals:",
        _outputs(result),
    ]


def _outputs(result: Propagation) -> pd.DataFrame:
    """Return a row for each output. One that does not vary has only its value."""
    runs, estimates = result.runs_of(0), result.estimates
    names = result.own_outputs[:_MOST_OUTPUTS]
    scattered, rows = varying(runs, names), {}
    for name in names:
        statistics: dict[str, Statistic] = {"mean": mean(name), "standard deviation": std(name)}
        statistics |= {f"{p} % quantile": quantile(name, p / 100) for p in (5, 95)}
        value = number(runs[name].mean())
        if result.mesh_check and name in result.mesh_check.outputs and (0, mean(name)) in estimates:
            value = with_interval(estimates[0, mean(name)])
        if name in scattered:
            row = {key: with_interval(estimates[0, x]) for key, x in statistics.items()}
        elif scattered:
            row = {"mean": value, "standard deviation": "no scatter"}
        else:
            row = {"value": value}
        rows[result.units.heading(name)] = row
    return pd.DataFrame.from_dict(rows, orient="index").fillna("")


def _at_several(result: Propagation, said: Sequence[str]) -> list[str | pd.DataFrame | Picture]:
    items: list[str | pd.DataFrame | Picture] = [*said]
    varied, outputs = varied_inputs(result), answered_outputs(result)
    if len(result.summary) and outputs and len(result.designs) <= _MOST_DESIGNS:
        items.insert(0, _by_design(result, varied))
    elif len(result.summary):
        items.append("summary.csv has each design's statistics.")
    if varied and outputs:
        items.append(_against_variables(result, varied, outputs))
    return items


def _by_design(result: Propagation, varied: Sequence[str]) -> pd.DataFrame:
    """Return a row for each design, with what was asked for, or else each output's mean."""
    estimates, units, rows = result.estimates, result.units, []
    statistics = result.asked or [*map(mean, result.own_outputs[:_MOST_OUTPUTS])]
    levels = {x.statistic: x.limit for x in result.constraints}
    for k in range(len(result.designs)):
        row = {units.heading(x): with_interval(estimates[k, x], levels.get(x)) for x in statistics}
        limits = (x for x in result.limits if x.design == k)
        rows.append(row | {str(x.constraint): x.verdict.removeprefix("is ") for x in limits})
    designs = ({name: x[name] for name in varied if name in x} for x in result.designs)
    return pd.DataFrame(rows, [describe_design(x, units) for x in designs])


def _against_variables(
    result: Propagation, varied: Sequence[str], outputs: Sequence[str]
) -> Picture:
    runs, pairs = result.runs, [(x, y) for y in outputs for x in varied][:_MOST_PANELS]
    figure, axes = panels(len(pairs))
    for panel, (x, y) in zip(axes, pairs, strict=True):
        panel.locator_params(nbins=4)
        panel.set(xlabel=label(x, result.units), ylabel=label(y, result.units))
        if pd.api.types.is_numeric_dtype(runs[x]):
            panel.scatter(runs[x], runs[y], s=6, color=REAL)
        else:
            places, texts = pd.factorize(runs[x], use_na_sentinel=False)
            panel.scatter(places, runs[y], s=6, color=REAL)
            panel.set_xticks(range(len(texts)), [*map(label, texts)], rotation=30, ha="right")
    return Picture.of(figure, "Each run's outputs against the variables.")
