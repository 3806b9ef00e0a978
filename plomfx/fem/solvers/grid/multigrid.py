"""Geometric multigrid for elasticity on a grid, in single precision, for all loads together."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import linalg

from plomfx.fem.errors import INDEFINITE, ConvergenceError
from plomfx.fem.solvers.grid import hexahedra, stencil, transfer
from plomfx.fields.kelvin import PACKED_SIZE
from plomfx.simd import LANES, aligned_zeros, kernel, padded

#: A grid with no more nodes than this is factored, not coarsened.
DIRECT_NODES = 600
#: The degree of the Chebyshev smoother on the finest grid, and on the others.
FINE_DEGREE, COARSE_DEGREE = 2, 4


class GridLevel:
    """One grid of the hierarchy. Its arrays are made once, and ``update`` fills them."""

    def __init__(self, lines: Sequence[np.ndarray], degree: int = FINE_DEGREE) -> None:
        self.degree = degree
        self.shape = tuple(len(line) for line in lines)
        self.nodes = math.prod(self.shape)
        self.strides = np.array([self.shape[1] * self.shape[2], self.shape[2], 1])
        self.corners = hexahedra.CORNERS @ self.strides
        self.offsets = stencil.DIRECTIONS @ self.strides
        #: The length of a nodal vector: the last chunk of cells reads beyond the last node.
        self.numbers = padded(self.nodes + self.shape[2] + 1) + 2 * LANES
        cell_chunks = padded(self.nodes - self.strides[0]) // LANES
        self.stiffness = aligned_zeros((cell_chunks, 8, PACKED_SIZE, LANES))
        self.blocks = aligned_zeros((self.numbers // LANES, len(self.offsets), 9, LANES))
        self.inverse_sizes = np.ones((3, self.numbers))
        self.free = np.zeros((3, self.numbers), np.float32)
        self._work: dict[int, list[np.ndarray]] = {}
        self.coarser: GridLevel | None = None
        if self.nodes > DIRECT_NODES:
            self.kept = transfer.kept_lines(lines)
            self.sources = tuple(transfer.gauss_sources(kept) for kept in self.kept)
            self.coarser = GridLevel(self._coarse_lines(lines), COARSE_DEGREE)
            gauss_shape = [len(source) for source in self.sources]
            self.coarse_values = np.zeros((*gauss_shape, PACKED_SIZE))
            self.coarse_rows = np.arange(math.prod(gauss_shape)).reshape(gauss_shape)

    def update(
        self, lines: Sequence[np.ndarray], values: np.ndarray, rows: np.ndarray, free: np.ndarray
    ) -> None:
        """Assemble this level and all coarser ones.

        Args:
            lines: The grid lines along each axis.
            values: Packed Kelvin stiffnesses, with shape (points, 21).
            rows: The row of ``values`` at each place in the grid of Gauss points.
            free: Whether each unknown is free, with shape (3, nodes).
        """
        self.free[:, : self.nodes] = free
        for axis, sizes in enumerate(np.ix_(*map(np.diff, lines))):
            self.inverse_sizes[axis, : self.nodes].reshape(self.shape)[:-1, :-1, :-1] = 1 / sizes
        hexahedra.spread_over_lanes(values, rows, self.stiffness)
        single = self.inverse_sizes.astype(np.float32)
        hexahedra.assemble_stencil(self.stiffness, single, self.corners, self.blocks)
        if self.coarser is None:
            self._factor()
            return
        sums = stencil.absolute_row_sums(self.blocks, self.offsets, self.nodes, self.numbers)
        self.scaling = np.divide(self.free, sums, out=np.zeros_like(sums), where=sums != 0)
        pairs = map(transfer.interpolation, lines, self.kept)
        self.parent_cells, self.parent_weights = zip(*pairs, strict=True)
        transfer.average_stiffness(values, rows, self.sources, self.coarse_values)
        # A coarse unknown is free only if all the fine ones that it moves are.
        touched = np.empty((1, 3, self.coarser.numbers), np.float32)
        transfer.restrict((1 - self.free)[None], self.parent_cells, self.parent_weights, touched)
        self.coarser.update(
            self._coarse_lines(lines),
            self.coarse_values.reshape(-1, PACKED_SIZE),
            self.coarse_rows,
            touched[0, :, : self.coarser.nodes] == 0,
        )

    def subtract_product(self, x: np.ndarray, y: np.ndarray) -> None:
        """Subtract K x from ``y``. The rows of fixed unknowns then hold reactions."""
        stencil.subtract_product(self.blocks, self.offsets, self.nodes, x, y)

    def cycle(self, forces: np.ndarray) -> np.ndarray:
        """Return one V-cycle's approximation of K⁻¹ ``forces``, in an array that is reused."""
        solution, residual, step, _ = self._vectors(len(forces))
        if self.coarser is None:
            return self._solve_directly(forces, solution)
        solution.fill(0)
        residual[:] = forces
        self._smooth(solution, residual, step)
        self.subtract_product(step, residual)
        coarse_forces = self.coarser._vectors(len(forces))[3]
        transfer.restrict(residual, self.parent_cells, self.parent_weights, coarse_forces)
        correction = self.coarser.cycle(coarse_forces)
        transfer.prolong(correction, self.parent_cells, self.parent_weights, step)
        solution += step
        self.subtract_product(step, residual)
        self._smooth(solution, residual, step)
        return solution

    def _smooth(self, solution: np.ndarray, residual: np.ndarray, step: np.ndarray) -> None:
        """Chebyshev smoothing of the fourth kind. ``residual`` lags one ``step`` behind.

        The scaled matrix has no eigenvalue above 1, so no estimate of its spectrum is needed.
        """
        for i in range(1, self.degree + 1):
            if i > 1:
                self.subtract_product(step, residual)
            memory, gain = max(2 * i - 3, 0) / (2 * i + 1), (8 * i - 4) / (2 * i + 1)
            _advance(np.float32(memory), np.float32(gain), self.scaling, residual, step, solution)

    def _vectors(self, loads: int) -> list[np.ndarray]:
        if loads not in self._work:
            self._work[loads] = [aligned_zeros((loads, 3, self.numbers)) for _ in range(4)]
        return self._work[loads]

    def _coarse_lines(self, lines: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [line[kept] for line, kept in zip(lines, self.kept, strict=True)]

    def _factor(self) -> None:
        """Cholesky-factor K in band form, with the longest axis numbered slowest."""
        axes = np.argsort(self.shape, kind="stable")[::-1]
        self.order = np.arange(self.nodes).reshape(self.shape).transpose(axes).ravel()
        _, middle, fastest = np.take(self.shape, axes)
        width = 3 * (middle * fastest + fastest + 2)
        ranks = np.argsort(self.order)
        band = stencil.lower_band(self.blocks, self.offsets, self.free, ranks, width)
        try:
            self.factor = linalg.cholesky_banded(band, overwrite_ab=True, lower=True)
        except ValueError as error:
            raise ConvergenceError(INDEFINITE) from error

    def _solve_directly(self, forces: np.ndarray, solution: np.ndarray) -> np.ndarray:
        columns = (forces * self.free)[:, :, self.order].T.reshape(-1, len(forces))
        solved = linalg.cho_solve_banded((self.factor, True), columns, check_finite=False)
        solution[:, :, self.order] = solved.reshape(self.nodes, 3, -1).T
        return solution


@kernel
def _advance(
    memory: float,
    gain: float,
    scaling: np.ndarray,
    residual: np.ndarray,
    step: np.ndarray,
    solution: np.ndarray,
) -> None:
    for case in range(len(step)):
        for i in range(3):
            for n in range(step.shape[2]):
                change = gain * scaling[i, n] * residual[case, i, n]
                if memory != 0:
                    change += memory * step[case, i, n]
                step[case, i, n] = change
                solution[case, i, n] += change
