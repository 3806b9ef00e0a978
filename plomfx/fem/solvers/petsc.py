"""The solvers for any form, on one rank or many: DOLFINx assembles, and PETSc inverts."""

from functools import cached_property
from typing import Any

import numpy as np
from dolfinx import fem
from dolfinx.fem import petsc
from petsc4py import PETSc
from scipy import sparse

from plomfx.fem.errors import INDEFINITE, ConvergenceError
from plomfx.fem.solvers import work
from plomfx.fem.solvers.krylov import Convergence, conjugate_gradients
from plomfx.fem.solvers.protocol import Attempt, Limits, Operator, Work
from plomfx.fem.supports.frames import Frames, in_own_axes

#: A sound factor needs far fewer iterations than this.
_MOST_REFINEMENTS = 200
#: Where rounding stops a factorization, the diagonal is raised by these fractions in turn.
_SHIFTS = (0, 1e-15, 1e-14, 1e-12)
#: CHOLMOD's other method passes over negative pivots. Its warning about them is ours to give.
_CHOLMOD = {"factor": "supernodal", "print": 0}


class Matrix:
    """An operator's PETSc matrix.

    Its vectors hold the unknowns of the leaders that a rank owns, along each node's own axes.
    """

    def __init__(self, operator: Operator) -> None:
        self.operator, self.mesh = operator, operator.mesh
        self._owned = operator.space.dofmap.index_map.size_local
        self._full = self.petsc = petsc.create_matrix(operator.compiled)
        self._spread: PETSc.Mat | None = None
        #: The node of each row of a vector.
        self.nodes = np.arange(self._owned)
        if operator.leaders is not None:
            own = self.mesh.source_nodes[: self._owned]
            self.nodes = np.flatnonzero(operator.leaders[own] == own)
            self._spread = self._spreading_matrix(operator.leaders[own])
        elif operator.frames is not None:
            self._spread = self._turning_matrix(operator.frames)

    def assemble(self, fixed: np.ndarray) -> None:
        """Integrate the form. A held unknown keeps only a typical diagonal entry."""
        self._full.zeroEntries()
        is_turned = self.operator.frames is not None
        conditions = [] if is_turned else self._conditions(fixed)
        petsc.assemble_matrix(self._full, self.operator.compiled, conditions, diag=0.0)
        self._full.assemble()
        if self._spread is not None:
            self.petsc = self._full.ptap(
                self._spread, None if self.petsc is self._full else self.petsc
            )
        self.free = ~fixed[self.nodes]
        if is_turned:
            rows = self.petsc.getOwnershipRange()[0] + np.flatnonzero(~self.free)
            self.petsc.zeroRowsColumns(rows.astype(PETSc.IntType), 0.0)
        diagonal = self.petsc.getDiagonal()
        diagonal.array[~self.free.ravel()] = diagonal.sum() / diagonal.size or 1.0
        self.petsc.setDiagonal(diagonal)
        self.petsc.setOption(PETSc.Mat.Option.SPD, True)

    def restrict(self, forces: np.ndarray) -> np.ndarray:
        """Return the vectors of (loads, nodes, components) forces on the free unknowns."""
        owned = np.array([self.mesh.sum_over_ranks(force)[: self._owned] for force in forces])
        if self._spread is not None:
            owned = self.apply(self._spread.multTranspose, owned, len(self.nodes))
        return owned * self.free

    def expand(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (loads, nodes, components) unknowns of some vectors."""
        if self._spread is not None:
            vectors = self.apply(self._spread.mult, vectors, self._owned)
        ghosts = len(self.mesh.source_nodes) - self._owned
        return np.array(
            [self.mesh.sum_over_ranks(np.pad(x, [(0, ghosts), (0, 0)])) for x in vectors]
        )

    def apply(self, method: Any, vectors: np.ndarray, rows: int | None = None) -> np.ndarray:
        """Call one of PETSc's ``method(x, y)`` for each load, and return the y."""
        results = np.zeros(
            (len(vectors), len(self.nodes) if rows is None else rows, vectors.shape[2])
        )
        for vector, result in zip(vectors, results, strict=True):
            method(self.view(vector), self.view(result))
        return results

    def view(self, vector: np.ndarray) -> PETSc.Vec:
        return PETSc.Vec().createWithArray(
            vector.reshape(-1), bsize=self.operator.components, comm=self._full.comm
        )

    def _conditions(self, fixed: np.ndarray) -> list[fem.DirichletBC]:
        space, size = self.operator.space, self.operator.components
        parts = [space.sub(i) for i in range(size)] if space.num_sub_spaces else [space]
        return [
            fem.dirichletbc(0.0, (size * np.flatnonzero(held) + i).astype(np.int32), part)
            for i, (held, part) in enumerate(zip(fixed.T, parts, strict=True))
        ]

    def _spreading_matrix(self, leaders: np.ndarray) -> PETSc.Mat:
        """Return the matrix that copies each leader's unknowns to all nodes that follow it."""
        comm, size = self.mesh.comm, self.operator.components
        in_order = np.concatenate(comm.allgather(self.mesh.source_nodes[self.nodes]))
        columns = np.zeros(len(self.mesh.source.points), dtype=PETSc.IntType)
        columns[in_order] = np.arange(len(in_order))
        entries = np.ones(self._owned), (np.arange(self._owned), columns[leaders])
        of_nodes = sparse.csr_array(entries, (self._owned, len(in_order)))
        return self._from_rows(sparse.kron(of_nodes, sparse.eye_array(size), "csr"))

    def _turning_matrix(self, frames: Frames) -> PETSc.Mat:
        """Return the matrix that takes each node's unknowns from its own axes to the mesh's."""
        numbers, size = self.operator.space.dofmap.index_map, self.operator.components
        axes = frames.of_all(len(self.mesh.source_nodes))[: self._owned]
        content = axes.mT, np.arange(*numbers.local_range), np.arange(self._owned + 1)
        rows = sparse.bsr_array(content, (size * self._owned, size * numbers.size_global)).tocsr()
        rows.eliminate_zeros()
        return self._from_rows(rows)

    def _from_rows(self, rows: sparse.csr_array) -> PETSc.Mat:
        size = self.operator.components
        sizes = (size * self._owned, None), (size * len(self.nodes), None)
        content = rows.indptr.astype(PETSc.IntType), rows.indices.astype(PETSc.IntType), rows.data
        return PETSc.Mat().createAIJ(sizes, size, csr=content, comm=self._full.comm)


class PetscSolver:
    """Conjugate gradients, with the preconditioner that a subclass makes of the matrix."""

    #: Whether ``subtract_product`` integrates the form, and does not use the matrix.
    iterates_on_form = False

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.preconditioner: PETSc.PC | None = None

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix(self.operator)

    def keep_preconditioner(self, fixed: np.ndarray) -> None:
        pass

    def set_up(self) -> None:
        raise NotImplementedError

    def solve(
        self, forces: np.ndarray, start: np.ndarray, fixed: np.ndarray, limits: Limits
    ) -> Attempt:
        mesh, matrix = self.operator.mesh, self.matrix
        if not limits.is_repeat:
            matrix.assemble(fixed)
            self.set_up()
        is_at_rest = mesh.on_all_ranks(not start.any())
        held = np.zeros_like(start) if is_at_rest else self.operator.product(start)
        residual = matrix.restrict(forces - held)
        change, direction = np.zeros_like(residual), self.precondition(residual)
        convergence = Convergence(limits, self.dots(residual, direction), self.dots(start, held))
        while True:
            conjugate_gradients(self, change, residual, direction, convergence)
            values = start + matrix.expand(change)
            if self.iterates_on_form:
                break
            # The matrix's rounding gives some energy to the fields that should have none.
            residual = matrix.restrict(forces - self.operator.product(values))
            direction = self.precondition(residual)
            if convergence.is_reached(energy := self.dots(residual, direction)):
                break
            convergence.restart(energy)
        return Attempt(values, convergence.iterations, convergence.has_cancelled)

    def error_energies(self, residuals: np.ndarray) -> np.ndarray:
        residuals = self.matrix.restrict(residuals)
        return self.dots(residuals, self.precondition(residuals))

    def precondition(self, residual: np.ndarray) -> np.ndarray:
        assert self.preconditioner is not None
        return self.matrix.apply(self.preconditioner.apply, residual) * self.matrix.free

    def dots(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.operator.mesh.comm.allreduce(np.einsum("lni,lni->l", x, y))

    def subtract_product(self, x: np.ndarray, y: np.ndarray) -> None:
        y -= self.matrix.apply(self.matrix.petsc.mult, x)

    def step(self, lengths: np.ndarray, *vectors: np.ndarray) -> None:
        for change, total in zip(vectors[:2], vectors[2:], strict=True):
            total += lengths[:, None, None] * change

    def turn(self, ratios: np.ndarray, direction: np.ndarray, smoothed: np.ndarray) -> None:
        direction *= ratios[:, None, None]
        direction += smoothed

    def _new_preconditioner(self, kind: str) -> PETSc.PC:
        if self.preconditioner is not None:
            self.preconditioner.destroy()
        self.preconditioner = new = PETSc.PC().create(self.matrix.petsc.comm)
        new.setOptionsPrefix("plomfx_")
        new.setOperators(self.matrix.petsc)
        new.setType(kind)
        return new


class GamgSolver(PetscSolver):
    """PETSc's smoothed aggregation, built anew for each solve and shared by its loads."""

    name, title = "gamg", "PETSc's GAMG solver, with no accelerator"

    def work(self, loads: int) -> Work:
        entries, unknowns = work.matrix_entries(self.operator), work.unknowns(self.operator)
        setup = work.assembly(self.operator) + 100 * entries + 7000 * unknowns
        setup += loads * work.action(self.operator)
        return Work(setup, loads * (1e5 + 3 * entries + 100 * unknowns), 20)

    def set_up(self) -> None:
        matrix, mesh = self.matrix, self.operator.mesh
        PETSc.garbage_cleanup(matrix.petsc.comm)
        body = mesh.source.points[:, : mesh.dimension]
        modes = self.operator.modes(mesh.nodes(), body)
        modes = in_own_axes(modes, self.operator.frames)[:, matrix.nodes].copy()
        factor = np.linalg.cholesky(mesh.comm.allreduce(np.einsum("kni,lni->kl", modes, modes)))
        basis = [matrix.view(mode).copy() for mode in np.tensordot(np.linalg.inv(factor), modes, 1)]
        matrix.petsc.setNearNullSpace(
            PETSc.NullSpace().create(vectors=basis, comm=matrix.petsc.comm)
        )
        try:
            self._new_preconditioner("gamg").setUp()
        except PETSc.Error as error:
            raise ConvergenceError(INDEFINITE) from error


class DirectSolver(PetscSolver):
    """Cholesky's factorization: CHOLMOD on one rank, and MUMPS on many.

    The ordering and the symbolic factor are kept. The iterations, on the form itself, remove what
    rounding has done to the matrix and its factor. One is enough for all but the thinnest bodies.
    """

    name, title = "direct", "PETSc's direct solver, with no accelerator"
    iterates_on_form = True

    @cached_property
    def factor(self) -> work.Factor:
        return work.estimate_factor(self.operator)

    def work(self, loads: int) -> Work:
        setup = work.assembly(self.operator) + 0.03 * self.factor.flops + 9 * self.factor.entries
        return Work(setup, loads * (3 * self.factor.entries + work.action(self.operator)), 1)

    def solve(
        self, forces: np.ndarray, start: np.ndarray, fixed: np.ndarray, limits: Limits
    ) -> Attempt:
        try:
            limits = Limits(limits.tolerance, _MOST_REFINEMENTS, is_repeat=limits.is_repeat)
            return super().solve(forces, start, fixed, limits)
        except ConvergenceError:
            raise ConvergenceError(INDEFINITE) from None

    def set_up(self) -> None:
        diagonal = self.matrix.petsc.getDiagonal()
        for shift in _SHIFTS:
            self.matrix.petsc.setDiagonal(diagonal * (1 + shift))
            if self._factorize():
                return
        raise ConvergenceError(INDEFINITE)

    def subtract_product(self, x: np.ndarray, y: np.ndarray) -> None:
        y -= self.matrix.restrict(self.operator.product(self.matrix.expand(x)))

    def _factorize(self) -> bool:
        """Return whether the matrix was positive definite."""
        # CHOLMOD counts the factor's entries in 32 bits.
        is_mumps = self.operator.mesh.comm.size > 1 or self.factor.entries > 1e9
        if (factor := self.preconditioner) is None:
            factor = self._new_preconditioner("cholesky")
            factor.setFactorSolverType("mumps" if is_mumps else "cholmod")
        options = PETSc.Options("plomfx_mat_cholmod_")
        for name, value in _CHOLMOD.items():
            options[name] = value
        try:
            factor.setUp()
            is_sound = not factor.getFailedReason()
        except PETSc.Error:
            is_sound = False
        finally:
            for name in _CHOLMOD:
                del options[name]
        if is_sound and not (is_mumps and factor.getFactorMatrix().getMumpsInfog(12)):
            return True
        factor.destroy()
        self.preconditioner = None
        return False
