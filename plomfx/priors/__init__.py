"""Prior probability models."""

from plomfx.priors.matrices import PositiveDefinite

__all__ = ["PositiveDefinite"]
