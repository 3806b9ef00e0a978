"""The file of a fitted model: NumPy arrays and one JSON text in a zip. Nothing in it is code."""

import json
import zipfile
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.columns import Factor, Inequality, Outlier, Pairing, Sum
from plomfx.io import replacing
from plomfx.learning.column_group import ColumnGroup
from plomfx.learning.dataset import Dataset
from plomfx.learning.encoding import Encoding
from plomfx.learning.fitted import Fitted, declared_supports
from plomfx.learning.limits import Limits
from plomfx.learning.published.chains import Chains
from plomfx.learning.published.fitted import PublishedFit
from plomfx.learning.published.multipliers import Multipliers, history_table
from plomfx.learning.published.part import Part
from plomfx.learning.published.partition import Partition
from plomfx.learning.published.settings import UNSET, is_published, normalization_kind
from plomfx.learning.reduction import Reduction
from plomfx.learning.repair import Repair
from plomfx.learning.sampling.sampler import Sampler
from plomfx.learning.sampling.tuning import Pilot
from plomfx.learning.supports import Support, Supports

#: Only a model of the published sampler needs version 3. Others are written as version 2.
FORMAT, FORMAT_VERSION = "plomfx model", 3
_REDUCTION = ("mean", "scores", "variance_shares")
_MULTIPLIERS = ("values", "means", "standard_errors", "history")
_RECORDS = {"support": Support, "outlier": Outlier, "sum": Sum, "inequality": Inequality}
_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


