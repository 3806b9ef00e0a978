"""The implant paper's one-shot scheme (Soize 2018, section 5.3 and appendices B and C)."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.design.problem import DesignProblem
from plomfx.design.search.grid_search import MOST_GRID_VARIABLES, best_candidates, unit_grid
from plomfx.design.search.planner import Answer, Batch
from plomfx.estimate import Estimate, Z
from plomfx.learning import learn_as_published, silverman_bandwidth
from plomfx.runs import SimulationError, planning_rng, succeeded
from plomfx.surrogates import Smoother, Standardizer, grid_means

REPEATS = 5
GRID_POINTS = 100 * 100
RESAMPLES = 30


@dataclass(frozen=True)
class OneShot:
    """Random designs, five runs of each, plain PLoM, and kernel means on a grid.

    Nothing is verified, and the learned set's moments are not restored. The paper gives no
    intervals; these come from repeating it on resampled designs, and leave out its bias.
    """

    problem: DesignProblem
    budget: int
    seed: int
    #: The box that designs are drawn from, with shape (2, variables).
    explored: np.ndarray

    def __post_init__(self) -> None:
        for statistic in self.problem.statistics:
            if not statistic.terms(np.ones(1)):
                raise ValueError(
                    f"the paper's method has only conditional means, so no {statistic}"
                )

    @staticmethod
    def least_budget(problem: DesignProblem) -> int:
        return REPEATS * (len(problem.variables) + len(problem.outputs) + 2)

    def next_batch(self, runs: pd.DataFrame) -> Batch | None:
        low, high = self.explored
        shape = (self.budget // REPEATS, len(self.problem.variables))
        designs = planning_rng(self.seed, 0).uniform(low, high, shape)
        designs = self.problem.rounded(designs).repeat(REPEATS, axis=0)
        new = np.arange(len(runs), len(designs))
        return Batch("explore", designs[new], new) if len(new) else None

    def answer(self, runs: pd.DataFrame) -> Answer:
        problem, rng = self.problem, planning_rng(self.seed, len(runs))
        if not succeeded(runs).all():
            raise SimulationError("some runs failed, which the paper's method cannot allow for")
        rows = runs[problem.variables + problem.outputs].to_numpy(float)
        grid = problem.from_unit_cube(unit_grid(len(problem.variables), GRID_POINTS))
        values = self.statistics(learn_as_published(rows, rng), grid)
        best = best_candidates(problem, values[None])[0]
        by_design = rows.reshape(-1, REPEATS, rows.shape[1])
        resampled = (
            rng.choice(by_design, len(by_design)).reshape(rows.shape) for _ in range(RESAMPLES)
        )
        repeats = [
            self.statistics(learn_as_published(each, rng), grid[[best]])[:, 0] for each in resampled
        ]
        centres, reaches = values[:, best], Z * np.std(repeats, axis=0, ddof=1)
        ranges = np.transpose([statistic.range for statistic in problem.statistics])
        lows, highs = np.clip([centres - reaches, centres + reaches], *ranges)
        return Answer(grid[best], list(map(Estimate, centres, lows, highs)))

    def statistics(self, learned: np.ndarray, designs: np.ndarray) -> np.ndarray:
        """Return the (statistics, designs) values from kernel means over the ``learned`` rows."""
        problem, dimension = self.problem, designs.shape[1]
        standardize = Standardizer.fit(learned[:, :dimension])
        bandwidths = (silverman_bandwidth(len(learned), dimension + 1),) * dimension
        outputs = dict(zip(problem.outputs, learned[:, dimension:].T, strict=True))
        terms = [each.terms(outputs[each.output]) for each in problem.statistics]
        features = list(itertools.chain(*terms))
        inputs, queries = standardize(learned[:, :dimension]), standardize(designs)
        axes, places = zip(*(np.unique(x, return_inverse=True) for x in queries.T), strict=True)
        if dimension <= MOST_GRID_VARIABLES and len(designs) > 1:
            moments = grid_means(inputs, np.column_stack(features), axes, bandwidths, 0)[places].T
        else:
            moments = Smoother(0, bandwidths).smooth(inputs, np.column_stack(features), queries).T
        means = np.split(moments, np.cumsum([len(each) for each in terms])[:-1])
        return np.array(
            [x.of_means(*own) for x, own in zip(problem.statistics, means, strict=True)]
        )
