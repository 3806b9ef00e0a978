"""The keys of a study file that say how its geometry is meshed."""

import contextlib

import numpy as np

from plomfx.fem.scripts.request import Meshing, Spot
from plomfx.io.names import find_name
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part.selection import Finder
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.values import Evaluator


def _size(setting: Setting, value: float | str) -> float:
    if (size := setting.number(value)) <= 0:
        raise ValueError(f"should be above zero, not {size:g}")
    return size


def stated_meshing(setting: Setting) -> Meshing:
    """Return all but the local sizes, whose places need a mesh."""
    model = setting.model
    with at_key("mesh_size"):
        size = None if model.mesh_size is None else _size(setting, model.mesh_size)
    return Meshing(size, model.order, model.cells_per_circle, _shortest_correlation(setting))


def _shortest_correlation(setting: Setting) -> float | None:
    """A length that changes between runs does not count, since the mesh would change with it."""
    lengths = []
    for material in (x for x in setting.content.materials.values() if any(x.dispersions)):
        for value in material.correlation_length:
            with contextlib.suppress(ValueError):
                lengths.append(Evaluator({}).number(value, setting.model.parameters))
    return min((length for length in lengths if length > 0), default=None)


def with_local_sizes(meshing: Meshing, finder: Finder) -> Meshing:
    setting, faces, boxes, spots = finder.setting, dict[int, float](), [], list(meshing.spots)
    for number, local in enumerate(setting.model.local_sizes, 1):
        with at_key(f"local_sizes[{number}]"):
            size, place = _size(setting, local.size), local.on
            while isinstance(place, str) and (name := find_name(place, setting.content.places)):
                place = setting.content.places[name]
            if getattr(place, "point", None):
                spots.append(
                    Spot(finder.position(place.point).tolist(), size, size * meshing.factor)
                )
            elif getattr(place, "box", None):
                reach = finder.surface.extent
                corners = finder.box(place).clip(
                    finder.surface.low - reach, finder.surface.high + reach
                )
                boxes.append((corners[0].tolist(), corners[1].tolist(), size))
            elif (keys := finder.find(place, "any").keys) is None:
                raise ValueError(f"{str(place)!r} is no face, box or point, so it can have no size")
            else:
                for face in np.unique(finder.faces.numbers[finder.surface.find(keys)]).tolist():
                    faces[face] = min(size, faces.get(face, size))
    return meshing._replace(face_sizes=list(faces.items()), box_sizes=boxes, spots=spots)
