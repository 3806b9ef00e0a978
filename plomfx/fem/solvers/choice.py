"""The choice among the solvers, the turn to the direct one, and the check of a solution."""

import contextlib
import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from mpi4py import MPI

from plomfx.checks import Check, is_check_wanted, record_check
from plomfx.fem.errors import ILL_CONDITIONED, ConvergenceError
from plomfx.fem.solvers import work
from plomfx.fem.solvers.krylov import quotients
from plomfx.fem.solvers.petsc import DirectSolver, GamgSolver
from plomfx.fem.solvers.protocol import Limits, Operator, Solver, Work
from plomfx.fem.supports.frames import components
from plomfx.machine import total_memory
from plomfx.solver_names import check_solver

#: Iterations may spend this share of the direct solver's work before their pace is judged, and
#: the second while they are fewer than usual.
_TRIAL, _LONG_TRIAL = 0.2, 0.35
#: Beyond this difficulty the prediction may be far out, so the set-up must fit within the trial.
_DOUBTFUL = 2
#: A residual passes up to ten times the tolerance, or up to this, which single precision allows.
_LEAST_LIMIT = 1e-5
#: The share of the machine's memory that a direct solve may take.
_MEMORY_SHARE = 0.75


class Solved(NamedTuple):
    values: np.ndarray
    iterations: int
    solver: str
    residual: float | None


