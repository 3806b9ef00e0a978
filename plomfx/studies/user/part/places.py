"""The cells and the nodes of a place that a study file names."""

import numpy as np

from plomfx import fem
from plomfx.io import Mesh
from plomfx.io.set_names import Kind
from plomfx.studies.user.schema import Place


def cells_of(mesh: fem.TaggedMesh, region: Place | None) -> np.ndarray:
    return mesh.cells(*[] if is_whole(region, mesh.source, "region") else [str(region)])


def nodes_of(mesh: fem.TaggedMesh, place: Place | None) -> np.ndarray:
    """Return the nodes of a boundary or a region."""
    if is_whole(place, mesh.source, "region", "nodes", "surface"):
        return np.arange(len(mesh.source_nodes))
    # A box may be a region in one use and a boundary in another.
    is_boundary = not isinstance(place, str) and str(place) in mesh.source.node_sets
    return (mesh.boundary_nodes if is_boundary else mesh.nodes_of)(str(place))


def is_whole(place: Place | None, mesh: Mesh, *kinds: Kind) -> bool:
    """Both "*" and "all" are the whole body, but "all" is ambiguous if a smaller set has it."""
    if place is None or str(place).strip() == "*":
        return True
    if str(place).strip().lower() != "all":
        return False
    sets = {"region": mesh.regions, "nodes": mesh.node_sets, "surface": mesh.surfaces}
    for kind in kinds:
        for name in (name for name in sets[kind] if name.lower() == "all"):
            whole = mesh.cells() if kind == "region" else mesh.nodes(mesh.cells())
            if kind == "surface" or not np.isin(whole, sets[kind][name]).all():
                raise ValueError(
                    f"{place!r} could mean the whole body or the mesh's set {name!r}, which is "
                    f'only part of it; write "*" for the whole body, or "{kind}.{name}" for the '
                    "set, with the quotes"
                )
    return True
