"""The cells that a mesh is solved with: all of one kind, and quadratic so that they do not lock."""

import dataclasses

import numpy as np

from plomfx.fem.conversion.curving import curving_shifts
from plomfx.fem.conversion.node_sets import raised_sets
from plomfx.fem.conversion.nodes import add_nodes
from plomfx.fem.conversion.reference import reference_cell
from plomfx.fem.conversion.sides import Sides
from plomfx.fem.conversion.simplices import as_simplices
from plomfx.fem.conversion.subdivision import subdivided
from plomfx.fem.domain import check_size
from plomfx.fem.grid import Grid
from plomfx.io import Mesh
from plomfx.io.mesh import CELL_TYPES, LOCKING, about_cells, linear_kind

#: The quadratic cell with the fewest nodes, for each shape.
_QUADRATIC = {
    "triangle": "triangle6",
    "quad": "quad8",
    "tetra": "tetra10",
    "wedge": "wedge15",
    "hexahedron": "hexahedron20",
}
#: How many simplices each shape is cut into.
_SIMPLICES = {"triangle": 1, "quad": 2, "tetra": 1, "pyramid": 2, "wedge": 3, "hexahedron": 6}
#: A pyramid is a hexahedron whose top has collapsed into its apex.
_PYRAMID = [0, 1, 2, 3, 4, 4, 4, 4, 5, 6, 7, 8, 4, 4, 4, 4, 9, 10, 11, 12]
#: A box that is so many cells thick is too stiff in bending by less than 0.5 %.
_FINE_GRID = 16


def mesh_of_order(
    mesh: Mesh, order: int | None = None, ranks: int = 1, round_facets: bool = True
) -> Mesh:
    """Return a mesh of the same body and sets, whose cells are of one kind and of this order.

    Linear cells gain a node on each edge. Where facets turn steadily, as around a hole, it lies
    on the smooth surface through their corners, and a notice says so. A mesh with several shapes
    of cell, with pyramids or with collapsed cells is cut into quadratic tetrahedra or triangles.
    The old nodes keep their numbers. ``changes`` says what was done, and if nothing was, the mesh
    is the same.

    Args:
        order: 1 for linear cells, or 2 for quadratic ones. The default is 2, but for a full grid
            of hexahedra that is too fine to lock, which the geometric multigrid solves.
        ranks: How many will share a solve.
        round_facets: Without it, the new nodes lie on the straight edges.

    Raises:
        ValueError: If a solve on the quadratic cells would not fit in memory, or if order 1 is
            asked of cells that would have to be cut.
    """
    if order not in (None, 1, 2):
        raise ValueError(f"order must be 1 or 2, not {order!r}")
    if order == 1:
        return _linear(mesh)
    kinds = [kind for kind, _ in mesh.blocks]
    shapes, changes = set(map(linear_kind, kinds)), []
    has_linear = bool(shapes & set(kinds))
    is_cut = _is_collapsed(mesh) or len(shapes) > 1 or "pyramid" in shapes
    if len(kinds) == 1 and not (has_linear or is_cut):
        return mesh
    notices = tuple(notice for notice in mesh.notices if LOCKING not in notice)
    if order is None and kinds == ["hexahedron"] and _is_fine_grid(mesh):
        return mesh if notices == mesh.notices else dataclasses.replace(mesh, notices=notices)
    _check_size(mesh, is_cut, ranks)
    raised = dataclasses.replace(mesh, blocks=[_without_pyramids(*x) for x in mesh.blocks])
    if has_linear:
        raised, shifts = _raised(raised, round_facets)
        changes.append("its linear cells were made quadratic")
        if shifts.any():
            changes.append("its faceted curves were rounded")
            notices += (_rounding(raised, shifts),)
    if is_cut:
        raised = as_simplices(raised)
        simplices = "tetrahedra" if raised.blocks[0][0] == "tetra10" else "triangles"
        changes.append(f"its cells were cut into quadratic {simplices}")
    elif len(kinds) > 1:
        raised = _joined(raised)
        changes += [] if has_linear else ["its cells were given the same number of nodes"]
    return dataclasses.replace(raised, notices=notices, changes=(*mesh.changes, *changes))


