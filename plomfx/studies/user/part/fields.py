"""The fields of one finite-element run, as pictures and for ParaView."""

from pathlib import Path

import numpy as np

from plomfx.fields import stress_components, von_mises
from plomfx.report import Picture, Section
from plomfx.report.views import field_mesh, paraview_tensor, view, write_for_paraview
from plomfx.studies.user.part.model import FiniteElementModel
from plomfx.studies.user.values import Inputs


def fields_section(
    model: FiniteElementModel, inputs: Inputs, rng: np.random.Generator, path: Path
) -> Section:
    solved = model.solve(inputs, rng)
    body, displacements = solved.body, solved.displacements
    stress = body.nodal_stress(displacements, body.mesh.cells())[0]
    stiffness = body.stiffness.values[body.stiffness.cell_rows, 0].mean(axis=1)
    at_nodes = {"displacement": displacements[0], "von_mises": von_mises(stress)}
    at_nodes["stress"] = paraview_tensor(stress_components(stress))
    mesh = field_mesh(body.mesh.vtk_arrays(), {"C1111": stiffness}, at_nodes)
    write_for_paraview(mesh, path)
    factor = 0.05 * mesh.length / (np.abs(displacements).max() or np.inf)
    towards = (0.7, -1, 0.8)
    caption = f"One realization on {mesh.n_cells:,} cells."
    material: Picture | str = f"{caption} C1111 is {stiffness.mean():.4g} in all of them."
    if np.ptp(stiffness) > 1e-6 * stiffness.max():
        material = view(mesh, "C1111", caption, title="C1111", direction=towards)
    loaded = view(
        mesh.warp_by_vector("displacement", factor=factor),
        "von_mises",
        f"Its stress, with the displacements drawn {factor:.2g} times their size.",
        title="von Mises",
        direction=towards,
        cmap="inferno",
    )
    return Section("Fields", [material, loaded, f"{path.name} holds these fields for ParaView."])
