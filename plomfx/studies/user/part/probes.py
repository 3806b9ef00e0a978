"""Where an output looks: the nodes of its place in each material, found once for each mesh."""

import contextlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from plomfx import fem
from plomfx.fem.places.locating import chord_gap, locate
from plomfx.io.names import find_name
from plomfx.io.set_names import Kind
from plomfx.studies.user.part.places import cells_of, is_whole, nodes_of
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.schema import Place
from plomfx.studies.user.schema.tables import written

#: A point is taken to be on the outline if it is within these shares of both the least and the
#: largest extent of the body, as one is whose coordinates were rounded.
_HAIR = np.array([5e-3, 1e-3])
#: A point this near to a second material, in lengths of its cell's shortest side, is in both.
_ON_INTERFACE = 1e-3
_MOST_KEPT = 1024
T = TypeVar("T")
_kept: WeakKeyDictionary[fem.TaggedMesh, dict[Hashable, Any]] = WeakKeyDictionary()


class Outside(ValueError):
    """A point is not in the part."""


@dataclass(frozen=True, eq=False)
class Share:
    """The share of a place in one material, and on one rank. No two ranks have the same node."""

    #: The name of its table in [materials].
    material: str
    #: The cells whose values are averaged at the nodes.
    cells: np.ndarray
    nodes: np.ndarray
    #: The weight of each node in a mean, or at a point.
    weights: np.ndarray


