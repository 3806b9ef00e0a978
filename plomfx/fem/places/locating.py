"""Finding a point in a mesh of curved cells. It uses the mesh's source, so all ranks agree."""

from typing import NamedTuple

import basix
import numpy as np

from plomfx.fem.domain import TaggedMesh
from plomfx.fem.elements import Element
from plomfx.io import Mesh

_NEWTON_STEPS = 20
#: A point this far outside the reference cell is in it.
_ROUND_OFF = 1e-8
#: Facets that meet at a larger angle make an edge of the part, and no curve.
_SHARP_ANGLE = np.radians(40)


class Location(NamedTuple):
    """The place in a mesh that is nearest to a point."""

    #: The source's number of its cell, and each shape function N_a of that cell there.
    cell: int
    shapes: np.ndarray
    distance: float


def locate(mesh: TaggedMesh, point: np.ndarray, cells: np.ndarray) -> Location:
    """Return the place nearest to a point, within some of the source's cells."""
    element, offsets = mesh.element, mesh.source.points[:, : mesh.dimension] - point
    distances = np.linalg.norm(offsets, axis=1)[mesh.source_cell_nodes[cells]].min(axis=1)
    corners = offsets[mesh.source_corners[cells].T]
    low, high = corners.min(axis=0), corners.max(axis=0)
    bulges = 0.3 * (high - low).max(axis=1)
    cells = cells[np.linalg.norm(np.clip(0, low, high), axis=1) - bulges <= distances.min()]
    nodes = offsets[mesh.source_cell_nodes[cells]]
    best = Location(-1, np.zeros(0), np.inf)
    # The nearest place is inside a cell, or else inside one of its faces or edges, or a corner.
    for entities in reversed(basix.topology(element.scalar.cell_type)):
        for entity in entities:
            shapes, gaps = _nearest_within(element, entity, nodes)
            if gaps.min() < best.distance:
                best = Location(cells[k := gaps.argmin()], shapes[k], gaps[k])
        if best.distance <= _ROUND_OFF * np.ptp(nodes, axis=1).min():
            break
    return best


def _nearest_within(
    element: Element, entity: list[int], nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minimize ‖x(ξ)‖ over an entity of each cell, by Gauss–Newton. Return N_a(ξ) and ‖x(ξ)‖."""
    cell, tabulate = element.scalar.cell_type, element.scalar.basix_element.tabulate
    vertices = basix.geometry(cell)
    edges = vertices[entity] - vertices[entity[0]]
    along = np.linalg.pinv(edges) @ edges
    places = np.tile(vertices[entity].mean(axis=0), (len(nodes), 1))
    for _ in range(_NEWTON_STEPS):
        x, *slopes = np.einsum("kca,cai->kci", tabulate(1, places)[..., 0], nodes)
        jacobians = np.nan_to_num(np.stack(slopes, axis=2)) @ along
        steps = np.einsum("cji,ci->cj", np.linalg.pinv(jacobians, rtol=1e-10), np.nan_to_num(x))
        steps /= np.abs(2 * steps).max(axis=1, keepdims=True).clip(1)
        places -= steps
        if np.abs(steps[np.abs(places).max(axis=1) < 1.5]).max(initial=0) < 1e-12:
            break
    on_facets = vertices[element.facet_corners[:, 0]]
    heights = ((places[:, None] - on_facets) * basix.cell.facet_outward_normals(cell)).sum(axis=2)
    shapes = element.shapes(places)
    gaps = np.linalg.norm(np.einsum("ca,cai->ci", shapes, nodes), axis=1)
    return shapes, np.where((heights <= _ROUND_OFF).all(axis=1) & (gaps < np.inf), gaps, np.inf)


def chord_gap(mesh: TaggedMesh, cell: int, cells: np.ndarray) -> float:
    """Return how far the curve that the ``cells``' outline stands for may be from it, at a cell.

    Chords of length h that meet at an angle θ are about h θ / 8 from their arc. This is twice that.
    """
    element, dimension = mesh.element, mesh.dimension
    own = mesh.source_corners[cell]
    cells = cells[np.isin(mesh.source_corners[cells], own).any(axis=1)]
    sides = basix.topology(element.scalar.cell_type)[dimension - 1]
    keys = np.hstack([Mesh.facet_keys(mesh.source_corners[cells][:, x]) for x in sides])
    _, firsts, counts = np.unique(
        keys.reshape(-1, 4), return_index=True, return_counts=True, axis=0
    )
    vertices = basix.geometry(element.scalar.cell_type)
    # A pyramid has no gradient at its apex.
    near_vertices = vertices + 1e-6 * (vertices.mean(axis=0) - vertices)
    slopes = element.scalar.basix_element.tabulate(1, near_vertices)[1:, :, :, 0]
    outwards = basix.cell.facet_outward_normals(element.scalar.cell_type)
    normals: dict[int, list[np.ndarray]] = {node: [] for node in own}
    for place, side in zip(*np.divmod(firsts[counts == 1], len(outwards)), strict=True):
        nodes = mesh.source_cell_nodes[cells[place]]
        points = mesh.source.points[nodes, :dimension] - mesh.source.points[own[0], :dimension]
        for corner in (x for x in element.facet_corners[side] if nodes[x] in normals):
            normal = np.linalg.pinv(slopes[:, corner] @ points) @ outwards[side]
            normals[nodes[corner]].append(normal / np.linalg.norm(normal))
    cosines = [np.ravel(np.array(x) @ np.transpose(x)) for x in normals.values() if x]
    angles = np.arccos(np.concatenate([[1], *cosines]).clip(-1, 1))
    size = np.linalg.norm(mesh.source.points[own] - mesh.source.points[own, None], axis=2).max()
    return size * angles[angles < _SHARP_ANGLE].max() / 4
