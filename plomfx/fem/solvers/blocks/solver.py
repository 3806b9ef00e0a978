"""The accelerator for any solid on one process: conjugate gradients with algebraic multigrid."""

from functools import cached_property

import numpy as np
from scipy import sparse

from plomfx.fem.elements import KINDS
from plomfx.fem.properties import MaterialProperty
from plomfx.fem.solvers import work
from plomfx.fem.solvers.blocks import cells
from plomfx.fem.solvers.blocks import matrices as blocks
from plomfx.fem.solvers.blocks.aggregation import BlockLevel
from plomfx.fem.solvers.krylov import Convergence, conjugate_gradients
from plomfx.fem.solvers.protocol import Attempt, Limits, Operator, Work
from plomfx.fem.supports.frames import in_mesh_axes, in_own_axes
from plomfx.fem.supports.rigid_motions import rigid_body_modes
from plomfx.simd import aligned_zeros

_MOST_LOADS = 8


class BlockSolver:
    """Keeps the sparsity pattern of 3 × 3 blocks, in which a node adds to its leader's rows.

    The matrix and the vectors lie along each node's own axes.
    """

    name, title = "algebraic multigrid", "the algebraic multigrid accelerator"

    def __init__(self, operator: Operator, stiffness: MaterialProperty) -> None:
        self.operator, self.stiffness, self.keeps_levels = operator, stiffness, False
        mesh = operator.mesh
        self.leaders = nodes = np.arange(len(mesh.source_nodes), dtype=np.int32)
        if operator.leaders is not None:
            self.leaders = mesh.gather(nodes)[operator.leaders[mesh.source_nodes]]
        self.follows, self.cell_nodes = self.leaders != nodes, self.leaders[mesh.cell_nodes]

    @cached_property
    def _pattern(self) -> tuple[blocks.Blocks, np.ndarray]:
        return blocks.pattern(self.cell_nodes, len(self.leaders))

    @cached_property
    def level(self) -> BlockLevel:
        return BlockLevel(self._pattern[0])

    def work(self, loads: int) -> Work:
        operator, element = self.operator, self.operator.mesh.element
        entries, unknowns = work.matrix_entries(operator), work.unknowns(operator)
        setup = 5e5 + work.cell_entries(operator) * (2.5 + 0.4 * len(element.points))
        iteration = 1e5 + (1.2 * entries + 80 * unknowns) * (0.8 + 0.2 * loads)
        # Aggregation is the costly part, and quadratic cells need it only for their corners.
        coarsening = entries * (130 if KINDS[element.kind].degree == 1 else 22)
        return Work(setup, iteration, 13, 0 if self.keeps_levels else coarsening)

    def keep_preconditioner(self, fixed: np.ndarray) -> None:
        """Build the coarse levels from the present material, and use them for every solve."""
        self._assemble()
        self.keeps_levels = False
        self._prepare(fixed)
        self.keeps_levels = True

    def solve(
        self, forces: np.ndarray, start: np.ndarray, fixed: np.ndarray, limits: Limits
    ) -> Attempt:
        if not limits.is_repeat:
            self._assemble()
        frames, groups = self.operator.frames, []
        start = start if frames is None else in_own_axes(start, frames) * fixed
        for solution, residual in zip(_to_lanes(start), self._on_leaders(forces), strict=True):
            held_energy = np.zeros(solution.shape[2])
            if solution.any():
                held_energy = self.dots(solution, residual)
                self.subtract_product(solution, residual)
                held_energy -= self.dots(solution, residual)
            groups.append((solution, residual, held_energy))
        if not limits.is_repeat:
            self._prepare(fixed)
        iterations, has_cancelled = 0, False
        for solution, residual, held_energy in groups:
            residual[self.held] = 0
            direction = aligned_zeros(residual.shape, np.float64)
            direction[:] = self.precondition(residual)
            convergence = Convergence(limits, self.dots(residual, direction), held_energy)
            conjugate_gradients(self, solution, residual, direction, convergence)
            iterations = max(iterations, convergence.iterations)
            has_cancelled |= convergence.has_cancelled
        solutions = np.concatenate([solution.transpose(2, 0, 1) for solution, *_ in groups])
        values = solutions[: len(forces)].take(self.leaders, axis=1)
        return Attempt(in_mesh_axes(values, frames), iterations, has_cancelled)

    def error_energies(self, residuals: np.ndarray) -> np.ndarray:
        energies = []
        for residual in self._on_leaders(residuals):
            residual[self.held] = 0
            energies.append(self.dots(residual, self.precondition(residual)))
        return np.concatenate(energies)[: len(residuals)]

    def precondition(self, residual: np.ndarray) -> np.ndarray:
        return self.level.cycle(residual)

    def subtract_product(self, x: np.ndarray, y: np.ndarray) -> None:
        blocks.subtract_product(self.level.matrix, x, y, (0,) * x.shape[2])

    def dots(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return blocks.dots(x, y, (0,) * x.shape[2])

    def step(self, lengths: np.ndarray, *vectors: np.ndarray) -> None:
        for change, total in zip(vectors[:2], vectors[2:], strict=True):
            blocks.combine(lengths, change, total, total, (0,) * len(lengths))

    def turn(self, ratios: np.ndarray, direction: np.ndarray, smoothed: np.ndarray) -> None:
        blocks.combine(ratios, direction, smoothed, direction, (0,) * len(ratios))

    def _assemble(self) -> None:
        matrix, places = self._pattern
        cells.assemble(cells.Cells.of(self.stiffness), places, matrix.values)
        if (frames := self.operator.frames) is not None:
            blocks.turn(matrix, frames.nodes, frames.axes)

    def _on_leaders(self, forces: np.ndarray) -> list[np.ndarray]:
        groups = _to_lanes(in_own_axes(forces, self.operator.frames))
        for group in groups:
            np.add.at(group, self.leaders[self.follows], group[self.follows])
        return groups

    def _prepare(self, fixed: np.ndarray) -> None:
        self.held = fixed | self.follows[:, None]
        blocks.hold(self.level.matrix, self.held)
        self.level.update()
        if not self.keeps_levels:
            frames = self.operator.frames
            modes = in_own_axes(rigid_body_modes(self.stiffness.mesh.nodes()), frames) * ~self.held
            corners = self._corner_interpolation()
            self.level.coarsen(modes.transpose(1, 2, 0).copy(), corners, frames=frames)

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


def _to_lanes(vectors: np.ndarray) -> list[np.ndarray]:
    """Return (loads, nodes, 3) values in groups of (nodes, 3, lanes), with lanes a power of two."""
    groups = []
    for some in np.split(vectors, range(_MOST_LOADS, len(vectors), _MOST_LOADS)):
        lanes = 1 << (len(some) - 1).bit_length()
        groups.append(aligned_zeros((*some.shape[1:], lanes), np.float64))
        groups[-1][:, :, : len(some)] = some.transpose(1, 2, 0)
    return groups
