"""From the places that a study file describes to named sets of a mesh."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from plomfx.fem.places import shapes
from plomfx.fem.places.faces import Faces
from plomfx.fem.places.in_box import BoxPlace
from plomfx.fem.scripts.request import Cut
from plomfx.io import Mesh
from plomfx.io.names import find_name, listed
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.schema import Place, StudyFile
from plomfx.studies.user.schema.places import Selection

#: What a box is to select: a part of the surface, cells, or the cells unless it is thin.
Role = Literal["boundary", "region", "any"]
#: Whole facets may miss a patch's area by this share.
_MOST_AREA_ERROR = 0.05
_FIXED = "Move the box to the borders of cells, or name a face of its own in the geometry"


class Found(NamedTuple):
    """A place's cells, facet keys and nodes. What it does not have is None."""

    cells: np.ndarray | None = None
    keys: np.ndarray | None = None
    nodes: np.ndarray | None = None


def uses(content: StudyFile) -> Iterator[tuple[str, Place, Role]]:
    """Give the key, the place and the role of each use of a place."""
    for name in content.materials:
        yield f"materials.{name}", name, "region"
    for number, support in enumerate(content.supports, 1):
        yield f"supports[{number}].on", support.on, "boundary"
    for number, load in enumerate(content.loads, 1):
        yield f"loads[{number}].on", load.on, "region" if load.is_on_volume else "boundary"
    for name, output in content.outputs.items():
        role: Role = "boundary" if str(output.quantity).startswith("reaction") else "any"
        is_of_cells = output.quantity in ("mass", "volume", "compliance") or output.at
        yield f"outputs.{name}.on", output.on, "region" if is_of_cells else role
    for name, array in content.part_arrays.items():
        yield f"outputs.{name}.on", array.on, "any" if array.is_whole else "region"


