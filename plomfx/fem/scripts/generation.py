"""Meshing gmsh's current model as a user's script and a ``Meshing`` ask."""

import re
from collections.abc import Collection
from typing import Any

import gmsh
import numpy as np

from plomfx.fem.scripts.cuts import apply_cuts, can_be_cut
from plomfx.fem.scripts.model import (
    body_dimension,
    body_entities,
    complete_mesh,
    is_flat,
    whereabouts,
)
from plomfx.fem.scripts.request import Meshing
from plomfx.fem.scripts.sizes import expected_cells, fixes_cells, set_sizes
from plomfx.fem.scripts.walls import thin_wall_sizes

#: A script with one of these words has chosen the order of its cells.
ORDER_WORDS = {"ElementOrder", "SetOrder"}
#: With these, it has chosen how its volumes are filled.
_ALGORITHM_WORDS = {
    *("Algorithm", "Algorithm3D", "SubdivisionAlgorithm", "Recombine", "RecombineAll"),
    *("Optimize", "OptimizeNetgen", "HighOrderOptimize", "NbPartitions"),
}
#: gmsh's ways to fill a volume. HXT is twice as fast as the default, and needs fewer cells.
_DELAUNAY, _HXT = 1, 10
#: HXT mends only cells below this quality. It would take minutes over all those of a thin wall.
_SLIVER = 0.015
#: A cell below this quality has no volume.
_FLAT = 1e-6
_DIMENSIONS = {"curve": 1, "surface": 2, "volume": 3}
_ENTITY = re.compile(r"\b(curve|surface|volume) (\d+)", re.IGNORECASE)


def generate(
    meshing: Meshing, words: Collection[str], name: str, most_cells: int
) -> tuple[dict[int, int], dict[str, Any]]:
    """Return the number of the face of each surface, and how the model was meshed."""
    dimension, put = body_dimension(), gmsh.option.setNumber
    if not body_entities() or (dimension == 2 and not is_flat()):
        raise ValueError(f"{name} has no volume, nor only surfaces in a plane z = constant")
    is_fixed = fixes_cells(words)
    if is_fixed and meshing.sets_sizes:
        raise ValueError(
            f"{name} lays out its own cells, with Transfinite, Layers or Mesh, so no size can be "
            "given for them; make their number a constant of the script"
        )
    facts = {"fixes_cells": is_fixed, "can_be_cut": can_be_cut(words)}
    faces = _faces(meshing, name)
    sizes = {} if is_fixed else set_sizes(meshing, words, faces, {})
    if not is_fixed and (expected := expected_cells(meshing, faces))[0] > most_cells:
        raise ValueError(
            f"a mesh size of {expected[1]:g} needs about {expected[0]:.2g} cells; the limit is "
            f"{most_cells:,}"
        )
    # With several threads, gmsh gives another mesh each time.
    for option in ("General.NumThreads", *(f"Mesh.MaxNumThreads{n}D" for n in (1, 2, 3))):
        put(option, 1)
    order = meshing.order or (0 if ORDER_WORDS.intersection(words) else 2)
    # A mesh that the script has sized stays the one that gmsh itself would make.
    is_free = bool(meshing.sets_sizes or sizes.get("is_default") or sizes.get("cells_per_circle"))
    if is_quick := is_free and dimension == 3 and not _ALGORITHM_WORDS.intersection(words):
        order = order or int(gmsh.option.getNumber("Mesh.ElementOrder"))
    if order:
        put("Mesh.ElementOrder", 1)
    try:
        _fill(is_quick, keep_order="SetOrder" in words)
        if sizes.get("is_default") and (walls := thin_wall_sizes()):
            gmsh.model.mesh.clear()
            sizes = set_sizes(meshing, words, faces, walls)
            _fill(is_quick)
        if order:
            _set_order(order, words)
    except Exception as error:
        raise ValueError(f"gmsh cannot mesh {name}: {_located(str(error))}") from None
    return faces, facts | {"sizes": sizes}


def _located(error: str) -> str:
    """Add where the entities are that gmsh blames, since without a mesh nothing can show them."""
    named = [(_DIMENSIONS[x.lower()], int(tag)) for x, tag in _ENTITY.findall(error)]
    blamed = named or gmsh.model.mesh.getLastEntityError()
    places = [
        f"{kind} {tag} reaches {whereabouts(n, tag)}"
        for kind, n in _DIMENSIONS.items()
        for _, tag in gmsh.model.getEntities(n)
        if (n, tag) in blamed
    ]
    if not places:
        return error or "too little memory"
    return (
        f"{error.rstrip('.')}. Its {', and '.join(places[:3])}. If faces nearly touch there, try a "
        "smaller mesh_size, or local_sizes in a box; if they cross, mend the shape"
    )


def _faces(meshing: Meshing, name: str) -> dict[int, int]:
    if not meshing.cuts:
        return {tag: tag for _, tag in gmsh.model.getEntities(body_dimension() - 1)}
    try:
        return apply_cuts(meshing.cuts, meshing.tolerance)
    except Exception as error:
        raise ValueError(
            f"{name} cannot be cut where a place's box, plane or point meets it: {error}; move the "
            "place a little"
        ) from None


def _fill(is_quick: bool, keep_order: bool = False) -> None:
    if not (is_quick and _fills_quickly()):
        complete_mesh(keep_order)


def _fills_quickly() -> bool:
    """Try HXT. If it fails, leave the model to gmsh's default, which says where the fault is."""
    mesh, put = gmsh.model.mesh, gmsh.option.setNumber
    usual = gmsh.option.getNumber("Mesh.OptimizeThreshold")
    put("Mesh.Algorithm3D", _HXT)
    put("Mesh.OptimizeThreshold", _SLIVER)
    try:
        complete_mesh()
    except ValueError:
        pass
    else:
        put("Mesh.OptimizeThreshold", usual)
        mesh.optimize()
        if mesh.getElementQualities(np.concatenate(mesh.getElements(3)[1]), "gamma").min() > _FLAT:
            return True
    mesh.clear()
    put("Mesh.Algorithm3D", _DELAUNAY)
    put("Mesh.OptimizeThreshold", usual)
    return False


def _set_order(order: int, words: Collection[str]) -> None:
    mesh = gmsh.model.mesh
    orders = {mesh.getElementProperties(x)[2] for x in mesh.getElementTypes(body_dimension())}
    # The nodes within faces cost hexahedra time and add little, and no wedge may have them.
    if "SecondOrderIncomplete" not in words:
        gmsh.option.setNumber("Mesh.SecondOrderIncomplete", 1)
    if orders != {order}:
        mesh.setOrder(order)
