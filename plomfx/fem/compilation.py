"""Compiled forms and expressions, from a cache that any number of processes can fill at once.

In FFCx's own cache, a process gives up after waiting ten seconds for another's compiler, and one
that is killed blocks its form for good. Here each form has a folder, which appears whole.
Importing this module makes that so for every form, since workers compile users' own forms at once.
It also has every form checked against the quadrature rules of its coefficients.
"""

import contextlib
import functools
import os
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ffcx.codegeneration.jit as ffcx_jit
import ffcx.naming
import numpy as np
import ufl
from dolfinx import fem
from mpi4py import MPI

from plomfx.fem.rules import with_rules_stated


def compile_form(form: ufl.Form) -> fem.Form:
    """Return ``dolfinx.fem.form(form)``. Ranks do not wait for each other, or share a cache."""
    return fem.form(form, jit_comm=MPI.COMM_SELF)


def compile_expression(expression: Any, points: np.ndarray) -> fem.Expression:
    """Return the ``dolfinx.fem.Expression`` at some points of the reference cell."""
    return fem.Expression(expression, points, MPI.COMM_SELF)


def _in_own_folder(build: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(build)
    def cached(subjects: Any, *arguments: Any, cache_dir: Any = None, **options: Any) -> Any:
        if cache_dir is None:
            return build(subjects, *arguments, **options)
        cache = Path(cache_dir, "plomfx")
        settings = sysconfig.get_config_vars("SOABI", "CFLAGS"), arguments, sorted(options.items())
        folder = cache / ffcx.naming.compute_signature(subjects, str(settings))
        if folder.exists():
            return build(subjects, *arguments, cache_dir=folder, **options)
        with contextlib.suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache if os.access(cache, os.W_OK) else None) as place:
            compiled = build(
                subjects, *arguments, cache_dir=(new := Path(place, "form")), **options
            )
            # Another process may have been first, or the cache may be read-only.
            with contextlib.suppress(OSError):
                new.rename(folder)
        return compiled

    return cached


def _with_rules(build: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(build)
    def checked(forms: list[ufl.Form], *arguments: Any, **options: Any) -> Any:
        return build([with_rules_stated(form) for form in forms], *arguments, **options)

    return checked


ffcx_jit.compile_forms = _with_rules(_in_own_folder(ffcx_jit.compile_forms))
ffcx_jit.compile_expressions = _in_own_folder(ffcx_jit.compile_expressions)
