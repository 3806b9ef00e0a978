"""The stiffness at the quadrature points, as a DOLFINx function, and the forms that use it."""

from collections.abc import Callable
from typing import Any

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem

from plomfx.fem.domain import TaggedMesh
from plomfx.fields import MatrixRealization, kelvin

#: A (6, 6) Kelvin matrix, or a function from (n, 3) points to (n, 6, 6) matrices.
Material = np.ndarray | Callable[[np.ndarray], np.ndarray]


class QuadratureStiffness:
    """The packed Kelvin stiffness at every quadrature point of a mesh."""

    def __init__(self, mesh: TaggedMesh) -> None:
        self.mesh = mesh
        self.degree = mesh.element.quadrature_degree
        element = basix.ufl.quadrature_element(
            mesh.mesh.basix_cell(), value_shape=(kelvin.PACKED_SIZE,), degree=self.degree
        )
        space = fem.functionspace(mesh.mesh, element)
        self.function = fem.Function(space, name="stiffness")
        #: A view of the function's values, with shape (points, 21).
        self.values = self.function.x.array.reshape(-1, kelvin.PACKED_SIZE)
        #: The rows of ``values`` that belong to each cell, with shape (cells, points in a cell).
        self.cell_rows = space.dofmap.list
        #: On a box mesh, the row of ``values`` at each place in the grid of Gauss points.
        self.grid_rows = None if mesh.grid is None else mesh.grid.locate_gauss_points(self.points())

    def points(self) -> np.ndarray:
        """Return the (points, 3) coordinates of the rows of ``values``."""
        mesh, points = self.mesh, np.empty((len(self.values), 3))
        shapes = mesh.element.shapes(mesh.element.points)
        points[self.cell_rows] = shapes @ mesh.nodes()[mesh.cell_nodes]
        return points

    def assign(self, material: Material, *regions: str) -> None:
        """Give a material to the named regions, or to the whole mesh if none is named."""
        self.assign_cells(material, self.mesh.cells(*regions))

    def assign_cells(self, material: Any, cells: np.ndarray) -> None:
        rows = self.cell_rows[cells].ravel()
        if isinstance(material, MatrixRealization) and material.field.size != 6:
            raise ValueError("a stiffness field must be 6 × 6")
        if isinstance(material, MatrixRealization) and material.suits_grids and self.mesh.grid:
            wanted = np.full(len(self.values), -1)
            wanted[rows] = rows
            material.fill_grid(self.mesh.grid.gauss_axes(), self.values, wanted[self.grid_rows])
        elif isinstance(material, MatrixRealization):
            material.fill(self.points()[rows], self.values, rows)
        elif callable(material):
            self.values[rows] = kelvin.pack(material(self.points()[rows]))
        elif np.shape(material) == (6, 6):
            self.values[rows] = kelvin.pack(np.asarray(material))
        else:
            raise ValueError(f"a material is a 6 × 6 Kelvin matrix, not {np.shape(material)}")

    def check(self) -> None:
        if not (self.values[:, 0] > 0).all():
            raise ValueError("some cells have no valid material; assign one to every region")

    def stress(self, displacement: Any) -> Any:
        """Return the UFL Kelvin stress C ε(u)."""
        entries = [[self.function[int(place)] for place in row] for row in kelvin.PACKED_INDEX]
        return ufl.as_matrix(entries) * strain(displacement)

    def bilinear_form(self) -> ufl.Form:
        """Return the reference form ∫ ε(v) · C ε(u) dx."""
        trial, test = ufl.TrialFunction(self.mesh.space), ufl.TestFunction(self.mesh.space)
        return ufl.inner(self.stress(trial), strain(test)) * ufl.dx(degree=self.degree)


def strain(displacement: Any) -> Any:
    """Return the UFL Kelvin strain of a displacement."""
    tensor = ufl.sym(ufl.grad(displacement))
    terms = zip(kelvin.WEIGHTS, kelvin.FIRST, kelvin.SECOND, strict=True)
    return ufl.as_vector([float(w) * tensor[int(i), int(j)] for w, i, j in terms])
