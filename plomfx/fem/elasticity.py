"""Linear elasticity on a tagged mesh, set up once and solved for many shapes and materials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import ufl
from dolfinx import fem, plot
from numpy.typing import ArrayLike

from plomfx.fem.gamg_solver import GamgSolver, rigid_body_modes
from plomfx.fem.grid_solver import GridSolver
from plomfx.fem.meshes import TaggedMesh
from plomfx.fem.quadrature import QuadratureStiffness


@dataclass(frozen=True)
class Solution:
    """The displacements of all load cases, with shape (loads, nodes, 3)."""

    displacements: np.ndarray
    iterations: int


class Elasticity:
    """A body with supports. Between solves, its nodes may move and its ``stiffness`` may change.

    A box mesh gets geometric multigrid, and any other mesh gets PETSc's GAMG.

    Args:
        mesh: The body.
        supports: For each supported boundary, the components that are held: (0, 1, 2) clamps.
        tolerance: The relative error of the displacements in the energy norm, as the
            preconditioner estimates it.
        max_iterations: The solve fails with ``ConvergenceError`` beyond this.
    """

    def __init__(
        self,
        mesh: TaggedMesh,
        supports: Mapping[str, Sequence[int]],
        *,
        tolerance: float = 1e-5,
        max_iterations: int = 1000,
    ) -> None:
        if not 0 < tolerance < 1:
            raise ValueError(f"tolerance must lie between 0 and 1: {tolerance}")
        self.mesh, self.tolerance, self.max_iterations = mesh, tolerance, max_iterations
        self.space = fem.functionspace(mesh.mesh, ("Lagrange", 1, (3,)))
        self.stiffness = QuadratureStiffness(mesh)
        #: Whether each displacement component is held, with shape (nodes, 3).
        self.fixed = np.zeros((self.space.dofmap.index_map.size_local, 3), dtype=bool)
        for boundary, components in supports.items():
            nodes = fem.locate_dofs_topological(self.space, 2, mesh.facets(boundary))
            self.fixed[np.ix_(nodes, components)] = True
        held_modes = rigid_body_modes(self.nodes())[:, self.fixed]
        if not self.fixed.any() or np.linalg.matrix_rank(held_modes, rtol=1e-9) < 6:
            raise ValueError("the supports leave the body free to move or to turn")
        solver = GamgSolver if mesh.grid is None else GridSolver
        self._solver = solver(self.stiffness, self.space)
        self._area_forms: dict[str, fem.Form] = {}

    def nodes(self) -> np.ndarray:
        """Return the (nodes, 3) coordinates, in the order of forces and displacements."""
        geometry = self.mesh.mesh.geometry
        if geometry.dofmaps[0].shape != self.space.dofmap.list.shape:
            return self.space.tabulate_dof_coordinates()
        nodes = np.empty_like(geometry.x)
        nodes[self.space.dofmap.list] = geometry.x[geometry.dofmaps[0]]
        return nodes

    def vtk_arrays(self) -> tuple[np.ndarray, ...]:
        """Return VTK's cells, cell types and points, with the points in the order of ``nodes``."""
        return plot.vtk_mesh(self.space)

    def traction_forces(self, boundary: str, tractions: ArrayLike) -> np.ndarray:
        """Return the (loads, nodes, 3) nodal forces of (loads, 3) uniform tractions."""
        if boundary not in self._area_forms:
            self.mesh.facets(boundary)
            surface = ufl.ds(self.mesh.boundaries[boundary], subdomain_data=self.mesh.facet_tags)
            self._area_forms[boundary] = fem.form(ufl.TestFunction(self.space)[0] * surface)
        areas = fem.assemble_vector(self._area_forms[boundary]).array[::3]
        return areas[:, None] * np.reshape(tractions, (-1, 1, 3))

    def solve(self, forces: ArrayLike, prescribed: ArrayLike = 0.0) -> Solution:
        """Solve all load cases together.

        Args:
            forces: Nodal forces, with shape (loads, nodes, 3).
            prescribed: The displacements of the held components, broadcast to that shape.

        Raises:
            ConvergenceError: If any load case does not converge.
        """
        forces = np.asarray(forces, dtype=float)
        if forces.shape[1:] != self.fixed.shape:
            raise ValueError(f"forces must be (loads, {len(self.fixed)}, 3), not {forces.shape}")
        start = np.where(self.fixed, np.broadcast_to(prescribed, forces.shape), 0.0)
        if not (np.isfinite(forces).all() and np.isfinite(start).all()):
            raise ValueError("forces and prescribed displacements must be finite")
        if not (self.stiffness.values[:, 0] > 0).all():
            raise ValueError("some cells have no valid material; assign one to every region")
        limits = self.tolerance, self.max_iterations
        return Solution(*self._solver.solve(forces, start, self.fixed, *limits))

    def stress(self, solution: Solution, cells: np.ndarray) -> np.ndarray:
        """Return the Kelvin stress of the latest solve, with shape (loads, cells, points, 6)."""
        return self._solver.stress(solution.displacements, np.asarray(cells, dtype=np.int32))
