"""Linear elasticity on a tagged mesh, set up once and solved for many shapes and materials."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from plomfx.fem.domain import TaggedMesh
from plomfx.fem.pieces import check_apart, connected_pieces
from plomfx.fem.quadrature import QuadratureStiffness
from plomfx.fem.solvers.blocks import cells as kernels
from plomfx.fem.solvers.blocks import matrices as blocks
from plomfx.fem.solvers.blocks.sparse_solver import SparseSolver
from plomfx.fem.solvers.gamg_solver import GamgSolver
from plomfx.fem.solvers.grid.grid_solver import GridSolver
from plomfx.fem.supports import check_supports
from plomfx.solver_names import check_solver


@dataclass(frozen=True)
class Solution:
    """The displacements of all load cases, with shape (loads, nodes, 3)."""

    displacements: np.ndarray
    iterations: int
    solver: str


class Elasticity:
    """A body with supports. Between solves, its nodes may move and its ``stiffness`` may change.

    A box mesh gets geometric multigrid, any other algebraic multigrid, and a mesh that several
    ranks share gets PETSc's GAMG.

    Args:
        mesh: The body.
        supports: For each supported boundary, the components that are held: (0, 1, 2) clamps.
            Or whether each component is held, with shape (nodes, 3).
        leaders: For each node, the node that it moves with, as in a periodic cell.
        tolerance: The relative error of the displacements in the energy norm, as the
            preconditioner estimates it.
        max_iterations: The solve fails with ``ConvergenceError`` beyond this.

    Raises:
        ValueError: If the mesh's file describes more of a structure than its cells, such as a tie,
            or if pieces of the mesh touch but are not joined.
    """

    def __init__(
        self,
        mesh: TaggedMesh,
        supports: Mapping[str, Sequence[int]] | np.ndarray,
        *,
        solver: str = "auto",
        leaders: np.ndarray | None = None,
        tolerance: float = 1e-5,
        max_iterations: int = 1000,
    ) -> None:
        check_solver(solver)
        if not 0 < tolerance < 1:
            raise ValueError(f"tolerance must lie between 0 and 1: {tolerance}")
        if omitted := mesh.source.omitted:
            raise ValueError(
                "a solve on this mesh's cells alone would be of another structure than its file "
                f"describes, which has {'; '.join(omitted)}. To do without that, remove it from a "
                "copy of the file"
            )
        pieces = _pieces(mesh, leaders)
        check_apart(mesh.source.points, mesh.source_cell_nodes, pieces)
        for notice in mesh.notices:
            warnings.warn(notice, stacklevel=2)
        self.mesh, self.tolerance, self.max_iterations = mesh, tolerance, max_iterations
        self.stiffness = QuadratureStiffness(mesh)
        #: The (cells, points) volume of each quadrature point, in the mesh's first shape.
        self.volumes = self._volumes()
        #: Whether each displacement component is held, with shape (nodes, 3).
        self.fixed = np.zeros((len(mesh.source_nodes), 3), dtype=bool)
        if isinstance(supports, Mapping):
            for boundary, components in supports.items():
                self.fixed[np.ix_(mesh.boundary_nodes(boundary), components)] = True
        else:
            self.fixed[:] = supports
        self._pattern: tuple[blocks.Blocks, np.ndarray] | None = None
        self._solver: GamgSolver | GridSolver | SparseSolver
        if leaders is not None:
            self._solver = SparseSolver(self.stiffness, leaders)
            return
        check_supports(mesh, self.fixed, pieces)
        if mesh.comm.size > 1 or solver != "auto":
            self._solver = GamgSolver(self.stiffness, solver == "direct")
        elif mesh.grid is not None:
            self._solver = GridSolver(self.stiffness)
        else:
            self._solver = SparseSolver(self.stiffness, np.arange(len(self.fixed), dtype=np.int32))

    def keep_preconditioner(self) -> None:
        """Let later solves reuse what is costly of the present material's preconditioner.

        Call it with the mean material. The results change only within the tolerance.
        """
        self.stiffness.check()
        if isinstance(self._solver, SparseSolver):
            self._solver.keep_coarse_levels(self.fixed)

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
        self.stiffness.check()
        limits = self.tolerance, self.max_iterations
        return Solution(*self._solver.solve(forces, start, self.fixed, *limits), self._solver.name)

    def stiffness_matrix(self) -> sparse.bsr_array:
        """Return K of the present material and without supports, on this rank's cells."""
        if self._pattern is None:
            self._pattern = blocks.pattern(self.mesh.cell_nodes, len(self.fixed))
        matrix, places = self._pattern
        kernels.assemble(kernels.Cells.of(self.stiffness), places, matrix.values)
        return matrix.to_scipy().copy()

    def stress(self, displacements: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return the Kelvin stress C ε(u), with shape (loads, cells, points, 6).

        It takes the material and the shape that the body has now, so ask for it before you
        assign the next realization.
        """
        displacements, cells = np.asarray(displacements, float), np.asarray(cells, np.int32)
        if displacements.shape[1:] != self.fixed.shape:
            raise ValueError(
                f"displacements must be (loads, {len(self.fixed)}, 3), not {displacements.shape}"
            )
        return kernels.stress(kernels.Cells.of(self.stiffness), displacements, cells)

    def nodal_stress(self, displacements: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return the (loads, nodes, 6) stress, extrapolated and averaged over the ``cells``.

        It is zero at the nodes that they do not touch.
        """
        mesh, nodes = self.mesh, self.mesh.cell_nodes[cells]
        sums = np.zeros((len(self.fixed), len(displacements), 6))
        extrapolated = mesh.element.extrapolation @ self.stress(displacements, cells)
        np.add.at(sums, nodes, extrapolated.transpose(1, 2, 0, 3))
        counts = mesh.sum_over_ranks(np.bincount(nodes.ravel(), minlength=len(sums)) * 1.0)
        return mesh.sum_over_ranks(sums).transpose(1, 0, 2) / counts.clip(1)[:, None]

    def _volumes(self) -> np.ndarray:
        signed = kernels.signed_volumes(kernels.Cells.of(self.stiffness))
        folded = ~((signed > 0).all(axis=1) | (signed < 0).all(axis=1))
        labels = self.mesh.source.cell_labels[self.mesh.source_cells[folded]].tolist()
        if labels := self.mesh.comm.allreduce(labels):
            raise ValueError(
                f"{len(labels):,} cells are flat or turned inside out, such as number {min(labels)}"
            )
        return np.abs(signed)


def _pieces(mesh: TaggedMesh, leaders: np.ndarray | None) -> np.ndarray:
    """Return the piece of each of the source's cells. A node is joined to its leader."""
    if mesh.grid is not None:
        return np.zeros(len(mesh.source_corners), dtype=int)
    same = np.arange(len(mesh.source.points))
    if leaders is not None:
        same[mesh.source_nodes] = mesh.source_nodes[leaders]
    return connected_pieces(same[mesh.source_corners])
