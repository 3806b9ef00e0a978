"""Meshing gmsh's current model, and asking gmsh for its cells and groups."""

from collections.abc import Mapping
from typing import NamedTuple

import gmsh
import numpy as np


class ModelMesh(NamedTuple):
    """A mesh in gmsh's terms, in a form that can pass between processes as plain data."""

    #: Each block's element type, its numbers of cells and of nodes in a cell, and its groups.
    blocks: list[tuple[int, int, int, list[int]]]
    #: Each physical group's dimension, number and name.
    names: list[tuple[int, int, str]]
    node_tags: np.ndarray
    points: np.ndarray
    #: The node tags of all blocks, in one row.
    cell_nodes: np.ndarray


def body_dimension() -> int:
    return 3 if gmsh.model.getEntities(3) else 2


def extent() -> np.ndarray:
    """Return the sides of the model's bounding box."""
    return np.ptp(np.reshape(gmsh.model.getBoundingBox(-1, -1), (2, 3)), axis=0)


def is_flat() -> bool:
    """OpenCASCADE widens its boxes by 10⁻⁷, or by a face's tolerance."""
    return bool(extent()[2] <= 3e-7 + 1e-4 * extent().max())


def whereabouts(dimension: int, tag: int) -> str:
    """Return the same as "from (0, 0, 0) to (5, 0, 2)", in the unit of the mesh."""
    scale = gmsh.option.getNumber("Mesh.ScalingFactor")
    digits = 4 - int(np.floor(np.log10(scale * extent().max())))
    box = (scale * np.reshape(gmsh.model.getBoundingBox(dimension, tag), (2, 3))).round(digits)
    return "from ({}) to ({})".format(*(", ".join(f"{x + 0:.10g}" for x in end) for end in box))


def occ_entities(dimension: int) -> set[int]:
    return {tag for _, tag in gmsh.model.occ.getEntities(dimension)}


def body_entities() -> list[int]:
    """Return the body's volumes, or the surfaces of a plane one.

    As in a file that gmsh saves, physical groups leave out the others, but for Mesh.SaveAll.
    """
    dimension = body_dimension()
    tags = [tag for _, tag in gmsh.model.getEntities(dimension)]
    if gmsh.option.getNumber("Mesh.SaveAll") or not gmsh.model.getPhysicalGroups(dimension):
        return tags
    return [tag for tag in tags if len(gmsh.model.getPhysicalGroupsForEntity(dimension, tag))]


def left_out_entities() -> list[int]:
    if gmsh.model.getNumberOfPartitions():
        return []
    every = {tag for _, tag in gmsh.model.getEntities(body_dimension())}
    return sorted(every - set(body_entities()))


def unmeshed_entities() -> list[int]:
    dimension, tags = body_dimension(), body_entities()
    bare = [tag for tag in tags if not len(gmsh.model.mesh.getElementTypes(dimension, tag))]
    if not bare or not gmsh.model.getNumberOfPartitions():
        return bare
    # A volume's cells have moved to its parts.
    parents = {gmsh.model.getParent(dimension, tag)[1] for tag in tags}
    return [tag for tag in bare if tag not in parents and not _is_ghost(dimension, tag)]


def complete_mesh(keep_order: bool = False) -> None:
    """Mesh what is not yet meshed, and raise the cells to ``Mesh.ElementOrder``.

    Args:
        keep_order: Whether cells that exist keep their order, because it was set on purpose.
    """
    orders = [gmsh.model.mesh.getElementProperties(x)[2] for x in gmsh.model.mesh.getElementTypes()]
    present = max(orders, default=0)
    wanted = int(gmsh.option.getNumber("Mesh.ElementOrder"))
    if not body_entities() or unmeshed_entities():
        gmsh.option.setNumber("Mesh.ElementOrder", max(wanted, present))
        _generate()
    elif wanted > present and not keep_order:
        gmsh.model.mesh.setOrder(wanted)
    if bare := unmeshed_entities():
        entity = "volume" if body_dimension() == 3 else "surface"
        raise ValueError(
            f"{entity} {bare[0]} got no cells; is it closed, and defined before any Mesh?"
        )


def _generate() -> None:
    # An exception from within would leave gmsh locked, and it would never mesh again.
    on_error = gmsh.option.getNumber("General.AbortOnError")
    gmsh.option.setNumber("General.AbortOnError", 1)
    try:
        gmsh.model.mesh.generate(3)
    finally:
        gmsh.option.setNumber("General.AbortOnError", on_error)
    if error := gmsh.logger.getLastError():
        raise ValueError(error)


def model_mesh() -> ModelMesh:
    """Return the body and the boundary groups. Without physical volumes, the region is "body"."""
    model, body, top = gmsh.model, set(body_entities()), body_dimension()
    names = [(*group, group_name(*group)) for group in model.getPhysicalGroups()]
    if is_unnamed := not model.getPhysicalGroups(top):
        names.append((top, 1, "body"))
    blocks, cells = [], [np.empty(0, dtype=np.uint64)]
    for dimension, tag in model.getEntities():
        groups = np.abs(model.getPhysicalGroupsForEntity(dimension, tag)).tolist()
        if not (tag in body if dimension == top else groups) or _is_ghost(dimension, tag):
            continue
        # A cut between partitions carries the groups of the entity that it cuts.
        if model.getParent(dimension, tag)[0] > dimension:
            continue
        for kind, tags, nodes in zip(*model.mesh.getElements(dimension, tag), strict=True):
            own = [1] if is_unnamed and dimension == top else groups
            blocks.append((int(kind), len(tags), len(nodes) // len(tags), own))
            cells.append(nodes)
    cell_nodes = np.concatenate(cells)
    tags, coordinates, _ = model.mesh.getNodes(returnParametricCoord=False)
    used = np.isin(tags, cell_nodes)
    points = coordinates.reshape(-1, 3)[used] * gmsh.option.getNumber("Mesh.ScalingFactor")
    return ModelMesh(blocks, names, tags[used], points, cell_nodes)


def face_facets(numbers: Mapping[int, int]) -> np.ndarray:
    """Return a row for each facet: the number of its face, and its corners' tags, filled with 0."""
    rows = [np.empty((0, 5), dtype=np.int64)]
    for tag, number in numbers.items():
        elements = gmsh.model.mesh.getElements(body_dimension() - 1, tag)
        for kind, tags, nodes in zip(*elements, strict=True):
            corners = gmsh.model.mesh.getElementProperties(kind)[5]
            rows.append(np.zeros((len(tags), 5), dtype=np.int64))
            rows[-1][:, 0] = number
            rows[-1][:, 1 : 1 + corners] = nodes.reshape(len(tags), -1)[:, :corners]
    return np.vstack(rows)


def _is_ghost(dimension: int, tag: int) -> bool:
    """Ghost cells are copies of another partition's."""
    return gmsh.model.getType(dimension, tag).startswith("Ghost")


def group_name(dimension: int, number: int) -> str:
    """gmsh keeps the bytes of a name as the script's editor saved them."""
    try:
        return gmsh.model.getPhysicalName(dimension, number)
    except UnicodeDecodeError as error:
        return error.object.decode("cp1252", errors="replace")
