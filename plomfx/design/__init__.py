"""Design under uncertainty: the problem, the search, and the verified answer."""

from plomfx.design.driver import optimize
from plomfx.design.identification import Identification, identify
from plomfx.design.pareto import Front, pareto_front
from plomfx.design.problem import DesignProblem
from plomfx.design.propagation import Propagation, propagate
from plomfx.design.result import Result
from plomfx.design.search.suggestion import Search
from plomfx.design.search.two_models import LEAST_CHEAP_BUDGET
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
    "LEAST_CHEAP_BUDGET",
    "Constraint",
    "DesignProblem",
    "Estimate",
    "Front",
    "Identification",
    "Propagation",
    "Result",
    "Search",
    "Statistic",
    "cvar",
    "exceedance",
    "identify",
    "mean",
    "optimize",
    "pareto_front",
    "propagate",
    "quantile",
    "rms",
    "std",
]
