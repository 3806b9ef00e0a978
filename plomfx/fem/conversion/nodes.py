"""New nodes within a mesh's cells. Cells that meet there share them."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from plomfx.fem.conversion.reference import reference_cell
from plomfx.fem.errors import UNSHARED_NODES
from plomfx.io import Mesh

#: The corners' weights at all points that are asked for are multiples of one over this.
_DENOMINATOR = 24


@dataclass(frozen=True)
class AddedNodes:
    #: The mesh with the new nodes after its own. Its cells and its sets are as they were.
    mesh: Mesh
    #: For each block, the (cells, points) node at each of the points that were asked for.
    nodes: list[np.ndarray]
    #: For each new node, the old ones of the edge, face or cell that it lies within.
    carriers: sparse.csc_array

    def within(self, members: np.ndarray) -> np.ndarray:
        """Return the new nodes whose carriers all belong to a set."""
        found, counts = np.unique(self.carriers[:, np.unique(members)].indices, return_counts=True)
        return self.carriers.shape[1] + found[counts == self.carrier_counts[found]]

    @functools.cached_property
    def carrier_counts(self) -> np.ndarray:
        return np.bincount(self.carriers.indices, minlength=self.carriers.shape[0])


def scrambled(nodes: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash of each number, by SplitMix64. Their sum stands for a set of nodes."""
    x = (nodes + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


def add_nodes(mesh: Mesh, wanted: Mapping[str, np.ndarray]) -> AddedNodes:
    """Put a node at each of some reference points of each kind of cell, where there is none."""
    own = [_keys(kind, cells, reference_cell(kind).points) for kind, cells in mesh.blocks]
    asked = [_keys(kind, cells, wanted[kind]) for kind, cells in mesh.blocks]
    old = np.concatenate([cells.ravel() for _, cells in mesh.blocks])
    keys = np.concatenate([x.ravel() for x in own + asked])
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
    is_new, count = firsts >= len(old), len(mesh.points)
    numbers = np.where(is_new, count + np.cumsum(is_new) - 1, old.take(firsts, mode="clip"))
    # The middle of a collapsed edge has its corner's key, and the corner is the node to keep.
    is_corner = np.zeros(len(firsts), dtype=bool)
    starts = np.cumsum([0] + [x.size for x in own + asked])
    parts = [
        copies[start : start + x.size].reshape(x.shape)
        for start, x in zip(starts, own + asked, strict=False)
    ]
    for (kind, cells), places in zip(mesh.blocks, parts, strict=False):
        corners = np.s_[:, : reference_cell(kind).corners]
        numbers[places[corners]], is_corner[places[corners]] = cells[corners], True
    if ((numbers[copies[: len(old)]] != old) & ~is_corner[copies[: len(old)]]).any():
        raise ValueError(UNSHARED_NODES)
    nodes = [numbers[places] for places in parts[len(own) :]]
    points, carriers = _places_and_carriers(mesh, wanted, nodes, int(is_new.sum()))
    labels = mesh.node_labels.max() + 1 + np.arange(len(points))
    instances = mesh.node_instances
    if instances is not None:
        instances = np.append(instances, instances[carriers.indices[carriers.indptr[:-1]]])
    grown = dataclasses.replace(
        mesh,
        points=np.vstack([mesh.points, points]),
        node_labels=np.append(mesh.node_labels, labels),
        node_instances=instances,
    )
    return AddedNodes(grown, nodes, carriers.tocsc())


def _keys(kind: str, cells: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A point is the same weighted mean of the same corners in all cells that have it."""
    weights = np.rint(_DENOMINATOR * reference_cell(kind).corner_weights(points)).astype(np.uint64)
    return scrambled(cells[:, : weights.shape[1]]) @ weights.T


def _places_and_carriers(
    mesh: Mesh, wanted: Mapping[str, np.ndarray], nodes: list[np.ndarray], count: int
) -> tuple[np.ndarray, sparse.csr_array]:
    points, owners = np.empty((count, 3)), np.full(count, -1)
    links = []
    for (kind, cells), numbers in zip(mesh.blocks, nodes, strict=True):
        cell = reference_cell(kind)
        spanned = cell.corner_weights(cell.points) > 0
        shapes, weights = cell.shapes(wanted[kind]), cell.corner_weights(wanted[kind])
        for new, shape, weight in zip(numbers.T - len(mesh.points), shapes, weights, strict=True):
            rows = np.flatnonzero(new >= 0)
            rows = rows[owners[new[rows]] < 0]
            owners[new[rows]] = rows
            rows = rows[owners[new[rows]] == rows]
            carrying = np.flatnonzero(~spanned[:, weight == 0].any(axis=1))
            carriers = cells[np.ix_(rows, carrying)]
            # Offsets from one node keep a coordinate exactly that all of them have.
            origins = mesh.points[carriers[:, :1]]
            points[new[rows]] = origins[:, 0] + shape[carrying] @ (mesh.points[carriers] - origins)
            links.append([new[rows].repeat(len(carrying)), carriers.ravel()])
    pairs = np.hstack(links)
    marks = np.ones(pairs.shape[1], dtype=bool)
    return points, sparse.csr_array((marks, tuple(pairs)), shape=(count, len(mesh.points)))
