"""The points, edges, facets or cells that a load acts on, ready to integrate it in every run."""

from functools import cached_property

import numpy as np
from scipy import sparse

from plomfx.fem.domain import TaggedMesh
from plomfx.fem.loading.adaptive import VaryingLoad, boxes_around, net_matrix, resolved, roughness
from plomfx.fem.loading.quadrature import Rule, Samples, rule, sample


class Patch:
    """Part of a mesh, in the shape that it has now.

    Every rank has all of it, and so finds the same resultants and the same mistakes.

    Args:
        dimension: 0 for nodes, 1 for edges, and so on.
        entities: Rows of a cell of the mesh's source, and the entity's number within the cell.
            For dimension 0, the source's nodes.
    """

    def __init__(self, mesh: TaggedMesh, dimension: int, entities: np.ndarray) -> None:
        self.mesh, self.dimension = mesh, dimension
        #: The coordinates of all of the source's nodes.
        self.coordinates = mesh.gather(mesh.nodes())
        if dimension == 0:
            self._cell_nodes, self._cells = entities[:, None], {0: np.arange(len(entities))}
        else:
            cells, numbers = entities.T
            self._cell_nodes = mesh.source_cell_nodes
            self._cells = {int(x): np.sort(cells[numbers == x]) for x in np.unique(numbers)}
        # One rank takes the whole force on a node that several share.
        self._owned = mesh.source_nodes[: mesh.dolfinx.geometry.index_map().size_local]

    @classmethod
    def of_surface(cls, mesh: TaggedMesh, boundary: str) -> "Patch":
        """Return the facets of a named boundary."""
        cells, sides = mesh.facets(boundary).T
        facets = np.vstack(mesh.comm.allgather(np.column_stack([mesh.source_cells[cells], sides])))
        return cls(mesh, mesh.dimension - 1, facets)

    @classmethod
    def of_boundary(cls, mesh: TaggedMesh, boundary: str) -> "Patch":
        """Return a boundary's facets, or else the edges that its nodes make up, or else those."""
        nodes = source_nodes_of(mesh, boundary)
        try:
            return cls.of_surface(mesh, boundary)
        except ValueError:
            # What is mostly a surface has stray nodes, and shares by node would be far out.
            if _entities_among(mesh, mesh.dimension - 1, nodes)[1] > len(nodes) / 2:
                raise
        edges, covered = _entities_among(mesh, 1, nodes)
        return cls(mesh, 1, edges) if covered == len(nodes) else cls(mesh, 0, nodes)

    @classmethod
    def of_any(cls, mesh: TaggedMesh, boundary: str) -> "Patch":
        """Return the same, and the nodes of a surface that has stray ones."""
        try:
            return cls.of_boundary(mesh, boundary)
        except ValueError:
            return cls(mesh, 0, source_nodes_of(mesh, boundary))

    @classmethod
    def of_cells(cls, mesh: TaggedMesh, cells: np.ndarray) -> "Patch":
        """Return the cells of which each rank gives its own."""
        cells = np.concatenate(mesh.comm.allgather(mesh.source_cells[cells]))
        return cls(mesh, mesh.dimension, np.column_stack([cells, 0 * cells]))

    def samples(self, sort: str) -> list[Samples]:
        """Return all entities' points, by one of the sorts of ``quadrature.rule``."""
        return [self._sample(number, cells, sort) for number, cells in self._cells.items()]

    @property
    def entities(self) -> list[np.ndarray]:
        """Rows of the dimension, the cell and the number within it, as ``samples`` has them.

        A node stands in the place of both the cell and the number.
        """
        if self.dimension == 0:
            return [self._cell_nodes * [0, 1, 1]]
        groups = self._cells.items()
        return [x[:, None] * [0, 1, 0] + [self.dimension, 0, number] for number, x in groups]

    @property
    def entity_nodes(self) -> list[np.ndarray]:
        """The (entities, nodes) nodes of ``entities``."""
        return [x.nodes for x in self._gauss]

    @cached_property
    def nodes(self) -> np.ndarray:
        """Its nodes, by the numbers of the mesh's source."""
        return np.unique(np.concatenate(self.entity_nodes, axis=None))

    @cached_property
    def points(self) -> np.ndarray:
        """The (points, dimension) quadrature points. ``weights`` and ``normals`` go with them."""
        return self._flat([x.points for x in self._gauss])

    @cached_property
    def weights(self) -> np.ndarray:
        return self._flat([x.weights for x in self._gauss])

    @cached_property
    def normals(self) -> np.ndarray:
        return self._flat([x.normals for x in self._gauss])

    @cached_property
    def centroid(self) -> np.ndarray:
        return self.weights @ self.points / self.weights.sum()

    def forces(self, tractions: np.ndarray) -> np.ndarray:
        """Return the (nodes, dimension) forces ∫ N_a t of tractions t at the ``points``."""
        return self._spreading @ np.broadcast_to(tractions, self.points.shape)

    def integrate(
        self, load: VaryingLoad, densities: np.ndarray | None = None, is_pressure: bool = False
    ) -> np.ndarray:
        """Return the forces of a load that varies, to ``adaptive.ACCURACY`` however it jumps.

        Args:
            densities: A factor on the load in each cell of the mesh's source.
            is_pressure: Its one component pushes along the normal.
        """
        whole, rough, total = np.zeros(self.coordinates.shape), [], 0.0

        def add(nodes: np.ndarray, shapes: np.ndarray, amounts: np.ndarray) -> None:
            for axis, shares in enumerate((shapes.mT @ amounts).T):
                whole[:, axis] += np.bincount(nodes.T.ravel(), shares.ravel(), len(whole))

        for samples, boxes in zip(self._gauss, self._boxes, strict=True):
            values = load.at(samples.points)
            factors = np.ones(len(values)) if densities is None else densities[samples.cells]
            is_rough = roughness(load, boxes, values, samples.rule.misfit) > 0
            amounts = values * (samples.weights * (factors * ~is_rough)[:, None])[..., None]
            total += np.sqrt(np.einsum("epi,epi->ep", amounts, amounts)).sum()
            amounts = -amounts * samples.normals if is_pressure else amounts
            add(samples.nodes, samples.rule.shapes, amounts)
            if (is_rough := is_rough & (factors != 0)).any():
                nodes = samples.nodes[is_rough]
                nets = self._nets(samples.rule, nodes)
                rough.append((samples, nodes, samples.signs[is_rough], nets, factors[is_rough]))
        if rough:
            groups = [(samples.rule, nets, factors) for samples, _, _, nets, factors in rough]
            for group, entities, shapes, amounts, normals in resolved(load, groups, total):
                _, nodes, signs, *_ = rough[group]
                pushes = -normals * signs[entities, None, None] if is_pressure else 1
                add(nodes[entities], shapes, amounts * pushes)
        forces = np.zeros((len(self.mesh.source_nodes), self.mesh.dimension))
        forces[: len(self._owned)] = whole[self._owned]
        return forces

    def _nets(self, own: Rule, nodes: np.ndarray) -> np.ndarray:
        origins = self.coordinates[nodes[:, :1]]
        return origins + net_matrix(*own.entity) @ (self.coordinates[nodes] - origins)

    @cached_property
    def _boxes(self) -> list[np.ndarray]:
        return [boxes_around(self._nets(x.rule, x.nodes)) for x in self._gauss]

    @staticmethod
    def _flat(arrays: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([x.reshape(-1, *x.shape[2:]) for x in arrays])

    @cached_property
    def _gauss(self) -> list[Samples]:
        return self.samples("gauss")

    @cached_property
    def _spreading(self) -> sparse.csc_array:
        """The (nodes, points) values N_a dA."""
        blocks = []
        for samples in self._gauss:
            values = samples.weights[..., None] * samples.rule.shapes
            rows = np.broadcast_to(samples.nodes[:, None], values.shape).ravel()
            starts = np.arange(0, values.size + 1, values.shape[2])
            shape = len(self.coordinates), len(starts) - 1
            blocks.append(sparse.csc_array((values.ravel(), rows, starts), shape))
        matrix = sparse.hstack(blocks, "csc")[self._owned]
        matrix.resize(len(self.mesh.source_nodes), matrix.shape[1])
        return matrix

    def _sample(self, number: int, cells: np.ndarray, sort: str) -> Samples:
        shape = self.mesh.element, self.coordinates, self._cell_nodes
        return sample(*shape, cells, rule(self.mesh.element.kind, self.dimension, number, sort))


def source_nodes_of(mesh: TaggedMesh, boundary: str) -> np.ndarray:
    """Return all ranks' nodes of a named boundary, by the numbers of the mesh's source."""
    own = mesh.source_nodes[mesh.boundary_nodes(boundary)]
    return np.unique(np.concatenate(mesh.comm.allgather(own)))


def _entities_among(mesh: TaggedMesh, dimension: int, nodes: np.ndarray) -> tuple[np.ndarray, int]:
    """Return each edge or facet that has only these ``nodes``, and how many of them that uses."""
    among, found = np.isin(mesh.source_cell_nodes, nodes), {}
    for number, own in enumerate(mesh.element.scalar.basix_element.entity_closure_dofs[dimension]):
        for cell in np.flatnonzero(among[:, own].all(axis=1)):
            found[frozenset(mesh.source_cell_nodes[cell, own].tolist())] = cell, number
    return np.array(list(found.values())), len(frozenset[int]().union(*found))
