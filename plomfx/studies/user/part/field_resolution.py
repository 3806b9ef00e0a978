"""The cells of a mesh, against the correlation lengths of the random fields in them."""

import numpy as np

from plomfx.fem.refinement import edge_spans
from plomfx.io import Mesh
from plomfx.studies.user.part.materials import correlation_lengths
from plomfx.studies.user.part.places import is_whole
from plomfx.studies.user.part.setting import Setting

#: Quadratic cells resolve a random field if their edges are up to this many correlation lengths.
RESOLVED = 2.0


def material_names(mesh: Mesh, setting: Setting) -> np.ndarray:
    """Return the table of [materials] that each cell takes."""
    names = np.zeros(len(mesh.cell_labels), dtype=object)
    for region in setting.content.materials:
        names[mesh.cells(*[] if is_whole(region, mesh, "region") else [region])] = region
    return names


def field_ratios(mesh: Mesh, setting: Setting) -> np.ndarray:
    """Return each cell's mean edge in correlation lengths, or 0 where the material is uniform."""
    ratios = np.zeros(len(mesh.cell_labels))
    if fields := correlation_lengths(setting):
        names, spans = material_names(mesh, setting), edge_spans(mesh)
        for region, lengths in fields.items():
            own = spans[names == region] / np.resize(lengths, 3)
            ratios[names == region] = np.linalg.norm(own, axis=2).mean(axis=1)
    return ratios


def unresolved_fields(mesh: Mesh, setting: Setting) -> tuple[str, ...]:
    """Return a notice for each random field that most of its region's cells are too long for."""
    if not (ratios := field_ratios(mesh, setting)).any():
        return ()
    names = material_names(mesh, setting)
    typical = {x: np.median(ratios[names == x]) for x in dict.fromkeys(names)}
    counted = (
        "The mesh check estimates the error"
        if setting.model.mesh_check
        else "That error is unchecked"
    )
    return tuple(
        f"The mesh does not resolve the random field of materials.{region}: its cells are about "
        f"{ratio:.2g} correlation lengths long, so peaks of stress come out too low. {counted}; "
        "to remove it, use cells of about one correlation length."
        for region, ratio in typical.items()
        if ratio > RESOLVED
    )
