"""Probabilistic learning on manifolds, and conditional statistics."""

from plomfx.learning.conditional import Conditional
from plomfx.learning.plom import PLoM
from plomfx.learning.supports import Support

__all__ = ["Conditional", "PLoM", "Support"]
