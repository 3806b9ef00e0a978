"""Coefficients of a UFL form, by their values at the quadrature points of a DOLFINx mesh."""

import math
from collections.abc import Callable
from typing import Any

import basix.ufl
import dolfinx
import numpy as np
import ufl
from numpy.typing import ArrayLike

from plomfx.fields import MatrixRealization, kelvin

#: A constant, or a function from (n, 3) points to n values, such as a field's realization.
Values = ArrayLike | Callable[[np.ndarray], ArrayLike]


class QuadratureCoefficient:
    """A number, vector or matrix at every quadrature point of a mesh, ghost cells included.

    Args:
        shape: The shape of one value.
        degree: The degree of the polynomials that the rule integrates exactly.
        packed: Store only the upper triangle of a symmetric matrix, row by row.
    """

    def __init__(
        self,
        mesh: dolfinx.mesh.Mesh,
        shape: tuple[int, ...] = (),
        degree: int = 2,
        *,
        packed: bool = False,
        name: str = "coefficient",
    ) -> None:
        self.dolfinx_mesh, self.shape, self.degree, self.packed = mesh, shape, degree, packed
        stored = (shape[0] * (shape[0] + 1) // 2,) if packed else shape
        element = basix.ufl.quadrature_element(mesh.basix_cell(), stored, degree=degree)
        space = dolfinx.fem.functionspace(mesh, element)
        #: The DOLFINx function that holds the values as they are stored.
        self.function = dolfinx.fem.Function(space, name=name)
        #: The measure that integrates with this rule.
        self.dx = ufl.Measure("dx", mesh, metadata={"quadrature_degree": degree})
        #: A writable view of the function's values, with shape (points, stored components).
        self.values = self.function.x.array.reshape(-1, math.prod(stored))
        #: The rows of ``values`` that belong to each cell, with shape (cells, points in a cell).
        self.cell_rows = space.dofmap.list
        #: The rule's points in the reference cell, and their weights.
        self.reference_points, self.weights = element.custom_quadrature()
        geometry = mesh.ufl_domain().ufl_coordinate_element().basix_element
        self._shapes = geometry.tabulate(0, self.reference_points)[0, :, :, 0]

    @property
    def tensor(self) -> Any:
        """The coefficient in UFL with its whole ``shape``, also where it is packed."""
        if not self.packed:
            return self.function
        places = kelvin.unpack(np.arange(self.values.shape[1])).tolist()
        return ufl.as_matrix([[self.function[place] for place in row] for row in places])

    def points(self) -> np.ndarray:
        """Return the (points, 3) coordinates of the rows of ``values``, as the mesh now lies."""
        geometry, points = self.dolfinx_mesh.geometry, np.empty((len(self.values), 3))
        points[self.cell_rows] = self._shapes @ geometry.x.take(geometry.dofmaps[0], axis=0)
        return points

    def grid(self) -> tuple[list[np.ndarray], np.ndarray] | None:
        """Return the axes of a tensor grid that holds the points, and the row at each place."""
        return None

    def assign_cells(self, values: Values, cells: ArrayLike | slice = slice(None)) -> None:
        """Set the coefficient in some of this rank's cells, or in all."""
        rows = self.cell_rows[cells].ravel()
        if isinstance(values, MatrixRealization) and self.packed:
            self._check_shape((values.field.size,) * 2, self.shape)
            if values.suits_grids and (grid := self.grid()):
                wanted = np.full(len(self.values), -1)
                wanted[rows] = rows
                values.fill_grid(grid[0], self.values, wanted[grid[1]])
            else:
                values.fill(self.points()[rows], self.values, rows)
            return
        array = np.asarray(values(self.points()[rows]) if callable(values) else values)
        self._check_shape(array.shape, (len(rows), *self.shape) if callable(values) else self.shape)
        array = kelvin.pack(array) if self.packed else array
        self.values[rows] = array.reshape(-1, self.values.shape[1])

    def _check_shape(self, given: tuple[int, ...], wanted: tuple[int, ...]) -> None:
        if given != wanted:
            raise ValueError(f"the {self.function.name} must have shape {wanted}, not {given}")
