"""The implant's stress as a field, on one mesh for all designs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plomfx.fem import Solution, TaggedMesh
from plomfx.fields import kelvin
from plomfx.io import FieldMesh
from plomfx.studies.implant import geometry
from plomfx.studies.implant.model import Implant

#: The design whose mesh the field lies on.
REFERENCE = {"a": 0.26, "b": 0.86}


@dataclass(frozen=True)
class ImplantWithField(Implant):
    """It also returns ``stress``: the von Mises stress of each cell's mean stress, in GPa.

    Like the peaks, it is a root mean square over the load angle. The cells are those of the
    ``REFERENCE`` design. Each design is stretched along x2 and x3 so that its interfaces lie on
    that one's, and is interpolated between them. So an entry is always in the same material.
    """

    @property
    def lies_on(self) -> dict[str, FieldMesh]:
        return {"stress": FieldMesh.of(self._reference.vtk_arrays())}

    @cached_property
    def _reference(self) -> TaggedMesh:
        geometry.shape_mesh(mesh := geometry.build_mesh(self.cells), REFERENCE)
        return mesh

    def _outputs(
        self, design: Mapping[str, float], solution: Solution, angles: np.ndarray
    ) -> dict[str, Any]:
        grid, reference = self.body.mesh.grid, self._reference.grid
        assert grid is not None and reference is not None
        stress = self.body.stress(solution.displacements, self.body.mesh.cells()).mean(axis=2)
        factors, parts = np.array([np.cos(angles), np.sin(angles)]), stress @ kelvin.VON_MISES.T
        squares = np.einsum("kl,kci,lci->c", factors @ factors.T / len(angles), parts, parts)
        field = np.empty(grid.cells)
        field[*grid.cell_places.T] = np.sqrt(squares.clip(0))
        own, wanted = geometry.interfaces(design), geometry.interfaces(REFERENCE)
        along2, along3 = (
            _weights(grid.lines[k], own[k], reference.lines[k], wanted[k]) for k in (1, 2)
        )
        field = along2 @ field @ along3.T
        peaks = super()._outputs(design, solution, angles)
        return peaks | {"stress": field[*reference.cell_places.T]}


def _weights(
    lines: np.ndarray, interfaces: tuple[float, ...], target: np.ndarray, others: tuple[float, ...]
) -> np.ndarray:
    """Return the matrix that interpolates the cells of one axis at those of the ``target``."""

    def positions(lines: np.ndarray, interfaces: tuple[float, ...]) -> np.ndarray:
        """Each cell's is the number of its stretch, plus how far along that it is."""
        knots = [lines[0], *interfaces, lines[-1]]
        return np.interp((lines[1:] + lines[:-1]) / 2, knots, range(len(knots)))

    known, wanted = positions(lines, interfaces), positions(target, others)
    weights = np.zeros((len(wanted), len(known)))
    for stretch in range(len(interfaces) + 1):
        rows, columns = (np.flatnonzero(x.astype(int) == stretch) for x in (wanted, known))
        for column, unit in zip(columns, np.eye(len(columns)), strict=True):
            weights[rows, column] = np.interp(wanted[rows], known[columns], unit)
    return weights
