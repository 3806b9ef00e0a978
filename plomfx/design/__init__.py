"""Design under uncertainty: the problem, the search, and the verified answer."""

from plomfx.design.bands import Band, Bands
from plomfx.design.driver import optimize
from plomfx.design.identification import Identification, identify
from plomfx.design.pareto import Front, pareto_front
from plomfx.design.problem import DesignProblem
from plomfx.design.propagation import Propagation, propagate
from plomfx.design.result import Result
from plomfx.design.search.ask_and_tell import Search
from plomfx.design.search.cheap import LEAST_CHEAP_BUDGET
from plomfx.design.statistics import (
    STATISTICS,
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
    "STATISTICS",
    "Band",
    "Bands",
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
