"""Choosing the design to verify: the best one that the remaining runs can show to be feasible."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from plomfx.design.grid_search import best_candidates, unit_grid
from plomfx.design.surfaces import Surfaces
from plomfx.estimate import CONFIDENCE, Z

#: The wanted chance that a design is confirmed. If it turns out not to be, a safer one follows.
ASSURANCE = 0.85
#: Standard errors that cover the interval of an unverified design, which counts its error twice.
_TABLE_SAFETY = 1.7 * Z
_CANDIDATES, _ZOOM_CANDIDATES = 2048, 128
_ZOOM_RADII = (0.25, 0.08, 0.025)


@dataclass(frozen=True)
class Choice:
    design: np.ndarray
    #: The estimated chance that verification confirms the constraints there.
    chance: float
    #: The best design of each variant of surfaces: where the optimum may be.
    rivals: np.ndarray
    #: How much better the objective may be at a rival, with 95 % confidence.
    regret: float
    #: The estimated objective at the design, and its range over all designs.
    objective: float
    objective_range: float
    #: Whether a constraint has a say in the choice.
    is_constrained: bool


def choose(surfaces: Surfaces, verification_runs: int, antithetic: bool = False) -> Choice:
    """Search a grid and finer ones around its best point.

    A design must lie inside each limit by the reach of the interval that ``verification_runs``
    will give, and further by what those runs and the surfaces may be off. With no runs to come,
    it must lie inside by the surfaces' own interval.
    """
    problem = surfaces.problem
    dimension = len(problem.variables)
    points = unit_grid(dimension, _CANDIDATES)
    values = surfaces(problem.from_unit_cube(points))
    caution = special.ndtri(ASSURANCE)
    reach = np.zeros((len(problem.constraints), 1))
    if verification_runs:
        nominal = problem.from_unit_cube(points[best_candidates(problem, values[:1])[0]])
        sample = surfaces.typical_sample(nominal, verification_runs)
        for i, constraint in enumerate(problem.constraints):
            estimate = constraint.statistic.estimate(sample[constraint.statistic.output].to_numpy())
            reach[i] = np.nan_to_num(abs(constraint.worst(estimate) - estimate.value), posinf=0)

            if antithetic:
                process = surfaces.regression.processes[
                    problem.outputs.index(constraint.statistic.output)
                ]
                reach[i] *= np.sqrt(1 + max(process.mirror_correlation, -0.9))

    def errors(values: np.ndarray) -> np.ndarray:
        return np.hypot(values[1:, 1:].std(axis=0), reach / Z)

    def best(values: np.ndarray) -> int:
        safety = caution if verification_runs else _TABLE_SAFETY
        return best_candidates(problem, values[:1], reach + safety * errors(values))[0]

    zoom = 2 * unit_grid(dimension, _ZOOM_CANDIDATES) - 1
    for radius in _ZOOM_RADII:
        nearby = (points[best(values)] + radius * zoom).clip(0, 1)
        points = np.vstack([points, nearby])
        values = np.concatenate([values, surfaces(problem.from_unit_cube(nearby))], axis=2)
    chosen, designs = best(values), problem.from_unit_cube(points)

    slack = np.array(
        [
            c.sign * (c.limit - x)
            for c, x in zip(problem.constraints, values[0, 1:, chosen], strict=True)
        ]
    )
    scores = (slack - reach[:, 0]) / np.maximum(errors(values)[:, chosen], 1e-150)
    aim = reach * (1 + caution / Z)
    rivals = best_candidates(problem, values[1:], aim)
    objectives = values[1:, 0]
    gaps = np.abs(objectives[:, chosen] - objectives[np.arange(len(rivals)), rivals])
    costs = -values[0, 0] if problem.maximize else values[0, 0]
    return Choice(
        design=designs[chosen],
        chance=float(special.ndtr(scores).prod()),
        rivals=designs[rivals],
        regret=float(np.quantile(gaps, CONFIDENCE)),
        objective=float(values[0, 0, chosen]),
        objective_range=float(np.ptp(costs)),
        is_constrained=bool(costs[chosen] > costs.min()),
    )
