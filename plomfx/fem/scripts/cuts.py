"""Cutting gmsh's current OpenCASCADE model, so that its groups stay what they were."""

import math
from collections.abc import Collection, Sequence

import gmsh
import numpy as np

from plomfx.fem.scripts.model import (
    body_dimension,
    extent,
    group_name,
    left_out_entities,
    occ_entities,
)
from plomfx.fem.scripts.request import Cut
from plomfx.fem.scripts.sizes import fixes_cells

Entity = tuple[int, int]
#: With these words, a script says things of its entities that would not pass to their pieces.
_OF_ENTITIES = {"Background", "Periodic", "Compound", "Recombine", "MeshAlgorithm"}


def can_be_cut(words: Collection[str]) -> bool:
    dimension = body_dimension()
    body = {tag for _, tag in gmsh.model.getEntities(dimension)}
    return body <= occ_entities(dimension) and not (
        fixes_cells(words)
        or _OF_ENTITIES.intersection(words)
        or left_out_entities()
        or any(gmsh.model.mesh.getEmbedded(*x) for n in (2, 3) for x in gmsh.model.getEntities(n))
    )


def fragment(tools: Sequence[Entity] = ()) -> dict[Entity, list[Entity]]:
    """Cut all entities by each other and by ``tools``. Return the pieces of each."""
    model, dimension = gmsh.model, body_dimension()
    groups = [
        (n, number, group_name(n, number), model.getEntitiesForPhysicalGroup(n, number).tolist())
        for n, number in model.getPhysicalGroups()
    ]
    members = {(n, tag) for n, _, _, tags in groups for tag in tags}
    # gmsh loses track of a face that stays whole, unless it comes before its solid.
    whole = sorted({*members, *model.getEntities(dimension - 1), *model.getEntities(dimension)})
    model.removePhysicalGroups()
    pieces = dict(zip(whole, model.occ.fragment(whole, tools)[1], strict=False))
    # Otherwise a tag that has passed to another shape would keep its old one.
    model.removeEntities(model.getEntities()[::-1])
    model.occ.synchronize()
    present = set(model.getEntities())
    if not all(own and present.issuperset(own) for own in pieces.values()):
        raise ValueError("OpenCASCADE has lost some of its faces")
    for n, number, name, tags in groups:
        own = sorted({piece for tag in tags for _, piece in pieces[n, tag]})
        model.addPhysicalGroup(n, own, number, name)
    return pieces


def apply_cuts(cuts: Sequence[Cut], tolerance: float) -> dict[int, int]:
    """Return the number of the face that each new surface is a piece of."""
    occ, dimension = gmsh.model.occ, body_dimension()
    scale, reach = gmsh.option.getNumber("Mesh.ScalingFactor"), math.hypot(*extent())
    low, high = np.reshape(gmsh.model.getBoundingBox(-1, -1), (2, 3))
    tools, near = list[Entity](), tolerance / scale
    for kind, faces, vectors in cuts:
        given = np.array(vectors) / scale
        if kind == "point":
            tools.append((0, occ.addPoint(*_snapped(given[0], near))))
            continue
        if kind == "box":
            start, end = np.clip(given, low - reach, high + reach)
            # A side that lies on the body's border cuts nothing, and a solid cannot be flat.
            start = np.where(start <= low + near, low - reach, start)
            end = np.where(end >= high - near, high + reach, end)
            margin = np.where(end - start < near, 10 * near, 0)
            solid = occ.addBox(*(start - margin), *(end - start + 2 * margin))
        else:
            normal, middle = given[1] / np.linalg.norm(given[1]), (low + high) / 2
            foot = middle - normal * (normal @ (middle - given[0]))
            solid = occ.addCylinder(*foot, *(2 * reach * normal), 2 * reach)
        targets = [(dimension - 1, tag) for tag in faces] or gmsh.model.getEntities(dimension)
        for target in occ.copy(targets):
            tools += occ.intersect([target], occ.copy([(3, solid)]))[0]
        occ.remove([(3, solid)], recursive=True)
    pieces = fragment(tools)
    return {new: tag for (n, tag), own in pieces.items() if n == dimension - 1 for _, new in own}


def _snapped(point: np.ndarray, tolerance: float) -> Sequence[float]:
    """Move a point that was typed with a few digits onto the edge or the face that it is near."""
    occ = gmsh.model.occ
    given, place = occ.addPoint(*point), point.tolist()
    for entity in (*gmsh.model.getEntities(1), *gmsh.model.getEntities(2)):
        low, high = np.reshape(gmsh.model.getBoundingBox(*entity), (2, 3))
        if np.abs(point - point.clip(low, high)).max() <= tolerance:
            distance, *ends = occ.getDistance(0, given, *entity)
            if 0 <= distance <= tolerance:
                place = ends[3:]
                break
    occ.remove([(0, given)])
    return place
