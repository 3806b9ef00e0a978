"""The fast solver for box meshes: conjugate gradients with geometric multigrid."""

import numpy as np

from plomfx.fem.quadrature import QuadratureStiffness
from plomfx.fem.solvers.grid import hexahedra
from plomfx.fem.solvers.grid.multigrid import Level
from plomfx.fem.solvers.krylov import conjugate_gradients
from plomfx.simd import LANES, accumulate, aligned_zeros, kernel, load, store

#: The most that one round of single-precision iterations is asked to reduce the error.
_ROUND_REDUCTION = 1e-5


class GridSolver:
    """Iterates in single precision, and accepts a solution on its double-precision residual."""

    name = "geometric multigrid"

    def __init__(self, stiffness: QuadratureStiffness) -> None:
        space = stiffness.mesh.space
        grid, rows = stiffness.mesh.grid, stiffness.grid_rows
        assert grid is not None and rows is not None
        self.grid, self.rows, self.values = grid, rows, stiffness.values
        self.level = Level(grid.lines)
        #: The grid's number for each DOLFINx node of the displacement space.
        self.node_numbers = np.empty(self.level.nodes, dtype=np.int64)
        geometry_numbers = grid.node_places @ self.level.strides
        self.node_numbers[space.dofmap.list] = geometry_numbers[space.mesh.geometry.dofmaps[0]]
        self.dolfinx_nodes = np.argsort(self.node_numbers)

    def solve(
        self,
        forces: np.ndarray,
        start: np.ndarray,
        fixed: np.ndarray,
        tolerance: float,
        max_iterations: int,
    ) -> tuple[np.ndarray, int]:
        """Return the (loads, nodes, 3) displacements and the number of iterations."""
        level = self.level
        level.update(self.grid.lines, self.values, self.rows, ~fixed[self.dolfinx_nodes].T)
        forces, solution = self._to_grid(forces), self._to_grid(start)
        iterations, goal = 0, None
        while True:
            exact = forces.copy()
            if iterations or start.any():
                self._subtract_internal_forces(solution, exact)
            residual = aligned_zeros(exact.shape)
            residual[:] = exact * level.free
            direction = aligned_zeros(exact.shape)
            direction[:] = level.cycle(residual)
            # rᵀ M r estimates the error's energy.
            energy = _dots(residual, direction)
            if goal is None:
                goal = tolerance**2 * energy
            if (energy <= goal).all() and (energy >= 0).all():
                return solution[:, :, self.node_numbers].transpose(0, 2, 1).copy(), iterations
            # Aim a little lower, so that rounding seldom calls for another round.
            aim = np.maximum(0.8 * goal, _ROUND_REDUCTION**2 * energy)
            budget = max_iterations - iterations
            iterations += conjugate_gradients(self, solution, residual, direction, aim, budget)

    def precondition(self, residual: np.ndarray) -> np.ndarray:
        return self.level.cycle(residual)

    def subtract_product(self, x: np.ndarray, y: np.ndarray) -> None:
        self.level.subtract_product(x, y)

    def dots(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return _dots(x, y)

    def step(self, lengths: np.ndarray, *vectors: np.ndarray) -> None:
        _step(lengths.astype(np.float32), self.level.free, *vectors)

    def turn(self, ratios: np.ndarray, direction: np.ndarray, smoothed: np.ndarray) -> None:
        direction *= ratios.astype(np.float32)[:, None, None]
        direction += smoothed

    def _subtract_internal_forces(self, displacements: np.ndarray, forces: np.ndarray) -> None:
        level = self.level
        hexahedra.subtract_internal_forces(
            level.stiffness, level.inverse_sizes, level.corners, displacements, forces
        )

    def _to_grid(self, vectors: np.ndarray) -> np.ndarray:
        result = aligned_zeros((len(vectors), 3, self.level.numbers), np.float64)
        result[:, :, : self.level.nodes] = vectors.take(self.dolfinx_nodes, 1).transpose(0, 2, 1)
        return result


@kernel
def _dots(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each load's dot product, summed in double precision."""
    sums, widened = np.zeros((len(x), LANES)), np.empty((1, LANES))
    for case in range(len(x)):
        for i in range(3):
            for n in range(0, x.shape[2], LANES):
                store(widened, (0, 0), load(x, (case, i, n)))
                accumulate(sums, (case, 0), load(widened, (0, 0)) * load(y, (case, i, n)))
    return sums.sum(axis=1)


@kernel
def _step(
    lengths: np.ndarray,
    free: np.ndarray,
    direction: np.ndarray,
    reaction: np.ndarray,
    solution: np.ndarray,
    residual: np.ndarray,
) -> None:
    for case in range(len(lengths)):
        length = lengths[case]
        for i in range(3):
            for n in range(direction.shape[2]):
                solution[case, i, n] += np.float64(length) * direction[case, i, n]
                residual[case, i, n] += length * free[i, n] * reaction[case, i, n]
