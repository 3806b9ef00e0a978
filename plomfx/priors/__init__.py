"""Priors: maximum entropy, correlated inputs, random matrices and polynomial chaos."""

from plomfx.priors.chaos import PolynomialChaos
from plomfx.priors.closed_forms import maximum_entropy
from plomfx.priors.joint import JointDistribution
from plomfx.priors.matrices import GaussianOrthogonal, PositiveDefinite, estimate_dispersion
from plomfx.priors.moments import with_moments
from plomfx.priors.multipliers import UnreachableTarget
from plomfx.priors.numerical import MaximumEntropy

__all__ = [
    "GaussianOrthogonal",
    "JointDistribution",
    "MaximumEntropy",
    "PolynomialChaos",
    "PositiveDefinite",
    "UnreachableTarget",
    "estimate_dispersion",
    "maximum_entropy",
    "with_moments",
]
