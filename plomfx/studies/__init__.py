"""The published studies: geometry, data and wiring on top of the public names."""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Load a study on first use, since most need DOLFINx."""
    if name not in ("implant", "interphase", "plate", "rve", "user"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
