"""The solver for any mesh: DOLFINx assembly, and PETSc's conjugate gradients with GAMG."""

import numpy as np
from dolfinx import fem
from dolfinx.fem import petsc
from petsc4py import PETSc

from plomfx.fem.errors import ConvergenceError
from plomfx.fem.quadrature import QuadratureStiffness, strain
from plomfx.fields import kelvin


def rigid_body_modes(points: np.ndarray) -> np.ndarray:
    """Return the three translations and three rotations of (n, 3) points, as (6, n, 3)."""
    arms = (points - points.mean(axis=0)) / np.ptp(points, axis=0).max()
    translations = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
    return np.array(translations + [np.cross(axis, arms) for axis in np.eye(3)])


class GamgSolver:
    """Keeps the compiled form and the sparsity pattern. All loads share one preconditioner."""

    def __init__(self, stiffness: QuadratureStiffness, space: fem.FunctionSpace) -> None:
        self.stiffness, self.space = stiffness, space
        self.form = fem.form(stiffness.bilinear_form(space))
        self.matrix = petsc.create_matrix(self.form)
        self.matrix.setOption(PETSc.Mat.Option.KEEP_NONZERO_PATTERN, True)
        self.displacement = fem.Function(space)
        self.strain = fem.Expression(
            strain(self.displacement), stiffness.reference_points, space.mesh.comm
        )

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
        solution = start.copy()
        residuals = np.array([self._product(vector) for vector in start])
        residuals = np.where(fixed, 0, forces - residuals)
        scale = self.matrix.getDiagonal().array.mean()
        self.matrix.zeroRowsColumns(np.flatnonzero(fixed).astype(PETSc.IntType), scale)
        solver = self._make_solver(tolerance, max_iterations)
        iterations = 0
        try:
            for residual, displacement in zip(residuals, solution, strict=True):
                change = np.zeros_like(residual)
                solver.solve(self._vector(residual), self._vector(change))
                if solver.getConvergedReason() <= 0:
                    raise ConvergenceError(
                        f"the solver did not reach its tolerance in {solver.getIterationNumber()} "
                        f"iterations (PETSc reason {solver.getConvergedReason()})"
                    )
                displacement += np.where(fixed, 0, change)
                iterations = max(iterations, solver.getIterationNumber())
        finally:
            solver.destroy()
        return solution, iterations

    def stress(self, displacements: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return the (loads, cells, points, 6) Kelvin stress."""
        stiffness = kelvin.unpack(self.stiffness.values[self.stiffness.cell_rows[cells]])
        stresses = []
        for displacement in displacements:
            self.displacement.x.array[:] = displacement.ravel()
            strains = self.strain.eval(self.space.mesh, cells)
            stresses.append(np.einsum("cpij,cpj->cpi", stiffness, strains))
        return np.array(stresses)

    def _make_solver(self, tolerance: float, max_iterations: int) -> PETSc.KSP:
        modes = rigid_body_modes(self.space.tabulate_dof_coordinates())
        basis = np.linalg.qr(modes.reshape(6, -1).T)[0].T.copy()
        vectors = [self._vector(mode).copy() for mode in basis]
        comm = self.matrix.comm
        self.matrix.setNearNullSpace(PETSc.NullSpace().create(vectors=vectors, comm=comm))
        self.matrix.setOption(PETSc.Mat.Option.SPD, True)
        solver = PETSc.KSP().create(comm)
        solver.setOperators(self.matrix)
        solver.setType("cg")
        solver.getPC().setType("gamg")
        solver.setNormType(PETSc.KSP.NormType.NATURAL)
        solver.setTolerances(rtol=tolerance, max_it=max_iterations)
        return solver

    def _product(self, displacement: np.ndarray) -> np.ndarray:
        product = np.zeros_like(displacement)
        self.matrix.mult(self._vector(displacement), self._vector(product))
        return product

    def _vector(self, array: np.ndarray) -> PETSc.Vec:
        return PETSc.Vec().createWithArray(array.reshape(-1), bsize=3, comm=self.matrix.comm)
