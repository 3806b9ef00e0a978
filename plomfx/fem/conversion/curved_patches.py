"""Which of a mesh's facets stand for curved surfaces, and which are flat as they are.

A *bend* is an edge at which two facets meet at a small angle. It belongs to a curve only in a run
of bends that turn the same way by like angles, between facets of like widths.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from plomfx.fem.conversion.sides import around, edge_keys

#: Facets lie in one plane if they meet at less than the first angle, and have a bend below the
#: second. So a chamfer and an octagon keep their edges.
_FLAT, _SHARP = np.radians([0.1, 40])
#: A facet that is so many times as wide as its neighbour is a flat beside a fillet.
_WIDER = 3.5
#: Beyond a bend, a surface goes on turning if it does by this share of the bend's angle.
_GOING_ON = 0.4
#: Angles are alike within this factor. Where a fillet meets a flat, the angle is halved.
_ALIKE = 1.55
#: Bends are parallel if the cosine between them is above this.
_PARALLEL = 0.7
#: Fewer planes than the first number are no curve. Fewer than the second are one only if their
#: curvatures agree within the factor that follows, as those of a circular arc do.
_LEAST_PLANES, _MANY_PLANES, _CIRCULAR = 3, 8, 1.04


class _Bends(NamedTuple):
    #: The two facets of each, its two nodes, and its unit vector.
    facets: np.ndarray
    ends: np.ndarray
    along: np.ndarray
    #: It is above zero where the surface bulges.
    angles: np.ndarray
    #: The (bends, 2, 3) unit vector within each of its facets that points away from it.
    away: np.ndarray


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-300)


def curved_patches(
    points: np.ndarray, facets: np.ndarray, sheets: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """Return the number of each facet's curved surface, or −1 if it is flat."""
    ends, owners = around(facets).reshape(-1, 2), np.arange(len(facets)).repeat(4)
    ends, owners = ends[is_edge := ends[:, 0] != ends[:, 1]], owners[is_edge]
    order = np.lexsort([keys := edge_keys(ends), sheets[owners]])
    same = np.flatnonzero((np.diff(keys[order]) == 0) & (np.diff(sheets[owners[order]]) == 0))
    pairs, ends = owners[np.column_stack([order[same], order[same + 1]])], ends[order[same]]
    angles = np.arccos(np.prod(normals[pairs], axis=1).sum(axis=1).clip(-1, 1))
    level, is_bent = pairs[angles < _FLAT], (angles >= _FLAT) & (angles < _SHARP)
    planes, pairs, ends = _components(level, len(facets)), pairs[is_bent], ends[is_bent]

    # A strip of a cylinder is a plane too, but each of its facets touches the next strip.
    at_bends = planes[pairs, None] << 32 | ends[:, None]
    is_flat = np.isin(
        planes, planes[~np.isin(planes[:, None] << 32 | facets, at_bends).any(axis=1)]
    )
    along = unit(points[ends[:, 1]] - points[ends[:, 0]])
    offsets = points[facets[pairs]] - points[ends[:, :1, None]]
    offsets -= np.vecdot(offsets, along[:, None, None])[..., None] * along[:, None, None]
    widths, away = np.linalg.norm(offsets, axis=3).max(axis=2), unit(offsets.sum(axis=2))
    angles = -np.sign(np.vecdot(away[:, 0], normals[pairs[:, 1]])) * angles[is_bent]
    is_lone = (np.bincount(planes)[planes] == 1) & (np.diff(np.sort(facets)) == 0).any(axis=1)
    is_smooth = _in_runs(_Bends(pairs, ends, along, angles, away), facets, sheets, normals, is_lone)
    is_smooth &= (widths.max(axis=1) < _WIDER * widths.min(axis=1)) & ~is_flat[pairs].any(axis=1)

    patches = _components(np.vstack([level, pairs[is_smooth]]), len(facets))
    counts = np.bincount(np.unique(patches << 32 | planes) >> 32)
    # A strip of a cone is as wide as its widest facet.
    borders, places = np.unique(edge_keys(planes[pairs[is_smooth]]), return_inverse=True)
    spans = _largest(places, widths[is_smooth].sum(axis=1), len(borders))[places]
    curvatures, owners = np.abs(angles[is_smooth]) / spans, patches[pairs[is_smooth, 0]]
    most, least = (_largest(owners, x, len(counts)) for x in (curvatures, 1 / curvatures))
    is_curve = (counts >= _MANY_PLANES) | ((counts >= _LEAST_PLANES) & (most * least < _CIRCULAR))
    return np.where(is_curve[patches], patches, -1)


def _in_runs(
    bends: _Bends, facets: np.ndarray, sheets: np.ndarray, normals: np.ndarray, is_lone: np.ndarray
) -> np.ndarray:
    """Tell which bends belong to a run.

    Args:
        is_lone: The triangles that are no part of a strip. The angles between them scatter.
    """
    count, nodes, sizes = len(bends.angles), facets.max() + 1, np.abs(bends.angles)
    corners = facets[bends.facets]
    is_far = (corners[..., None] != bends.ends[:, None, None]).all(axis=3)
    far = _incidence(corners.reshape(-1, 4), nodes, is_far.reshape(-1, 4))

    # An inner bend is one beyond which the surface goes on turning, on both sides.
    sides, beyond = (far @ _incidence(facets, nodes).T).nonzero()
    own, signs = bends.facets.ravel()[sides], np.sign(bends.angles)[sides // 2]
    away, cosines = bends.away.reshape(-1, 3)[sides], np.vecdot(normals[beyond], normals[own])
    turns = signs * np.vecdot(normals[beyond], away)
    # An arc that ends at a plane of symmetry goes on in its mirror image.
    mirrored = -2 * cosines * turns
    mirrored *= np.abs(mirrored / np.sin(sizes[sides // 2]) - 1) < _CIRCULAR - 1
    turns = np.where(cosines > np.cos(_SHARP), turns, mirrored)
    turns = _largest(sides, turns * (sheets[beyond] == sheets[own]), 2 * count).reshape(-1, 2)
    inner = sizes * (turns.min(axis=1) > _GOING_ON * np.sin(sizes))

    sides, others = (far @ _incidence(bends.ends, nodes).T).nonzero()
    rows = sides // 2
    is_next = np.abs(np.vecdot(bends.along[rows], bends.along[others])) > _PARALLEL
    is_next &= bends.angles[rows] * bends.angles[others] > 0
    of_run = np.maximum(inner, _largest(rows, inner[others] * is_next, count))
    is_alike = (sizes < _ALIKE * of_run) & (of_run < _ALIKE * sizes)
    is_slight = sizes < np.maximum(_ALIKE * of_run, _largest(rows, inner[others], count) / _ALIKE)
    return is_alike | (is_slight & is_lone[bends.facets].any(axis=1))


def _incidence(nodes: np.ndarray, count: int, marks: np.ndarray | None = None) -> sparse.csr_array:
    rows, places = np.nonzero(nodes >= 0 if marks is None else marks)
    return sparse.csr_array((np.ones(len(rows)), (rows, nodes[rows, places])), (len(nodes), count))


def _largest(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Return the largest value in each group, or zero."""
    largest = np.zeros(count)
    np.maximum.at(largest, groups, values)
    return largest


def _components(pairs: np.ndarray, count: int) -> np.ndarray:
    graph = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)
