"""Whether a face keeps its number when a geometry's constants change its shape."""

from typing import NamedTuple

import numpy as np

from plomfx.fem.places.faces import Faces


class Layout(NamedTuple):
    """What tells the faces of a shape apart."""

    numbers: list[int]
    kinds: np.ndarray
    #: The (faces, 3) centres, as shares of the bounding box, and the normals of the flat ones.
    centres: np.ndarray
    normals: np.ndarray
    #: The pairs of faces that meet.
    borders: frozenset[tuple[int, int]]
    descriptions: list[str]

    @classmethod
    def of(cls, faces: Faces) -> "Layout":
        every, surface = list(faces.values()), faces.surface
        sides = np.maximum(surface.high - surface.low, 1e-9 * surface.extent)
        outer = [each[surface.is_outer[surface.neighbours[0]]] for each in surface.neighbours[:2]]
        pairs = np.unique(np.sort(faces.numbers[np.array(outer)], axis=0), axis=1)
        return cls(
            list(faces),
            np.array([face.kind for face in every]),
            (np.array([face.centre for face in every]) - surface.low) / sides,
            np.array(
                [x.normal if x.normal is not None and x.is_outer else np.zeros(3) for x in every]
            ),
            frozenset((a, b) for a, b in pairs.T.tolist() if a != b),
            [face.describe() for face in every],
        )


def partners(before: Layout, now: Layout) -> dict[int, int]:
    """Return the number that each face of one shape has in another, if that has the face.

    Faces are paired so that their centres move least in all. If all still meet the same ones, a
    stretch or a turn of the whole shape is taken out first. If not, their normals count too.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    costs = 10.0 * ((before.kinds == "plane")[:, None] != (now.kinds == "plane"))
    if (before.numbers, before.borders) == (now.numbers, now.borders):
        places = np.column_stack([before.centres, np.ones(len(before.centres))])
        costs += cdist(places @ np.linalg.lstsq(places, now.centres, rcond=1e-3)[0], now.centres)
    else:
        costs += cdist(before.centres, now.centres) + cdist(before.normals, now.normals)
    # Faces may share a centre, as those of a tube do. Then a number stays.
    is_same = np.equal.outer(before.numbers, now.numbers)
    pairs = zip(*linear_sum_assignment(costs - 0.01 * is_same), strict=True)
    return {before.numbers[i]: now.numbers[j] for i, j in pairs if costs[i, j] < 10}
