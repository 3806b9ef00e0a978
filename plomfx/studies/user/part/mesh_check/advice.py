"""The keys of [model] that would take away most of a large error."""

import numpy as np

from plomfx.design.discretization import LARGE, Convergence, MeshError
from plomfx.fem.refinement import edge_spans
from plomfx.io.mesh import linear_kind
from plomfx.studies.user.part.mesh_check.convergence import Series
from plomfx.studies.user.part.shape import Shape

#: The advice aims at an error of this share, as if it fell with h².
_AIM = 0.01


def finer_keys(series: Series, error: MeshError, shape: Shape, can_be_resized: bool) -> str:
    """Return a phrase such as "mesh_size = 2", or "" if the mesh will do or no key would help."""
    share = abs(error.error.value / error.values[0]) if error.is_proportional else 0
    is_open = error.convergence is Convergence.UNRESOLVED
    if not (is_open or (error.convergence is Convergence.CONVERGES and share > LARGE)):
        return ""
    kind = series.meshes[0].blocks[0][0]
    keys = ["order = 2"] * (kind == linear_kind(kind))
    if can_be_resized and (is_open or not keys) and not series.has_coarse_field:
        keys.append(_sizes(series, shape, np.clip(np.sqrt(_AIM / (share or 1)), 1 / 10, 1 / 2)))
    return " and ".join(keys)


def _sizes(series: Series, shape: Shape, factor: float) -> str:
    mesh, setting = series.meshes[0], series.setting
    if not series.is_local:
        size = np.median(np.linalg.norm(edge_spans(mesh), axis=2)) * max(factor, 1 / 3)
        return f"mesh_size = {size:.2g}"
    site = series.site_on(mesh, series.site.point)
    size, place = site.cell_size, f"{{ point = {site.rounded(site.point)} }}"
    # A face's number stays right where the variables move the peak.
    for face in (x for x in shape.faces(setting) if x.kind != "plane"):
        corners = mesh.points[face.keys[:, -setting.dimension :], : setting.dimension]
        gaps = np.linalg.norm(corners.mean(axis=1) - site.point, axis=1)
        length = np.linalg.norm(corners[gaps.argmin(), 0] - corners[gaps.argmin(), 1])
        if gaps.min() < length:
            size, place = min(size, length), str(face.number)
    return f"local_sizes = [{{ on = {place}, size = {size * factor:.2g} }}]"
