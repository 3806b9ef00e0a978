"""Probabilistic learning on manifolds, and statistics from the learned distribution."""

from plomfx.learning.arrays.conditional import ArrayConditional
from plomfx.learning.arrays.layout import ArrayLayout, Layout
from plomfx.learning.arrays.model import ArrayModel, learn
from plomfx.learning.arrays.runs import Runs
from plomfx.learning.bookkeeping import without_bookkeeping
from plomfx.learning.checks.validation import Validation
from plomfx.learning.conditionals.conditional import Conditional
from plomfx.learning.constraints.posterior import Posterior
from plomfx.learning.constraints.targets import Expectation, Moments, Residual, Samples
from plomfx.learning.dataset import MAX_ROWS
from plomfx.learning.imputation import Imputation
from plomfx.learning.notices import DataNotice
from plomfx.learning.plom import PLoM
from plomfx.learning.published.implant import learn_as_published
from plomfx.learning.published.posterior import PublishedPosterior
from plomfx.learning.reduction import Reduction
from plomfx.learning.sampling.density import MIN_BANDWIDTH
from plomfx.learning.sensitivity.indices import UNEXPLAINED, variance_shares, with_intervals
from plomfx.learning.supports import Support
from plomfx.priors.multipliers import UnreachableTarget
from plomfx.surrogates import grid_means, silverman_bandwidth

__all__ = [
    "MAX_ROWS",
    "MIN_BANDWIDTH",
    "UNEXPLAINED",
    "ArrayConditional",
    "ArrayLayout",
    "ArrayModel",
    "Conditional",
    "DataNotice",
    "Expectation",
    "Imputation",
    "Layout",
    "Moments",
    "PLoM",
    "Posterior",
    "PublishedPosterior",
    "Reduction",
    "Residual",
    "Runs",
    "Samples",
    "Support",
    "UnreachableTarget",
    "Validation",
    "grid_means",
    "learn",
    "learn_as_published",
    "silverman_bandwidth",
    "variance_shares",
    "with_intervals",
    "without_bookkeeping",
]
