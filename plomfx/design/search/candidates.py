"""Searching the surfaces: finer and finer grids in a few variables, and evolution in more."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plomfx.design.search.grid_search import MOST_GRID_VARIABLES, best_candidates, unit_grid
from plomfx.design.surfaces import Surfaces

_FIRST, _NEARBY = 2048, 128
_ZOOM_RADII = (0.25, 0.08, 0.025)


@dataclass(frozen=True)
class Candidates:
    """Designs, the (1 + draws, statistics, designs) values there, and the risk of failure."""

    surfaces: Surfaces
    designs: np.ndarray
    values: np.ndarray
    barred: np.ndarray

    @classmethod
    def at(cls, surfaces: Surfaces, points: np.ndarray) -> "Candidates":
        return cls.of(surfaces, surfaces.problem.from_unit_cube(points))

    @classmethod
    def of(cls, surfaces: Surfaces, designs: np.ndarray) -> "Candidates":
        return cls(surfaces, designs, surfaces(designs), surfaces.risk.excess(designs))

    @classmethod
    def spread(cls, surfaces: Surfaces) -> "Candidates":
        problem = surfaces.problem
        if not (space := problem.space).is_box:
            if (designs := space.covering(_FIRST // 2)) is not space.every:
                visited = surfaces.visited()
                designs = np.vstack([designs, space.rounded(visited)])
            return cls.of(surfaces, designs[space.obeys(designs)])
        points = unit_grid(problem.dimension, _FIRST)
        if problem.dimension > MOST_GRID_VARIABLES:
            points = np.vstack([points[: _FIRST // 2], problem.to_unit_cube(surfaces.visited())])
        return cls.at(surfaces, points)

    def best(self, margins: np.ndarray | float = 0.0) -> int:
        """Return the index of the best design that lies ``margins`` inside the limits."""
        return best_candidates(self.surfaces.problem, self.values[:1], margins, self.barred)[0]

    def optima(self, margins: np.ndarray | float) -> np.ndarray:
        """Return the same for each posterior draw of the surfaces."""
        return best_candidates(self.surfaces.problem, self.values[1:], margins, self.barred)

    def refined(self, choose: Callable[["Candidates"], int], aim: np.ndarray) -> "Candidates":
        """Add designs around the one that ``choose`` picks, and around the candidate optima."""
        pool, problem = self, self.surfaces.problem
        size, space = problem.dimension, problem.space
        if space.every is not None and len(space.every) <= _FIRST:
            return pool
        if size <= MOST_GRID_VARIABLES and space.is_box:
            for radius in _ZOOM_RADII:
                centre = problem.to_unit_cube(pool.designs[choose(pool)])
                pool = pool._joined(
                    slice(None), centre + radius * (2 * unit_grid(size, _NEARBY) - 1)
                )
            return pool
        rng = np.random.default_rng(0)
        # A step of a variable with few values must be able to reach its next one.
        least = np.array([0.3 / (each.count - 1) for each in space.free.values()])
        for radius in np.geomspace(0.25, 0.005, 8 + size):
            chosen, optima, costs = choose(pool), pool.optima(aim), pool.values[0, 0]
            parents = problem.to_unit_cube(pool.designs[[chosen] * (_NEARBY // 2) + list(optima)])
            mates = rng.permutation(parents) - rng.permutation(parents)
            steps = np.maximum(radius, least) * rng.standard_normal(parents.shape)
            steps *= rng.random(parents.shape) < rng.uniform(1 / size, 1, (len(parents), 1))
            kept = np.unique([chosen, *optima, costs.argmin(), costs.argmax()])
            points = parents + steps + 0.5 * mates * (rng.random((len(parents), 1)) < 0.3)
            pool = pool._joined(kept, space.with_other_texts(points, parents, 0.15, rng))
        return pool

    def _joined(self, kept: np.ndarray | slice, points: np.ndarray) -> "Candidates":
        new = self.at(self.surfaces, points)
        return Candidates(
            self.surfaces,
            np.vstack([self.designs[kept], new.designs]),
            np.concatenate([self.values[:, :, kept], new.values], axis=2),
            np.append(self.barred[kept], new.barred),
        )
