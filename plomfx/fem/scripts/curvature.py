"""The sizes of cell that the curved faces of gmsh's current model need."""

import itertools
import math
from typing import NamedTuple

import gmsh
import numpy as np

from plomfx.fem.scripts.model import body_dimension, body_entities, occ_entities

#: About the most cells that holes and fillets may add.
MOST_ADDED_CELLS = 60_000
#: A face is sampled at this many points along each parameter.
_SAMPLES = 6
_STRAIGHT = ("Plane", "Line")
#: The faces whose curvature is alike all over, so that their outline does not matter.
_UNIFORM = ("Cylinder", "Sphere", "Torus")


class CurvedFace(NamedTuple):
    """A face, or an edge of a plane body."""

    tag: int
    #: The smallest radius of curvature, and the smallest of those that curve as a hole does.
    radius: float
    hollow_radius: float
    #: Its lengths along its parameters. An edge's second is 0.
    spans: tuple[float, float]


def curved_faces() -> list[CurvedFace]:
    dimension = body_dimension()
    found = []
    for tag in sorted(
        {
            x
            for own in body_entities()
            for x in gmsh.model.getAdjacencies(dimension, own)[1].tolist()
        }
    ):
        kind = gmsh.model.getType(dimension - 1, tag)
        if kind not in _STRAIGHT and not kind.startswith(("Discrete", "Partition")):
            found.append(_face(tag, kind) if dimension == 3 else _edge(tag))
    return [face for face in found if face.radius < 1e3 * max(face.spans)]


def _grid(dimension: int, tag: int) -> tuple[np.ndarray, np.ndarray]:
    """Return parameters that spread over an entity, and their ranges."""
    low, high = gmsh.model.getParametrizationBounds(dimension, tag)
    steps = np.indices([_SAMPLES] * dimension).reshape(dimension, -1).T
    return low + (high - low) * (steps + 0.5) / _SAMPLES, high - low


def _radius(curvatures: np.ndarray) -> float:
    """The highest values are left out, since those near a cone's tip have no bound."""
    curvature = float(np.quantile(curvatures, 0.9, method="higher"))
    return 1 / curvature if curvature > 0 else math.inf


def _edge(tag: int) -> CurvedFace:
    places, ranges = _grid(1, tag)
    tangents = gmsh.model.getDerivative(1, tag, places.ravel()).reshape(-1, 3)
    radius = _radius(gmsh.model.getCurvature(1, tag, places.ravel()))
    return CurvedFace(tag, radius, radius, (np.linalg.norm(tangents, axis=1).mean() * ranges[0], 0))


def _face(tag: int, kind: str) -> CurvedFace:
    """The principal curvatures are the eigenvalues of I⁻¹ II, with the fundamental forms."""
    places, ranges = _grid(2, tag)
    if is_trimmed := tag in occ_entities(2):
        inside = (x for x in places if gmsh.model.isInside(2, tag, x, parametric=True))
        own = list(itertools.islice(inside, 1 if kind in _UNIFORM else None))
        places = np.array(own) if own else places
    flat = places.ravel()
    tangents = gmsh.model.getDerivative(2, tag, flat).reshape(-1, 2, 3)
    bends = gmsh.model.getSecondDerivative(2, tag, flat).reshape(-1, 3, 3)
    normals = gmsh.model.getNormal(tag, flat).reshape(-1, 3, 1)
    second = (bends @ normals)[:, [[0, 2], [2, 1]], 0]
    shapes = np.linalg.pinv(tangents @ tangents.transpose(0, 2, 1)) @ np.nan_to_num(second)
    curvatures = np.linalg.eigvals(shapes).real
    radius = _radius(np.abs(curvatures).max(axis=1))
    along, across = np.linalg.norm(tangents, axis=2).mean(axis=0) * ranges
    step = 1e-2 * min(radius, along, across) * normals[0, :, 0]
    side = _outer_side(tag, gmsh.model.getValue(2, tag, places[0]), step) if is_trimmed else 0
    hollow = _radius((side * curvatures).max(axis=1)) if side else radius
    return CurvedFace(tag, radius, hollow, (along, across))


def _outer_side(face: int, point: np.ndarray, step: np.ndarray) -> int:
    """Return 1 if a step from a face leaves its solid, −1 if it enters, and 0 if that is unclear.

    After a Boolean operation, a face's normal may point either way.
    """
    solids = gmsh.model.getAdjacencies(2, face)[0]
    if len(solids) != 1:
        return 0
    behind, ahead = (gmsh.model.isInside(3, solids[0], x) for x in (point - step, point + step))
    return int(behind - ahead)


def curvature_sizes(
    faces: list[CurvedFace], cells_per_circle: float, wall: float, largest: float, budget: float
) -> tuple[dict[int, float], int]:
    """Return the size on each face that needs small cells, and how many get larger ones.

    Stress gathers at a hollow face, so one that bulges gets half as many cells. Where the faces
    would add more cells than the budget, the dearest ones, which are long and tiny fillets, all
    add the same number.

    Args:
        wall: The mean thickness t. A thin wall of radius r bends within a length of √(r t).
    """
    if not faces:
        return {}, 0
    radii, hollow = np.array([(face.radius, face.hollow_radius) for face in faces]).T
    spans = np.array([face.spans for face in faces])
    wanted = np.minimum(2 * np.pi * np.minimum(2 * radii, hollow) / cells_per_circle, largest)
    # A face with cells of size s adds about a / s² + b / s, on itself and on the way to large ones.
    a, b = 8 * spans.prod(axis=1), np.where(spans[:, 1] > 0, 30, 4) * spans.max(axis=1)
    costs = np.where(wanted < largest, a / wanted**2 + b / wanted, 0)
    ordered = np.sort(costs)
    share = ((budget - np.cumsum(ordered) + ordered) / np.arange(len(costs), 0, -1)).max()
    sizes = np.maximum(wanted, (b + np.sqrt(b**2 + 4 * a * share)) / (2 * share))
    if body_dimension() == 3:
        sizes = np.where(radii > 4 * wall, np.minimum(sizes, np.sqrt(radii * wall)), sizes)
    needed = {x.tag: size for x, size in zip(faces, sizes.tolist(), strict=True) if size < largest}
    return needed, int((np.minimum(sizes, largest) > 1.5 * wanted).sum())
