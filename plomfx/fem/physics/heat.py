"""Steady heat conduction: ∫ ∇w · k ∇T dx + ∫ w h (T − T∞) ds = ∫ w s dx + ∫ w q ds."""

from collections.abc import Mapping

import numpy as np
import ufl
from dolfinx import fem

from plomfx.fem.domain import TaggedMesh
from plomfx.fem.loading.nodal import nodal_loads
from plomfx.fem.physics.body import Body
from plomfx.fem.properties import MaterialProperty
from plomfx.fem.solvers.choice import LinearSolver
from plomfx.fem.solvers.protocol import Operator


class HeatConduction(Body):
    """A body whose other faces are insulated. Its ``conductivity`` may change between solves.

    Args:
        mesh: The body. In two dimensions its thickness is one.
        temperatures: The temperature of each boundary that has one.
        convection: For each cooled surface, the coefficient h and the ambient temperature T∞.
        anisotropic: The conductivity is a symmetric matrix, and not a number.
        solver: As for :class:`Elasticity`.
        tolerance: Likewise.
    """

    def __init__(
        self,
        mesh: TaggedMesh,
        temperatures: Mapping[str, float],
        convection: Mapping[str, tuple[float, float]] | None = None,
        *,
        anisotropic: bool = False,
        solver: str = "auto",
        tolerance: float = 1e-8,
    ) -> None:
        super().__init__(mesh, tolerance=tolerance)
        self._convection = dict(convection or {})
        if not all(0 < h < np.inf for h, _ in self._convection.values()):
            raise ValueError("a coefficient of convection must be positive")
        #: Assign it by region: a number, a function of position or a field's realization.
        self.conductivity = k = MaterialProperty(
            mesh, (mesh.dimension,) * 2 if anisotropic else (), "conductivity"
        )
        self._prescribed = np.zeros((len(mesh.source_nodes), 1))
        self.fixed = np.zeros(self._prescribed.shape, dtype=bool)
        for boundary, temperature in temperatures.items():
            nodes = mesh.boundary_nodes(boundary)
            self.fixed[nodes], self._prescribed[nodes] = True, temperature
        self._check_heat_can_leave()

        space = mesh.function_space()
        t, w = ufl.TrialFunction(space), ufl.TestFunction(space)
        form = ufl.inner(k.tensor * ufl.grad(t), ufl.grad(w)) * k.dx
        for surface, (h, _) in self._convection.items():
            form += self._constant(h) * t * w * mesh.ds(surface)
        self.linear_solver = LinearSolver(Operator(mesh, form, _uniform), solver)

    def solve(
        self, sources: Mapping[str, float] | None = None, fluxes: Mapping[str, float] | None = None
    ) -> np.ndarray:
        """Return the temperature at each node.

        Args:
            sources: The heat s that each region makes in a unit of volume.
            fluxes: The heat q that enters each surface through a unit of area.
        """
        mesh, w = self.mesh, ufl.TestFunction(self.linear_solver.operator.space)
        terms = [(s, mesh.dx(region)) for region, s in (sources or {}).items()]
        terms += [(q, mesh.ds(surface)) for surface, q in (fluxes or {}).items()]
        terms += [(h * ambient, mesh.ds(name)) for name, (h, ambient) in self._convection.items()]
        loads = np.zeros((1, *self.fixed.shape))
        if terms:
            loads[0, :, 0] = nodal_loads(sum(self._constant(x) * w * dy for x, dy in terms))
        return self.solve_loads(self.conductivity, loads, self._prescribed).values[0, :, 0]

    def _constant(self, value: float) -> fem.Constant:
        """A number within the form would have it compiled anew for each value."""
        return fem.Constant(self.mesh.dolfinx, float(value))

    def _check_heat_can_leave(self) -> None:
        cooled = self.fixed[:, 0].copy()
        for surface in self._convection:
            cooled[self.mesh.boundary_nodes(surface)] = True
        if len(np.unique(self.pieces[self.mesh.gather(cooled)])) <= self.pieces.max():
            raise ValueError("each piece of the body needs a temperature or convection somewhere")


def _uniform(points: np.ndarray, _: np.ndarray) -> np.ndarray:
    """The temperatures that make no heat flow."""
    return np.ones((1, len(points), 1))
