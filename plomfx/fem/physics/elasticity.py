"""Linear elasticity: ∫ ε(v) · C ε(u) dx = f(v), for all v that the supports allow."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import ufl
from numpy.typing import ArrayLike
from scipy import sparse

from plomfx.fem.domain import TaggedMesh
from plomfx.fem.physics.body import Body
from plomfx.fem.physics.pressure import Pressure
from plomfx.fem.physics.pressure_iteration import USUAL_SOLVES, with_pressure
from plomfx.fem.properties import MaterialProperty
from plomfx.fem.solvers.accelerators import elastic_accelerator, elastic_difficulty
from plomfx.fem.solvers.blocks import cells as kernels
from plomfx.fem.solvers.choice import LinearSolver
from plomfx.fem.solvers.protocol import Limits, Operator
from plomfx.fem.strains import plane_stress, strain
from plomfx.fem.supports.directions import Supports
from plomfx.fem.supports.rigid_motions import check_supports, rigid_body_modes

#: Takes a Kelvin vector of the plane, 11 22 12, to all six components.
_FROM_PLANE = ufl.as_matrix(np.eye(6, dtype=int)[:, [0, 1, 5]].tolist())


class QuadratureStiffness(MaterialProperty):
    """The packed 6 × 6 Kelvin stiffness at every quadrature point of a mesh, and its weak form.

    Give it materials with ``assign``, as any :class:`MaterialProperty`.

    Args:
        plane: "stress" or "strain", for a mesh in two dimensions.
    """

    def __init__(self, mesh: TaggedMesh, plane: str | None = None) -> None:
        if mesh.dimension == 2 and plane not in ("stress", "strain"):
            raise ValueError('a mesh in two dimensions needs plane="stress" or plane="strain"')
        if mesh.dimension == 3 and plane is not None:
            raise ValueError("plane is for a mesh in two dimensions, and this one has three")
        super().__init__(mesh, (6, 6), "stiffness")
        self.plane = plane
        #: The DOLFINx space of the displacements.
        self.space = mesh.function_space((mesh.dimension,))

    def stress(self, displacement: Any) -> Any:
        """Return the UFL Kelvin stress C ε(u). It has six components in a plane too."""
        if self.plane == "stress":
            return _FROM_PLANE * (plane_stress(self.tensor) * strain(displacement))
        return self.tensor * self._strain(displacement)

    def bilinear_form(self) -> ufl.Form:
        """Return the form ∫ ε(v) · C ε(u) dx."""
        u, v = ufl.TrialFunction(self.space), ufl.TestFunction(self.space)
        return ufl.inner(self.stress(u), self._strain(v)) * self.dx

    def _strain(self, displacement: Any) -> Any:
        return _FROM_PLANE * strain(displacement) if self.plane else strain(displacement)


@dataclass(frozen=True)
class Solution:
    """The displacements of all load cases, with shape (loads, nodes, 3)."""

    displacements: np.ndarray
    iterations: int
    #: What solved it: "geometric multigrid", "algebraic multigrid", "gamg" or "direct".
    solver: str = ""
    #: The relative residual in the DOLFINx form, if it was checked.
    residual: float | None = None


class Elasticity(Body):
    """A body with supports. Between solves, its nodes may move and its ``stiffness`` may change.

    In two dimensions, nodes have two components in place of three, and the thickness is one.

    Args:
        mesh: The body.
        supports: For each supported boundary, the components that are held: (0, 1, 2) clamps.
            "normal" holds a surface along its normals, as a plane of symmetry or a frictionless
            sleeve does. Or whether each component is held, with shape (nodes, 3).
        plane: "stress" or "strain", for a mesh in two dimensions.
        solver: "auto" for the fastest, "dolfinx" for PETSc's GAMG, or "direct". The first two
            turn to the direct solver where they would fail or crawl.
        leaders: For each node, the node that it moves with, as in a periodic cell. If ranks
            share the mesh, these are the nodes of ``mesh.source``.
        mixed: Give a material with ν above 0.42 a pressure field, so that it does not lock.
            Without it the elements are the plain ones, as for comparing with another code.
        tolerance: The relative error of the displacements in the energy norm, as the
            preconditioner estimates it.
        max_iterations: Beyond this the direct solver takes over. If it does not fit in memory,
            the solve fails with ``ConvergenceError``.

    Attributes:
        stiffness: The :class:`QuadratureStiffness`, to which you assign the materials.
        supports: The :class:`Supports`, which give prescribed displacements and reactions.
        fixed: Whether each displacement component is held, with shape (nodes, 3). At a node
            that is held along a slant, the components lie along the axes in ``frames``.
        volumes: The (cells, points) volume of each quadrature point, in the mesh's first shape.

    Raises:
        ValueError: If the mesh's file describes more of a structure than its cells, such as a tie,
            or if pieces of the mesh touch but are not joined.
    """

    #: What the supports hold is in ``fixed`` and ``frames``.
    outside_model = (*Body.outside_model, "supports")
    mixed = True

    def __init__(
        self,
        mesh: TaggedMesh,
        supports: Mapping[str, Sequence[int] | str] | np.ndarray | Supports,
        *,
        plane: str | None = None,
        solver: str = "auto",
        leaders: np.ndarray | None = None,
        mixed: bool = True,
        tolerance: float = 1e-5,
        max_iterations: int = 10_000,
    ) -> None:
        super().__init__(mesh, leaders=leaders, tolerance=tolerance, max_iterations=max_iterations)
        self.stiffness = QuadratureStiffness(mesh, plane)
        # A stored study compares a body's attributes, so only one that is not mixed has its own.
        if not mixed:
            self.mixed = False
        self._support(supports, solver)
        #: Whether Numba kernels stand in for the forms of the stress, as they do in a solve.
        self.is_accelerated = solver == "auto" and mesh.dimension == 3

    def supported_by(self, supports: Mapping[str, Sequence[int] | str] | Supports) -> Self:
        """Return the body on other supports. The two share their mesh and their ``stiffness``."""
        other = copy.copy(self)
        other._support(supports, self.linear_solver.choice)
        return other

    def keep_preconditioner(self) -> None:
        """Let later solves reuse what is costly of the present material's preconditioner.

        Call it with the mean material. The results change only within the tolerance.
        """
        self.stiffness.check()
        with self._displacement_part(self.pressure()):
            self.linear_solver.keep_preconditioner(self.fixed)

    def memory_needed(self) -> float:
        """Return about how many bytes it takes to solve with the present material."""
        self.stiffness.check()
        with self._displacement_part(self.pressure()):
            return self.linear_solver.memory_needed()

    def pressure(self) -> Pressure | None:
        """Return the pressure field of the nearly incompressible materials, if there are any."""
        is_needed = self.mixed and self.stiffness.plane != "stress"
        return Pressure.of(self.stiffness) if is_needed else None

    def solve(
        self, forces: ArrayLike, prescribed: ArrayLike = 0.0, *, check: bool = False
    ) -> Solution:
        """Solve all load cases together.

        Args:
            forces: Nodal forces, with shape (loads, nodes, 3).
            prescribed: Displacements, broadcast to that shape, of which the held part counts.
            check: Check the solution against the DOLFINx form, as a study does in its first run.

        Raises:
            ConvergenceError: If no solver converges.
        """
        forces = self._nodal("forces", forces)
        with self._displacement_part(pressure := self.pressure()):
            solved = self.solve_loads(self.stiffness, forces, prescribed, check)
            if pressure:
                limits = Limits(self.tolerance, self.max_iterations)
                solved = with_pressure(solved, pressure, self.linear_solver, self.fixed, limits)
        return Solution(*solved)

    def stiffness_matrix(self) -> sparse.bsr_array:
        """Return K of the present material and without supports, on this rank's cells.

        It is that of ``stiffness.bilinear_form()``, which knows nothing of a ``pressure``.
        """
        return self.linear_solver.operator.local_matrix()

    def internal_forces(self, displacements: ArrayLike) -> np.ndarray:
        """Return K u, with shape (loads, nodes, 3). Less the loads, these are the reactions."""
        displacements = self._nodal("displacements", displacements)
        with self._displacement_part(pressure := self.pressure()):
            forces = self.linear_solver.operator.product(displacements)
        if pressure:
            forces += pressure.forces(pressure.solve(pressure.dilatations(displacements)))
        return forces

    def stress(self, displacements: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return the Kelvin stress C ε(u), with shape (loads, cells, points, 6).

        In a nearly incompressible material, its mean is that of the ``pressure``. It takes the
        material and the shape that the body has now, so ask for it before you assign the next
        realization. All ranks make the call.
        """
        displacements = self._nodal("displacements", displacements)
        cells = self.mesh.cells()[cells, ...]
        if not (pressure := self.pressure()):
            return self._plain_stress(displacements, cells)
        needed = np.union1d(cells, pressure.cells)
        stress, own = self._plain_stress(displacements, needed), needed.searchsorted(pressure.cells)
        stress[:, own] = pressure.stress(stress[:, own])
        return stress[:, needed.searchsorted(cells)]

    def nodal_stress(self, displacements: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return the (loads, nodes, 6) stress, extrapolated and averaged over the ``cells``.

        It is zero at the nodes that they do not touch. The stress jumps from one material to
        another, so give it the cells of one material at a time.
        """
        return self.at_nodes(self.stress(displacements, cells), cells)

    def _plain_stress(self, displacements: np.ndarray, cells: np.ndarray) -> np.ndarray:
        cells = cells.astype(np.int32)
        if self.is_accelerated:
            return kernels.stress(kernels.Cells.of(self.stiffness), displacements, cells)
        return self.at_points(self.stiffness.stress, displacements, cells)

    @contextmanager
    def _displacement_part(self, pressure: Pressure | None) -> Iterator[None]:
        """Within this, the stiffness lacks the part that the pressure carries."""
        if pressure is None:
            yield
            return
        values, rows = self.stiffness.values, self.stiffness.cell_rows[pressure.cells]
        whole = values[rows]
        try:
            values[rows], self.linear_solver.repeats = whole - pressure.stiffness(), USUAL_SOLVES
            yield
        finally:
            values[rows], self.linear_solver.repeats = whole, 1.0

    def _support(
        self, given: Mapping[str, Sequence[int] | str] | np.ndarray | Supports, solver: str
    ) -> None:
        mesh, stiffness = self.mesh, self.stiffness
        self.supports = given if isinstance(given, Supports) else Supports.of(mesh, given)
        self.fixed, frames = self.supports.fixed, self.supports.frames
        # A stored study compares a body's attributes, so one without frames has no such attribute.
        if frames is not self.frames:
            self.frames = frames
        if frames and self.leaders is not None:
            raise ValueError("nodes that follow leaders can be held only along the axes")
        check_supports(mesh, self.supports.held, self.pieces, self.leaders)
        operator = Operator(mesh, stiffness.bilinear_form(), rigid_body_modes, self.leaders, frames)
        self.linear_solver = LinearSolver(
            operator,
            solver,
            accelerator=elastic_accelerator(operator, stiffness),
            difficulty=lambda iterative: elastic_difficulty(iterative, stiffness, stiffness.plane),
        )

    def _nodal(self, name: str, values: ArrayLike) -> np.ndarray:
        values, (nodes, components) = np.asarray(values, dtype=float), self.fixed.shape
        if values.shape[1:] != (nodes, components):
            raise ValueError(f"{name} must be (loads, {nodes}, {components}), not {values.shape}")
        return values
