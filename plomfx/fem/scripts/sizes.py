"""The sizes of the cells of gmsh's current model, where its script leaves them open."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import gmsh
import numpy as np

from plomfx.fem.scripts.curvature import MOST_ADDED_CELLS, curvature_sizes, curved_faces
from plomfx.fem.scripts.model import body_dimension, body_entities, extent, occ_entities
from plomfx.fem.scripts.request import Meshing
from plomfx.fem.scripts.walls import MOST_TRIANGLES, SLENDERNESS

#: By the body's dimension. Cells cost little in a plane.
_CELLS_PER_CIRCLE = {2: 72, 3: 24}
#: By default, about this many triangles cover a solid without curved faces, or a plane body.
_TRIANGLES = 1500
#: A body gets no more cells than this for the sake of a ``detail``.
_MOST_CELLS = 40_000
#: Away from small cells, the size grows by this share of the distance.
_GROWTH = 0.5
#: In a plane, where cells cost little, it grows this many times more slowly.
_PLANE_SLOWER = 3
#: gmsh's MeshSizeMax, if nothing sets it.
_NO_SIZE = 1e22

#: The words with which a script lays out its cells, and those with which it sizes them.
_LAYOUT = {"Transfinite", "Layers", "TransfiniteAutomatic"}
_BY_CURVATURE = {"MeshSizeFromCurvature", "CharacteristicLengthFromCurvature", "Background"}
_BY_NUMBER = {
    name + end for name in ("MeshSize", "CharacteristicLength") for end in ("Min", "Max", "Factor")
}
#: With these, other constants may give a script curved faces.
_ROUND = {"Circle", "Ellipse", "Disk", "Cylinder", "Sphere", "Cone", "Torus", "Fillet", "Spline"}


def fixes_cells(words: Collection[str]) -> bool:
    """Tell whether the script has meshed the shape, or has laid out its cells."""
    return bool(_LAYOUT.intersection(words) or len(gmsh.model.mesh.getElementTypes()))


def has_point_sizes() -> bool:
    return bool(gmsh.model.mesh.getSizes(gmsh.model.getEntities(0)).any())


def _has_sizes(words: Collection[str]) -> bool:
    return bool({"Background", *_BY_NUMBER}.intersection(words) or has_point_sizes())


def takes_default_sizes(words: Collection[str]) -> bool:
    """Tell whether the script leaves any size to the defaults."""
    if fixes_cells(words):
        return False
    if _BY_CURVATURE.intersection(words):
        return not _has_sizes(words)
    return bool(not _has_sizes(words) or _ROUND.intersection(words) or curved_faces())


def measures() -> tuple[float, float]:
    """Return the body's volume and surface, or in a plane its area and perimeter.

    gmsh's own kernel cannot measure, so there they are those of the bounding box.
    """
    dimension, tags = body_dimension(), body_entities()
    if not occ_entities(dimension).issuperset(tags):
        sides = extent()[:dimension]
        return float(sides.prod()), float(2 * (sides.prod() / sides).sum())
    body = [(dimension, tag) for tag in tags]
    faces = gmsh.model.getBoundary(body, combined=True, oriented=False)
    volume, area = (sum(abs(gmsh.model.occ.getMass(*x)) for x in each) for each in (body, faces))
    return volume, area


def set_sizes(
    meshing: Meshing, words: Collection[str], faces: Mapping[int, int], walls: Mapping[int, float]
) -> dict[str, Any]:
    """Set gmsh's options and fields. Return what was chosen, in the unit of the mesh.

    Args:
        faces: The number of the face that each of gmsh's surfaces is, or is a part of.
        walls: The sizes on thin walls, which a first mesh has shown.
    """
    get, put = gmsh.option.getNumber, gmsh.option.setNumber
    scale, is_default = get("Mesh.ScalingFactor"), not (meshing.size or _has_sizes(words))
    circle, usual = meshing.cells_per_circle, _CELLS_PER_CIRCLE[body_dimension()]
    if circle is not None:
        put("Mesh.MeshSizeFromCurvature", 0)
    elif not _BY_CURVATURE.intersection(words):
        circle = usual
    curved, chosen = curved_faces() if circle else [], dict[str, Any](is_default=is_default)
    volume, area = measures()
    wall, largest = 2 * volume / area, _set_largest(meshing, is_default, volume, area)
    sizes: dict[int, float] = {}
    if circle and (least := get("Mesh.MeshSizeMin")) < largest:
        budget = MOST_ADDED_CELLS * (circle / usual) ** 2
        sizes, coarse = curvature_sizes(curved, circle, wall, largest, budget)
        sizes = {tag: max(size, least) for tag, size in sizes.items()}
        chosen |= {"cells_per_circle": circle, "coarse_faces": coarse} if sizes else {}
    sizes |= {tag: min(size, sizes.get(tag, largest)) for tag, size in walls.items()}
    graded = dict(sizes)
    if "Background" not in words and (sizes or is_default):
        _set_fields(sizes, largest, grades=bool(meshing.size or not has_point_sizes()))
        sizes = {}
    local = dict(meshing.face_sizes)
    for tag in (tag for tag, number in faces.items() if number in local):
        sizes[tag] = min(local[faces[tag]] / scale, sizes.get(tag, math.inf))
    put("Mesh.MeshSizeFactor", get("Mesh.MeshSizeFactor") * meshing.factor)
    ends = _edge_ends([*graded.items(), *sizes.items()])
    if sizes or len(ends) or meshing.spots or meshing.box_sizes:
        _set_local_sizes(meshing, sizes, ends)
    if get("Mesh.MeshSizeMax") < _NO_SIZE:
        chosen["size"] = get("Mesh.MeshSizeMax") * get("Mesh.MeshSizeFactor") * scale
    return chosen | {"thin_faces": len(walls)}


def _set_largest(meshing: Meshing, is_default: bool, volume: float, area: float) -> float:
    """Return the size that cells have far from any small ones, before any factor."""
    scale = gmsh.option.getNumber("Mesh.ScalingFactor")
    if meshing.size or is_default:
        detail = (meshing.detail or math.inf) / scale
        size = meshing.size / scale if meshing.size else _default_size(volume, area, detail)
        for name, value in {"Max": size, "Min": 0, "Factor": 1, "FromPoints": 0}.items():
            gmsh.option.setNumber(f"Mesh.MeshSize{name}", value)
        return size
    # gmsh gives a point without a size a tenth of the model's diagonal.
    stated = gmsh.model.mesh.getSizes(gmsh.model.getEntities(0)).max(initial=0)
    return min(gmsh.option.getNumber("Mesh.MeshSizeMax"), stated or math.hypot(*extent()) / 10)


def _default_size(volume: float, area: float, detail: float) -> float:
    dimension = body_dimension()

    def covering(triangles: int) -> float:
        return math.sqrt((area if dimension == 3 else volume) / triangles / (math.sqrt(3) / 4))

    wall = 2 * volume / area
    thin = max(SLENDERNESS * wall if dimension == 3 else wall, covering(MOST_TRIANGLES))
    detail = max(detail, (4 * volume / _MOST_CELLS) ** (1 / dimension))
    return min(covering(_TRIANGLES), thin, detail)


def _set_fields(sizes: Mapping[int, float], largest: float, grades: bool) -> None:
    """Give the faces their sizes. With ``grades``, cells grow steadily away from small ones.

    gmsh's own way fills a whole face with small cells if they lie all around it.
    """
    field, dimension = gmsh.model.mesh.field, body_dimension()
    lists, fields = ("CurvesList", "SurfacesList")[: dimension - 1], []

    def add(kind: str, **options: Any) -> None:
        fields.append(tag := field.add(kind))
        for name, value in options.items():
            (field.setNumbers if isinstance(value, list) else field.setNumber)(tag, name, value)

    # gmsh evaluates every field at every point, so faces of nearly one size share one.
    groups: dict[int, list[int]] = {}
    for tag, size in sizes.items():
        groups.setdefault(round(4 * math.log2(size / largest)), []).append(tag)
    for tags in groups.values():
        add("Constant", VIn=min(sizes[tag] for tag in tags), **{lists[-1]: tags})
    if grades:
        every = {x: [tag for _, tag in gmsh.model.getEntities(n)] for n, x in enumerate(lists, 1)}
        growth = _GROWTH if dimension == 3 else _GROWTH / _PLANE_SLOWER
        add("Extend", SizeMax=largest, DistMax=largest / growth, **every)
        gmsh.option.setNumber("Mesh.MeshSizeExtendFromBoundary", 0)
    add("Min", FieldsList=list(fields))
    field.setAsBackgroundMesh(fields[-1])
    # The default of 1e-9 makes the curves take longer than the volume.
    gmsh.option.setNumber("Mesh.LcIntegrationPrecision", 1e-4)


def _edge_ends(sizes: Sequence[tuple[int, float]]) -> np.ndarray:
    """Return x, y, z and the size at each end of the edges of a plane body that have one.

    The next edge must start with cells as small, since the body's cells take their size from it.
    """
    rows = [
        [*gmsh.model.getValue(0, point, []), size]
        for tag, size in (sizes if body_dimension() == 2 else ())
        for _, point in gmsh.model.getBoundary([(1, tag)], combined=False, oriented=False)
    ]
    return np.reshape(rows, (-1, 4))


def _set_local_sizes(meshing: Meshing, sizes: Mapping[int, float], ends: np.ndarray) -> None:
    """A callback, unlike a field, leaves the script's own field in force."""
    scale, factor = (gmsh.option.getNumber(f"Mesh.{x}Factor") for x in ("Scaling", "MeshSize"))
    least = gmsh.option.getNumber("Mesh.MeshSizeMin")
    gmsh.option.setNumber("Mesh.MeshSizeMin", 0)
    on_entities: dict[tuple[int, int], float] = {}
    for tag, size in sorted(sizes.items(), key=lambda item: -item[1]):
        face = [(body_dimension() - 1, tag)]
        edges = gmsh.model.getBoundary(face, oriented=False)
        corners = gmsh.model.getBoundary(face, oriented=False, recursive=True)
        on_entities |= dict.fromkeys([*face, *edges, *corners], size)
    spots = np.reshape([[*point, radius, size] for point, radius, size in meshing.spots], (-1, 5))
    centres, (radii, own_sizes) = (spots[:, :3] / scale).T.copy(), spots[:, 3:].T / scale
    boxes = [
        ((np.array([low, high]).T / scale).tolist(), size / scale)
        for low, high, size in meshing.box_sizes
    ]

    largest = gmsh.option.getNumber("Mesh.MeshSizeMax")
    middle = (centres.sum(axis=1) / max(len(radii), 1)).tolist()
    reach = float((np.linalg.norm(centres.T - middle, axis=1) + radii).max(initial=0))

    def size_at(dimension: int, tag: int, x: float, y: float, z: float, size: float) -> float:
        point, size = (x, y, z), min(max(size, least), on_entities.get((dimension, tag), math.inf))
        if (
            len(radii)
            and _GROWTH * (math.dist(point, middle) - reach) < min(size, largest) * factor
        ):
            arms = centres - ((x,), (y,), (z,))
            gaps = np.maximum(np.sqrt((arms * arms).sum(axis=0)), radii) - radii
            size = min(size, (own_sizes + _GROWTH * gaps).min() / factor)
        if dimension == 1 and len(ends):
            distances = np.linalg.norm(ends[:, :3] - point, axis=1)
            size = min(size, (ends[:, 3] + _GROWTH / _PLANE_SLOWER * distances).min())
        for ranges, own in boxes:
            gaps = (max(a - p, p - b, 0) for p, (a, b) in zip(point, ranges, strict=True))
            size = min(size, own + _GROWTH * math.hypot(*gaps))
        return size

    gmsh.model.mesh.setSizeCallback(size_at)
    gmsh.option.setNumber("Mesh.LcIntegrationPrecision", 1e-4)


