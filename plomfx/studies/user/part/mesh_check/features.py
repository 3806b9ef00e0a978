"""The places of a part at which a stress can grow without limit as the cells shrink."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plomfx.fem.places.corners import LEAST_TURN, inward_turns, shared_nodes
from plomfx.fem.places.surface import Surface
from plomfx.io import Mesh
from plomfx.studies.user import schema
from plomfx.studies.user.part.field_resolution import material_names
from plomfx.studies.user.part.places import is_whole
from plomfx.studies.user.part.setting import Setting

#: Curved facets that meet at more than this are too coarse to show the part's shape.
_ROUGH = np.radians(8)


class Kind(enum.Enum):
    CORNER = enum.auto()
    #: The edge of a support.
    SUPPORT = enum.auto()
    #: A support, and a load, on a point or a line.
    PIN = enum.auto()
    LOAD = enum.auto()
    JOINT = enum.auto()
    #: These two are turns between the facets of a smooth surface: slight ones, and large ones.
    KINK = enum.auto()
    ROUGH = enum.auto()


@dataclass(frozen=True)
class Feature:
    kind: Kind
    #: As in "the edge of the support on base".
    phrase: str
    #: Its nodes, and how far from each it may reach before the next.
    points: np.ndarray
    reaches: np.ndarray
    table: schema.Support | schema.Load | None = None

    @property
    def is_real(self) -> bool:
        """Whether the model has it, and not only its mesh."""
        return self.kind not in (Kind.KINK, Kind.ROUGH)

    def is_near(self, point: np.ndarray, distance: float) -> bool:
        return bool((np.linalg.norm(self.points - point, axis=1) <= distance + self.reaches).any())

    def bears_on(self, output: schema.Output) -> bool:
        return self.table is None or output.case is None or self.table.acts_in(output.case)


def find_features(mesh: Mesh, setting: Setting, is_from_geometry: bool) -> list[Feature]:
    """Return those of a quadratic mesh whose cells have not been split."""
    return [x for x in _features(mesh, setting, is_from_geometry) if len(x.points)]


def _features(mesh: Mesh, setting: Setting, is_from_geometry: bool) -> Iterator[Feature]:
    surface, points = Surface(mesh), mesh.points[:, : setting.dimension]
    (first, second, angles), shared = surface.neighbours, shared_nodes(surface)
    turns = inward_turns(surface, is_from_geometry)

    def along(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nodes, rows = np.unique(shared[pairs], return_index=True)
        lengths = np.linalg.norm(np.ptp(points[shared[pairs]], axis=1), axis=1)
        return points[nodes], lengths[rows // shared.shape[1]] / 4

    def at(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        on_line, reaches = along(np.isin(shared, nodes).all(axis=1))
        return np.vstack([on_line, points[nodes]]), np.append(reaches, np.zeros(len(nodes)))

    yield Feature(Kind.CORNER, "a sharp re-entrant corner", *along(turns.is_corner))
    is_kink = (turns.angles > 0) & ~turns.is_corner
    is_rough = is_kink & ~turns.is_faceted & (turns.angles > _ROUGH)
    yield Feature(Kind.ROUGH, "", *along(is_rough))
    yield Feature(Kind.KINK, "", *along(is_kink & ~is_rough))

    for load in (x for x in setting.content.loads if x.force or x.moment):
        nodes = _cover(surface, load.on)[1]
        yield Feature(Kind.LOAD, f"the load on {load.on}", *at(nodes), load)
    covers = [_cover(surface, support.on) for support in setting.content.supports]
    is_free = ~np.any([np.zeros(len(surface.keys)), *(facets for facets, _ in covers)], axis=0)
    for support, (facets, nodes) in zip(setting.content.supports, covers, strict=True):
        yield Feature(Kind.PIN, f"the support on {support.on}", *at(nodes), support)
        is_edge = (facets[first] & is_free[second]) | (facets[second] & is_free[first])
        if support.hold == "normal" or len(support.hold) == 1:
            # It is a mirror, and a face that leans over it makes a notch with its own image.
            mirrored = np.pi - 2 * angles
            is_smooth = mirrored <= turns.smooth_angles
            yield Feature(Kind.KINK, "", *along(is_edge & is_smooth & (mirrored > LEAST_TURN)))
            is_edge &= ~is_smooth
        phrase = f"the edge of the support on {support.on}"
        yield Feature(Kind.SUPPORT, phrase, *along(is_edge), support)

    tables, names = setting.content.materials, material_names(mesh, setting)
    stated = list(tables.values())
    # For each facet, the first table that states its material.
    numbers = np.zeros(len(surface.keys), dtype=int)
    for name, table in list(tables.items())[1:]:
        is_within = np.isin(surface.nodes, mesh.blocks[0][1][names == name]).all(axis=1)
        numbers[is_within] = stated.index(table)
    pairs = np.sort([numbers[first], numbers[second]], axis=0).T
    is_joint = (pairs[:, 0] != pairs[:, 1]) & is_free[first] & is_free[second]
    for pair in np.unique(pairs[is_joint], axis=0):
        phrase = "the free edge where {} and {} meet".format(*np.array(list(tables))[pair])
        yield Feature(Kind.JOINT, phrase, *along(is_joint & (pairs == pair).all(axis=1)))


def _cover(surface: Surface, place: schema.Place | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the facets of a place, and its nodes if it is only points or lines."""
    mesh, facets, none = surface.mesh, np.zeros(len(surface.keys), dtype=bool), np.zeros(0, int)
    if place is None or is_whole(place, mesh, "nodes", "surface", "region"):
        return facets, none
    sets = mesh.sets_named(str(place), "surface", "nodes", "region")
    if "surface" in sets:
        found = surface.find(mesh.surfaces[sets["surface"]])
        facets[found[found >= 0]] = True
        return facets, none
    if "nodes" not in sets:
        return np.isin(surface.nodes, mesh.nodes(mesh.cells(str(place)))).all(axis=1), none
    nodes = mesh.node_sets[sets["nodes"]]
    facets = np.isin(surface.nodes, nodes).all(axis=1)
    return facets, none if facets.any() else nodes