def _check_size(mesh: Mesh, is_cut: bool, ranks: int) -> None:
    kind, count = _QUADRATIC.get(linear_kind(mesh.blocks[0][0]), ""), len(mesh.cell_labels)
    if is_cut:
        kind = "tetra10" if CELL_TYPES[mesh.blocks[0][0]].dimension == 3 else "triangle6"
        count = sum(_SIMPLICES[linear_kind(each)] * len(cells) for each, cells in mesh.blocks)
    try:
        check_size(kind, count, ranks)
    except ValueError as error:
        remedy = "" if is_cut else "; order = 1 keeps linear cells, which are too stiff if few"
        raise ValueError(f"with cells of type {kind}, {error}{remedy}") from None


def _is_collapsed(mesh: Mesh) -> bool:
    """Return whether some cell has a node at two corners. Refuse one with too few for a volume."""
    types = [(CELL_TYPES[kind], cells) for kind, cells in mesh.blocks]
    steps = [np.diff(np.sort(cells[:, : own.corners], axis=1)) for own, cells in types]
    counts = np.concatenate([np.count_nonzero(x, axis=1) for x in steps])
    if len(flat := mesh.cell_labels[counts < types[0][0].dimension]):
        raise ValueError(about_cells(flat, "flat"))
    return not all(x.all() for x in steps)


def _is_fine_grid(mesh: Mesh) -> bool:
    used, cells = np.unique(mesh.blocks[0][1], return_inverse=True)
    if (grid := Grid.of(mesh.points[used], cells)) is None:
        return False
    longest = max(np.diff(line).max() for line in grid.lines)
    return min(np.ptp(line) for line in grid.lines) >= (_FINE_GRID - 1e-3) * longest


def _without_pyramids(kind: str, cells: np.ndarray) -> tuple[str, np.ndarray]:
    if kind == "pyramid":
        return "hexahedron", cells[:, _PYRAMID[:8]]
    return ("hexahedron20", cells[:, _PYRAMID]) if kind.startswith("pyramid") else (kind, cells)


def _linear(mesh: Mesh) -> Mesh:
    shapes = list(dict.fromkeys(linear_kind(kind) for kind, _ in mesh.blocks))
    if len(shapes) > 1 or _is_collapsed(mesh):
        has = f"cells of type {', '.join(shapes)}" if len(shapes) > 1 else "collapsed cells"
        raise ValueError(
            f"the mesh has {has}, which DOLFINx cannot solve as they are. Leave out order = 1, "
            "and they are cut into quadratic simplices"
        )
    if [kind for kind, _ in mesh.blocks] == shapes:
        return mesh
    cells = np.vstack([cells[:, : CELL_TYPES[kind].corners] for kind, cells in mesh.blocks])
    changes = (*mesh.changes, "its quadratic cells were made linear")
    return dataclasses.replace(mesh, blocks=[(shapes[0], cells)], changes=changes)


def _raised(mesh: Mesh, round_facets: bool) -> tuple[Mesh, np.ndarray]:
    """Return the quadratic mesh, and how far each node was moved from a straight edge.

    A linear cell takes the node that a quadratic neighbour has on their edge.
    """
    kinds = {kind: _QUADRATIC.get(kind, kind) for kind, _ in mesh.blocks}
    added = add_nodes(mesh, {old: reference_cell(new).points for old, new in kinds.items()})
    blocks = [(kinds[kind], x) for (kind, _), x in zip(mesh.blocks, added.nodes, strict=True)]
    sides = Sides.of(mesh.blocks)
    opposites = sides.opposites()
    node_sets = raised_sets(added, sides, opposites < 0)
    raised = dataclasses.replace(added.mesh, blocks=blocks, node_sets=node_sets)
    if not round_facets:
        return raised, np.zeros(len(raised.points))
    shifts = curving_shifts(raised, sides, opposites, len(mesh.points))
    return dataclasses.replace(raised, points=raised.points + shifts), np.linalg.norm(
        shifts, axis=1
    )


def _rounding(mesh: Mesh, shifts: np.ndarray) -> str:
    furthest = ", ".join(f"{x:.5g}" for x in mesh.points[shifts.argmax()])
    return (
        "the mesh's facets follow smooth curves, as around a hole, so its edges were bent onto "
        f"those, by up to {shifts.max():.2g}, at ({furthest}). If the part really is faceted, give "
        "round_facets = false"
    )


def _joined(mesh: Mesh) -> Mesh:
    """Give all quadratic cells of one shape the nodes of the kind that has the most."""
    kind = max((kind for kind, _ in mesh.blocks), key=lambda x: CELL_TYPES[x].nodes)
    points = dict.fromkeys(dict(mesh.blocks), reference_cell(kind).points)
    added = add_nodes(mesh, points)
    cells = np.vstack(added.nodes)
    return subdivided(added, points, kind, cells, np.arange(len(cells)))
