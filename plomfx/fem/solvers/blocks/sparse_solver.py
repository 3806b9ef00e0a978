"""The solver for any mesh on one process: conjugate gradients with algebraic multigrid."""

import numpy as np
from scipy import sparse

from plomfx.fem.quadrature import QuadratureStiffness
from plomfx.fem.solvers.blocks import cells
from plomfx.fem.solvers.blocks import matrices as blocks
from plomfx.fem.solvers.blocks.aggregation import Level
from plomfx.fem.solvers.krylov import conjugate_gradients
from plomfx.fem.supports import rigid_body_modes
from plomfx.simd import aligned_zeros

_MOST_LOADS = 8


class SparseSolver:
    """Keeps the sparsity pattern. Each node moves with its entry in ``leaders``."""

    name = "algebraic multigrid"

    def __init__(self, stiffness: QuadratureStiffness, leaders: np.ndarray) -> None:
        self.stiffness, self.leaders = stiffness, leaders
        self.follows = leaders != np.arange(len(leaders))
        self.cell_nodes = leaders[stiffness.mesh.cell_nodes]
        self.matrix, self.places = blocks.pattern(self.cell_nodes, len(leaders))
        self.level, self.keeps_levels = Level(self.matrix), False

    def keep_coarse_levels(self, fixed: np.ndarray) -> None:
        """Build the coarse levels from the present material, and use them for every solve."""
        cells.assemble(cells.Cells.of(self.stiffness), self.places, self.matrix.values)
        self.keeps_levels = False
        self._prepare(fixed | self.follows[:, None])
        self.keeps_levels = True

    def solve(
        self,
        forces: np.ndarray,
        start: np.ndarray,
        fixed: np.ndarray,
        tolerance: float,
        max_iterations: int,
    ) -> tuple[np.ndarray, int]:
        """Return the (loads, nodes, 3) displacements and the number of iterations."""
        cells.assemble(cells.Cells.of(self.stiffness), self.places, self.matrix.values)
        groups = [slice(i, i + _MOST_LOADS) for i in range(0, len(forces), _MOST_LOADS)]
        pairs = [(_to_lanes(start[some]), _to_lanes(forces[some])) for some in groups]
        fixed, iterations = fixed | self.follows[:, None], 0
        for solution, residual in pairs:
            np.add.at(residual, self.leaders[self.follows], residual[self.follows])
            if solution.any():
                self.subtract_product(solution, residual)
            residual[fixed] = 0
        self._prepare(fixed)
        for solution, residual in pairs:
            direction = aligned_zeros(residual.shape, np.float64)
            direction[:] = self.precondition(residual)
            aim = tolerance**2 * self.dots(residual, direction)
            count = conjugate_gradients(self, solution, residual, direction, aim, max_iterations)
            iterations = max(iterations, count)
        solutions = np.concatenate([solution.transpose(2, 0, 1) for solution, _ in pairs])
        return solutions[: len(forces)].take(self.leaders, axis=1), iterations

    def precondition(self, residual: np.ndarray) -> np.ndarray:
        return self.level.cycle(residual)

    def subtract_product(self, x: np.ndarray, y: np.ndarray) -> None:
        blocks.subtract_product(self.matrix, x, y, (0,) * x.shape[2])

    def dots(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return blocks.dots(x, y, (0,) * x.shape[2])

    def step(self, lengths: np.ndarray, *vectors: np.ndarray) -> None:
        for change, total in zip(vectors[:2], vectors[2:], strict=True):
            blocks.combine(lengths, change, total, total, (0,) * len(lengths))

    def turn(self, ratios: np.ndarray, direction: np.ndarray, smoothed: np.ndarray) -> None:
        blocks.combine(ratios, direction, smoothed, direction, (0,) * len(ratios))

    def _prepare(self, fixed: np.ndarray) -> None:
        blocks.hold(self.matrix, fixed)
        self.level.update()
        if not self.keeps_levels:
            modes = rigid_body_modes(self.stiffness.mesh.nodes()) * ~fixed
            self.level.coarsen(modes.transpose(1, 2, 0).copy(), self._corner_interpolation())

    def _corner_interpolation(self) -> sparse.csr_array | None:
        weights = self.stiffness.mesh.element.from_corners
        size, corners = weights.shape
        if size == corners:
            return None
        nodes, firsts = np.unique(self.cell_nodes, return_index=True)
        ends = nodes.repeat(corners), self.cell_nodes[firsts // size, :corners].ravel()
        matrix = sparse.csr_array((weights[firsts % size].ravel(), ends), [len(self.leaders)] * 2)
        matrix.eliminate_zeros()
        return matrix


def _to_lanes(vectors: np.ndarray) -> np.ndarray:
    """Return (loads, nodes, 3) values as (nodes, 3, lanes), with lanes a power of two."""
    result = aligned_zeros((*vectors.shape[1:], 1 << (len(vectors) - 1).bit_length()), np.float64)
    result[:, :, : len(vectors)] = vectors.transpose(1, 2, 0)
    return result
