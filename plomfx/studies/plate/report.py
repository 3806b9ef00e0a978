"""The report on the learned plates."""

from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.estimate import estimate_mean
from plomfx.fields import kelvin
from plomfx.report import Picture, Section, provenance, write_page
from plomfx.report.plots import LEARNED, REAL, panels
from plomfx.report.views import view
from plomfx.studies.plate.figures import published_figures
from plomfx.studies.plate.learning import CHECK_SOLVES, LearnedPlates
from plomfx.studies.plate.model import FULL_CELLS, PRIORS, Plate
from plomfx.studies.plate.reduced import ReducedPlate
from plomfx.studies.specimens import ENTRIES, solved_fields


def write_report(result: LearnedPlates, plate: Plate, reduced: ReducedPlate, folder: Path) -> None:
    reduced.assign(result.weights[0])
    mesh = solved_fields(reduced.specimen, folder / "learned.vtu")
    above = (0.6, -1, 1.1)
    pictures = [
        view(mesh, "C1111", "The first learned field.", title="C1111, GPa", direction=above),
        view(
            mesh,
            "von_mises",
            "Its stress under a unit ε11.",
            title="GPa",
            direction=above,
            cmap="inferno",
        ),
    ]
    facts = {
        "components of X": f"{reduced.components:,}",
        "solves": len(result.runs),
        "seed": result.seed,
    }
    sections = [
        _answer(result),
        *published_figures(result, plate),
        _moduli(result),
        Section("A learned field", [*pictures, "learned.vtu holds these fields for ParaView."]),
        provenance(plate.__getstate__() | facts, result.checks),
    ]
    notices = ["This study uses a coarser mesh than the paper's."] * (plate.cells != FULL_CELLS)
    notices += result.notices
    write_page(folder / "report.html", "A plate learned under target moments", sections, notices)


def _answer(result: LearnedPlates) -> Section:
    prior, target = kelvin.unpack(result.runs[ENTRIES].to_numpy()), result.targets.mean
    mean, norm = prior.mean(axis=0), np.linalg.norm
    rows = {
        "‖mean − target‖ / ‖target‖": [
            f"{norm(mean - target) / norm(target):.2%}",
            f"{result.mean_error:.2%}",
            "0",
        ],
        "dispersion": [
            f"{norm(prior.std(axis=0)) / norm(mean):.4f}",
            f"{result.dispersion:.4f}",
            result.targets.dispersion,
        ],
        "E{R²}": ["0", f"{result.square_residual:.3f}", "1"],
        "residual relative to the load": ["0", f"{result.relative_residual:.2f}", ""],
    }
    columns = [f"the {len(prior)} runs", "posterior", "target"]
    entries = pd.DataFrame(kelvin.pack(np.array([mean, result.mean, target])).T, ENTRIES, columns)
    text = (
        f"Of {result.drawn:,} learned fields, {result.drawn - len(result.learned):,} were not "
        f"positive definite at every point: {result.indefinite:.1%}. They were dropped, and all "
        f"figures are for the other {len(result.learned):,}. The mean and the dispersion are "
        f"corrected by {CHECK_SOLVES} fresh solves on learned fields. The 95 % intervals hold for "
        f"these {len(prior)} runs."
    )
    residual = (
        "R is the finite-element residual of a learned field with its learned displacements, over "
        "the root mean square of that for unconstrained learned samples. It is not small beside "
        "the load, so solve a learned field afresh where you need its displacements."
    )
    table = pd.DataFrame(rows, columns).T
    return Section(
        "Answer", [text, table, residual, "The mean Voigt stiffness, in GPa:", entries.round(2)]
    )


def _moduli(result: LearnedPlates) -> Section:
    figure, axes = panels(len(PRIORS))
    rows = {}
    for panel, (name, prior) in zip(axes, PRIORS.items(), strict=True):
        values = result.learned[name].to_numpy()
        x = np.linspace(0, max(prior.ppf(0.995), np.quantile(values, 0.999)), 300)
        panel.hist(values, 40, range=(0, x[-1]), density=True, color=LEARNED, label="posterior")
        panel.plot(x, prior.pdf(x), color=REAL, label="prior")
        panel.set(xlabel=name + ", GPa" * (name != "dispersion"), yticks=[])
        rows[name] = [
            f"{x:.3g}" for x in (prior.mean(), prior.std(), estimate_mean(values), values.std())
        ]
    axes[0].legend()
    table = pd.DataFrame(rows, ["prior mean", "prior std", "posterior mean", "posterior std"]).T
    return Section(
        "The moduli",
        [Picture.of(figure, "Densities before and after learning, as in figure 12."), table],
    )
