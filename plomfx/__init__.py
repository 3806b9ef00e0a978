"""Design and inference under uncertainty when each simulation is expensive."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

__all__ = [
    "ArrayModel",
    "DesignProblem",
    "Estimate",
    "Expectation",
    "Moments",
    "PLoM",
    "Residual",
    "Result",
    "Samples",
    "Search",
    "Support",
    "UnreachableTarget",
    "cvar",
    "exceedance",
    "identify",
    "learn",
    "mean",
    "optimize",
    "pareto_front",
    "propagate",
    "quantile",
    "rms",
    "std",
]
_PACKAGES = (
    "columns",
    "design",
    "fem",
    "fields",
    "io",
    "learning",
    "priors",
    "report",
    "runs",
    "studies",
    "surrogates",
)

if TYPE_CHECKING:
    from plomfx.design import (
        DesignProblem,
        Estimate,
        Result,
        Search,
        cvar,
        exceedance,
        identify,
        mean,
        optimize,
        pareto_front,
        propagate,
        quantile,
        rms,
        std,
    )
    from plomfx.learning import (
        ArrayModel,
        Expectation,
        Moments,
        PLoM,
        Residual,
        Samples,
        Support,
        UnreachableTarget,
        learn,
    )


def __getattr__(name: str) -> Any:
    """Load names and packages on first use, so that ``import plomfx`` loads nothing heavy."""
    if name in _PACKAGES:
        return importlib.import_module(f"plomfx.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'plomfx' has no attribute {name!r}")
    learning = importlib.import_module("plomfx.learning")
    return getattr(
        learning if name in learning.__all__ else importlib.import_module("plomfx.design"), name
    )


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
