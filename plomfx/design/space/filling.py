"""Filling a region of any shape evenly, however thin it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import qmc

from plomfx.design.space.region import Region

#: Where the rules leave this share of the cube, random points find the designs.
_ROOMY = 0.02
_WALKERS = 512


@dataclass(frozen=True)
class Filling:
    """Each text gets an equal share of the designs, however little room the rules leave it."""

    region: Region

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw three times as many, and a few on the boundary. Keep those furthest apart."""
        region = self.region
        some = self.draw(3 * count, rng)
        if region.every is None:
            some = rng.permutation(np.vstack([some, rng.choice(region.known, count // 6)]))
        texts = some[:, region.cube.texts]
        order = _far_apart(region.features.unit(some), texts, min(count, len(some)))
        return some[np.resize(order, count)]

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return up to ``count`` designs: from their list, by rejection, or else by a walk."""
        region, cube = self.region, self.region.cube
        if (designs := region.every) is None:
            if self._least_share < _ROOMY:
                return region.nearest(self._walk(self._walkers, count, rng, 10))
            points = qmc.Halton(len(cube.free), rng=rng).random(
                int((count + 30) / self._least_share)
            )
            designs = cube.rounded(cube.unrounded(points))
            designs = designs[region.obeys(designs)]
        weights = np.ones(len(designs))
        for codes in designs[:, cube.texts].T.astype(int):
            weights /= np.bincount(codes)[codes]
        count = min(count, len(designs))
        return rng.choice(designs, count, replace=False, p=weights / weights.sum())

    @cached_property
    def _least_share(self) -> float:
        """The share of the cube that obeys the rules, for the text that has least but some."""
        region, cube = self.region, self.region.cube
        designs = cube.rounded(cube.unrounded(qmc.Halton(len(cube.free), rng=0).random(2048)))
        obeys = region.obeys(designs)
        own = [designs[:, k] == code for k in cube.texts for code in np.unique(region.known[:, k])]
        return min(obeys[rows].mean() for rows in [slice(None), *own])

    @cached_property
    def _walkers(self) -> np.ndarray:
        """Points that lie evenly within the rules, and not yet on the steps."""
        size, rng = len(self.region.cube.free), np.random.default_rng(0)
        return self._walk(self.region.known, _WALKERS, rng, 30 + 10 * size, shrink=size)

    def _walk(
        self, start: np.ndarray, count: int, rng: np.random.Generator, steps: int, shrink: int = 0
    ) -> np.ndarray:
        """Return points after a random walk whose law is even over the region.

        A step is a multiple of the difference between two others, so it has the region's own shape.
        The first ``shrink`` steps lead towards other points instead, out of the region's corners.
        """
        cube, count = self.region.cube, max(count, 32)
        designs = start[np.resize(rng.permutation(len(start)), count)]
        may_move = ~np.isin(list(cube.free), [*cube.texts, *self.region.paired])
        for step in range(shrink + steps):
            points = cube.to_unit_cube(designs)
            first, second = points[rng.integers(count, size=(2, count))]
            if step < shrink:
                moves = rng.uniform(0, 0.3, (count, 1)) * (first - points)
            else:
                moves = 10 ** rng.uniform(-1.3, 0, (count, 1)) * (first - second)
                # A few steps in any direction keep the points from staying on one line or plane.
                sizes = 10 ** rng.uniform(-3, -0.5, (count, 1)) * (rng.random((count, 1)) < 0.2)
                moves += sizes * rng.standard_normal(points.shape)
            designs = self._moved(designs, points, moves * may_move)
        return designs

    def _moved(self, designs: np.ndarray, points: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Take the steps that stay in the region, or that end near its equalities."""
        region, cube, aims = self.region, self.region.cube, points + moves
        reached = cube.unrounded(aims)
        reached[:, region.paired] = designs[:, region.paired]
        is_inside = ((aims >= 0) & (aims <= 1)).all(axis=1)
        reached[is_inside] = region.balanced(reached[is_inside], region.paired)
        # Long ways back to the region would drive the points to one end of it.
        detours = np.linalg.norm(cube.to_unit_cube(reached) - aims, axis=1)
        is_near = detours <= 0.5 * np.linalg.norm(moves, axis=1)
        return np.where((is_inside & is_near & region.obeys(reached))[:, None], reached, designs)


def _far_apart(points: np.ndarray, texts: np.ndarray, count: int) -> np.ndarray:
    """Order points: next is the furthest from those before, among those with the rarest texts."""
    chosen, distances = np.zeros(count, dtype=int), np.full(len(points), np.inf)
    uses = np.zeros(len(points))
    for k in range(count):
        chosen[k] = best = np.where(uses == uses.min(), distances, -1).argmax()
        distances = np.minimum(distances, ((points - points[best]) ** 2).sum(axis=1))
        uses += (texts == texts[best]).sum(axis=1)
        uses[best] = np.inf
    return chosen
