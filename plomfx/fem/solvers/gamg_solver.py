"""The solver for a mesh that ranks share: DOLFINx assembly, and PETSc's CG with GAMG."""

import numpy as np
from dolfinx import fem
from dolfinx.fem import petsc
from petsc4py import PETSc

from plomfx.fem.errors import ConvergenceError
from plomfx.fem.quadrature import QuadratureStiffness
from plomfx.fem.supports import rigid_body_modes


class GamgSolver:
    """Keeps the compiled form and the sparsity pattern. All loads share one preconditioner."""

    def __init__(self, stiffness: QuadratureStiffness, is_direct: bool) -> None:
        self.name = "direct" if is_direct else "gamg"
        self.mesh = stiffness.mesh
        self.owned = self.mesh.space.dofmap.index_map.size_local
        self.form = fem.form(stiffness.bilinear_form())
        self.matrix = petsc.create_matrix(self.form)
        self.matrix.setOption(PETSc.Mat.Option.KEEP_NONZERO_PATTERN, True)

    def solve(
        self,
        forces: np.ndarray,
        start: np.ndarray,
        fixed: np.ndarray,
        tolerance: float,
        max_iterations: int,
    ) -> tuple[np.ndarray, int]:
        """Return the (loads, nodes, 3) displacements and the most iterations of any load."""
        self.matrix.zeroEntries()
        petsc.assemble_matrix(self.matrix, self.form)
        self.matrix.assemble()
        residuals = [
            ~fixed * (self.mesh.sum_over_ranks(force) - self._product(vector))
            for force, vector in zip(forces, start, strict=True)
        ]
        scale = self.matrix.getDiagonal().sum() / self.matrix.size[0]
        rows = self.matrix.getOwnershipRange()[0] + np.flatnonzero(fixed[: self.owned])
        self.matrix.zeroRowsColumns(rows.astype(PETSc.IntType), scale)
        solver = self._make_solver(tolerance, max_iterations)
        solution, iterations = start.copy(), 0
        try:
            for residual, displacement in zip(residuals, solution, strict=True):
                change = np.zeros_like(residual)
                solver.solve(self._vector(residual), self._vector(change))
                if solver.getConvergedReason() <= 0:
                    raise ConvergenceError(
                        f"the solver did not reach its tolerance in {solver.getIterationNumber()} "
                        f"iterations (PETSc reason {solver.getConvergedReason()})"
                    )
                displacement += ~fixed * self.mesh.sum_over_ranks(change)
                iterations = max(iterations, solver.getIterationNumber())
        finally:
            solver.destroy()
        return solution, iterations

    def _make_solver(self, tolerance: float, max_iterations: int) -> PETSc.KSP:
        modes = rigid_body_modes(self.mesh.nodes()[: self.owned], self.mesh.source.points)
        modes, comm = modes.reshape(6, -1), self.matrix.comm
        factor = np.linalg.cholesky(self.mesh.comm.allreduce(modes @ modes.T))
        basis = np.linalg.solve(factor, modes).reshape(6, -1, 3).copy()
        vectors = [self._vector(mode).copy() for mode in basis]
        self.matrix.setNearNullSpace(PETSc.NullSpace().create(vectors=vectors, comm=comm))
        self.matrix.setOption(PETSc.Mat.Option.SPD, True)
        solver = PETSc.KSP().create(comm)
        solver.setOperators(self.matrix)
        solver.setType("cg")
        solver.getPC().setType("gamg")
        if self.name == "direct":
            solver.getPC().setType("cholesky")
            solver.getPC().setFactorSolverType("mumps" if comm.size > 1 else "cholmod")
        solver.setNormType(PETSc.KSP.NormType.NATURAL)
        solver.setTolerances(rtol=tolerance, max_it=max_iterations)
        return solver

    def _product(self, displacement: np.ndarray) -> np.ndarray:
        product = np.zeros_like(displacement)
        self.matrix.mult(self._vector(displacement), self._vector(product))
        return product

    def _vector(self, array: np.ndarray) -> PETSc.Vec:
        """View this rank's own nodes of a (nodes, 3) array."""
        own = array[: self.owned].reshape(-1)
        return PETSc.Vec().createWithArray(own, bsize=3, comm=self.matrix.comm)
