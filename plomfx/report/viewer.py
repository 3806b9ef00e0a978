"""Pictures of a body that can be turned in the browser, where ``viewer.js`` draws them."""

import base64
import dataclasses
import itertools
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from numpy.typing import ArrayLike

from plomfx.io.mesh import in_space
from plomfx.report.page import Picture
from plomfx.report.views import pyvista, view

#: A surface with more triangles is drawn without its midside nodes, or else as a still picture.
MAX_TRIANGLES = 400_000
#: The colours of a bar, and the most categories whose names a still picture has on the body.
_BANDS, _NAMED = 12, 60
#: The largest displacement is drawn as this share of the body's diagonal.
_DRAWN_DISPLACEMENT = 0.05


@dataclasses.dataclass(frozen=True)
class Mark:
    """A label at a point, or an arrow that ends there. It is dimmed behind the body."""

    point: ArrayLike
    text: str = ""
    arrow: ArrayLike | None = None
    colour: str = "#1d2430"


@dataclasses.dataclass(frozen=True)
class Layer:
    """One colouring of the body. The reader switches between layers."""

    title: str
    #: One for each node, or else for each cell. NaN is grey.
    values: np.ndarray
    unit: str = ""
    #: The ends of the colour bar. By default they are the extremes, within the body too.
    limits: tuple[float, float] | None = None
    #: The name and the colour of the cells' values 0, 1, ..., in place of a colour bar.
    categories: Mapping[str, str] | None = None
    #: Whether to list the categories beside the picture, or else to write their names on the body.
    has_legend: bool = True
    #: These add to the scene's marks, and take the place of its displacements.
    marks: Sequence[Mark] = ()
    displacements: np.ndarray | None = None


def scene(
    mesh: Any,
    layers: Sequence[Layer],
    caption: str,
    *,
    marks: Sequence[Mark] = (),
    displacements: np.ndarray | None = None,
) -> Picture:
    """Draw a PyVista mesh's surface. A page without scripts shows the first layer, standing still.

    The camera starts where it sees the first mark. ``displacements`` have a row for each node,
    and the picture says by what factor it enlarges them.
    """
    fields = mesh.copy(deep=False)
    fields.clear_data()
    moves = [displacements if x.displacements is None else x.displacements for x in layers]
    for number, (layer, move) in enumerate(zip(layers, moves, strict=True)):
        is_nodal = not layer.categories and len(layer.values) == mesh.n_points
        data = fields.point_data if is_nodal else fields.cell_data
        data[f"values {number}"] = np.asarray(layer.values, dtype=float)
        if move is not None:
            fields.point_data[f"displacements {number}"] = in_space(move)
    surface = _triangles(fields, 1)
    if surface.n_cells > MAX_TRIANGLES:
        surface = _triangles(fields, 0)
    every = [[*marks, *layer.marks] for layer in layers]
    direction = _direction(surface, next(iter(every[0]), None))
    edges = _edges(surface)
    outline = _outline(surface, *edges)
    still = _still(surface, outline, layers[0], every[0], direction, caption)
    if surface.n_cells > MAX_TRIANGLES:
        return still
    arrays = _Arrays()
    centre = np.array(surface.center)
    largest = max((np.linalg.norm(x, axis=1).max() for x in moves if x is not None), default=0)
    content = {
        "centre": centre.tolist(),
        "diagonal": surface.length,
        "direction": direction,
        "up": _up(surface),
        "factor": float(f"{_DRAWN_DISPLACEMENT * surface.length / (largest or np.inf):.1g}"),
        "points": arrays.add(surface.points - centre),
        "triangles": arrays.add(surface.regular_faces),
        "outline": arrays.add(outline),
        "grid": arrays.add(_cell_edges(surface, *edges)),
        "layers": [_layer(surface, k, x, every[k], arrays) for k, x in enumerate(layers)],
    }
    return dataclasses.replace(still, turnable=content | {"arrays": arrays.encoded})


class _Arrays:
    """Arrays as compressed text. One that comes twice is kept once."""

    def __init__(self) -> None:
        self.encoded: list[tuple[str, str]] = []

    def add(self, array: np.ndarray) -> int:
        kind = "<f4" if array.dtype.kind == "f" else "<u4"
        entry = kind, base64.b64encode(zlib.compress(array.astype(kind).tobytes(), 3)).decode()
        if entry not in self.encoded:
            self.encoded.append(entry)
        return self.encoded.index(entry)


