"""The size of a representative volume element (overview 6.1)."""

from plomfx.studies.rve.study import RandomCube, VolumeElement, run_study

__all__ = ["RandomCube", "VolumeElement", "run_study"]
