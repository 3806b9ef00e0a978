"""The report on an identified interphase."""

from pathlib import Path

import pandas as pd

from plomfx.design import Identification
from plomfx.estimate import Z
from plomfx.report import Picture, Section, provenance, write_page
from plomfx.report.plots import LEARNED, REAL, panels
from plomfx.report.views import view
from plomfx.runs import realization_rng
from plomfx.studies.interphase.measurements import PLANTED, SYNTHETIC
from plomfx.studies.interphase.model import FULL_SIZE, Nanocomposite
from plomfx.studies.specimens import solved_fields

_COLOURS = {"inclusion": "#b5498f", "interphase": "#d19a2e", "matrix": "#4fb0ae"}


def write_report(
    result: Identification, simulate: Nanocomposite, is_synthetic: bool, folder: Path
) -> None:
    figure, axes = panels(len(result.parameters))
    rows = {}
    for panel, (name, x) in zip(axes, result.parameters.items(), strict=True):
        panel.plot(result.profiles[name], color=REAL)
        panel.axhline(Z**2, color="grey", linestyle=":")
        panel.axvspan(x.low, x.high, color=LEARNED, alpha=0.3)
        panel.set(xlabel=name + ", nm" * ("length" in name), ylim=(0, 16), ylabel="deviance")
        rows[name] = {"estimate": f"{x.value:.3g}", "95 % interval": f"{x.low:.3g} to {x.high:.3g}"}
        rows[name]["identified"] = "yes" if result.identified[name] else "no"
        if is_synthetic:
            panel.axvline(PLANTED[name], color="#d62728")
            rows[name]["planted"] = f"{PLANTED[name]:g}"
    caption = "Profile likelihoods, with the intervals shaded." + " Red is planted." * is_synthetic
    fit = (
        f"Lengths are in nm. The {result.measurements} measurements lie {result.misfit:.2f} "
        "standard deviations from the fitted model, where 1 is expected."
    )
    field = simulate.field(**{name: x.value for name, x in result.parameters.items()})
    simulate.specimen.assign({"interphase": field}, realization_rng(result.seed, 0))
    mesh = solved_fields(simulate.specimen, folder / "specimen.vtu")
    half = mesh.extract_cells(mesh.cell_centers().points[:, 0] < 0)
    names = list(simulate.specimen.body.mesh.regions)
    shell = half.extract_cells(half["region"] == names.index("interphase"))
    pictures = [
        view(
            half,
            "region",
            f"Half of the {mesh.n_cells:,} tetrahedra.",
            categories={x: _COLOURS[x] for x in names},
            show_edges=True,
            edge_opacity=0.3,
        ),
        view(shell, "C1111", "One realization of the identified interphase.", title="C1111, GPa"),
    ]
    facts = {"solves": len(result.runs), "seed": result.seed}
    sections = [
        Section("Answer", [pd.DataFrame(rows).T, fit, Picture.of(figure, caption)]),
        Section("A specimen", [*pictures, "specimen.vtu holds these fields for ParaView."]),
        provenance(simulate.__getstate__() | facts, result.checks),
    ]
    notices = [SYNTHETIC] * is_synthetic + result.notices
    notices += ["This study uses a coarse mesh."] * (simulate.cell_size > FULL_SIZE)
    write_page(folder / "report.html", "The interphase of a nanocomposite", sections, notices)
