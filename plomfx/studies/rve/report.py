"""The report on a representative volume element."""

from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd

import plomfx
from plomfx.report import Picture, Section, provenance, write_page
from plomfx.report.plots import REAL, panels
from plomfx.report.views import view
from plomfx.runs import realization_rng
from plomfx.studies.rve.model import LEAST_CELLS, RandomCube
from plomfx.studies.rve.result import TOLERANCES, VolumeElement
from plomfx.studies.specimens import solved_fields

PUBLISHED = ("", "0.36", "0.65", "0.95")


def write_report(result: VolumeElement, simulate: RandomCube, folder: Path) -> None:
    figure, (shares, scatter) = panels(2, 3.4)
    colours = matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(result.samples)))
    rows = {}
    for colour, (length, values) in zip(colours, result.samples.items(), strict=True):
        shares.ecdf(np.abs(values - 1), color=colour, label=f"L = {length:g}")
        spread = plomfx.std("").estimate(values)
        errors = [[spread.value - spread.low], [spread.high - spread.value]]
        scatter.errorbar(1 / length, spread.value, errors, fmt="o", color=colour)
        rows[f"L = {length:g}"] = [
            f"{spread:.2g}",
            *(f"{result.within(length, x):.2f}" for x in TOLERANCES),
        ]
        if length == 0.2 and (simulate.dispersion, simulate.boundary) == (0.4, "affine"):
            rows["L = 0.2, published"] = list(PUBLISHED)
    shares.plot(result.tolerance, result.probability, "*", color=REAL, ms=11, label="asked for")
    shares.set(xlabel="β", ylabel="P(|Z − 1| ≤ β)", xlim=(0, 0.75 * simulate.dispersion))
    shares.legend(fontsize=8)
    scatter.set(xlabel="side, in correlation lengths", ylabel="standard deviation of Z", ylim=0)
    table = pd.DataFrame(rows, ["std of Z", *(f"P(|Z − 1| ≤ {x})" for x in TOLERANCES)]).T
    shown = float(np.clip(1 / result.side.value, 0.05, 1))
    mesh = solved_fields(
        simulate.specimen(shown, realization_rng(result.seed, 0)), folder / "cube.vtu"
    )
    about = (
        "Z is the largest eigenvalue of a cube's Kelvin apparent stiffness, over its mean. L is "
        "the correlation length, in sides of the cube. Brackets hold 95 % intervals."
    )
    pictures = [
        view(mesh, "C1111", f"One cube of {1 / shown:.3g} correlation lengths.", title="C1111"),
        view(
            mesh,
            "von_mises",
            "Its stress under the first load case.",
            title="von Mises",
            cmap="inferno",
        ),
    ]
    facts = {
        "solves": len(result.runs),
        "cells along a side": f"at least {LEAST_CELLS}",
        "seed": result.seed,
    }
    sections = [
        Section("Answer", [str(result)]),
        Section(
            "Scatter against size", [about, Picture.of(figure, "The distribution of Z."), table]
        ),
        Section("A specimen", [*pictures, "cube.vtu holds these fields for ParaView."]),
        provenance(simulate.__getstate__() | facts, result.checks),
    ]
    write_page(folder / "report.html", "The size of a representative volume element", sections)