class LinearSolver:
    """Solves an operator as one of ``SOLVERS`` asks. Each solve decides anew, by counts of work.

    Args:
        accelerator: A faster solver of the same form, which "auto" takes in place of GAMG.
        difficulty: Tells how many times its usual iterations a solver will now need.
    """

    def __init__(
        self,
        operator: Operator,
        choice: str,
        *,
        accelerator: Solver | None = None,
        difficulty: Callable[[Solver], float] = lambda _: 1.0,
    ) -> None:
        check_solver(choice)
        self.operator, self.choice, self.difficulty = operator, choice, difficulty
        self.gamg, self.direct = GamgSolver(operator), DirectSolver(operator)
        self.iterative: Solver = accelerator if accelerator and choice == "auto" else self.gamg
        #: About how many solves' iterations one set-up will serve, through ``solve_again``.
        self.repeats = 1.0
        if choice == "direct" and self._shortage:
            raise ValueError(f'{self._shortage}; use solver="auto"')

    def keep_preconditioner(self, fixed: np.ndarray) -> None:
        if self._should_iterate(self.iterative, self.iterative.work(1)._replace(coarsening=0), 1):
            # A solve will meet the same failure, and knows the way out.
            with contextlib.suppress(ConvergenceError):
                self.iterative.keep_preconditioner(self._held_together(fixed)[0])

    def memory_needed(self) -> float:
        mesh = self.operator.mesh
        if not self._should_iterate(self.iterative, self.iterative.work(1), 1):
            return self._direct_memory / mesh.comm.size
        solver = "dolfinx" if self.iterative is self.gamg else "auto"
        return work.memory_needed(mesh.element.kind, len(mesh.cell_nodes), solver)

    def solve(
        self, forces: np.ndarray, start: np.ndarray, fixed: np.ndarray, limits: Limits, check: bool
    ) -> Solved:
        """Return the solution of the first solver that converges, and that passes any check."""
        (fixed, start), loads = self._held_together(fixed, start), len(forces)
        refusal = "the iterations would be too slow"
        solvers = list(dict.fromkeys([self.iterative, self.gamg, self.direct]))
        while solvers:
            solver = solvers.pop(0)
            if solver is self.direct and self._shortage:
                raise ConvergenceError(f"{refusal}, and {self._shortage}")
            cost = solver.work(loads)
            if solver is not self.direct and not self._should_iterate(solver, cost, loads):
                solvers = [self.direct]
                continue
            try:
                paced = dataclasses.replace(limits, is_crawling=self._pace(cost, loads))
                values, iterations = self._corrected(solver, forces, start, fixed, paced)
            except ConvergenceError as error:
                # What is too hard for one multigrid is too hard for the other.
                refusal, solvers = str(error), solvers[-1:]
                continue
            subject = f"the residual in the DOLFINx form of {solver.title}"
            if self.operator.mesh.on_all_ranks(not (check or is_check_wanted(subject))):
                return Solved(values, iterations, solver.name, None)
            residual = self._residual(solver, forces, start, values)
            if residual <= max(10 * limits.tolerance, _LEAST_LIMIT):
                record_check(Check(subject, residual))
                return Solved(values, iterations, solver.name, residual)
            record_check(Check(subject, residual, "That is too large, so PETSc solved it again."))
            check = True
            refusal = f"{subject} is {residual:.1g}, which is too large. {ILL_CONDITIONED}"
        raise ConvergenceError(refusal)

    def solve_again(
        self, last: Solved, forces: np.ndarray, fixed: np.ndarray, limits: Limits
    ) -> Solved:
        """Solve for other forces with the matrix of the last solve, and nothing prescribed."""
        solver = next(x for x in (self.iterative, self.gamg, self.direct) if x.name == last.solver)
        start, repeat = np.zeros_like(forces), dataclasses.replace(limits, is_repeat=True)
        try:
            values, iterations, _ = solver.solve(
                forces, start, self._held_together(fixed)[0], repeat
            )
        except ConvergenceError:
            return self.solve(forces, start, fixed, limits, check=False)
        return Solved(values, iterations, solver.name, None)

    def _corrected(
        self,
        solver: Solver,
        forces: np.ndarray,
        start: np.ndarray,
        fixed: np.ndarray,
        limits: Limits,
    ) -> tuple[np.ndarray, int]:
        """Solve, and solve for the error too if it may be large beside the solution."""
        values, iterations, has_cancelled = solver.solve(forces, start, fixed, limits)
        if not has_cancelled:
            return values, iterations
        left = components(forces - self.operator.product(values), ~fixed, self.operator.frames)
        error = solver.solve(left, np.zeros_like(start), fixed, limits)
        return values + error.values, iterations + error.iterations

    def _should_iterate(self, solver: Solver, cost: Work, loads: int) -> bool:
        if self.choice != "auto":
            return self.choice == "dolfinx"
        difficulty = self.difficulty(solver)
        expected = cost.total(cost.iterations * difficulty * self.repeats)
        if difficulty > _DOUBTFUL:
            expected = max(expected, cost.total(0) / _TRIAL)
        return not self._is_direct_within(expected, loads)

    def _pace(self, cost: Work, loads: int) -> Callable[[int, float], bool]:
        def is_crawling(done: int, remaining: float) -> bool:
            spent, needed = cost.total(done), cost.iteration * remaining
            if self.repeats > 1:
                needed += (self.repeats - 1) * cost.iteration * (done + remaining)
            # The first few iterations say little of the rate, so they get a longer trial.
            is_early = done < cost.iterations
            if is_early and self.choice == "dolfinx":
                return False
            trial = _LONG_TRIAL if is_early else _TRIAL
            return self._is_direct_within(min(spent / trial, max(needed, spent / 2)), loads)

        return is_crawling

    def _is_direct_within(self, budget: float, loads: int) -> bool:
        """Tell whether the direct solver is possible, and takes less work than ``budget``."""
        # Its assembly alone often settles that, and spares the estimate of its factor.
        if budget <= work.assembly(self.operator):
            return False
        cost = self.direct.work(loads)
        return cost.total(cost.iterations * self.repeats) < budget and not self._shortage

    @property
    def _direct_memory(self) -> float:
        mesh = self.operator.mesh
        others = work.memory_needed(mesh.element.kind, len(mesh.source_cell_nodes), "dolfinx")
        return others + work.FACTOR_BYTES * self.direct.factor.entries

    @cached_property
    def _shortage(self) -> str:
        """Why the direct solver cannot be used, or ""."""
        machines = self.operator.mesh.comm.allgather((MPI.Get_processor_name(), total_memory()))
        if self._direct_memory <= (memory := _MEMORY_SHARE * sum(dict(machines).values())):
            return ""
        return (
            f"the direct solver would need about {self._direct_memory / 1e9:,.1f} GB of memory, "
            f"and may take {memory / 1e9:,.1f} GB"
        )

    def _residual(
        self, solver: Solver, forces: np.ndarray, start: np.ndarray, values: np.ndarray
    ) -> float:
        """Return the largest ‖f − a(u, ·)‖ / ‖f − a(start, ·)‖ of any load, in the norm of M.

        Since M is close to K⁻¹, that is about the relative error in the energy norm. Prescribed
        values make a load that may far exceed the solution, whose norm then takes its place.
        """
        product, mesh = self.operator.product, self.operator.mesh
        internal = product(values)
        if mesh.on_all_ranks(not start.any()):
            reference = solver.error_energies(forces)
        else:
            first = solver.error_energies(forces - product(start))
            energy = mesh.comm.allreduce(np.einsum("lni,lni->l", values, internal))
            # A rigid motion has no energy.
            reference = energy.clip(1e-16 * first, first)
        left = solver.error_energies(forces - internal)
        return float(np.sqrt(np.abs(quotients(left, reference)).max()))

    def _held_together(
        self, fixed: np.ndarray, start: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Hold all nodes that move together, wherever one of them is held."""
        mesh, leaders = self.operator.mesh, self.operator.leaders
        start = np.zeros((0, *fixed.shape)) if start is None else start
        if leaders is None:
            return fixed, start
        held, values = mesh.gather(fixed), mesh.gather(start.transpose(1, 2, 0))
        nodes, components = np.nonzero(held)
        given = values[nodes, components]
        held[leaders[nodes], components], values[leaders[nodes], components] = True, given
        if not np.allclose(
            values[leaders[nodes], components], given, atol=1e-12 * abs(given).max(initial=0)
        ):
            raise ValueError("nodes that have the same leader are prescribed different values")
        own = leaders[mesh.source_nodes]
        return held[own], values[own].transpose(2, 0, 1).copy()
