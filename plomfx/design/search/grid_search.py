"""Finding the best admissible design among candidates."""

import numba
import numpy as np
from scipy.stats import qmc

from plomfx.design.problem import DesignProblem
from plomfx.design.space import DesignSpace
from plomfx.simd import parallel_kernel

MOST_GRID_VARIABLES = 3


def unit_grid(dimension: int, size: int) -> np.ndarray:
    """Return about ``size`` points of the unit cube, its boundary included.

    They form a tensor grid for up to three variables, and a Sobol set for more.
    """
    if dimension > MOST_GRID_VARIABLES:
        points = qmc.Sobol(dimension, rng=0).random_base2(round(np.log2(size)))
        return (1.2 * points - 0.1).clip(0, 1)
    axis = np.linspace(0, 1, min(round(size ** (1 / dimension)), 400))
    return np.stack(np.meshgrid(*[axis] * dimension, indexing="ij"), axis=-1).reshape(-1, dimension)


def design_grid(space: DesignSpace, size: int) -> np.ndarray:
    """Return about ``size`` designs that cover a space."""
    if space.is_box:
        return space.from_unit_cube(unit_grid(len(space.free), size))
    return space.covering(size)


def best_candidates(
    problem: DesignProblem,
    values: np.ndarray,
    margins: np.ndarray | float = 0.0,
    barred: np.ndarray | None = None,
) -> np.ndarray:
    """Return the index of the best candidate for each set of values.

    That is the one with the best objective among those that are ``margins`` inside every limit.
    If there is none, it is the nearest: the one whose worst violation, relative to the limit, is
    least.

    Args:
        values: The statistics, with shape (sets, statistics, candidates).
        margins: Broadcast to (constraints, candidates).
        barred: Positive for the candidates to take only if all are barred.
    """
    limits = np.array([constraint.limit for constraint in problem.constraints])[:, None]
    signs = np.array([constraint.sign for constraint in problem.constraints])[:, None]
    scales = np.where(
        limits != 0, np.abs(limits), np.abs(values[0, 1:]).mean(axis=1, keepdims=True)
    )
    violations = (signs * (values[:, 1:] - limits) + margins) / np.where(scales > 0, scales, 1)
    if barred is not None and (barred > 0).any():
        worst = np.broadcast_to(1e6 * barred, (len(values), 1, len(barred)))
        violations = np.concatenate([violations, worst], axis=1)
    costs = -values[:, 0] if problem.maximize else values[:, 0]
    return _search(np.ascontiguousarray(costs), np.ascontiguousarray(violations))


@parallel_kernel
def _search(costs: np.ndarray, violations: np.ndarray) -> np.ndarray:
    sets, constraints, candidates = violations.shape
    best = np.zeros(sets, np.int64)
    for index in numba.prange(sets):
        least_violation, least_cost = np.inf, np.inf
        for candidate in range(candidates):
            violation = 0.0
            for constraint in range(constraints):
                violation = max(violation, violations[index, constraint, candidate])
            cost = costs[index, candidate]
            if violation < least_violation or (violation == least_violation and cost < least_cost):
                best[index], least_violation, least_cost = candidate, violation, cost
    return best
