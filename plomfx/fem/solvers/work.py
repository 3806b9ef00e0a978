"""Estimates of a solve's work and memory, from counts alone, so that every machine agrees."""

from typing import NamedTuple

import numpy as np

from plomfx.fem.elements import KINDS
from plomfx.fem.solvers.protocol import Operator
from plomfx.solver_names import check_solver

#: Each entry of a factor takes this many bytes, with the room that factorizing needs.
FACTOR_BYTES = 12
#: The dissection follows both halves for this many cuts, and then one half for both.
_FULL_CUTS = 2


class Factor(NamedTuple):
    """The size of a Cholesky factor, and the operations that make it."""

    entries: float
    flops: float


def memory_needed(kind: str, cells: float, solver: str = "auto") -> float:
    """Return about how many bytes it takes to solve on this many cells of a compact body."""
    check_solver(solver)
    cell, size = KINDS[kind], 2 if kind.startswith(("triangle", "quad")) else 3
    count = size * cell.nodes_per_cell * cells
    matrix = 0 if solver == "auto" else 40 * size * cell.neighbours * count
    # Nested dissection fills in n log n entries in two dimensions, and n^(4/3) in three.
    factor = 7 * count * np.log2(2 + count) if size == 2 else 16 * count ** (4 / 3)
    return cell.cell_bytes * cells + matrix + (FACTOR_BYTES * factor if solver == "direct" else 0)


def matrix_entries(operator: Operator) -> float:
    neighbours = KINDS[operator.mesh.element.kind].neighbours
    return min(unknowns(operator) * neighbours * operator.components, cell_entries(operator))


def unknowns(operator: Operator) -> float:
    return operator.mesh.dolfinx.geometry.index_map().size_global * operator.components


def cell_entries(operator: Operator) -> float:
    """Return the number of entries in all cells' own matrices."""
    cells, nodes = operator.mesh.source_cell_nodes.shape
    return cells * (nodes * operator.components) ** 2


def assembly(operator: Operator) -> float:
    """Return the work of DOLFINx's assembly into a PETSc matrix."""
    return 1e6 + cell_entries(operator) * (20 + 2.2 * len(operator.mesh.element.points))


def action(operator: Operator) -> float:
    """Return the work of ``Operator.product`` for one load."""
    cells, nodes = operator.mesh.source_cell_nodes.shape
    return cells * len(operator.mesh.element.points) * (60 + 7 * nodes * operator.components)


def estimate_factor(operator: Operator) -> Factor:
    """Dissect the mesh by planes, as the direct solver's ordering does by better cuts."""
    # A plane's cut through simplices is jagged, and has more nodes than the best one.
    mesh = operator.mesh
    size = operator.components * (0.77 if mesh.element.is_simplex else 1)
    cells, points = mesh.source_cell_nodes, mesh.source.points
    centres = points[mesh.source_corners[:, 0]] + points[mesh.source_corners[:, -1]]
    # Rounding must not split a layer of cells.
    places = np.rint((centres - centres[0]) * (1e8 / np.ptp(points))).T
    cells = cells if operator.leaders is None else operator.leaders[cells]
    entries, flops = _dissect(cells, places, np.zeros(len(points), dtype=bool), _FULL_CUTS)
    return Factor(entries * size**2, flops * size**3)


def _dissect(cells: np.ndarray, places: np.ndarray, is_cut: np.ndarray, full: int) -> np.ndarray:
    """Return the entries and the flops, for one unknown at each node, within some cells.

    Args:
        places: The (axes, cells) coordinates of the cells.
        is_cut: Whether each node lies on an earlier cut, so that it is eliminated later.
    """

    def nodes_of(some: np.ndarray) -> np.ndarray:
        marks = np.zeros_like(is_cut)
        marks[some] = True
        return marks

    nodes = nodes_of(cells)
    cut, halves = nodes & ~is_cut, []
    for place in places:
        middle = np.median(place)
        half = min(place < middle, place <= middle, key=lambda x: abs(x.mean() - 0.5))
        if 0.2 < half.mean() < 0.8:
            between = nodes_of(cells[half]) & nodes_of(cells[~half]) & ~is_cut
            if np.count_nonzero(between) < np.count_nonzero(cut):
                cut, halves = between, [half, ~half]
    own, later = float(np.count_nonzero(cut)), np.count_nonzero(nodes & is_cut)
    total = own * np.array([own / 2 + later, own**2 / 3 + own * later + later**2])
    for half in halves if full > 0 else halves[full % 2 :][:1]:
        within = _dissect(cells[half], places[:, half], is_cut | cut, full - 1)
        total += within if full > 0 else within / half.mean()
    return total
