"""A titanium implant in random cortical bone (Soize, Computational Mechanics 62, 2018)."""

from plomfx.studies.implant.model import Implant

__all__ = ["Implant"]
