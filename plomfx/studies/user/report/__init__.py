"""The reports of a user's study."""

from plomfx.studies.user.report.page import write_optimization, write_propagation
from plomfx.studies.user.report.subject import Subject

__all__ = ["Subject", "write_optimization", "write_propagation"]
