"""Filling a region of any shape evenly, however thin it is."""

from collections.abc import Callable

import numpy as np


def walk(
    designs: np.ndarray,
    to_cube: Callable[[np.ndarray], np.ndarray],
    settle: Callable[[np.ndarray, np.ndarray], np.ndarray],
    is_still: np.ndarray,
    steps: int,
    shrink: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return designs after a random walk whose law is even over the region (ter Braak 2006).

    A step is a multiple of the difference between two others, so it has the region's own shape.

    Args:
        settle: Takes points of the cube and the designs that they were reached from. It returns
            the new designs, and the old ones where a step has left the region.
        is_still: Whether each axis of the cube is to stay as it is.
        shrink: This many first steps lead towards other designs, out of the region's corners.
    """
    count = len(designs)
    for step in range(shrink + steps):
        points = to_cube(designs)
        first, second = points[rng.integers(count, size=(2, count))]
        if step < shrink:
            moves = rng.uniform(0, 0.3, (count, 1)) * (first - points)
        else:
            moves = 10 ** rng.uniform(-1.3, 0, (count, 1)) * (first - second)
            # A few steps in any direction keep the designs from staying on one line or plane.
            sizes = 10 ** rng.uniform(-3, -0.5, (count, 1)) * (rng.random((count, 1)) < 0.2)
            moves += sizes * rng.standard_normal(points.shape)
        reached = points + moves * ~is_still
        is_inside = ((reached >= 0) & (reached <= 1)).all(axis=1)
        if len(rows := np.flatnonzero(is_inside)):
            settled = settle(reached[rows], designs[rows])
            # Long ways back to the region would drive the designs to one end of it.
            detours = np.linalg.norm(to_cube(settled) - reached[rows], axis=1)
            is_near = detours <= 0.5 * np.linalg.norm(moves[rows], axis=1)
            designs[rows[is_near]] = settled[is_near]
    return designs


def far_apart(points: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of ``count`` points, each the furthest from those before it."""
    chosen, distances = np.zeros(count, dtype=int), np.full(len(points), np.inf)
    for k in range(count):
        chosen[k] = distances.argmax()
        distances = np.minimum(distances, ((points - points[chosen[k]]) ** 2).sum(axis=1))
        distances[chosen[k]] = -1
    return chosen
