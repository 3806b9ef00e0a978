"""Which nodes a set gains when linear cells get a node on each edge."""

import numpy as np
from scipy import sparse

from plomfx.fem.conversion.nodes import AddedNodes
from plomfx.fem.conversion.sides import Sides, around, distinct_corners, edge_keys, facet_hashes
from plomfx.io import Mesh
from plomfx.io.mesh import linear_kind


def raised_sets(added: AddedNodes, sides: Sides, is_outer: np.ndarray) -> dict[str, np.ndarray]:
    """Return the sets of nodes, each with the middles of the edges that it stands for.

    An edge may have both ends in a set and yet not belong to it: it may be a chord through the
    body, or join two separate points. So a set is read as a surface, a line, points or a volume.
    """
    mesh, count = added.mesh, added.carriers.shape[1]
    carriers = added.carriers.tocsr()
    ends = carriers.indices.reshape(-1, 2)
    named = {name: facet_hashes(distinct_corners(keys)) for name, keys in mesh.surfaces.items()}
    is_named = np.isin(sides.hashes, np.concatenate([sides.hashes[:0], *named.values()]))
    outer, known = sides.take(is_outer), sides.take(is_named)
    bodies = [mesh.nodes(x) for x in (mesh.cells(), *mesh.regions.values()) if len(x)]
    sets = {}
    for name, members in mesh.node_sets.items():
        new = added.within(members)
        among = np.zeros(count, dtype=bool)
        among[members] = True
        if name in mesh.point_sets or not len(new):
            new = new[:0]
        elif name in named:
            faces = known.corners[np.isin(known.hashes, named[name])]
            new = new[_on_faces_or_beyond(ends[new - count], faces)]
        elif not any(len(body) == len(members) and among[body].all() for body in bodies):
            faces = outer.corners[among[outer.corners].all(axis=1)]
            new = new[_within_set(mesh, ends[new - count], faces, among)]
        sets[name] = np.union1d(members, new)
    return sets


def _on_faces_or_beyond(edges: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Mark the edges of some faces, and those with an end that is on none of them."""
    is_beyond = ~np.isin(edges, faces).all(axis=1)
    return is_beyond | np.isin(edge_keys(edges), edge_keys(around(faces)))


def _within_set(mesh: Mesh, edges: np.ndarray, faces: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Mark those of the edges between a set's nodes that it covers, given the faces it covers."""
    degrees = np.bincount(edges.ravel(), minlength=len(among))
    if np.isin(np.flatnonzero(degrees), faces).all() and len(faces):
        return _on_faces_or_beyond(edges, faces)
    is_quadratic = any(kind != linear_kind(kind) for kind, _ in mesh.blocks)
    if 2 * np.count_nonzero(degrees) < np.count_nonzero(among) and not is_quadratic:
        # Most are single points, so the others are neighbours by chance.
        return np.zeros(len(edges), dtype=bool)
    if degrees[degrees > 0].mean() >= 3:
        return np.ones(len(edges), dtype=bool)
    # Where a line turns at a node, an edge may cut the corner.
    both = np.vstack([edges, edges[:, ::-1]])
    links = sparse.csr_array((np.ones(len(both)), tuple(both.T)))
    shortcuts = links[np.flatnonzero(degrees == 2)].indices.reshape(-1, 2)
    shortcuts = shortcuts[(degrees[shortcuts] > 2).all(axis=1)]
    return ~np.isin(edge_keys(edges), edge_keys(shortcuts))