@dataclass(frozen=True)
class Probes:
    mesh: fem.TaggedMesh
    setting: Setting

    def is_region(self, place: Place | None, of_nodes: bool) -> bool:
        """A name may be a region's and a boundary's.

        For a field ``of_nodes``, a mesh's own name is then the latter. A box is the former.
        """

        def find() -> bool:
            others: tuple[Kind, ...] = ("nodes", "surface") if of_nodes else ()
            if is_whole(place, mesh.source, "region", *others):
                return True
            kinds = mesh.source.sets_named(str(place), "nodes", "surface", "region")
            is_own = isinstance(place, str) and not find_name(place, self.setting.content.places)
            if not ("region" in kinds and of_nodes and is_own):
                return "region" in kinds
            nodes = mesh.source.nodes(np.sort(self.cells(place)))
            return len(kinds) == 1 or np.array_equal(nodes, self.source_nodes(place))

        mesh = self.mesh
        return self.keep(("kind", str(place), of_nodes), find)

    def region(self, place: Place | None) -> list[Share]:
        def find() -> list[Share]:
            parts = self._by_material(self.cells(place)).items()
            return [self._share(x, cells, self.mesh.source_cell_nodes[cells]) for x, cells in parts]

        return self.keep(("region", str(place)), find)

    def boundary(self, place: Place) -> list[Share]:
        """Of a surface, a set of edges or a set of nodes. The weights add up to one."""
        return self.keep(("boundary", str(place)), lambda: self._boundary(place))

    def nodes(self, place: Place, by_facets: bool) -> list[Share]:
        """Of any boundary. ``by_facets`` leaves out a material that only borders on a surface."""

        def find() -> list[Share]:
            nodes, materials = self.source_nodes(place), self._by_material(self.cells(None))
            if by_facets and len(materials) > 1:
                # A set of nodes need not be a surface.
                with contextlib.suppress(ValueError):
                    return self.boundary(place)
            return [
                self._share(name, cells, nodes[np.isin(nodes, self.mesh.source_cell_nodes[cells])])
                for name, cells in materials.items()
            ]

        return self.keep(("nodes", str(place), by_facets), find)

    def point(self, point: np.ndarray, region: Place | None, nearest: bool) -> list[Share]:
        """Return a share for each material that has the point. Each one's weights add up to one.

        Args:
            nearest: Take the nearest place in the region, however far it is.
        """
        key = ("point", str(region), nearest, *point)
        return self.keep(key, lambda: self._point(point, region, nearest))

    def source_nodes(self, place: Place | None) -> np.ndarray:
        own = self.mesh.source_nodes[nodes_of(self.mesh, place)]
        return np.unique(np.concatenate(self.mesh.comm.allgather(own)))

    def keep(self, key: Hashable, find: Callable[[], T]) -> T:
        """Return what the mesh and the study file alone determine, which is found only once."""
        kept = _kept.setdefault(self.mesh, {})
        if key not in kept:
            if len(kept) >= _MOST_KEPT:
                kept.clear()
            kept[key] = find()
        return kept[key]

    def cells(self, region: Place | None) -> np.ndarray:
        """Return the source's numbers of a region's cells."""
        own = self.mesh.source_cells[cells_of(self.mesh, region)]
        return np.sort(np.concatenate(self.mesh.comm.allgather(own)))

    @property
    def materials(self) -> tuple[list[str], np.ndarray]:
        """The materials' names, and each of the source's cells' place among them.

        Tables that state the same uniform material count as one, since its stress has no jump.
        """

        def find() -> tuple[list[str], np.ndarray]:
            tables = self.setting.content.materials
            numbers, stated = np.zeros(len(self.mesh.source_cell_nodes), int), [*tables.values()]
            for number, (region, given) in enumerate(tables.items()):
                is_random = any(given.dispersions)
                numbers[self.cells(region)] = number if is_random else stated.index(given)
            return list(tables), numbers

        return self.keep("materials", find)

    def _by_material(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        names, numbers = self.materials
        return {names[k]: cells[numbers[cells] == k] for k in np.unique(numbers[cells])}

    def _share(
        self, material: str, cells: np.ndarray, nodes: np.ndarray, weights: np.ndarray | None = None
    ) -> Share:
        """Keep this rank's share of the source's nodes, and of the ``cells`` that touch them."""
        mesh, wanted = self.mesh, np.zeros(len(self.mesh.source.points), dtype=bool)
        wanted[nodes] = True
        owned = mesh.source_nodes[: mesh.dolfinx.geometry.index_map().size_local]
        own = np.flatnonzero(wanted[owned])
        touching = mesh.own_cells(cells[wanted[mesh.source_cell_nodes[cells]].any(axis=1)])
        return Share(material, touching, own, (wanted if weights is None else weights)[owned[own]])

    def _boundary(self, place: Place) -> list[Share]:
        """The materials on the two sides of a facet, or around an edge, share its size."""
        mesh, materials = self.mesh, self._by_material(self.cells(None))
        patch, count = fem.Patch.of_boundary(mesh, str(place)), len(mesh.source.points)
        weights, is_covered = np.zeros((len(materials), count)), np.zeros((len(materials), count))
        cell_nodes = [_incidence(mesh.source_cell_nodes[x], count).T for x in materials.values()]
        for samples in patch.samples("gauss"):
            nodes = samples.nodes
            in_common = [(_incidence(nodes, count) @ x).max(axis=1).toarray() for x in cell_nodes]
            touches = np.reshape(in_common, (len(materials), -1)) == nodes.shape[1]
            sizes = samples.weights @ samples.rule.shapes / touches.sum(axis=0)[:, None]
            for number, own in enumerate(touches):
                np.add.at(weights[number], nodes[own], sizes[own])
                is_covered[number, nodes[own]] = True
        parts = zip(materials.items(), is_covered, weights / weights.sum(), strict=True)
        return [self._share(*x, np.flatnonzero(own), w) for x, own, w in parts if own.any()]

    def _point(self, point: np.ndarray, region: Place | None, nearest: bool) -> list[Share]:
        mesh, within = self.mesh, self.cells(region)
        materials = self._by_material(within)
        found = {name: locate(mesh, point, cells) for name, cells in materials.items()}
        best = min(found.values(), key=lambda x: x.distance)
        corners = mesh.source.points[mesh.source_corners[best.cell]]
        sides = np.linalg.norm(corners - corners[:, None], axis=2)
        reach = _ON_INTERFACE * sides[sides > 0].min()
        if not nearest and best.distance > reach and best.distance > self._hair(best.cell, within):
            nodes = mesh.source.points[mesh.source_cell_nodes[best.cell], : mesh.dimension]
            raise Outside(
                f"at: {written(point.tolist())} is {best.distance:.3g} outside "
                f"{'the part' if region is None else repr(str(region))}, whose nearest point is "
                + _text(best.shapes @ nodes, best.distance)
            )
        shares = []
        for name, (cell, shapes, distance) in found.items():
            if distance <= best.distance + reach:
                nodes = mesh.source_cell_nodes[cell]
                weights = np.bincount(nodes, shapes, len(mesh.source.points))
                shares.append(self._share(name, materials[name], nodes, weights))
        return shares

    def _hair(self, cell: int, within: np.ndarray) -> float:
        """Return how far outside some cells a point near one of them may be."""
        points = self.mesh.source.points[self.mesh.source_corners.ravel(), : self.mesh.dimension]
        extents = np.ptp(points @ np.linalg.eigh(np.cov(points.T))[1], axis=0)
        rounding = (_HAIR * [extents.min(), extents.max()]).min()
        return rounding + chord_gap(self.mesh, cell, within)


def _incidence(nodes: np.ndarray, count: int) -> sparse.csr_array:
    """Return a matrix with a one for each node of each row."""
    starts = np.arange(0, nodes.size + 1, nodes.shape[1])
    return sparse.csr_array((np.ones(nodes.size), nodes.ravel(), starts), (len(nodes), count))


def _text(point: np.ndarray, distance: float) -> str:
    """Return a point with enough digits to show a distance."""
    rounded = point.round(2 - int(np.floor(np.log10(distance)))) + 0.0
    return f"({', '.join(f'{x:.12g}' for x in rounded)})"
