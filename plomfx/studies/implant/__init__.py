"""A titanium implant in random cortical bone (Soize, Computational Mechanics 62, 2018)."""

from plomfx.studies.implant.model import Implant
from plomfx.studies.implant.stress_field import ImplantWithField
from plomfx.studies.implant.study import implant_problem, run_study, write_results

__all__ = ["Implant", "ImplantWithField", "implant_problem", "run_study", "write_results"]
