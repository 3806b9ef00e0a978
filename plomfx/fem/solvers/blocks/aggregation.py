"""Algebraic multigrid for any mesh: the corners of quadratic cells, then smoothed aggregation."""

import numpy as np
from scipy import linalg, sparse

from plomfx.fem.errors import INDEFINITE, ConvergenceError
from plomfx.fem.solvers.blocks import matrices as blocks
from plomfx.fem.solvers.blocks.matrices import Blocks
from plomfx.fem.supports.frames import Frames
from plomfx.simd import aligned_zeros, kernel

#: A level with no more unknowns than this is inverted, not coarsened.
DIRECT_UNKNOWNS = 600
#: Nodes are aggregated across blocks of at least this size, relative to the diagonal ones.
_STRENGTH = 0.03


class BlockLevel:
    """One matrix of the hierarchy. Its values may change, and the coarser levels stay."""

    def __init__(self, matrix: Blocks) -> None:
        self.matrix = matrix
        self.diagonal = np.flatnonzero(matrix.rows() == matrix.columns).astype(np.int32)
        self.coarser: BlockLevel | None = None
        self._work: dict[int, list[np.ndarray]] = {}

    def update(self) -> None:
        """Prepare the smoother for the matrix's present values."""
        own = self.matrix.values[self.diagonal]
        adjugate = np.cross(own[:, [1, 2, 0]], own[:, [2, 0, 1]])
        determinant = (own[:, 0] * adjugate[:, 0]).sum(axis=1)
        if not (determinant > 0).all():
            raise ConvergenceError(INDEFINITE)
        self.inverses = np.ascontiguousarray(adjugate / determinant[:, None, None])
        if 3 * len(own) <= DIRECT_UNKNOWNS:
            try:
                factor = linalg.cho_factor(self.matrix.to_scipy().toarray())
            except ValueError as error:
                raise ConvergenceError(INDEFINITE) from error
            self.inverse = linalg.cho_solve(factor, np.eye(3 * len(own)))

    def coarsen(
        self,
        modes: np.ndarray,
        corners: sparse.csr_array | None,
        group: int = 1,
        frames: Frames | None = None,
    ) -> None:
        """Build all coarser levels.

        Args:
            modes: The (nodes, 3, 6) rigid-body modes, zero where an unknown is held.
            corners: For quadratic cells, the interpolation from the corner nodes.
            group: How many block rows make one node. An aggregate has six unknowns, so two.
            frames: The nodes whose unknowns lie along axes of their own.
        """
        if 3 * len(modes) <= DIRECT_UNKNOWNS:
            return
        matrix = self.matrix.to_scipy()
        if corners is None:
            prolongation, coarse_modes = self._smoothed_aggregates(modes, group)
        else:
            prolongation, coarse_modes = _linear_interpolation(corners, modes, frames)
        restriction = prolongation.T
        coarse = restriction @ (matrix @ prolongation)
        unused = sparse.diags_array(coarse.diagonal().mean() * (coarse.diagonal() == 0))
        self.coarser = BlockLevel(Blocks.of(coarse + unused.tobsr((3, 3))))
        # Both are applied by subtracting a product.
        self.restriction, self.prolongation = Blocks.of(-restriction), Blocks.of(-prolongation)
        self.coarser.update()
        self.coarser.coarsen(coarse_modes, None, 2 if corners is None else 1)

    def cycle(self, forces: np.ndarray) -> np.ndarray:
        """Return one V-cycle's approximation of K⁻¹ ``forces``, in an array that is reused."""
        width = (0,) * forces.shape[2]
        if self.coarser is None:
            return (self.inverse @ forces.reshape(-1, len(width))).reshape(forces.shape)
        solution, residual, _ = self._vectors(len(width))
        smoother = self.matrix, self.diagonal, self.inverses, forces, solution
        blocks.sweep_forward(*smoother, residual, width)
        coarse_forces = self.coarser._vectors(len(width))[2]
        coarse_forces.fill(0)
        blocks.subtract_product(self.restriction, residual, coarse_forces, width)
        blocks.subtract_product(
            self.prolongation, self.coarser.cycle(coarse_forces), solution, width
        )
        blocks.sweep_backward(*smoother, width)
        return solution

    def _vectors(self, loads: int) -> list[np.ndarray]:
        if loads not in self._work:
            shape = (len(self.diagonal), 3, loads)
            self._work[loads] = [aligned_zeros(shape, np.float64) for _ in range(3)]
        return self._work[loads]

    def _smoothed_aggregates(
        self, modes: np.ndarray, group: int
    ) -> tuple[sparse.bsr_array, np.ndarray]:
        """Return the prolongation from each aggregate's rigid motions, and the coarse modes."""
        owners = self._aggregates(modes, group).repeat(group)
        count, nodes = owners.max() + 1, len(modes)
        grams = np.zeros((count, 6, 6))
        np.add.at(grams, owners, modes.mT @ modes)
        squares, axes = np.linalg.eigh(grams)
        sizes = np.sqrt(squares * (squares > 1e-13 * squares[:, -1:]))
        inverse_sizes = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
        own = modes @ (axes * inverse_sizes[:, None])[owners]
        shape = (3 * nodes, 6 * count)
        tentative = sparse.bsr_array((own, owners, np.arange(nodes + 1)), shape).tobsr((3, 3))
        scaling = sparse.bsr_array((self.inverses, np.arange(nodes), np.arange(nodes + 1)))
        matrix, probe = self.matrix.to_scipy(), np.sin(np.arange(3 * nodes) ** 2.0)
        for _ in range(10):
            probe = scaling @ (matrix @ (probe / np.linalg.norm(probe)))
        damped = 1.3 / np.linalg.norm(probe) * scaling
        coarse_modes = (sizes[:, :, None] * axes.mT).reshape(-1, 3, 6)
        return tentative - damped @ (matrix @ tentative), coarse_modes

    def _aggregates(self, modes: np.ndarray, group: int) -> np.ndarray:
        values = self.matrix.values
        ends = self.matrix.rows() // group, self.matrix.columns // group
        squares = sparse.csr_array((np.einsum("pik,pik->p", values, values), ends))
        scaling = sparse.diags_array(squares.diagonal() ** -0.5)
        strengths = (scaling @ squares @ scaling).tocsr()
        is_free = modes.reshape(len(modes) // group, -1).any(axis=1)
        for threshold in (_STRENGTH**2, 0.0):
            owners = _aggregate(
                strengths.indptr, strengths.indices, strengths.data, threshold, is_free
            )
            if 4 * owners.max() < len(modes):
                break
        return owners


def _linear_interpolation(
    corners: sparse.csr_array, modes: np.ndarray, frames: Frames | None
) -> tuple[sparse.bsr_array, np.ndarray]:
    is_free, kept = modes.any(axis=2), np.unique(corners.indices)
    weights = corners[:, kept]
    rows = np.repeat(np.arange(len(modes)), np.diff(weights.indptr))
    columns, turns = kept[weights.indices], np.eye(3)
    if frames is not None:
        axes = frames.of_all(len(modes))
        turns = axes[rows] @ axes[columns].mT
    values = (weights.data[:, None] * is_free[rows])[:, :, None] * turns * is_free[columns, None]
    content = values, weights.indices, weights.indptr
    return sparse.bsr_array(content, (3 * len(modes), 3 * len(kept))), modes[kept]


@kernel
def _aggregate(
    starts: np.ndarray,
    columns: np.ndarray,
    strengths: np.ndarray,
    threshold: float,
    is_free: np.ndarray,
) -> np.ndarray:
    """Make an aggregate of each node whose strong neighbours are unclaimed, then attach the rest.

    Held nodes have no modes, so they can belong to any.
    """
    owners, count = np.full(len(is_free), -1), 0
    for node in np.flatnonzero(is_free):
        row = slice(starts[node], starts[node + 1])
        strong = columns[row][strengths[row] > threshold]
        if (owners[strong] < 0).all():
            owners[strong], count = count, count + 1
    result = np.maximum(owners, 0)
    for node in np.flatnonzero(is_free & (owners < 0)):
        row = slice(starts[node], starts[node + 1])
        claimed = owners[columns[row]]
        result[node] = claimed[np.argmax(strengths[row] * (claimed >= 0))]
    return result
