"""The pictures of an unsolved part: its numbered faces, its supports and loads, its materials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import matplotlib
import numpy as np
from scipy import spatial

from plomfx import fem
from plomfx.fem.places.faces import Face
from plomfx.fem.places.surface import Surface
from plomfx.report import Picture
from plomfx.report.viewer import Layer, Mark, scene
from plomfx.report.views import pyvista
from plomfx.studies.user import schema
from plomfx.studies.user.part.places import cells_of, nodes_of
from plomfx.studies.user.part.setting import Setting

_MOST_CASES, _ARROWS = 8, 9
_FREE = "#dde1e6"
_HELD = ("#2463b5", "#14907f", "#6d4fc2", "#3c8d2f")
_LOADED = ("#d0451b", "#b8860b", "#c2338a", "#8c4a1f")
#: The edges of a plane body are drawn as strips, as wide as this share of its size.
_STRIP = 0.012


@dataclass(frozen=True)
class Drawing:
    """Its cells are the surface's facets, and then those of a plane body."""

    setting: Setting
    mesh: fem.TaggedMesh
    faces: Sequence[Face]
    #: The (nodes, dimension) forces of each load, if they are known.
    forces: Sequence[np.ndarray] = ()

    def picture(self, layers: Sequence[Layer], caption: str) -> Picture:
        return scene(self._grid, layers, caption)

    def faces_layer(self) -> Layer:
        values, colours = np.zeros(self._grid.n_cells, dtype=int), {"": _FREE}
        for face in sorted(self.faces, key=lambda x: -x.area):
            values[self._facets(face.keys)] = len(colours)
            colours[str(face.number)] = _light_colour(face.number)
        title = "faces" if self.mesh.dimension == 3 else "edges"
        return Layer(title, values, categories=colours, has_legend=False)

    def loading_layers(self) -> Iterator[Layer]:
        content = self.setting.content
        for case in content.cases[:_MOST_CASES]:
            values, marks = np.zeros(self._grid.n_cells, dtype=int), list[Mark]()
            colours = {"free": _FREE}
            for name, k, table in (x for x in tagged(content) if x[2].acts_in(case)):
                palette = _HELD if isinstance(table, schema.Support) else _LOADED
                colour, (facets, points) = palette[k % len(palette)], self._place(table)
                values[facets] = len(colours)
                colours[f"{name}: {table.describe()}"] = _tint(colour)
                spots = points[_spread(points, _ARROWS)]
                if isinstance(table, schema.Load) and self.forces:
                    others = self._arrows(self.forces[k], colour)
                else:
                    others = [Mark(x, colour=colour) for x in spots[1:] if not len(facets)]
                # The last load comes first, so that the camera faces it.
                marks[:0] = [Mark(spots[0], name, colour=colour), *others]
            title = "supports and loads" + f", case {case}" * bool(case)
            yield Layer(title, values, categories=colours, marks=marks)

    def materials_layer(self) -> Layer:
        names, owners = list(self.setting.content.materials), np.zeros(len(self.mesh.cell_nodes))
        for number, region in enumerate(names, 1):
            owners[cells_of(self.mesh, region)] = number
        cells = np.concatenate([self._cells_of_facets, np.arange(len(owners))])
        colours = {"no material": _FREE} | {x: _light_colour(k) for k, x in enumerate(names)}
        if owners.all():
            del colours["no material"]
        values = owners[cells[: self._grid.n_cells]] - owners.all()
        return Layer("materials", values, categories=colours)

    def _place(self, table: schema.Support | schema.Load) -> tuple[np.ndarray, np.ndarray]:
        """Return the facets of the surface that it covers, and points on it."""
        surface, mesh = self._surface, self.mesh
        if isinstance(table, schema.Load) and table.is_on_volume:
            return np.array([], dtype=int), mesh.midpoints()[cells_of(mesh, table.on)]
        nodes = mesh.source_nodes[nodes_of(mesh, table.on)]
        found = mesh.source.sets_named(str(table.on), "nodes", "surface")
        if "surface" in found:
            facets = self._facets(mesh.source.surfaces[found["surface"]])
        else:
            facets = np.flatnonzero(np.isin(surface.nodes, nodes).all(axis=1))
        return facets, surface.centres[facets] if len(facets) else mesh.source.points[nodes]

    def _arrows(self, forces: np.ndarray, colour: str) -> list[Mark]:
        nodes = self.mesh.nodes()
        sizes = np.linalg.norm(forces, axis=1)
        if not len(loaded := np.flatnonzero(sizes > 0.02 * sizes.max())):
            return []
        chosen = loaded[_spread(nodes[loaded], _ARROWS)]
        # One node's force may point against the load, as at a corner of a quadratic facet.
        sums = np.zeros((len(chosen), nodes.shape[1]))
        np.add.at(sums, spatial.KDTree(nodes[chosen]).query(nodes[sizes > 0])[1], forces[sizes > 0])
        points = self.mesh.source.points[self.mesh.source_nodes[chosen]]
        arrows = zip(points, sums, strict=True)
        return [Mark(x, arrow=force, colour=colour) for x, force in arrows if force.any()]

    def _facets(self, keys: np.ndarray) -> np.ndarray:
        found = self._surface.find(keys)
        return found[found >= 0]

    @cached_property
    def _surface(self) -> Surface:
        return Surface(self.mesh.source)

    @cached_property
    def _cells_of_facets(self) -> np.ndarray:
        """The mesh's number for the cell under each facet."""
        mesh, cells = self.mesh, np.zeros(len(self._surface.keys), dtype=int)
        for corners in mesh.element.facet_corners:
            keys = mesh.source.facet_keys(mesh.source_nodes[mesh.cell_nodes[:, np.unique(corners)]])
            found = self._surface.find(keys)
            cells[found[found >= 0]] = np.flatnonzero(found >= 0)
        return cells

    @cached_property
    def _grid(self) -> Any:
        surface, points = self._surface, self.mesh.source.points
        if self.mesh.dimension == 3:
            return _facet_grid(surface, points)
        ends = points[surface.corners[:, :2]]
        outer = ends + _STRIP * surface.extent * surface.normals[:, [4]]
        strips = np.concatenate([ends, outer[:, ::-1]], axis=1).reshape(-1, 3)
        quads = {pyvista.CellType.QUAD: np.arange(len(strips)).reshape(-1, 4)}
        grids = (
            pyvista.UnstructuredGrid(quads, strips),
            pyvista.UnstructuredGrid(*self.mesh.vtk_arrays()),
        )
        np.asarray(grids[1].points)[:, 2] = points[0, 2]
        return pyvista.MultiBlock(grids).combine()


