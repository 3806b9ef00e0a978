"""The scatter of the outputs that are arrays: statistics at each entry, and bands."""

from plomfx.design.bands.band import Band
from plomfx.design.bands.collection import LEVEL, Bands
from plomfx.design.bands.files import band_files, write_bands

__all__ = ["LEVEL", "Band", "Bands", "band_files", "write_bands"]