def expected_cells(meshing: Meshing, faces: Mapping[int, int]) -> tuple[float, float]:
    """Return about how many cells the sizes need, and the size that needs the most."""
    get, dimension = gmsh.option.getNumber, body_dimension()
    scale, volume = get("Mesh.ScalingFactor"), measures()[0]
    if not occ_entities(dimension) and not meshing.size:
        return 0, 0
    factor = get("Mesh.MeshSizeFactor")
    needs = [(volume, dimension, get("Mesh.MeshSizeMax") * factor)]
    corners = np.reshape(gmsh.model.getBoundingBox(-1, -1), (2, 3))
    for low, high, size in meshing.box_sizes:
        sides = np.ptp(np.clip(np.array([low, high]) / scale, *corners), axis=0)[:dimension]
        needs.append((min(volume, sides.prod()), dimension, size * factor / scale))
    local = dict(meshing.face_sizes)
    for tag in (tag for tag in occ_entities(dimension - 1) if faces.get(tag) in local):
        area = gmsh.model.occ.getMass(dimension - 1, tag)
        needs.append((area, dimension - 1, local[faces[tag]] * factor / scale))
    with np.errstate(over="ignore", divide="ignore"):
        counts = [(4 * x / np.float64(size) ** n, size * scale) for x, n, size in needs if size > 0]
    return max(counts, default=(0, 0))
