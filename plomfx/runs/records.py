"""The plain files of a study's folder."""

import dataclasses
import importlib.metadata
import math
import platform
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import plomfx
from plomfx.io import write_json, write_table, writing_into
from plomfx.runs.folders import result_files
from plomfx.runs.store import RunCheck


def write_records(
    folder: str | Path,
    runs: pd.DataFrame,
    content: Mapping[str, Any],
    failures: Mapping[int, str] | None = None,
    tables: Mapping[str, pd.DataFrame] | None = None,
    write_more: Callable[[Path], Mapping[str, Any]] = lambda _: {},
) -> None:
    """Write ``runs.csv``, ``result.json``, ``failures.log`` if any run failed, and any ``tables``.

    Earlier results in the folder go. A file that is not as plomfx wrote it is never replaced.

    Args:
        write_more: Writes further files into a folder, and returns further ``content``.
    """
    with writing_into(folder, superseded=result_files(folder)) as new:
        for name, table in {"runs.csv": runs, **(tables or {})}.items():
            if name == "runs.csv" or len(table):
                write_table(new / name, [table], len(table))
        write_json(
            new / "result.json", plain({**content, **write_more(new), "versions": versions()})
        )
        if failures:
            text = "\n\n".join(f"== run {number}: {log}" for number, log in failures.items())
            (new / "failures.log").write_text(text + "\n", encoding="utf-8")


def plain(value: Any) -> Any:
    """Return checks, dataclasses and arrays as JSON's types, with None for NaN and infinity."""
    if isinstance(value, RunCheck):
        value = {"run": value.run, "fidelity": value.fidelity, **vars(value.check)}
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def versions() -> dict[str, str]:
    """Return the versions of what computed a result."""
    found = {"plomfx": plomfx.__version__, "python": platform.python_version()}
    found |= {name: importlib.metadata.version(name) for name in ("numpy", "scipy", "numba")}
    return found | {n: sys.modules[n].__version__ for n in ("dolfinx", "gmsh") if n in sys.modules}
