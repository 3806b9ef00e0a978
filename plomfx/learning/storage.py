"""The file of a fitted model: NumPy arrays and one JSON text in a zip. Nothing in it is code."""

import json
import zipfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.io import replacing
from plomfx.learning.column_group import ColumnGroup
from plomfx.learning.dataset import Dataset
from plomfx.learning.fitted import Fitted
from plomfx.learning.reduction import Reduction
from plomfx.learning.sampling.sampler import Sampler
from plomfx.learning.sampling.tuning import Pilot
from plomfx.learning.supports import Support, Supports

FORMAT, FORMAT_VERSION = "plomfx model", 1
_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


def save(path: str | Path, fitted: Fitted) -> None:
    dataset = fitted.dataset
    arrays = {"values": dataset.values, "groups": fitted.groups, **vars(fitted.supports)}
    column_groups = []
    for i, group in enumerate(fitted.column_groups):
        own = {"columns": group.columns, "basis": group.sampler.basis, "spectrum": group.spectrum}
        own |= {name: x for name, x in vars(group.reduction).items() if name != "data"}
        arrays |= {f"{i}/{name}": values for name, values in own.items()}
        widths = {"bandwidth": group.sampler.bandwidth, "kernel_width": group.kernel_width}
        column_groups.append(widths | {"pilot": vars(group.pilot)})
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "settings": {name: _encode(value) for name, value in fitted.settings.items()},
        "columns": _encode(list(dataset.columns)) if dataset.is_frame else None,
        "skipped": _encode(dataset.skipped),
        "seed": fitted.seed,
        "calls": fitted.calls,
        "parts": column_groups,
    }
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as scratch, open(scratch, "wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load(path: str | Path) -> Fitted:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] == FORMAT and header["version"] <= FORMAT_VERSION:
                return _read_fit(header, arrays)
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError) as error:
        raise ValueError(f"{path} is not a plomfx model, or is damaged: {error}") from None
    raise ValueError(
        f"{path} has format {header['version']}, from a newer plomfx; upgrade to open it"
    )


def _read_fit(header: dict[str, Any], arrays: Any) -> Fitted:
    values, is_frame = arrays["values"], header["columns"] is not None
    columns = pd.Index(_decode(header["columns"])) if is_frame else pd.RangeIndex(values.shape[1])
    supports = Supports(*(arrays[field.name] for field in fields(Supports)))
    column_groups = []
    for i, stored in enumerate(header["parts"]):
        own = arrays[f"{i}/columns"]
        data = values if len(header["parts"]) == 1 else values[:, own]
        reduction = Reduction(
            data, *(arrays[f"{i}/{n}"] for n in ("mean", "scores", "variance_shares"))
        )
        sampler = Sampler(reduction.scores, stored["bandwidth"], arrays[f"{i}/basis"])
        figures = Pilot(**stored["pilot"]), stored["kernel_width"], arrays[f"{i}/spectrum"]
        column_groups.append(ColumnGroup(own, reduction, supports.take(own), sampler, *figures))
    dataset = Dataset(values, columns, is_frame, _decode(header["skipped"]))
    settings = {name: _decode(value) for name, value in header["settings"].items()}
    return Fitted(
        settings,
        dataset,
        arrays["groups"],
        supports,
        column_groups,
        header["seed"],
        header["calls"],
    )


def _encode(value: Any) -> Any:
    """Turn a setting or a column name into JSON, tagging what JSON has no type for."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list):
        return [_encode(each) for each in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value))}
    if isinstance(value, dict):
        return {"dict": [_encode([key, each]) for key, each in value.items()]}
    if isinstance(value, Support):
        return {"support": _encode(vars(value))}
    if isinstance(value, np.random.Generator):
        return {"generator": _encode(value.bit_generator.state)}
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(f"cannot save {value!r}; names and settings must be text, numbers or tuples")


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(each) for each in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    content = _decode(content)
    if tag == "generator" and content["bit_generator"] in _BIT_GENERATORS:
        bits = getattr(np.random, content["bit_generator"])()
        bits.state = content
        return np.random.Generator(bits)
    return Support(**content) if tag == "support" else {"tuple": tuple, "dict": dict}[tag](content)
