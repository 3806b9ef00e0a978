"""A mesh's connected pieces, and the places where cells meet without sharing nodes."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from plomfx.io import Mesh
from plomfx.io.cells import distinct_cells

#: Cells touch if they are closer than this fraction of the smaller one's size.
_GAP = 1e-4
#: Nodes coincide if they agree to one in this many parts of the body's extent.
_PARTS = 2_000_000
_BATCH = 1000
REMEDY = (
    "To join them, give a CAD file a bonding_tolerance wider than the gap, put BooleanFragments{ "
    "Volume{:}; Delete; }{} before a script's Physical groups, or merge the nodes of a fixed mesh"
)


def connected_pieces(corners: np.ndarray) -> np.ndarray:
    """Return the number, from 0, of each cell's piece, given its (cells, corners) nodes."""
    links = corners[:, :1].repeat(corners.shape[1]), corners.ravel()
    graph = sparse.csr_array((np.ones(corners.size, dtype=bool), links), [corners.max() + 1] * 2)
    labels = sparse.csgraph.connected_components(graph, directed=False)[1][corners[:, 0]]
    return np.cumsum(np.bincount(labels) > 0)[labels] - 1


def solid_pieces(corners: np.ndarray, facet_corners: np.ndarray) -> np.ndarray:
    """Return the number of each cell's piece, where only shared facets join cells."""
    keys = np.vstack([Mesh.facet_keys(corners[:, np.unique(side)]) for side in facet_corners])
    return connected_pieces(distinct_cells(keys)[1].reshape(len(facet_corners), -1).T)


def check_apart(points: np.ndarray, cells: np.ndarray, pieces: np.ndarray) -> None:
    """Refuse pieces that touch or overlap. A cell counts as the convex hull of its nodes."""
    if not pieces.any():
        return
    low, high = (
        np.column_stack([extreme(x[cells], axis=1) for x in points.T])
        for extreme in (np.min, np.max)
    )
    sizes = (high - low).max(axis=1)
    for large, small in _neighbours((low + high) / 2, sizes, pieces):
        start, end = np.maximum(low[large], low[small]), np.minimum(high[large], high[small])
        for pair in np.flatnonzero((start - end).max(axis=1) <= _GAP * sizes[small]):
            if _touch(points[cells[large[pair]]], points[cells[small[pair]]], sizes[small[pair]]):
                raise ValueError(
                    f"the mesh has {pieces.max() + 1} pieces that share no nodes, and two of them "
                    f"touch or overlap near {((start + end)[pair] / 2).round(6).tolist()}, where "
                    f"no force would pass between them. {REMEDY}. If they are meant to be "
                    "separate, leave a gap"
                )


def _touch(first: np.ndarray, second: np.ndarray, size: float) -> bool:
    """Two hulls meet where a weighted mean of the differences between their points is zero."""
    from scipy.optimize import nnls

    differences = (first[:, None] - second).reshape(-1, 3) / (size or 1)
    matrix, wanted = np.vstack([differences.T, np.ones(len(differences))]), np.array([0, 0, 0, 1])
    # The residual that nnls itself reports can be wrong where points lie in one plane.
    return bool(np.linalg.norm(matrix @ nnls(matrix, wanted)[0] - wanted) <= _GAP)


def _neighbours(
    centres: np.ndarray, sizes: np.ndarray, pieces: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give batches of pairs of cells, from different pieces, that are close enough to touch."""
    from scipy.spatial import KDTree

    # The numbers of any two pieces differ in some bit.
    for bit, value in np.ndindex(int(pieces.max()).bit_length(), 2):
        is_own = (pieces >> bit) % 2 == value
        own, others = np.flatnonzero(is_own), np.flatnonzero(~is_own)
        tree = KDTree(centres[others])
        for batch in np.split(own, range(_BATCH, len(own), _BATCH)):
            found = tree.query_ball_point(centres[batch], (1 + _GAP) * sizes[batch], p=np.inf)
            first = batch.repeat([len(each) for each in found])
            second = others[np.concatenate(found).astype(int)]
            is_larger = sizes[first] >= sizes[second]
            yield first[is_larger], second[is_larger]


def crack_notices(points: np.ndarray, corners: np.ndarray) -> tuple[str, ...]:
    """Return a sentence about corners of cells that lie at one place but are different nodes."""
    used = points[np.bincount(corners.ravel(), minlength=len(points)) > 0].T.copy()
    steps = np.rint([(x - x.min()) * (_PARTS / (np.ptp(x) or 1)) for x in used]).astype(np.int64)
    places = (steps[0] << 42) + (steps[1] << 21) + steps[2]
    ordered = np.sort(places)
    if not len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        return ()
    example = used[:, np.argmax(places == repeated[0])].round(6).tolist()
    return (
        f"{len(repeated):,} nodes lie on other nodes, such as at {example}, so the cells there are "
        f"solved as the two sides of a crack. {REMEDY}",
    )
