"""What the homogenization studies share: apparent stiffnesses as named columns, and pictures."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.fem import Specimen
from plomfx.fields import from_voigt, kelvin, to_voigt, von_mises

#: The upper triangle of a Voigt matrix in the order 11 22 33 23 13 12, row by row.
ENTRIES = [f"C{i + 1}{j + 1}" for i, j in zip(*np.triu_indices(6), strict=True)]


def named_entries(stiffness: np.ndarray) -> dict[str, float]:
    """Return the Voigt entries of a Kelvin matrix."""
    return dict(zip(ENTRIES, kelvin.pack(to_voigt(stiffness)).tolist(), strict=True))


def kelvin_matrices(table: pd.DataFrame) -> np.ndarray:
    return from_voigt(kelvin.unpack(table[ENTRIES].to_numpy()))


def solved_fields(specimen: Specimen, path: Path) -> Any:
    """Solve a specimen, and write and return its C1111 and its stress under a unit ε11 or σ11."""
    from plomfx.report.views import field_mesh, write_for_paraview

    body, response = specimen.body, specimen.solve()
    stress = body.stress(response.displacements[:1], body.mesh.cells())[0]
    regions = np.zeros(len(stress), dtype=np.int32)
    for number, cells in enumerate(body.mesh.regions.values()):
        regions[cells] = number
    cell_data = {
        "region": regions,
        "C1111": body.stiffness.values[body.stiffness.cell_rows, 0].mean(axis=1),
        "von_mises": von_mises(stress).mean(axis=1),
    }
    mesh = field_mesh(
        body.mesh.vtk_arrays(), cell_data, {"displacement": response.displacements[0]}
    )
    write_for_paraview(mesh, path)
    return mesh
