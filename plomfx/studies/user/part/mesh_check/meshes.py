"""The next finer mesh of a check, within a bound on its cells."""

import numpy as np
import psutil

from plomfx import fem
from plomfx.fem.conversion.reference import reference_cell
from plomfx.fem.conversion.sides import Sides
from plomfx.fem.curved_cells import untangled
from plomfx.fem.domain import MAX_CELLS
from plomfx.fem.elements import KINDS, element
from plomfx.fem.refinement import cells_around, edge_spans, refined
from plomfx.io import Mesh
from plomfx.io.mesh import CELL_TYPES
from plomfx.machine import total_memory
from plomfx.runs import SimulationError
from plomfx.studies.user.part.field_resolution import RESOLVED, field_ratios
from plomfx.studies.user.part.mesh_check.survey import Survey, ranked
from plomfx.studies.user.part.setting import Setting

#: The two finer meshes have up to these multiples of the part's own cells, or for a small part
#: up to these many nodes.
GROWTH, _NODES = (2.0, 4.5), (5_000, 15_000)
#: Halving the cells at single points may multiply all cells by this.
_PROBE_GROWTH = 1.2
#: The nodes that a mesh may have, to resolve a random field.
_FIELD_NODES = 40_000
#: The share of the machine's memory that a finer solve may take.
_MEMORY_SHARE = 0.5
#: An error in energy below this is the solver's own.
_LEAST_ENERGY = 1e-9
#: About the cells that gmsh adds around one spot, in a plane and in a solid.
_SPOT_CELLS = {2: 60, 3: 400}


def refinable(mesh: Mesh, setting: Setting) -> Mesh:
    """Return a mesh with cells that do not lock, and that do not fold when they are split."""
    mesh = fem.mesh_of_order(mesh, round_facets=setting.model.round_facets)
    ((kind, nodes),) = mesh.blocks
    sides, is_inner = Sides.of(mesh.blocks), np.ones(len(mesh.points), dtype=bool)
    is_inner[sides.corners[sides.opposites() < 0]] = False
    if KINDS[kind].degree == 2:
        cell = reference_cell(kind)
        middles = nodes[:, cell.corners : cell.corners + len(cell.edges)]
        is_inner[middles] = is_inner[nodes[:, cell.edges]].any(axis=2)
        is_inner[nodes[:, cell.corners + len(cell.edges) :]] = False
    return untangled(mesh, is_inner)[0]


def most_cells(own: Mesh, level: int, ranks: int) -> float:
    """Return the bound on the cells of the first or the second finer mesh."""
    cells, room = len(own.cell_labels), room_for_cells(own, ranks)
    if room < 1.5 * cells:
        raise SimulationError(f"a mesh finer than its {cells:,} cells does not fit in memory")
    growth = max(GROWTH[level], _NODES[level] / _weighted_nodes(own))
    return min(cells * growth, room if level else np.sqrt(room * cells))


def room_for_cells(mesh: Mesh, ranks: int) -> float:
    return min(MAX_CELLS, _MEMORY_SHARE * total_memory() * ranks / _cell_bytes(mesh))


def is_memory_free(mesh: Mesh, ranks: int) -> bool:
    """Return whether the study's other workers have left enough memory to solve a mesh."""
    return _cell_bytes(mesh) * len(mesh.cell_labels) / ranks < psutil.virtual_memory().available


def _weighted_nodes(mesh: Mesh) -> float:
    """A node that is coupled to more others than in tetrahedra costs more."""
    return len(mesh.points) * max(
        1, KINDS[mesh.blocks[0][0]].neighbours / KINDS["tetra10"].neighbours
    )


def _cell_bytes(mesh: Mesh) -> float:
    return KINDS[mesh.blocks[0][0]].cell_bytes


def urgent_cells(surveys: list[Survey]) -> np.ndarray:
    """Return the cells to halve: in turn those at a hot spot, and those with the most error."""
    energies = np.mean([survey.energies for survey in surveys], axis=0)
    wrong = ranked(np.log(energies.clip(1e-300)), 0.05)
    wrong = wrong[: max(1, int(np.sum(energies > _LEAST_ENERGY / len(energies))))]
    return _in_turn([hot_cells(surveys), wrong])


def hot_cells(surveys: list[Survey]) -> np.ndarray:
    return _in_turn([x.cells for survey in surveys for x in survey.hot_spots.values()])


def _in_turn(lists: list[np.ndarray]) -> np.ndarray:
    """Merge ranked lists, so that each cell has the best of its ranks."""
    cells = np.concatenate([np.zeros(0, int), *lists])
    ranks = np.concatenate([np.zeros(0), *(np.arange(len(x)) for x in lists)])
    cells = cells[np.argsort(ranks, kind="stable")]
    return cells[np.sort(np.unique(cells, return_index=True)[1])]


def remeshing(
    mesh: Mesh, hot: np.ndarray, most: float
) -> tuple[float, list[tuple[np.ndarray, float, float]]]:
    """Return a factor on all sizes, and spots that halve hot cells: centre, radius and size."""
    dimension, cells = CELL_TYPES[mesh.blocks[0][0]].dimension, len(mesh.cell_labels)
    factor = float(np.clip((0.6 * most / cells) ** (-1 / dimension), 0.5, 0.95))
    lengths = np.linalg.norm(edge_spans(mesh)[hot], axis=2)
    sizes = np.minimum(lengths.mean(axis=1), 2 * lengths.min(axis=1))
    centres = mesh.points[mesh.blocks[0][1][hot]].mean(axis=1)
    spots: list[tuple[np.ndarray, float, float]] = []
    is_open = np.ones(len(hot), dtype=bool)
    while is_open.any() and len(spots) < np.clip(0.5 * most / _SPOT_CELLS[dimension], 4, 60):
        first = is_open.argmax()
        spots.append((centres[first], 1.5 * sizes[first], sizes[first] / 2))
        is_open &= np.linalg.norm(centres - centres[first], axis=1) > 1.5 * sizes[first]
    return factor, spots


def most_probes(mesh: Mesh) -> int:
    """Cells that are no simplices split in whole layers, which soon grow too thin to solve."""
    return 4 if element(mesh.blocks[0][0]).is_simplex else 2


def quartered_at(mesh: Mesh, points: list[np.ndarray], limit: float) -> Mesh | None:
    """Return None if that takes more than ``limit`` cells."""
    for _ in range(2):
        cells = _in_turn([cells_around(mesh, point) for point in points])
        inner = _in_turn([cells_around(mesh, point, ring=False) for point in points])
        is_simplex = element(mesh.blocks[0][0]).is_simplex
        most = _PROBE_GROWTH * len(mesh.cell_labels)
        order = np.append(inner, cells[~np.isin(cells, inner)]) if is_simplex else inner
        mesh = refined(mesh, order, most, least=len(inner))
        if len(mesh.cell_labels) > limit:
            return None
    return mesh


def resolving_fields(mesh: Mesh, setting: Setting, most: float) -> Mesh:
    """Halve the cells that are too long for a random field, if all of them can be afforded."""
    finer, most = mesh, max(most, _FIELD_NODES * len(mesh.cell_labels) / _weighted_nodes(mesh))
    dimension = CELL_TYPES[mesh.blocks[0][0]].dimension
    while (is_long := (ratios := field_ratios(finer, setting)) > RESOLVED).any():
        if ((ratios / RESOLVED).clip(1) ** dimension).sum() > most:
            return mesh
        finer = refined(finer, np.flatnonzero(is_long))
    return finer
