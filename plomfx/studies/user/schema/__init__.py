"""The keys of a study file."""

from plomfx.studies.user.schema.file import StudyFile, read_study_file
from plomfx.studies.user.schema.loading import Load, Support
from plomfx.studies.user.schema.materials import Material
from plomfx.studies.user.schema.model import Model
from plomfx.studies.user.schema.outputs import Output
from plomfx.studies.user.schema.places import Place

__all__ = [
    "Load",
    "Material",
    "Model",
    "Output",
    "Place",
    "StudyFile",
    "Support",
    "read_study_file",
]
