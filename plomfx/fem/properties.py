"""A material's property at the quadrature points of a tagged mesh, assigned by region."""

from collections.abc import Callable, Mapping

import numpy as np

from plomfx.fem.coefficients import QuadratureCoefficient, Values
from plomfx.fem.domain import TaggedMesh

#: One value, or a function from (n, 3) points to n values, such as a field's realization.
Material = float | np.ndarray | Callable[[np.ndarray], np.ndarray]


class MaterialProperty(QuadratureCoefficient):
    """A positive number, or a symmetric positive definite matrix, at every quadrature point."""

    outside_model = ("assignments", "_count")

    def __init__(self, mesh: TaggedMesh, shape: tuple[int, ...], name: str) -> None:
        degree = mesh.element.quadrature_degree
        super().__init__(mesh.dolfinx, shape, degree, packed=bool(shape), name=name)
        self.mesh = mesh
        #: On a box mesh, the row of ``values`` at each place in the grid of Gauss points.
        self.grid_rows = None if mesh.grid is None else mesh.grid.locate_gauss_points(self.points())
        #: For each cell, the number of the assignment that gave it its values. The cells with
        #: the same one are of one material.
        self.assignments = np.zeros(len(self.cell_rows), dtype=np.int64)
        self._count = 0

    def assign(self, material: Material | Mapping[str, Material], *regions: str) -> None:
        """Give a material to the named regions, or to the whole mesh if none is named.

        A dict gives each of its regions its own.
        """
        if not isinstance(material, Mapping):
            return self.assign_cells(material, self.mesh.cells(*regions))
        if regions:
            raise ValueError("name the regions in the dict or after one material, and not both")
        for region, own in material.items():
            self.assign(own, region)

    def assign_cells(self, values: Values, cells: np.ndarray | None = None) -> None:
        """Give a material to some of this rank's cells, or to all. All ranks make each call."""
        super().assign_cells(values, cells)
        self._count += 1
        self.assignments[slice(None) if cells is None else cells] = self._count

    def check(self) -> None:
        if not self.mesh.on_all_ranks((self.values[:, 0] > 0).all()):
            raise ValueError("some cells have no valid material; assign one to every region")

    def grid(self) -> tuple[list[np.ndarray], np.ndarray] | None:
        if self.mesh.grid is None or self.grid_rows is None:
            return None
        return self.mesh.grid.gauss_axes(), self.grid_rows
