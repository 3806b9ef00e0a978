"""Self-contained HTML reports. ``plomfx.report.views`` adds PyVista pictures."""

import importlib
from types import ModuleType

from plomfx.report.learning import write_learning_report
from plomfx.report.mesh_check import mesh_check_section
from plomfx.report.optimization import optimization_sections, write_report
from plomfx.report.page import Picture, Section, write_page
from plomfx.report.propagation import propagation_sections
from plomfx.report.provenance import provenance

__all__ = [
    "Picture",
    "Section",
    "mesh_check_section",
    "optimization_sections",
    "propagation_sections",
    "provenance",
    "write_learning_report",
    "write_page",
    "write_report",
]


def __getattr__(name: str) -> ModuleType:
    """Load the views on first use, since only they need PyVista."""
    if name != "views":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
