"""The implant paper's one-shot scheme (Soize 2018, section 5.3 and appendices B and C)."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plomfx.design.answer import Answer, SurfaceFit
from plomfx.design.failures import FailureRisk
from plomfx.design.problem import DesignProblem
from plomfx.design.search.grid_search import MOST_GRID_VARIABLES, best_candidates, design_grid
from plomfx.design.search.planner import EXPLORE, Batch
from plomfx.design.space import DesignSpace
from plomfx.estimate import Estimate, Z
from plomfx.learning import learn_as_published
from plomfx.runs import SimulationError, planning_rng, succeeded
from plomfx.surrogates import KernelConditional, grid_means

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
    #: The space that designs are drawn from.
    explored: DesignSpace

    def __post_init__(self) -> None:
        for statistic in self.problem.statistics:
            if not statistic.terms(np.ones(1)):
                raise ValueError(
                    f"the paper's method has only conditional means, so no {statistic}"
                )

    @staticmethod
    def least_budget(problem: DesignProblem) -> int:
        return REPEATS * (problem.slopes + len(problem.outputs) + 2)

    def propose(
        self, finished: pd.DataFrame, pending: pd.DataFrame, count: int | None
    ) -> Batch | None:
        space, rng, drawn = self.explored, planning_rng(self.seed, 0), self.budget // REPEATS
        if space.is_box:
            designs = space.from_unit_cube(rng.random((drawn, len(space.free))))
        else:
            designs = space.spread(drawn, rng)
        designs = designs.repeat(REPEATS, axis=0)
        new = np.arange(len(finished) + len(pending), len(designs))[:count]
        return Batch(EXPLORE, designs[new], new) if len(new) else None

    def answer(self, finished: pd.DataFrame) -> Answer:
        if not succeeded(finished).all():
            raise SimulationError("some runs failed, which the paper's method cannot allow for")
        problem = self.problem
        fit = SurfaceFit(problem, finished, self.seed, KernelSurfaces.fit)
        grid = design_grid(problem.space, GRID_POINTS)
        values = fit.surfaces(grid)
        best = best_candidates(problem, values)[0]
        by_design = np.arange(len(finished)).reshape(-1, REPEATS)
        resampled = (fit.rng.choice(by_design, len(by_design)).ravel() for _ in range(RESAMPLES))
        repeats = [
            KernelSurfaces.fit(problem, finished.iloc[rows], fit.rng)(grid[[best]])[0, :, 0]
            for rows in resampled
        ]
        centres, half_widths = values[0, :, best], Z * np.std(repeats, axis=0, ddof=1)
        ranges = np.transpose([statistic.range for statistic in problem.statistics])
        lows, highs = np.clip([centres - half_widths, centres + half_widths], *ranges)
        return Answer(grid[best], list(map(Estimate, centres, lows, highs)), fit=fit)


@dataclass(frozen=True)
class KernelSurfaces:
    """Each statistic from kernel means over the learned set. There are no posterior draws."""

    problem: DesignProblem
    #: The learned rows, with the designs' features and then the outputs.
    learned: np.ndarray
    risk: FailureRisk

    @classmethod
    def fit(
        cls, problem: DesignProblem, runs: pd.DataFrame, rng: np.random.Generator
    ) -> "KernelSurfaces":
        rows, risk = (
            runs[problem.variables + problem.outputs].to_numpy(float),
            FailureRisk.fit(problem, runs),
        )
        if not risk.features.are_plain:
            designs, outputs = np.hsplit(rows, [len(problem.variables)])
            rows = np.hstack([risk.features(designs), outputs])
        return cls(problem, learn_as_published(rows, rng), risk)

    def __call__(self, designs: np.ndarray) -> np.ndarray:
        """Return the values, with shape (1, statistics, designs)."""
        designs = self.risk.features(designs)
        problem, dimension = self.problem, designs.shape[1]
        law = KernelConditional.of(self.learned[:, :dimension], self.learned[:, dimension:])
        outputs = dict(zip(problem.outputs, law.outputs.T, strict=True))
        terms = [each.terms(outputs[each.output]) for each in problem.statistics]
        values = np.column_stack(list(itertools.chain(*terms)))
        axes, places = zip(*(np.unique(x, return_inverse=True) for x in designs.T), strict=True)
        is_grid = dimension <= MOST_GRID_VARIABLES and 1 < math.prod(map(len, axes)) <= len(designs)
        if is_grid and np.isfinite(law.bandwidths).all():
            moments = grid_means(law.inputs, values, axes, list(law.bandwidths), 0)[places].T
        else:
            moments = law.expectation(designs, values).T
        means = np.split(moments, np.cumsum([len(each) for each in terms])[:-1])
        return np.array(
            [[x.of_means(*own) for x, own in zip(problem.statistics, means, strict=True)]]
        )
