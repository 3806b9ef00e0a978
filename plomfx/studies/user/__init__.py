"""A user's own study, from one TOML file."""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["Study"]

if TYPE_CHECKING:
    from plomfx.studies.user.study import Study


def __getattr__(name: str) -> Any:
    """Load it on first use, so that a worker, which needs only the model, loads no search."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.study"), name)


def __dir__() -> list[str]:
    return __all__
