"""Where among the designs runs fail."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from plomfx.design.problem import DesignProblem
from plomfx.design.space import Features
from plomfx.runs import succeeded
from plomfx.surrogates import GaussianProcess, Observations

#: A design is avoided if it is this much likelier to fail than the safest, and it is not called
#: feasible if more than this share of its own runs fail.
TOLERATED_SHARE = 0.1


@dataclass(frozen=True)
class FailureRisk:
    """The chance that a run fails, as a Gaussian process through the runs' zeros and ones."""

    features: Features
    process: GaussianProcess | None = None
    #: The chance at the safest designs. Failures that strike everywhere are no reason to move.
    background: float = 0.0
    #: The designs with a run that succeeded, and those with none, in the unit cube.
    sound: KDTree | None = None
    broken: KDTree | None = None
    #: Every run's design in the unit cube, and whether it failed.
    points: np.ndarray | None = None
    failed: np.ndarray | None = None

    @classmethod
    def fit(cls, problem: DesignProblem, runs: pd.DataFrame) -> "FailureRisk":
        failed, designs = ~succeeded(runs).to_numpy(), runs[problem.variables].to_numpy(float)
        features = Features.of(problem.space.variables, designs)
        if not failed.any():
            return cls(features)
        process = GaussianProcess.fit(Observations.of(_inputs(features, designs), 2.0 * failed))
        background = np.quantile(cls(features, process)(designs[~failed]), 0.5)
        points, copies = np.unique(features.unit(designs), axis=0, return_inverse=True)
        works = np.bincount(copies, ~failed) > 0
        trees = KDTree(points[works]), KDTree(points[~works])
        return cls(features, process, background, *trees, points[copies], failed)

    def __call__(self, designs: np.ndarray) -> np.ndarray:
        if self.process is None:
            return np.zeros(len(designs))
        return (self.process.mean(_inputs(self.features, designs)) / 2).clip(0, 1)

    def share_near(self, design: np.ndarray) -> float:
        """Return the share of failures to expect at a design, from the nearer half of the runs."""
        if self.points is None or self.failed is None:
            return 0.0
        distances = np.linalg.norm(self.points - self.features.unit(design), axis=1)
        near = self.failed[distances <= np.median(distances)]
        # Failures that all lie in a region of their own say nothing about this design.
        return float(min(near.mean(), 2 * self(design[None])[0]))

    def excess(self, designs: np.ndarray) -> np.ndarray:
        """Return a number that is positive where designs are to be avoided.

        The process blurs a sharp edge, so a design must also be twice as near to a sound one as to
        a broken one.
        """
        excess = self(designs) - self.background - TOLERATED_SHARE
        if self.sound is None or self.broken is None:
            return excess
        points = self.features.unit(designs)
        return np.maximum(excess, self.sound.query(points)[0] - self.broken.query(points)[0] / 2)


def despite_failures(verdict: bool | None, failed: int, runs: int) -> bool | None:
    """Withdraw a verdict of feasible if too many of the design's own runs failed."""
    return None if verdict and failed > TOLERATED_SHARE * runs else verdict


def _inputs(features: Features, designs: np.ndarray) -> np.ndarray:
    return (features.unit(designs) - 0.5) * np.sqrt(12)