def _layer(
    surface: Any, number: int, layer: Layer, marks: Sequence[Mark], arrays: _Arrays
) -> dict[str, Any]:
    name, moves = f"values {number}", surface.point_data.get(f"displacements {number}")
    return {
        "title": layer.title,
        "unit": layer.unit,
        "values": arrays.add(surface[name]),
        "isNodal": name in surface.point_data,
        "limits": _limits(layer),
        "colours": _colours(layer),
        "names": list(layer.categories or []),
        "hasLegend": layer.has_legend,
        "displacements": None if moves is None else arrays.add(moves),
        "marks": [
            {
                "point": (in_space(x.point) - surface.center).tolist(),
                "node": 0 if moves is None else surface.find_closest_point(in_space(x.point)),
                "text": x.text,
                "arrow": None if x.arrow is None else in_space(x.arrow).tolist(),
                "colour": x.colour,
            }
            for x in marks
        ],
    }


def _limits(layer: Layer) -> tuple[float, float]:
    if layer.categories:
        return -0.5, len(layer.categories) - 0.5
    known = np.asarray(layer.values)[np.isfinite(layer.values)]
    low, high = layer.limits or ((known.min(), known.max()) if len(known) else (0, 1))
    return float(low), float(high if high > low else low + (abs(low) or 1))


def _colours(layer: Layer) -> list[str]:
    if layer.categories:
        return [matplotlib.colors.to_hex(x) for x in layer.categories.values()]
    bands = matplotlib.colormaps["turbo"](np.linspace(0.07, 0.95, _BANDS))
    return [matplotlib.colors.to_hex(x) for x in bands]


def _triangles(mesh: Any, subdivision: int) -> Any:
    mesh.cell_data["cell"] = np.arange(mesh.n_cells)
    return mesh.extract_surface(
        pass_pointid=False,
        pass_cellid=False,
        nonlinear_subdivision=subdivision,
        algorithm="dataset_surface",
    ).triangulate()


def _edges(surface: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (edges, 2) ends of each edge, and the first and the last triangle on it."""
    ends = np.sort(surface.regular_faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    keys = ends[:, 0] * surface.n_points + ends[:, 1]
    firsts = np.unique(keys, return_index=True)[1]
    lasts = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
    return ends[firsts], firsts // 3, lasts // 3


def _outline(surface: Any, ends: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the edges where the surface ends, or bends by more than 30°."""
    corners = surface.points[surface.regular_faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    sizes = np.linalg.norm(normals, axis=1)
    cosines = np.abs((normals[one] * normals[other]).sum(axis=1))
    return ends[(one == other) | (cosines < np.cos(np.pi / 6) * sizes[one] * sizes[other])]


def _cell_edges(surface: Any, ends: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return ends[surface["cell"][one] != surface["cell"][other]]


def _up(surface: Any) -> tuple[float, float, float]:
    is_plane = np.ptp(surface.points[:, 2]) <= 1e-9 * surface.length
    return (0, 1, 0) if is_plane else (0, 0, 1)


def _direction(surface: Any, mark: Mark | None) -> tuple[float, float, float]:
    """Return the first corner from which the mark is in sight."""
    if _up(surface)[1]:
        return 0, 0, 1
    corners = [(x, y, z) for z, x, y in itertools.product((0.8, -0.8), (0.7, -0.7), (-1, 1))]
    return next((x for x in corners if mark and _is_in_sight(surface, mark.point, x)), corners[0])


def _is_in_sight(surface: Any, point: ArrayLike, direction: tuple[float, float, float]) -> bool:
    start, ray = in_space(point), surface.length * np.array(direction)
    return not len(surface.ray_trace(start + 2e-3 * ray, start + 2 * ray, first_point=True)[1])


def _still(
    surface: Any,
    outline: np.ndarray,
    layer: Layer,
    marks: Sequence[Mark],
    direction: tuple[float, float, float],
    caption: str,
) -> Picture:
    labels = [(in_space(x.point), x.text) for x in marks if x.text]
    centres, values = surface.cell_centers().points, surface["values 0"]
    for value, name in enumerate([] if layer.has_legend else list(layer.categories or ())[:_NAMED]):
        if name and len(own := centres[values == value]):
            middle = own[np.linalg.norm(own - own.mean(axis=0), axis=1).argmin()]
            labels += [(middle, name)] if _is_in_sight(surface, middle, direction) else []
    style: dict[str, Any] = {"cmap": _colours(layer), "clim": _limits(layer)}
    style |= {"show_scalar_bar": not layer.categories}
    return view(
        surface,
        "values 0",
        caption,
        title=layer.unit,
        outline=pyvista.PolyData(surface.points, lines=np.insert(outline, 0, 2, axis=1)),
        labels=labels,
        heading=layer.title,
        direction=direction,
        up=_up(surface),
        **style,
    )
