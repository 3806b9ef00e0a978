"""The solution of the mixed form, by conjugate gradients on (B K⁻¹ Bᵀ + M) p = B K⁻¹ f.

K is that of an ordinary material, which any of the solvers inverts well. So the work hardly grows
as ν nears 0.5.
"""

import dataclasses

import numpy as np

from plomfx.fem.errors import ConvergenceError
from plomfx.fem.physics.pressure import Pressure
from plomfx.fem.solvers.choice import LinearSolver, Solved
from plomfx.fem.solvers.krylov import quotients
from plomfx.fem.solvers.protocol import Limits

#: The iterations on a compact body cost about as much as so many whole solves.
USUAL_SOLVES = 5.0
#: The later steps are small, so their solves may be rough, but no rougher than this.
_ROUGHEST = 1e-3


def with_pressure(
    first: Solved, pressure: Pressure, solver: LinearSolver, fixed: np.ndarray, limits: Limits
) -> Solved:
    """Return the displacements of the mixed form, from the solver's last ones, K⁻¹ f."""
    displacements, iterations, last = first.values.copy(), first.iterations, first
    residual, shares = pressure.dilatations(displacements), pressure.shares
    direction, previous = np.zeros_like(residual), np.zeros(len(displacements))
    for step in range(limits.max_iterations):
        # The stress will take its pressure from B u, so this is its error.
        error = pressure.solve(residual, 1e-6)
        # B K⁻¹ Bᵀ is about s / (1 − s) times M.
        smoothed = (1 - shares) * error
        energy, left = _dots(residual, smoothed), _dots(residual, error / (1 - shares))
        if not step:
            whole = energy
        if (left <= limits.tolerance**2 * whole).all():
            return Solved(displacements, iterations, last.solver, first.residual)
        direction = smoothed + quotients(energy, previous) * direction
        size = np.sqrt(quotients(energy, whole).max())
        rough = dataclasses.replace(limits, tolerance=min(limits.tolerance / size, _ROUGHEST))
        last = solver.solve_again(last, pressure.forces(direction), fixed, rough)
        change = pressure.dilatations(last.values) + pressure.compliance @ direction
        lengths = quotients(_dots(residual, direction), _dots(direction, change))
        displacements -= lengths[:, None, None] * last.values
        residual -= lengths * change
        previous, iterations = energy, iterations + last.iterations
    raise ConvergenceError(f"the pressure did not reach its tolerance in {step + 1} iterations")


def _dots(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.einsum("vl,vl->l", x, y)
