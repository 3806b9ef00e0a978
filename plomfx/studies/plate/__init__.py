"""A plate without scale separation, learned under target moments (overview 8)."""

from plomfx.studies.plate.learning import LearnedPlates
from plomfx.studies.plate.model import CASES, Plate, Targets
from plomfx.studies.plate.study import run_study

__all__ = ["CASES", "LearnedPlates", "Plate", "Targets", "run_study"]