def tagged(content: schema.StudyFile) -> Iterator[tuple[str, int, schema.Support | schema.Load]]:
    """Give each support and load with its label and its index: L2 and 1 for the second load."""
    yield from ((f"S{k + 1}", k, x) for k, x in enumerate(content.supports))
    yield from ((f"L{k + 1}", k, x) for k, x in enumerate(content.loads))


def _facet_grid(surface: Surface, points: np.ndarray) -> Any:
    """Return the facets as VTK's triangles and quadrilaterals, in their order."""
    rings, kinds = surface.corners[:, [0, 1, 3, 2]], pyvista.CellType
    is_triangle = rings[:, 2] == rings[:, 3]
    is_used = np.column_stack([np.ones((len(rings), 2), bool), ~is_triangle, rings[:, 0] >= 0])
    types = np.where(is_triangle, kinds.TRIANGLE, kinds.QUAD)
    if not np.isin(surface.nodes, rings).all():
        middles = (points[rings] + points[np.roll(rings, -1, axis=1)]) / 2
        gaps = np.linalg.norm(middles[:, :, None] - points[surface.nodes][:, None], axis=3)
        rings = np.hstack([rings, np.take_along_axis(surface.nodes, gaps.argmin(axis=2), axis=1)])
        is_used = np.tile(is_used, 2)
        types = np.where(is_triangle, kinds.QUADRATIC_TRIANGLE, kinds.QUADRATIC_QUAD)
    rows = np.column_stack([is_used.sum(axis=1), rings])
    return pyvista.UnstructuredGrid(rows[np.insert(is_used, 0, True, axis=1)], types, points)


def _spread(points: np.ndarray, count: int) -> list[int]:
    """Return the point nearest to their middle, and then each time the furthest from all so far."""
    chosen = [int(np.linalg.norm(points - points.mean(axis=0), axis=1).argmin())]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(gaps.argmax()))
    return chosen


def _light_colour(number: int) -> str:
    """Steps of the golden ratio keep the hues of near numbers apart."""
    hue = (0.58 + 0.618034 * number) % 1
    return matplotlib.colors.to_hex(tuple(matplotlib.colors.hsv_to_rgb([hue, 0.42, 0.95])))


def _tint(colour: str) -> str:
    return matplotlib.colors.to_hex(tuple(0.4 + 0.6 * np.array(matplotlib.colors.to_rgb(colour))))
