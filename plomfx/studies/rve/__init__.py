"""The size of a representative volume element (overview 6.1)."""

from plomfx.studies.rve.model import RandomCube
from plomfx.studies.rve.result import VolumeElement
from plomfx.studies.rve.study import run_study

__all__ = ["RandomCube", "VolumeElement", "run_study"]
