"""Bands as files: a table for each curve, and a file for ParaView for each field."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.design.bands.band import Band
from plomfx.design.bands.collection import Bands
from plomfx.io import write_fields, write_table
from plomfx.runs.folders import BANDS


def band_files(names: Iterable[str]) -> dict[str, str]:
    """Return each array's file, without its suffix. No two differ only in letter case."""
    stems: dict[str, str] = {}
    for name in names:
        stem = BANDS + re.sub(r"\W+", "_", name)[:50]
        while stem.casefold() in map(str.casefold, stems.values()):
            stem += "_"
        stems[name] = stem
    return stems


def write_bands(folder: Path, bands_of: Callable[[int], Bands], designs: int) -> dict[str, Any]:
    """Write the bands of so many designs, and return what ``result.json`` says of them."""
    first, records = bands_of(0), list[dict[str, Any]]()

    def write_each(name: str, stem: str) -> Iterator[pd.DataFrame]:
        """Write the fields, and yield the tables. Only one design's is in memory at a time."""
        for k in range(designs):
            band, design = bands_of(k).find(name), {"design": k} if designs > 1 else {}
            if isinstance(band, str):
                records.append({"name": name, **design, "file": None, "notes": [band]})
                continue
            file = f"{stem}{f'-{k}' * (designs > 1)}.vtu" if band.mesh else f"{stem}.csv"
            records.append({"name": name, **design, "file": file, **band.to_dict()})
            if band.mesh:
                write_fields(folder / file, band.mesh, _bounded(band))
            else:
                table = band.table(is_one_of_several=designs > 1)
                yield table.assign(**design)[[*design, *table]]

    for name, stem in band_files(first.names).items():
        tables = write_each(name, stem)
        if (head := next(tables, None)) is not None:
            write_table(folder / f"{stem}.csv", itertools.chain([head], tables), 0)
    return {"arrays": records} if records else {}


def _bounded(band: Band) -> dict[str, np.ndarray]:
    """ParaView cannot colour an infinity, so an end that the runs do not bound is NaN, or gone."""
    columns = ((x, y) for x, y in band.columns().items() if np.isfinite(y).any())
    return {name: np.where(np.isinf(values), np.nan, values) for name, values in columns}
