"""What identifies an object of a library, where its pickle would say too little or too much."""

import contextlib
import functools
import inspect
import io
import itertools
import logging
import random
import sys
import types
from typing import Any

import numpy as np

#: What holds a place in the operating system or in a sequence, and nothing of the model.
_HANDLES: tuple[type, ...] = (io.IOBase, logging.Logger, logging.Handler, types.FrameType)
_HANDLES += (types.GeneratorType, np.random.RandomState, random.Random, itertools.count)
_HANDLE_MODULES = {"threading", "_thread", "queue", "multiprocessing", "concurrent", "subprocess"}
_HANDLE_MODULES |= {"weakref", "tempfile", "typing", "tqdm", "rich", "loky", "mpi4py", "matplotlib"}
#: Where DOLFINx, PETSc, SuperLU and h5py show the numbers that they keep in native code.
_NATIVE_CONTENT = (
    *("x.array", "value", "geometry.x", "_cpp_object.constants", "_cpp_object.coefficients"),
    *("module.__name__", "array", "L", "U", "filename", "file.filename"),
)


def essence(value: Any) -> Any:
    """Return the values that stand for an object, or None if its pickle does."""
    kind = type(value)
    top = kind.__module__.partition(".")[0]
    if isinstance(value, io.StringIO | io.BytesIO):
        return [value.getvalue()]
    if isinstance(value, io.IOBase) and "r" in str(getattr(value, "mode", "")):
        return [getattr(value, "name", None)]
    if isinstance(value, np.random.Generator):
        # Drawing moves its state. Its seed counts, unless it took a long one from the system.
        seed = getattr(value.bit_generator.seed_seq, "entropy", None)
        return [] if isinstance(seed, int) and seed >= 2**64 else [seed]
    if isinstance(value, _HANDLES) or top in _HANDLE_MODULES:
        return []
    if top == "numba" and hasattr(jitted := getattr(value, "_numba_type_", None), "struct"):
        return [jitted.methods, {name: getattr(value, name) for name in jitted.struct}]  # type: ignore[union-attr]
    if top in ("ctypes", "_ctypes") and not hasattr(kind, "_type_"):
        # A shared library is known by its file, and so is a function in one.
        held = getattr(value, "_objects", None)
        libraries = [value, *(held.values() if isinstance(held, dict) else ())]
        return [getattr(each, "__dict__", {}).get("_name") for each in libraries]
    if kind.__module__.startswith("scipy.stats") and hasattr(value, "dist"):
        law: Any = value.dist
        name = str(law.name)
        if type(getattr(sys.modules["scipy.stats"], name, None)) is type(law):
            return [name, value.args, sorted(value.kwds.items())]
    # UFL numbers its objects as they are made, and a notebook makes them again and again.
    if top == "ufl" and hasattr(value, "signature"):
        return [value.signature(), value.coefficients(), value.constants(), value.ufl_domains()]
    if top == "ufl" and hasattr(value, "ufl_cargo"):
        return [value.ufl_cargo()]
    return (native_content(value) or None) if top == "dolfinx" else None


def native_content(value: Any) -> dict[str, Any]:
    """Return what can be seen of an object that lives in native code."""
    found = {}
    for name in _NATIVE_CONTENT:
        with contextlib.suppress(Exception):
            found[name] = functools.reduce(getattr, name.split("."), value)
    return found


def wrapped_function(value: Any) -> Any:
    """Return the function that Numba compiles, or that a cache or the like wraps, if any."""
    attributes = getattr(value, "__dict__", {})
    for holder in (value, attributes.get("_dispatcher"), attributes.get("ufunc_builder")):
        for name in ("py_func", "__wrapped__", "_pyfunc", "pyfunc", "__func__"):
            if inspect.getattr_static(holder, name, None) is not None:
                return getattr(holder, name)
    return None
