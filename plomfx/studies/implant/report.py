"""The report on the implant, with the mesh, the bone and the stress at the chosen design."""

from pathlib import Path

import numpy as np

import plomfx
from plomfx.fields import stress_components, von_mises
from plomfx.fields.kelvin import PACKED_INDEX
from plomfx.report import Section, optimization_sections, write_page
from plomfx.report.views import field_mesh, paraview_tensor, view, write_for_paraview
from plomfx.runs import realization_rng
from plomfx.studies.implant.model import Implant, mesh_notice

_PUBLISHED_ROWS = ["a", "b", "rms(normal)", "rms(shear)", "rms(von_mises)"]
#: The values of those, and the number of solves.
PUBLISHED = {
    "paper, brute force": ["0.260", "0.850", "6.014", "5.00", "17.7", "17,400"],
    "paper, PLoM": ["0.256", "0.850", "7.29", "4.61", "16.7", "600"],
}
ABOUT = (
    "A titanium implant holds a channel of bone of depth a and height b (mm). The bone's stiffness "
    "is a random field, and the load comes from a random direction. The objective is the peak "
    "normal stress where the implant's arm meets the bone, and the constraints limit the peak "
    "stresses in the channel (GPa). The geometry is a reconstruction of that of Soize (2018). Its "
    "fixed mesh cannot hold the published b = 0.85, and its results are those of b = 0.84, so the "
    "admissible set starts there. The stresses are far above what bone bears: this is a benchmark, "
    "not a clinical model."
)
_COLOURS = {"bone": "#c9ad74", "channel": "#e07b39", "titanium": "#7d8ca3"}


def write_report(result: plomfx.Result, simulate: Implant, folder: Path) -> None:
    problem = result.problem
    is_comparable = [*problem.variables, *map(str, problem.statistics)] == _PUBLISHED_ROWS
    answer, *others, cost = optimization_sections(result, PUBLISHED if is_comparable else None)
    fields = _fields(result, simulate, folder / "optimum.vtu")
    sections = [answer, Section("The problem", [ABOUT]), *others, fields, cost]
    notices = list(filter(None, [mesh_notice(simulate.cells)]))
    write_page(folder / "report.html", "A titanium implant in random bone", sections, notices)


def _fields(result: plomfx.Result, simulate: Implant, path: Path) -> Section:
    """Solve the study's last realization at the answer, with the load at 45°."""
    last = result.runs.iloc[-1]
    rng = realization_rng(result.seed, last["realization"], last["mirrored"])
    solution = simulate.solve(result.design, rng)
    body, mix = simulate.body, np.full(2, np.sqrt(0.5))
    regions = np.empty(len(body.stiffness.cell_rows), dtype=np.int32)
    for number, name in enumerate(_COLOURS):
        regions[body.mesh.cells(name)] = number
    stress = np.tensordot(mix, body.stress(solution.displacements, np.arange(len(regions))), 1)
    stiffness = body.stiffness.values[:, PACKED_INDEX[1, 1]][body.stiffness.cell_rows]
    mesh = field_mesh(
        body.mesh.vtk_arrays(),
        cell_data={
            "region": regions,
            "C2222": stiffness.mean(axis=1),
            "von_mises": von_mises(stress).max(axis=1),
            "stress": paraview_tensor(stress_components(stress.mean(axis=1))),
        },
        point_data={"displacement": np.tensordot(mix, solution.displacements, 1)},
    )
    write_for_paraview(mesh, path)
    is_metal = regions == list(_COLOURS).index("titanium")
    bone, metal = mesh.extract_cells(~is_metal), mesh.extract_cells(is_metal)
    pictures = [
        view(
            mesh,
            "region",
            f"The mesh: {mesh.n_cells:,} hexahedra and {3 * mesh.n_points:,} unknowns. "
            "The load acts on top of the titanium, and the bone is clamped along its base.",
            categories=_COLOURS,
            show_edges=True,
            edge_opacity=0.25,
        ),
        view(
            bone,
            "C2222",
            "One realization of the bone's stiffness along x2. The titanium is grey.",
            title="C2222, GPa",
            context=metal,
        ),
        view(
            bone,
            "von_mises",
            "The von Mises stress in the bone for that realization, with the load at 45°. "
            "Each cell shows its largest value.",
            title="GPa",
            context=metal,
            cmap="inferno",
        ),
    ]
    return Section(
        "At the chosen design", [*pictures, f"{path.name} holds these fields for ParaView."]
    )
