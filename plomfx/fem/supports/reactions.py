"""The reaction on a place that is only some of what is held, such as a patch of a clamp.

K u − f gives each node's force. A node on the border of the place must share it out between the
facets around it. Each first takes ∫ N_a σ n dA of its own cell's stress, along the directions that
it holds, and the little that is left goes by area. So the parts add up to the whole exactly.
"""

from typing import NamedTuple

import numpy as np

from plomfx.fem.domain import TaggedMesh
from plomfx.fem.loading.patches import Patch, source_nodes_of
from plomfx.fem.loading.quadrature import Samples
from plomfx.fem.physics.elasticity import Elasticity
from plomfx.fem.supports.directions import Supports
from plomfx.fields import kelvin

#: Along a direction that a surface holds too, an edge takes only this share. So does a point on
#: an edge.
_LOWER = 1e-5


class _Holds(NamedTuple):
    """Each array has an item for each node of each facet, edge or point that is held."""

    #: The entity's dimension, its cell and its number within that. A point has its node twice.
    entities: np.ndarray
    nodes: np.ndarray
    #: Σ d dᵀ of the directions d that it holds there, and the size of the entity.
    grams: np.ndarray
    sizes: np.ndarray


class Reaction:
    """The force that supports exert on a named boundary, ready to be read in every run.

    On a surface, that is the force of all that hold its facets. An edge or a point on it that has
    a support of its own is another place.

    Attributes:
        nodes: The nodes that have a part in it, by the numbers of the mesh's source. There are
            none if the boundary is not held.
    """

    def __init__(self, supports: Supports, boundary: str) -> None:
        mesh, holds = supports.mesh, _holds(supports)
        is_own = _within(holds, supports, boundary)
        self.nodes = np.unique(holds.nodes[is_own])
        shared = np.intersect1d(self.nodes, holds.nodes[~is_own])
        rows = np.flatnonzero(np.isin(holds.nodes, shared))
        entities, nodes, grams, sizes = (x[rows] for x in holds)
        is_own, places = is_own[rows], np.searchsorted(self.nodes, nodes)
        spans = supports.spans(self.nodes)
        held = spans[places] @ supports.projectors(nodes, grams) @ spans[places]
        # A size counts only beside those of its own dimension at its node.
        groups = 3 * places + entities[:, 0]
        weights = sizes / np.bincount(groups, sizes)[groups] / _LOWER ** entities[:, 0]
        weights /= np.bincount(places, weights)[places]
        whole, own = np.zeros((2, *spans.shape))
        np.add.at(whole, places, weights[:, None, None] * held)
        np.add.at(own, places[is_own], (weights[:, None, None] * held)[is_own])
        #: The matrix that takes each node's force to the place's share of it.
        self._shares, free = spans, np.eye(mesh.dimension) - spans
        some = np.unique(places)
        self._shares[some] = own[some] @ np.linalg.inv(whole[some] + free[some])
        outer = _are_outer(mesh, entities)
        self._places, self._cells = places[outer], entities[outer, 1]
        gains = (is_own[:, None, None] * held - self._shares[places] @ held)[outer]
        #: Takes the stress in each facet's cell to what the facet adds to the place's share.
        self._from_stress = np.einsum(
            "rij,rjpk->ripk", gains, _facet_forces(mesh, entities[outer], nodes[outer])
        )

    def forces(
        self, body: Elasticity, displacements: np.ndarray, unbalanced: np.ndarray
    ) -> np.ndarray:
        """Return the force on each of ``nodes``, from one case's u and K u − f.

        All ranks make the call, and each gets the whole.
        """
        mesh = body.mesh
        forces = np.vecdot(
            self._shares, mesh.gather(mesh.sum_over_ranks(unbalanced))[self.nodes, None]
        )
        if len(self._cells):
            cells, rows = np.unique(self._cells, return_inverse=True)
            own, within = (
                mesh.own_cells(cells),
                np.zeros((len(cells), *self._from_stress.shape[2:])),
            )
            within[np.searchsorted(cells, mesh.source_cells[own])] = body.stress(
                displacements[None], own
            )[0]
            added = np.einsum("ripk,rpk->ri", self._from_stress, mesh.comm.allreduce(within)[rows])
            np.add.at(forces, self._places, added)
        return forces


