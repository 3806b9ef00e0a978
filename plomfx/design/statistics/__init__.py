"""Statistics of a simulator's output at one design, and limits on them."""

from plomfx.design.statistics.moments import mean, rms, std
from plomfx.design.statistics.statistic import Constraint, Statistic
from plomfx.design.statistics.tails import cvar, exceedance, quantile

#: The statistics that a study file can name.
STATISTICS: dict[str, type[Statistic]] = {
    "mean": mean,
    "rms": rms,
    "std": std,
    "quantile": quantile,
    "cvar": cvar,
    "exceedance": exceedance,
}

__all__ = [
    "STATISTICS",
    "Constraint",
    "Statistic",
    "cvar",
    "exceedance",
    "mean",
    "quantile",
    "rms",
    "std",
]
