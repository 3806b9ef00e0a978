"""Prior probability models: maximum entropy, random matrices and polynomial chaos."""

from plomfx.priors.chaos import PolynomialChaos
from plomfx.priors.closed_forms import maximum_entropy
from plomfx.priors.matrices import GaussianOrthogonal, PositiveDefinite, estimate_dispersion
from plomfx.priors.multipliers import UnreachableTarget
from plomfx.priors.numerical import MaximumEntropy

__all__ = [
    "GaussianOrthogonal",
    "MaximumEntropy",
    "PolynomialChaos",
    "PositiveDefinite",
    "UnreachableTarget",
    "estimate_dispersion",
    "maximum_entropy",
]