def _holds(supports: Supports) -> _Holds:
    """An entity that several supports hold is there once, with the directions of all."""
    size, found = supports.mesh.dimension, []
    for (_, hold), part, patch in zip(
        supports.stated, supports.parts, supports.patches, strict=True
    ):
        order = np.argsort(part.nodes, kind="stable")
        for entities, samples in _groups(patch):
            nodes, count = samples.nodes.ravel(), samples.nodes.shape[1]
            first = np.searchsorted(part.nodes[order], nodes)
            end = np.searchsorted(part.nodes[order], nodes, "right")
            options = np.minimum(first[:, None] + np.arange((end - first).max()), end[:, None] - 1)
            vectors = part.vectors[order[options]]
            if isinstance(hold, str):
                # At a crease a node has several normals, and each facet holds its own.
                cosines = np.vecdot(vectors, samples.normals.reshape(-1, 1, size))
                vectors = vectors[np.arange(len(nodes)), cosines.argmax(axis=1), None]
            sizes = np.repeat(samples.weights.sum(axis=1), count)
            found.append((np.repeat(entities, count, axis=0), nodes, vectors.mT @ vectors, sizes))
    entities, nodes, grams, sizes = map(np.concatenate, zip(*found, strict=True))
    keys = np.column_stack([entities, nodes])
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    sums = np.zeros((len(firsts), size, size))
    np.add.at(sums, copies, grams)
    return _Holds(entities[firsts], nodes[firsts], sums, sizes[firsts])


def _groups(patch: Patch) -> list[tuple[np.ndarray, Samples]]:
    """Return a patch's entities by their shapes. Mere nodes come with the facets among them."""
    mesh, patches = patch.mesh, [patch]
    if patch.dimension < mesh.dimension - 1:
        cells, sides = (facets := mesh.outer_source_facets(patch.nodes)).T
        nodes = mesh.source_cell_nodes[cells[:, None], mesh.element.facet_nodes[sides]]
        is_whole = np.isin(nodes, patch.nodes).all(axis=1)
        patches.append(Patch(mesh, mesh.dimension - 1, facets[is_whole]))
    return [x for each in patches for x in zip(each.entities, each.samples("nodes"), strict=True)]


def _within(holds: _Holds, supports: Supports, boundary: str) -> np.ndarray:
    """Tell which of ``holds`` a boundary means."""
    mesh, dimensions = supports.mesh, holds.entities[:, 0]
    nodes, patch = source_nodes_of(mesh, boundary), Patch.of_any(mesh, boundary)
    numbers = np.unique(holds.entities, return_inverse=True, axis=0)[1]
    is_own = np.bincount(numbers, ~np.isin(holds.nodes, nodes))[numbers] == 0
    if patch.dimension == mesh.dimension - 1:
        # A facet next to a surface may have all of its nodes on that.
        together = np.vstack([holds.entities, *patch.entities])
        copies = np.unique(together, return_inverse=True, axis=0)[1]
        is_own &= np.isin(copies[: len(numbers)], copies[len(numbers) :]) | (
            dimensions < patch.dimension
        )

    def is_surface(name: str) -> bool:
        return "surface" in mesh.source.sets_named(name, "nodes", "surface")

    # Any other set of nodes, such as a list of a face and an edge, means all that it holds.
    if is_surface(boundary) or any(
        not is_surface(name) and np.array_equal(np.unique(part.nodes), nodes)
        for (name, _), part in zip(supports.stated, supports.parts, strict=True)
    ):
        for dimension in reversed(range(patch.dimension)):
            above = holds.nodes[is_own & (dimensions > dimension)]
            is_covered = np.bincount(numbers, ~np.isin(holds.nodes, above))[numbers] == 0
            is_own &= ~(is_covered & (dimensions == dimension))
    return is_own


def _are_outer(mesh: TaggedMesh, entities: np.ndarray) -> np.ndarray:
    """Tell which entities are facets with a cell on one side only."""
    is_outer = entities[:, 0] == mesh.dimension - 1
    cells, sides = entities[is_outer, 1:].T
    corners = mesh.source_cell_nodes[cells[:, None], mesh.element.facet_corners[sides]]
    outer = mesh.outer_source_facets(corners.ravel())
    count = len(mesh.element.facet_corners)
    is_outer[is_outer] = np.isin(count * cells + sides, outer @ [count, 1])
    return is_outer


def _facet_forces(mesh: TaggedMesh, facets: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return what takes a cell's (points, 6) stress to ∫ N_a σ n dA, for a node of each facet."""
    size, element = mesh.dimension, mesh.element
    matrices = np.zeros((len(nodes), size, len(element.points), 6))
    for side in np.unique(facets[:, 2]):
        rows = np.flatnonzero(facets[:, 2] == side)
        rows = rows[np.argsort(facets[rows, 1], kind="stable")]
        (samples,) = Patch(mesh, size - 1, facets[rows, 1:]).samples("gauss")
        shapes, own = samples.rule.shapes, (samples.nodes == nodes[rows, None]).argmax(axis=1)
        areas = (shapes.T[own] * samples.weights)[..., None] * samples.normals
        areas = areas.mT @ shapes @ element.extrapolation[samples.rule.nodes]
        matrices[rows] = np.einsum("kij,rjp->ripk", kelvin.UNIT_TENSORS[:, :size, :size], areas)
    return matrices
