"""Compiled forms and expressions, from a cache that any number of processes can fill at once.

In FFCx's own cache, a process gives up after waiting ten seconds for another's compiler, and one
that is killed blocks its form for good. Here each form has a folder, which appears whole.
"""

import contextlib
import os
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ffcx.naming
import numpy as np
import ufl
from dolfinx import fem, jit
from mpi4py import MPI


def compile_form(form: ufl.Form) -> fem.Form:
    """Return ``dolfinx.fem.form(form)``."""
    return _cached(
        form, lambda options: fem.form(form, jit_options=options, jit_comm=MPI.COMM_SELF)
    )


def compile_expression(expression: Any, points: np.ndarray) -> fem.Expression:
    """Return the ``dolfinx.fem.Expression`` at some points of the reference cell."""
    return _cached(
        (expression, points),
        lambda options: fem.Expression(expression, points, MPI.COMM_SELF, jit_options=options),
    )


def _cached(subject: Any, build: Callable[[dict[str, Any]], Any]) -> Any:
    cache = Path(jit.get_options()["cache_dir"], "plomfx")
    python = sysconfig.get_config_vars("SOABI", "CFLAGS")
    folder = cache / ffcx.naming.compute_signature([subject], str(python))
    if folder.exists():
        return build({"cache_dir": folder})
    with contextlib.suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache if os.access(cache, os.W_OK) else None) as scratch:
        compiled = build({"cache_dir": (new := Path(scratch, "form"))})
        # Another process may have been first, or the cache may be read-only.
        with contextlib.suppress(OSError):
            new.rename(folder)
    return compiled
