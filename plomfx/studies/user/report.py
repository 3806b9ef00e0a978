"""The reports of a user's study, with pictures of a built-in model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.design import Front, Propagation, Result
from plomfx.fields import stress_components, von_mises
from plomfx.io import writing_into
from plomfx.report import Section, optimization_sections, propagation_sections, write_page
from plomfx.report.optimization import front_sections
from plomfx.runs import realization_rng, succeeded
from plomfx.studies.user.inputs import WithInputs


def write_optimization(
    result: Result | Front, model: WithInputs | None, name: str, folder: Path
) -> None:
    with writing_into(folder) as new:
        if isinstance(result, Front):
            return write_page(new / "report.html", name, front_sections(result), _notices(model))
        answer, *others = optimization_sections(result)
        fields = _fields(model, result.design, result.runs, result.seed, new / "optimum.vtu")
        write_page(new / "report.html", name, [answer, *fields, *others], _notices(model))


def write_propagation(result: Propagation, model: WithInputs, name: str, folder: Path) -> None:
    *first, last = propagation_sections(result)
    with writing_into(folder) as new:
        fields = _fields(model, result.designs[0], result.runs, result.seed, new / "fields.vtu")
        write_page(new / "report.html", name, [*first, *fields, last], _notices(model))


def _notices(model: WithInputs | None) -> Sequence[str]:
    """Return what a built-in model has to say about its mesh."""
    return getattr(model.model, "notices", ()) if model else ()


def _fields(
    model: WithInputs | None, design: Mapping[str, float], runs: pd.DataFrame, seed: int, path: Path
) -> list[Section]:
    """Solve one of the design's runs again, and draw it."""
    own = runs[succeeded(runs) & (runs[list(design)] == pd.Series(design)).all(axis=1)]
    if model is None or not hasattr(model.model, "solve") or own.empty:
        return []
    if model.ranks > 1:
        return [
            Section("Fields", ["A model that ranks share is not drawn. Use ranks = 1 for that."])
        ]
    from plomfx.report.views import field_mesh, paraview_tensor, view, write_for_paraview

    rng = realization_rng(seed, own["realization"].iloc[0])
    body, displacements, _ = model.model.solve(
        {**model.parameters, **design, **model.draw(rng)}, rng
    )
    stress = body.nodal_stress(displacements, body.mesh.cells())[0]
    stiffness = body.stiffness.values[body.stiffness.cell_rows, 0].mean(axis=1)
    at_nodes = {"displacement": displacements[0], "von_mises": von_mises(stress)}
    at_nodes["stress"] = paraview_tensor(stress_components(stress))
    mesh = field_mesh(body.mesh.vtk_arrays(), {"C1111": stiffness}, at_nodes)
    write_for_paraview(mesh, path)
    factor = 0.05 * mesh.length / (np.abs(displacements).max() or np.inf)
    towards = (0.7, -1, 0.8)
    pictures = [
        view(
            mesh,
            "C1111",
            f"One realization on {mesh.n_cells:,} cells.",
            title="C1111",
            direction=towards,
        ),
        view(
            mesh.warp_by_vector("displacement", factor=factor),
            "von_mises",
            f"Its stress, with the displacements drawn {factor:.2g} times their size.",
            title="von Mises",
            direction=towards,
            cmap="inferno",
        ),
    ]
    return [Section("Fields", [*pictures, f"{path.name} holds these fields for ParaView."])]
