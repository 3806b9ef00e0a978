"""Finding the facets and nodes of a mesh that lie on a plane, on a cylinder or at a point.

Facets are given as a mask over those of ``faces.surface``. Where nothing is found, the error says
what is near.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from plomfx.fem.places.faces import ROUNDNESS, Face, Faces, tidied, written
from plomfx.io.names import listed

#: What is typed may be off by this share of a radius, and by this sine of an angle between axes.
_RADIUS_TOLERANCE, _AXIS_TOLERANCE = 5e-3, 1e-2
#: Of the radii that fit, those count that miss by at most this share more than the best.
_SAME_RADIUS = 1e-3
_MOST_NAMED = 3


def named_faces(faces: Iterable[Face], most: int = _MOST_NAMED) -> str:
    every = [f"face {face.number}, {face.describe()}" for face in faces]
    return "; ".join(every[:most]) + (f"; and {len(every) - most} more" * (len(every) > most))


def _direction(vector: np.ndarray, name: str) -> np.ndarray:
    if not vector.any():
        raise ValueError(f"the {name} has no direction")
    return vector / np.linalg.norm(vector)


def on_faces(faces: Faces, numbers: Sequence[int]) -> np.ndarray:
    for number in (number for number in numbers if number not in faces):
        are_in_a_row = max(faces) - min(faces) == len(faces) - 1
        known = f"{min(faces)} to {max(faces)}" if are_in_a_row else listed(faces, 20)
        raise ValueError(f"there is no face {number}; there are {known}, as plomfx preview shows")
    return np.isin(faces.numbers, numbers)


def outer_first(faces: Faces, found: np.ndarray) -> np.ndarray:
    """Faces between two solids count only where no other is found."""
    return outer if (outer := found & faces.surface.is_outer).any() else found


def heights(faces: Faces, point: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Return each node's signed distance from a plane, in multiples of the tolerance."""
    return (faces.surface.mesh.points - point) @ _direction(normal, "normal") / faces.tolerance


def in_plane(faces: Faces, point: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Return the flat parts of the surface that lie wholly in a plane. There may be none."""
    surface, furthest = faces.surface, np.zeros(len(faces.flats))
    np.maximum.at(
        furthest, faces.flats, np.abs(heights(faces, point, normal))[surface.nodes].max(1)
    )
    is_parallel = np.abs(surface.normals[:, 0] @ _direction(normal, "normal")) > 0.999
    distances = np.where(is_parallel & surface.is_flat, furthest[faces.flats], np.inf)
    # Both sides of a very thin sheet may be within the tolerance.
    return outer_first(faces, distances <= min(1, 3 * distances.min() + 0.1))


def near_plane(faces: Faces, point: np.ndarray, normal: np.ndarray) -> str:
    """Name the flat faces that come nearest to lying in a plane, parallel ones first."""
    away, unit = np.abs(heights(faces, point, normal)), _direction(normal, "normal")

    def distance(face: Face) -> tuple[bool, float]:
        is_askew = face.normal is None or abs(face.normal @ unit) < 0.99
        return is_askew, away[faces.surface.nodes[faces.facets[face.number]]].max()

    flat = sorted((face for face in faces.values() if face.kind == "plane"), key=distance)
    return f"nearest are {named_faces(flat[:_MOST_NAMED])}" if flat else "none is flat"


def on_cylinder(
    faces: Faces,
    radius: float | None,
    point: np.ndarray | None = None,
    axis: np.ndarray | None = None,
    among: np.ndarray | None = None,
) -> np.ndarray:
    """Return the faces of the one cylinder that fits what is given.

    Args:
        point: One on the axis.
        among: The only facets that count.
    """
    axis = None if axis is None else _direction(axis, "axis")
    numbers = faces if among is None else np.unique(faces.numbers[among]).tolist()
    every = [faces[number] for number in numbers if faces[number].kind == "cylinder"]
    misfits = {face.number: _misfit(face, radius, point, axis) for face in every}
    if found := [face for face in every if misfits[face.number] <= 1]:
        misses = [_misfit(face, radius, None, None) * _RADIUS_TOLERANCE for face in found]
        found = [x for x, y in zip(found, misses, strict=True) if y <= min(misses) + _SAME_RADIUS]
        distinct: list[Face] = []
        for face in found:
            if all(_misfit(face, x.radius, x.point, x.axis) > 1 for x in distinct):
                distinct.append(face)
        if len(distinct) > 1:
            raise ValueError(
                f"{len(distinct)} cylinders fit: {named_faces(distinct, 4)}. Give the radius and a "
                "point on the axis of one, or list them"
            )
        return outer_first(faces, np.isin(faces.numbers, [face.number for face in found]))
    if radius and point is not None and axis is not None:
        # In a fixed mesh, a cylinder may be only a part of a face.
        surface = faces.surface
        arms = np.cross(axis, np.cross(surface.mesh.points[surface.corners] - point, axis))
        lengths = np.linalg.norm(arms, axis=2)
        is_radial = np.abs((arms.mean(axis=1) * surface.normals[:, 4]).sum(axis=1)) > 0.7 * radius
        is_other = np.isin(faces.numbers, [x for x in faces if faces[x].kind == "other"])
        if (fits := is_other & is_radial & (abs(lengths / radius - 1) < ROUNDNESS).all(1)).any():
            return fits
    nearest = sorted(every, key=lambda face: misfits[face.number])[:_MOST_NAMED]
    hint = f"nearest are {named_faces(nearest)}" if every else "no face is a whole cylinder"
    raise ValueError(f"no face lies on that cylinder; {hint}")


def _misfit(
    face: Face, radius: float | None, point: np.ndarray | None, axis: np.ndarray | None
) -> float:
    """Return how far a cylinder is from what is given, in multiples of the tolerances."""
    assert face.radius and face.axis is not None and face.point is not None
    misfits = [0.0 if radius is None else abs(radius / face.radius - 1) / _RADIUS_TOLERANCE]
    if axis is not None:
        misfits.append(float(np.linalg.norm(np.cross(axis, face.axis))) / _AXIS_TOLERANCE)
    if point is not None:
        arm = point - face.point
        allowed = 10 * _RADIUS_TOLERANCE * face.radius + 1e-3 * np.linalg.norm(arm)
        misfits.append(float(np.linalg.norm(np.cross(arm, face.axis)) / allowed))
    return max(misfits)


def crossed_facets(faces: Faces, among: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the facets that a plane passes through, given the nodes' ``heights``."""
    own = levels[faces.surface.corners]
    return among & (own.min(axis=1) < -1) & (own.max(axis=1) > 1)


def nearest_node(faces: Faces, point: np.ndarray) -> tuple[int, bool]:
    """Return the node of the cells that is nearest to a point, and whether it is at the point."""
    mesh = faces.surface.mesh
    nodes = mesh.nodes(mesh.cells())
    distances = np.linalg.norm(mesh.points[nodes] - point, axis=1)
    return int(nodes[distances.argmin()]), bool(distances.min() <= faces.tolerance)


def near_point(faces: Faces, point: np.ndarray) -> str:
    """Say which node is nearest to a point, and how far the body reaches."""
    surface = faces.surface
    node = surface.mesh.points[nearest_node(faces, point)[0]]
    places = (written(tidied(x, surface.extent)) for x in (node, surface.low, surface.high))
    return "the nearest node is at {}, and the body reaches from {} to {}".format(*places)
