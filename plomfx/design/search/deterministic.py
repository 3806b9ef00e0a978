"""The search on a model that does not scatter. Each run is exact, so the best run is the answer."""

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.design.search.choice import Choice


def ranked_runs(problem: DesignProblem, runs: pd.DataFrame) -> pd.DataFrame:
    """Return each admissible design's ``cost`` and ``violation`` from its own run, best first.

    The cost is the objective, with the sign that makes less better. The violation is the worst
    one, relative to its limit, and 0 for a feasible design. The index is that of ``runs``.
    """
    runs = runs.drop_duplicates(problem.variables)
    runs = runs[problem.admits(runs[problem.variables].to_numpy(float))]
    cost, *limited = (x.of_constants(runs[x.output].to_numpy(float)) for x in problem.statistics)
    violation = np.zeros(len(runs))
    for constraint, values in zip(problem.constraints, limited, strict=True):
        excess = constraint.sign * (values - constraint.limit) / (abs(constraint.limit) or 1)
        violation = np.maximum(violation, excess)
    table = pd.DataFrame(
        {"violation": violation, "cost": problem.worst_sides[0] * cost}, runs.index
    )
    return table.sort_values(["violation", "cost"], kind="stable")


def promising_designs(
    problem: DesignProblem, choice: Choice, best: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the surfaces' choice, and then in turn a rival and a step away from the best run.

    The steps have every size, so they help where the surfaces are poor.
    """
    radii = np.exp(rng.uniform(np.log(0.002), np.log(0.1), (count, 1)))
    steps = radii * rng.standard_normal((count, len(best)))
    designs = problem.from_unit_cube(problem.to_unit_cube(best) + steps)
    rivals = rng.choice(choice.rivals, count)
    designs[np.arange(count) % 3 < 2] = rivals[np.arange(count) % 3 < 2]
    return np.vstack([choice.design, designs])


def untried(problem: DesignProblem, designs: np.ndarray, runs: pd.DataFrame) -> np.ndarray:
    """Return the designs that have no run yet, each once and in order."""
    every = np.vstack([runs[problem.variables].to_numpy(float), designs])
    is_copy = pd.DataFrame(problem.to_unit_cube(every).round(9)).duplicated().to_numpy()
    return designs[~is_copy[len(runs) :]]
