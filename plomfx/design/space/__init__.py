"""The designs that a search may try: its variables, and the rules between them."""

from plomfx.design.space.features import Features
from plomfx.design.space.space import DesignSpace
from plomfx.design.space.variables import Label, Labels, Range, Sizes, Variable, as_written

__all__ = ["DesignSpace", "Features", "Label", "Labels", "Range", "Sizes", "Variable", "as_written"]
