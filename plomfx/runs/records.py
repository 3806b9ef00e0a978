"""The plain files of a study's folder."""

import dataclasses
import importlib.metadata
import math
import platform
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import plomfx
from plomfx.io import replacing, write_json, write_table


def write_records(
    folder: str | Path,
    runs: pd.DataFrame,
    content: Mapping[str, Any],
    failures: Mapping[int, str] | None = None,
) -> None:
    """Write ``runs.csv``, ``result.json``, and ``failures.log`` if any run failed."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    write_table(Path(folder, "runs.csv"), [runs], len(runs))
    write_json(Path(folder, "result.json"), plain({**content, "versions": versions()}))
    if failures:
        with replacing(Path(folder, "failures.log")) as scratch:
            text = "\n\n".join(f"== run {number}: {log}" for number, log in failures.items())
            scratch.write_text(text + "\n", encoding="utf-8")
    else:
        Path(folder, "failures.log").unlink(missing_ok=True)


def plain(value: Any) -> Any:
    """Return dataclasses and arrays as JSON's types. A number that is not finite is None."""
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
