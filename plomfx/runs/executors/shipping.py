"""Sending a simulator to another process, as it is in this one.

What comes from a module is pickled by its name, and the other process imports the module anew. It
would miss a number that was assigned since, and would take up an edit of the file.
"""

import contextlib
import functools
import importlib.util
import os
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import cloudpickle
import numpy as np
import pandas as pd
import psutil

from plomfx.runs.executors.pickling import pickled
from plomfx.runs.identity.bytecode import code_digest
from plomfx.runs.identity.fingerprint import Fingerprint
from plomfx.runs.watching.dependencies import is_users_module
from plomfx.runs.watching.trace import ModelChanged


def dumps(simulate: Any) -> bytes:
    """Return a pickle of a simulator, with the numbers in the user's modules that it reads."""
    found = Fingerprint(simulate, digests=False)
    files = {name: getattr(sys.modules.get(name), "__file__", None) for name in found.modules}
    values = {
        module: dict(_data_in(members))
        for module, members in found.modules.items()
        if module != "__main__" and files[module]
    }
    codes = {
        file: {code_digest(code) for code in listed} for file, listed in found.imported_code.items()
    }
    started = psutil.Process().create_time()
    return cloudpickle.dumps((os.getcwd(), pickled(simulate), values, codes, started))


def loads(parcel: bytes) -> Any:
    """Return the simulator that was sent, or else one that stops the study and says why."""
    try:
        return _unpack(*cloudpickle.loads(parcel))
    except Exception as error:
        return _Refusal(
            f"other processes cannot load the simulator ({type(error).__name__}: {error}); define "
            "it in the script or in a module that they can import, or run it in this process alone"
        )


def _unpack(
    folder: str,
    content: bytes,
    values: dict[str, dict[tuple[str, ...], Any]],
    codes: dict[str, set[str]],
    started: float,
) -> Any:
    os.chdir(folder)
    before = set(sys.modules)
    simulate = cloudpickle.loads(content)
    loaded = {getattr(sys.modules[x], "__file__", None) for x in sys.modules.keys() - before}
    for file, digests in codes.items():
        if file in loaded and os.path.getmtime(file) > started - 1:
            code = compile(Path(file).read_bytes(), file, "exec", dont_inherit=True)
            if not digests <= set(map(code_digest, _nested(code))):
                return _Refusal(
                    f"{os.path.basename(file)} was edited after it was imported, so other "
                    "processes would run another model than this one; restart Python, or reload "
                    "the module"
                )
    for module, members in values.items():
        if module in sys.modules or (
            members and importlib.util.find_spec(module.partition(".")[0])
        ):
            for (*owners, name), value in members.items():
                with contextlib.suppress(AttributeError):
                    owner = functools.reduce(getattr, owners, importlib.import_module(module))
                    setattr(owner, name, value)
    return simulate


class _Refusal:
    def __init__(self, cause: str) -> None:
        self.cause = cause

    def __call__(self, *_: object) -> NoReturn:
        raise ModelChanged(self.cause)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _data_in(members: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield a module's data, and those of its objects and classes, each with the names to it."""
    for name, value in members.items():
        kind = value if isinstance(value, type) else type(value)
        if _is_data(value):
            yield (name,), value
        elif kind is types.SimpleNamespace or is_users_module(sys.modules.get(kind.__module__)):
            for key, each in getattr(value, "__dict__", {}).items():
                if not key.startswith("_") and _is_data(each):
                    yield (name, key), each


def _is_data(value: Any, depth: int = 0) -> bool:
    if type(value) is str:
        # It may name something that each process makes for itself.
        return os.sep not in value and str(os.getpid()) not in value
    if type(value) in (list, tuple, dict) and depth < 5:
        items = value.values() if isinstance(value, dict) else value
        return bool(value) and all(x is None or _is_data(x, depth + 1) for x in items)
    if isinstance(value, np.ndarray):
        return type(value) is np.ndarray and not value.dtype.hasobject
    return type(value) in (bool, int, float, complex) or isinstance(
        value, np.number | pd.DataFrame | pd.Series
    )