def save(path: str | Path, fitted: Fitted) -> None:
    dataset = fitted.dataset
    arrays = {"values": dataset.values, "groups": fitted.groups, **vars(fitted.supports)}
    arrays["logarithmic"] = dataset.logarithmic
    arrays["drawn"] = fitted.complete[np.isnan(dataset.values)]
    column_groups, settings = [], {k: x for k, x in fitted.settings.items() if k not in UNSET}
    if is_paper := isinstance(fitted, PublishedFit):
        column_groups, settings = _write_published(fitted, arrays), fitted.settings
    for i, group in enumerate(fitted.column_groups):
        own = {"columns": group.columns, "basis": group.sampler.basis, "spectrum": group.spectrum}
        own |= {name: x for name, x in vars(group.reduction).items() if name in _REDUCTION}
        own |= vars(group.repair.limits) | {"logged": group.repair.encoding.logged}
        arrays |= {f"{i}/{name}": values for name, values in own.items()}
        widths = {"bandwidth": group.sampler.bandwidth, "kernel_width": group.kernel_width}
        column_groups.append(widths | {"pilot": vars(group.pilot)})
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION if is_paper else 2,
        "settings": {name: _encode(value) for name, value in settings.items()},
        "columns": _encode(list(dataset.columns)) if dataset.is_frame else None,
        "skipped": _encode(dataset.skipped),
        "index": _encode([_label(each) for each in dataset.index]),
        "factors": _encode({k: factor.levels for k, factor in dataset.factors.items()}),
        "outliers": _encode(tuple(replace(x, row=_label(x.row)) for x in dataset.outliers)),
        "relations": _encode(dataset.relations),
        "notes": dataset.notes,
        "seed": fitted.seed,
        "calls": fitted.calls,
        "parts": column_groups,
    }
    if isinstance(fitted, PublishedFit):
        header["partition_notices"] = fitted.partition.notices
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as scratch, open(scratch, "wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load(path: str | Path) -> Fitted:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] == FORMAT and header["version"] <= FORMAT_VERSION:
                return _read_fit(header, arrays)
    except (zipfile.BadZipFile, KeyError, IndexError, ValueError, TypeError, EOFError) as error:
        raise ValueError(f"{path} is not a plomfx model, or is damaged: {error}") from None
    raise ValueError(
        f"{path} has format {header['version']}, from a newer plomfx; upgrade to open it"
    )


def _read_fit(header: dict[str, Any], arrays: Any) -> Fitted:
    values, is_frame = arrays["values"], header["columns"] is not None
    columns = pd.Index(_decode(header["columns"])) if is_frame else pd.RangeIndex(values.shape[1])
    settings = UNSET | {name: _decode(value) for name, value in header["settings"].items()}
    is_first_format, names = header["version"] == 1, [field.name for field in fields(Supports)]
    # Format 1 had the crowded ends among its bounds.
    supports = Supports(*(arrays[x.removeprefix("crowded_" * is_first_format)] for x in names))
    none, skipped = np.zeros(len(columns), bool), _decode(header["skipped"])
    dataset = Dataset(values, columns, pd.RangeIndex(len(values)), is_frame, none, skipped)
    fitted = (PublishedFit if is_published(settings) else Fitted)(
        settings, dataset, arrays["groups"], supports, values, [], header["seed"], header["calls"]
    )
    if is_first_format:
        settings |= {"keep_outliers": False, "plain": True}
        fitted.supports = Supports.detect(values, declared_supports(settings, dataset), False)
    else:
        fitted.dataset = dataset = replace(
            dataset,
            index=pd.Index(_decode(header["index"])),
            logarithmic=arrays["logarithmic"],
            factors={k: Factor(levels) for k, levels in _decode(header["factors"]).items()},
            outliers=_decode(header["outliers"]),
            relations=_decode(header["relations"]),
            notes=tuple(header["notes"]),
        )
        if len(arrays["drawn"]):
            fitted.complete = values.copy()
            fitted.complete[np.isnan(values)] = arrays["drawn"]
    if isinstance(fitted, PublishedFit):
        fitted.learned = _read_published(fitted, header, arrays)
        return fitted
    for i, stored in enumerate(header["parts"]):
        own = arrays[f"{i}/columns"]
        real, encoding = fitted.real_rows(own), Encoding.of(dataset, supports).take(own)
        if not is_first_format:
            encoding = replace(encoding, logged=arrays[f"{i}/logged"])
        reduction = Reduction(encoding.encode(real), *(arrays[f"{i}/{n}"] for n in _REDUCTION))
        if is_first_format:
            limits = Limits.plain(real, supports.take(own), reduction)
        else:
            limits = Limits(*(arrays[f"{i}/{field.name}"] for field in fields(Limits)))
        repair = Repair.of(real, encoding, reduction, limits, dataset, own)
        sampler = Sampler(reduction.scores, stored["bandwidth"], arrays[f"{i}/basis"])
        figures = Pilot(**stored["pilot"]), stored["kernel_width"], arrays[f"{i}/spectrum"]
        fitted.column_groups.append(ColumnGroup(own, repair, sampler, *figures))
    return fitted


def _write_published(fitted: PublishedFit, arrays: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """Add the reduction and each part to the arrays, and return the parts' settings."""
    arrays |= {name: getattr(fitted.reduction, name) for name in _REDUCTION}
    for i, part in enumerate(fitted.parts):
        own = {"components": part.components, "spectrum": part.spectrum, "basis": part.free.vectors}
        if found := part.normalization:
            own |= {name: np.asarray(getattr(found, name)) for name in _MULTIPLIERS}
        arrays |= {f"{i}/{name}": values for name, values in own.items() if values is not None}
    return [{name: _encode(x) for name, x in part.settings.items()} for part in fitted.parts]


def _read_published(
    fitted: PublishedFit, header: dict[str, Any], arrays: Any
) -> tuple[Partition, list[Part]]:
    reduction = Reduction(fitted.coordinates, *(arrays[name] for name in _REDUCTION))
    parts, kind = [], normalization_kind(fitted.settings)
    for i, own in enumerate(header["parts"]):
        components, found = arrays[f"{i}/components"], None
        scores = np.ascontiguousarray(reduction.scores[:, components])
        basis = arrays[f"{i}/basis"] if own["basis_size"] < len(scores) else None
        schedule = (own[name] for name in ("damping", "step", "burn_in", "spacing", "draws"))
        chains = Chains(scores, own["bandwidth"], basis, *schedule)
        if kind:
            values, means, errors, history = (arrays[f"{i}/{name}"] for name in _MULTIPLIERS)
            found = Multipliers(values, means, errors, True, history_table(history))
        spectrum = arrays[f"{i}/spectrum"]
        parts.append(Part(components, chains, own["kernel_width"], spectrum, kind, found))
    groups = [part.components for part in parts]
    return Partition(reduction, groups, header["partition_notices"]), parts


def _label(row: Any) -> Any:
    """Return a row's label as it is stored: as text, unless it is a number."""
    return row if isinstance(row, int | float | np.integer | np.floating) else str(row)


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
    for tag, kind in _RECORDS.items():
        if isinstance(value, kind):
            return {tag: _encode(vars(value))}
    if isinstance(value, Pairing):
        return {"pairing": _encode(value.combinations.to_dict("list"))}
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
    if tag == "pairing":
        return Pairing(pd.DataFrame(content))
    return (
        _RECORDS[tag](**content)
        if tag in _RECORDS
        else {"tuple": tuple, "dict": dict}[tag](content)
    )
