"""The linear system that a physics states, and what every solver of it offers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import ufl
from dolfinx import fem
from scipy import sparse

from plomfx.fem.compilation import compile_form
from plomfx.fem.domain import TaggedMesh
from plomfx.fem.supports.frames import Frames


@dataclass(frozen=True)
class Operator:
    """A symmetric positive definite form a(u, v), whose unknowns lie at the nodes of a mesh.

    Unknowns and forces have shape (loads, nodes, components). Ranks that share a node all have
    its unknowns, and each has its own part of its force.
    """

    mesh: TaggedMesh
    form: ufl.Form
    #: From some points and all of the body's, the (modes, points, components) fields that have
    #: no energy, such as the rigid motions.
    modes: Callable[[np.ndarray, np.ndarray], np.ndarray]
    #: For each node of the mesh's source, the node whose unknowns it takes.
    leaders: np.ndarray | None = None
    #: The nodes that are held along axes of their own. Only ``fixed`` refers to those axes.
    frames: Frames | None = None

    @property
    def space(self) -> fem.FunctionSpace:
        return self.form.arguments()[0].ufl_function_space()

    @property
    def components(self) -> int:
        return self.space.dofmap.bs

    @cached_property
    def compiled(self) -> fem.Form:
        return compile_form(self.form)

    def product(self, unknowns: np.ndarray) -> np.ndarray:
        """Return the forces a(u, ·), as DOLFINx integrates them without a matrix.

        A matrix's rounding gives rigid motions some energy, which in a thin body rivals that of
        bending. This takes the gradient first, and has no such error.
        """
        function, action = self._action
        forces = np.zeros(unknowns.shape)
        for values, force in zip(unknowns, forces, strict=True):
            function.x.array[:] = values.ravel()
            fem.assemble_vector(force.reshape(-1), action)  # type: ignore[arg-type]
        return forces

    def local_matrix(self) -> sparse.bsr_array:
        """Return the matrix of this rank's cells."""
        matrix = fem.assemble_matrix(self.compiled).to_scipy(ghosted=True)
        size = len(self.mesh.source_nodes) * self.components
        return sparse.bsr_array(
            (matrix.data, matrix.indices, matrix.indptr), (size, size), copy=True
        )

    @cached_property
    def _action(self) -> tuple[fem.Function, fem.Form]:
        function = fem.Function(self.space)
        return function, compile_form(ufl.action(self.form, function))


@dataclass(frozen=True)
class Limits:
    """When iterations end, and what a solve may skip."""

    tolerance: float
    max_iterations: int
    #: Whether to give up, from the iterations that are done and those that seem to remain.
    is_crawling: Callable[[int, float], bool] = lambda done, remaining: False
    #: Whether the matrix and the supports are those of the solver's last solve, and nothing is
    #: prescribed, so that all of its set-up still holds.
    is_repeat: bool = False


class Work(NamedTuple):
    """Counts of operations, weighted so that a unit takes one core about a nanosecond."""

    setup: float
    iteration: float
    #: The iterations that a compact body of an ordinary material needs.
    iterations: float
    #: More set-up, which ``keep_preconditioner`` would spare.
    coarsening: float = 0.0

    def total(self, iterations: float) -> float:
        return self.setup + self.coarsening + self.iteration * iterations


class Attempt(NamedTuple):
    """What one solver returns."""

    values: np.ndarray
    iterations: int
    #: Whether the energy of the prescribed values relaxed so far that rounding hides what is left.
    #: Nothing then says that the error is small beside the solution.
    has_cancelled: bool


class Solver(Protocol):
    """Solves an ``Operator`` for the coefficients and the shape that it has at the time.

    Making one costs nothing. A result never depends on the solves before it.
    """

    #: For ``Solution.solver``, and as a phrase for a report.
    name: str
    title: str

    def work(self, loads: int) -> Work: ...

    def keep_preconditioner(self, fixed: np.ndarray) -> None:
        """Build what later solves can share, if there is any, from the present coefficients."""

    def solve(
        self, forces: np.ndarray, start: np.ndarray, fixed: np.ndarray, limits: Limits
    ) -> Attempt:
        """Return the unknowns, or raise ``ConvergenceError``.

        ``start`` has the values of the ``fixed`` (nodes, components) unknowns, and no other part.
        """

    def error_energies(self, residuals: np.ndarray) -> np.ndarray:
        """Return rᵀ M r for each load's free unknowns, with the last solve's preconditioner M."""