class Finder:
    """Finds places in one mesh.

    Args:
        can_cut: Whether the geometry will be meshed again along the ``cuts``.
    """

    def __init__(self, faces: Faces, setting: Setting, can_cut: bool = False) -> None:
        self.faces, self.setting, self.can_cut = faces, setting, can_cut
        self.surface, self.mesh = faces.surface, faces.surface.mesh
        #: What the cells do not follow, and the numbers of faces that the file has used.
        self.cuts: list[Cut] = []
        self.numbers: set[int] = set()
        self._notices: list[str] = []
        self._named: dict[tuple[str, Role], Found] = {}

    def with_places(self) -> Mesh:
        """Return the mesh with a set for each place that is used, or named in [places]."""
        mesh, named = self.mesh, self.setting.content.places
        regions, surfaces, node_sets = dict(mesh.regions), dict(mesh.surfaces), dict(mesh.node_sets)
        wanted: dict[tuple[str, Role], tuple[str, Place]] = {}
        for key, place, role in uses(self.setting.content):
            if isinstance(place, Selection):
                wanted.setdefault((str(place), role), (key, place))
            elif place and (name := _named(place, self.setting.content)):
                wanted.setdefault((name, role), (f"places.{name}", named[name]))
        unused = [name for name in named if all(name != x for x, _ in wanted)]
        wanted |= {(name, "any"): (f"places.{name}", named[name]) for name in unused}
        for (name, role), (key, place) in wanted.items():
            cuts, notices = len(self.cuts), len(self._notices)
            with at_key(key):
                if find_name(name, [*mesh.regions, *mesh.surfaces, *mesh.node_sets]):
                    raise ValueError(f"the mesh already has a set with the name {name!r}")
                try:
                    found = self.find(place, role)
                except ValueError:
                    if self.can_cut and len(self.cuts) > cuts:
                        continue
                    raise
            if name in unused:
                del self.cuts[cuts:], self._notices[notices:]
            for sets, members in zip((regions, surfaces, node_sets), found, strict=True):
                sets.update({} if members is None else {name: members})
        notices_now = tuple(dict.fromkeys([*mesh.notices, *self._notices]))
        return dataclasses.replace(
            mesh, regions=regions, surfaces=surfaces, node_sets=node_sets, notices=notices_now
        )

    def find(self, place: Place, role: Role) -> Found:
        if isinstance(place, str):
            return self._by_name(place, role)
        if place.places:
            return self._union([self.find(each, role) for each in place.places])
        if place.point:
            return self._point(self.position(place.point))
        if place.edge:
            return self._edge(place)
        facets = self._facets(place)
        if place.plane:
            point, normal = self._plane(place)
            flat = shapes.in_plane(self.faces, point, normal)
            if facets is not None and not (flat & facets).any():
                return self._among(self._line(facets, point, normal), place)
            if not flat.any():
                near = shapes.near_plane(self.faces, point, normal)
                raise ValueError(f"no face lies in {place.plane}; {near}")
            facets = flat if facets is None else flat & facets
        if place.box:
            return self._in_box(place, facets, role)
        assert facets is not None
        return self._of_facets(facets)

    def position(self, vector: list[float | str]) -> np.ndarray:
        """A point of a plane body may leave out its z."""
        if len(vector) < self.surface.dimension:
            raise ValueError(f"a point in a solid needs 3 coordinates, not {len(vector)}")
        return np.append(self.setting.numbers(vector), self.surface.low[2])[:3]

    def box(self, place: Selection) -> np.ndarray:
        """Return its lowest and its highest corner. The file may give any two opposite ones."""
        return np.sort([self.position(corner) for corner in place.box or ()], axis=0)

    def _plane(self, place: Selection) -> tuple[np.ndarray, np.ndarray]:
        assert place.plane
        return self.position(place.plane.point), self._direction(place.plane.normal)

    def _direction(self, vector: list[float | str]) -> np.ndarray:
        if len(vector) < self.surface.dimension:
            raise ValueError(f"a direction in a solid needs 3 components, not {len(vector)}")
        return np.append(self.setting.numbers(vector), 0)[:3]

    def _by_name(self, name: str, role: Role) -> Found:
        if own := find_name(name, self.setting.content.places):
            if (own, role) not in self._named:
                self._named[own, role] = self.find(self.setting.content.places[own], role)
            return self._named[own, role]
        kinds = {"boundary": ("nodes", "surface"), "region": ("region",)}
        sets = self.mesh.sets_named(name, *kinds.get(role, ("nodes", "surface", "region")))  # type: ignore[arg-type]
        if list(sets) == ["region"]:
            return Found(cells=self.mesh.regions[sets["region"]])
        nodes = self.mesh.node_sets.get(sets.get("nodes", ""))
        if "surface" in sets:
            keys = self.mesh.surfaces[sets["surface"]]
            if nodes is None and (facets := self.surface.find(keys)).min(initial=0) >= 0:
                nodes = self.surface.nodes_of(facets)
            return Found(None, keys, nodes)
        assert nodes is not None
        covered = np.isin(self.surface.corners, nodes).all(axis=1) & self.surface.is_outer
        is_surface = covered.any() and np.isin(nodes, self.surface.nodes[covered]).all()
        return Found(None, self.surface.keys[covered] if is_surface else None, nodes)

    def _of_facets(self, facets: np.ndarray) -> Found:
        return Found(None, self.surface.keys[facets], self.surface.nodes_of(facets))

    def _union(self, parts: list[Found]) -> Found:
        joined = Found(
            *(
                None if any(x is None for x in sets) else np.unique(np.concatenate(sets), axis=0)
                for sets in zip(*parts, strict=True)
            )
        )
        if all(members is None for members in joined):
            raise ValueError("a list of places must hold only regions, or only boundaries")
        return joined

    def _facets(self, place: Selection) -> np.ndarray | None:
        """Return those of its faces and its cylinder, if it has either key."""
        facets = None
        if place.face:
            self.numbers.update(numbers := [x for x in place.face if isinstance(x, int)])
            facets = shapes.on_faces(self.faces, numbers)
            for name in (x for x in place.face if not isinstance(x, int)):
                keys = self.find(name, "boundary").keys
                if keys is None or (own := self.surface.find(keys)).min(initial=0) < 0:
                    raise ValueError(f"{str(name)!r} is no part of the body's surface")
                facets[own] = True
        if given := place.cylinder:
            among = facets
            if place.box:
                among = np.isin(
                    self.faces.numbers, BoxPlace(self.faces, self.box(place), facets).met
                )
            found = shapes.on_cylinder(
                self.faces,
                None if given.radius is None else self.setting.number(given.radius),
                self.position(given.point) if given.point else None,
                self._direction(given.axis) if given.axis else None,
                among,
            )
            facets = found if facets is None else found & facets
        return facets

    def _point(self, point: np.ndarray) -> Found:
        node, is_there = shapes.nearest_node(self.faces, point)
        if not is_there:
            self.cuts.append(Cut("point", [], [point.tolist()]))
            raise ValueError(f"no node lies at that point; {shapes.near_point(self.faces, point)}")
        return Found(nodes=np.array([node]))

    def _edge(self, place: Selection) -> Found:
        sets = [self.find(each, "boundary").nodes for each in place.edge or ()]
        nodes = functools.reduce(
            np.intersect1d, [np.empty(0, int) if x is None else x for x in sets]
        )
        if not len(nodes):
            raise ValueError(f"{' and '.join(map(str, place.edge or ()))} do not meet")
        if place.plane:
            nodes = nodes[np.abs(shapes.heights(self.faces, *self._plane(place)))[nodes] <= 1]
        return self._among(nodes, place)

    def _line(self, facets: np.ndarray, point: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """Return the nodes where a plane meets some facets."""
        levels, nodes = shapes.heights(self.faces, point, normal), self.surface.nodes_of(facets)
        if (crossed := shapes.crossed_facets(self.faces, facets, levels)).any():
            numbers = np.unique(self.faces.numbers[crossed]).tolist()
            self.cuts.append(Cut("plane", numbers, [point.tolist(), normal.tolist()]))
            raise ValueError(
                f"the plane passes through {crossed.sum()} facets of face {numbers[0]}, so no line "
                "of nodes lies in it; split the face there in the geometry"
            )
        return nodes[np.abs(levels[nodes]) <= 1]

    def _among(self, nodes: np.ndarray, place: Selection) -> Found:
        if place.box:
            nodes = BoxPlace(self.faces, self.box(place)).nodes_among(nodes)
        if not len(nodes):
            raise ValueError(f"no node lies on {place}")
        return Found(nodes=nodes)

    def _in_box(self, place: Selection, among: np.ndarray | None, role: Role) -> Found:
        corners = self.box(place)
        box, reach = BoxPlace(self.faces, corners, among), self.surface.extent
        corners = corners.clip(self.surface.low - reach, self.surface.high + reach)
        middle = corners.clip(self.surface.low, self.surface.high).mean(axis=0)
        if among is None and (role == "region" or (role == "any" and not box.is_thin)):
            cells, crossed = box.cells()
            if crossed or not len(cells):
                self.cuts.append(Cut("box", [], corners.tolist()))
            if not len(cells):
                raise ValueError(
                    f"no cell lies in {place}; {shapes.near_point(self.faces, middle)}"
                )
            if crossed:
                self._notices.append(
                    f"{place} passes through {crossed:,} cells, so its region has a jagged border: "
                    f"it is the {len(cells):,} cells whose middles lie in it"
                )
            return Found(cells=cells)
        if strips := box.strips:
            self._notices.append(
                f"{place} reaches only {max(strips.values()):.3g} into face"
                f"{'s' * (len(strips) > 1)} {listed(strips, 8)}, which is taken for its margin and "
                "left out. To take all that a box holds of some faces, list them beside it, as in "
                "{ face = [3, 4], box = ... }"
            )
        if (patch := box.patch()) is None:
            if among is None and len(nodes := box.edges):
                return Found(nodes=nodes)
            raise ValueError(
                f"{place} holds no part of a face, and no whole edge; "
                + shapes.near_point(self.faces, middle)
            )
        if patch.cut_faces:
            self.cuts.append(Cut("box", patch.cut_faces, corners.tolist()))
            area = self.surface.areas[patch.facets].sum()
            jagged = (
                f"{place} passes through facets of face {patch.cut_faces[0]}, so its patch is "
                f"jagged, with an area of {area:.3g} in place of about {patch.area:.3g}"
            )
            if not area or abs(area - patch.area) > _MOST_AREA_ERROR * patch.area:
                raise ValueError(f"{jagged}. {_FIXED}")
            self._notices.append(jagged)
        if not patch.facets.any():
            raise ValueError(f"no facet lies in {place}; {shapes.near_point(self.faces, middle)}")
        return self._of_facets(patch.facets)


def _named(place: str, content: StudyFile) -> str | None:
    """Return the name in [places] that is meant, also after the kind of its set."""
    kind, _, rest = place.partition(".")
    is_of_kind = kind.strip().lower() in ("nodes", "surface", "region")
    return find_name(place, content.places) or (
        find_name(rest, content.places) if is_of_kind else None
    )


def selections(content: StudyFile) -> list[Selection]:
    """Return the places that are no mere names of the mesh's own sets."""
    every = [place for _, place, _ in uses(content)] + list(content.places.values())
    return [place for place in every if isinstance(place, Selection)]
