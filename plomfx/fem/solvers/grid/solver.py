"""The accelerator for box meshes: conjugate gradients with geometric multigrid."""

from functools import cached_property

import numpy as np

from plomfx.fem.properties import MaterialProperty
from plomfx.fem.solvers.grid import hexahedra
from plomfx.fem.solvers.grid.multigrid import GridLevel
from plomfx.fem.solvers.krylov import Convergence, conjugate_gradients
from plomfx.fem.solvers.protocol import Attempt, Limits, Operator, Work
from plomfx.simd import LANES, accumulate, aligned_zeros, kernel, load, store

#: The most that one round of single-precision iterations is asked to reduce the error.
_ROUND_REDUCTION = 1e-5
#: Rounding a stiffness to single precision spoils its soft modes. A rubber shows by its ratio
#: C1122 / C1111, and any other such material by an eigenvalue of M K that is below the second.
_RUBBER_RATIO, _SOFT_EIGENVALUE = 0.97, 0.02


class GridSolver:
    """Iterates in single precision, and accepts a solution on its double-precision residual."""

    name, title = "geometric multigrid", "the geometric multigrid accelerator"

    def __init__(self, operator: Operator, stiffness: MaterialProperty) -> None:
        grid, rows = operator.mesh.grid, stiffness.grid_rows
        assert grid is not None and rows is not None
        self.grid, self.rows, self.values = grid, rows, stiffness.values
        #: The grid's number for each node of the mesh, and the other way round.
        self.node_numbers = np.ravel_multi_index(tuple(grid.node_places.T), np.add(grid.cells, 1))
        self.mesh_nodes = np.argsort(self.node_numbers)
        #: These decide the coarser grids, whichever shape happens to be solved first.
        self._first_lines = grid.lines

    @cached_property
    def level(self) -> GridLevel:
        return GridLevel(self._first_lines)

    def work(self, loads: int) -> Work:
        nodes = len(self.mesh_nodes)
        # The coarser grids of a sheet shrink more slowly than those of a block.
        per_node = (1 + loads) * (190 if min(self.grid.cells) <= 4 else 110)
        return Work(5e5 + 1300 * nodes, 1e5 + nodes * per_node, 8)

    def keep_preconditioner(self, fixed: np.ndarray) -> None:
        pass

    def solve(
        self, forces: np.ndarray, start: np.ndarray, fixed: np.ndarray, limits: Limits
    ) -> Attempt:
        if not limits.is_repeat:
            self.level.update(self.grid.lines, self.values, self.rows, ~fixed[self.mesh_nodes].T)
        forces, solution = self._to_grid(forces), self._to_grid(start)
        stiffness, exact, held_energy = self.level.stiffness, forces, np.zeros(len(forces))
        if (self.values[:, 1] > _RUBBER_RATIO * self.values[:, 0]).any():
            stiffness = self._exact_stiffness()
        if start.any():
            exact = self._residual(stiffness, solution, forces)
            held_energy = (solution * (forces - exact)).sum(axis=(1, 2))
        residual, direction, energy = self._smoothed(exact)
        convergence = Convergence(limits, energy, held_energy)
        while not convergence.is_reached(energy):
            if convergence.iterations:
                convergence.restart(energy)
            # The margin lets rounding seldom call for another round.
            floor = _ROUND_REDUCTION**2 * energy
            conjugate_gradients(
                self, solution, residual, direction, convergence, margin=0.8, floor=floor
            )
            if convergence.least_eigenvalue < _SOFT_EIGENVALUE and stiffness.dtype == np.float32:
                stiffness = self._exact_stiffness()
            residual, direction, energy = self._smoothed(
                self._residual(stiffness, solution, forces)
            )
        values = solution[:, :, self.node_numbers].transpose(0, 2, 1).copy()
        return Attempt(values, convergence.iterations, convergence.has_cancelled)

    def error_energies(self, residuals: np.ndarray) -> np.ndarray:
        return self._smoothed(self._to_grid(residuals))[2]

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

    def _exact_stiffness(self) -> np.ndarray:
        stiffness = aligned_zeros(self.level.stiffness.shape, np.float64)
        hexahedra.spread_over_lanes(self.values, self.rows, stiffness)
        return stiffness

    def _smoothed(self, exact: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return r in single precision, M r, and rᵀ M r."""
        residual, direction = aligned_zeros(exact.shape), aligned_zeros(exact.shape)
        residual[:] = exact * self.level.free
        direction[:] = self.level.cycle(residual)
        return residual, direction, _dots(residual, direction)

    def _residual(
        self, stiffness: np.ndarray, displacements: np.ndarray, forces: np.ndarray
    ) -> np.ndarray:
        level, residual = self.level, forces.copy()
        hexahedra.subtract_internal_forces(
            stiffness, level.inverse_sizes, level.corners, displacements, residual
        )
        return residual

    def _to_grid(self, vectors: np.ndarray) -> np.ndarray:
        result = aligned_zeros((len(vectors), 3, self.level.numbers), np.float64)
        result[:, :, : self.level.nodes] = vectors.take(self.mesh_nodes, 1).transpose(0, 2, 1)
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
