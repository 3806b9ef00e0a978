"""Probabilistic learning on manifolds, and statistics from the learned distribution."""

from plomfx.learning.conditional import Conditional
from plomfx.learning.constraints.posterior import Posterior
from plomfx.learning.constraints.targets import Expectation, Moments, Residual, Samples
from plomfx.learning.density import silverman_bandwidth
from plomfx.learning.plom import PLoM
from plomfx.learning.reduction import Reduction
from plomfx.learning.supports import Support
from plomfx.priors.multipliers import UnreachableTarget
from plomfx.surrogates.grid_means import grid_means

__all__ = [
    "Conditional",
    "Expectation",
    "Moments",
    "PLoM",
    "Posterior",
    "Reduction",
    "Residual",
    "Samples",
    "Support",
    "UnreachableTarget",
    "grid_means",
    "silverman_bandwidth",
]
