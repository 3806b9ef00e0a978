"""The smooth surfaces that a mesh's facets stand for, as their normals at the corners."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from plomfx.fem.conversion.curved_patches import curved_patches, unit

#: The weight of a corner's neighbours' neighbours, which decide what the neighbours leave open.
_SECOND_RING = 2e-2


class Normals(NamedTuple):
    #: Whether each facet is a part of a curved surface.
    is_curved: np.ndarray
    #: The (facets, 4, 3) unit normal of that surface at each corner, or else the facet's own.
    at_corners: np.ndarray
    #: The (facets, 4, 3, 3) sum of n nᵀ over that surface's facets around each corner.
    spreads: np.ndarray


def surface_normals(points: np.ndarray, facets: np.ndarray, sheets: np.ndarray) -> Normals:
    """Find the curved surfaces among (facets, 4) corners that run alike around each facet.

    Args:
        sheets: A number for each facet. A surface has only facets with the same one.
    """
    x = points[facets]
    normals = unit(np.cross(x[:, 2] - x[:, 0], x[:, 3] - x[:, 1]))
    patches = curved_patches(points, facets, sheets, normals)
    at_corners, is_curved = normals[:, None].repeat(4, axis=1), patches >= 0
    spreads = np.zeros((*facets.shape, 3, 3))
    if is_curved.any():
        keys = patches[is_curved, None] << 32 | facets[is_curved]
        keys, corners = np.unique(keys, return_inverse=True)
        fitted = _fitted_normals(points[keys & 0xFFFFFFFF], corners, normals[is_curved])
        at_corners[is_curved] = fitted[corners]
        sums, own = np.zeros((len(keys), 3, 3)), normals[is_curved, None]
        np.add.at(sums, corners, own[..., None] * own[..., None, :])
        spreads[is_curved] = sums[corners]
    return Normals(is_curved, at_corners, spreads)


def _fitted_normals(points: np.ndarray, facets: np.ndarray, of_facets: np.ndarray) -> np.ndarray:
    """Fit w = g₁ u + g₂ v + (a u² + 2 b u v + c v² + κ w²) / 2 around each point.

    The height w is along the normal of the last pass, and κ is its larger curvature. With that
    term the fit is exact for a cylinder and for a sphere.
    """
    owners = np.arange(len(facets)).repeat(4)
    touching = sparse.csr_array((np.ones(facets.size), (facets.ravel(), owners)))
    near = (touching @ touching.T).astype(bool).astype(float)
    rings = sparse.triu(near + _SECOND_RING * (near @ near).astype(bool), 1)
    rings = sparse.csr_array(rings + rings.T)
    starts, centres = rings.indptr[:-1], np.arange(len(points)).repeat(np.diff(rings.indptr))
    offsets = points[rings.indices] - points[centres]
    lengths = np.linalg.norm(offsets, axis=1).clip(1e-300)
    scales = np.minimum.reduceat(lengths, starts)[centres]
    offsets, weights = offsets / scales[:, None], rings.data * (scales / lengths) ** 2
    sums = sparse.csr_array((weights, np.arange(len(weights)), rings.indptr))
    normals, largest = unit(touching @ of_facets), np.zeros(len(points))
    for _ in range(6):
        first = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
        axes = np.stack([first, np.cross(normals, first), normals], axis=1)
        u, v, w = np.einsum("pij,pj->ip", axes[centres], offsets)
        terms = np.column_stack([u, v, u * u / 2, u * v, v * v / 2])
        matrices = np.stack([sums @ (terms * term[:, None]) for term in terms.T], axis=1)
        # Two rows of points say nothing of the curvature across them, which is then to be zero.
        matrices[:, 2:, 2:] *= 1 + 3e-4
        matrices += 1e-4 * np.diag([1e-6, 1e-6, 1, 2, 1])
        heights = sums @ (terms * (w - largest[centres] * w * w / 2)[:, None])
        g1, g2, a, b, c = np.linalg.solve(matrices, heights[..., None])[..., 0].T
        normals = unit(normals - g1[:, None] * axes[:, 0] - g2[:, None] * axes[:, 1])
        largest = (a + c) / 2 + np.copysign(np.hypot((a - c) / 2, b), a + c)
    return normals
