"""Design under uncertainty: the problem, the search, and the verified answer."""

from plomfx.design.driver import optimize
from plomfx.design.identification import Identification, identify
from plomfx.design.problem import DesignProblem
from plomfx.design.result import Result
from plomfx.design.statistics import (
    Constraint,
    Statistic,
    cvar,
    exceedance,
    mean,
    quantile,
    rms,
    std,
)
from plomfx.estimate import Estimate

__all__ = [
    "Constraint",
    "DesignProblem",
    "Estimate",
    "Identification",
    "Result",
    "Statistic",
    "cvar",
    "exceedance",
    "identify",
    "mean",
    "optimize",
    "quantile",
    "rms",
    "std",
]
