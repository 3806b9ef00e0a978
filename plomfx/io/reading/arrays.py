"""Tables in NumPy's and MATLAB's files."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.io.names import find_name, listed
from plomfx.io.table import Table, default_names

_OBJECTS = (
    "MATLAB's table, string, categorical and datetime objects cannot be read; use writetable to "
    "save a .csv, or save plain arrays from table2array and cellstr"
)


def choose(options: dict[str, Any], name: str | None, kind: str) -> Any:
    """Return the sheet or the variable of this name, or else the only one."""
    found = find_name(name, list(options)) if name else next(iter(options), None)
    if found is None or (not name and len(options) > 1):
        raise ValueError(
            f"give --sheet to choose a {kind} with numbers; it has {list(options) or 'none'}"
        )
    return options[found]


def read_mat(path: Path, name: str | None, max_rows: int) -> Table:
    """Take one matrix, with a cell array ``names`` if there is one, or vectors of one length."""
    from scipy.io import loadmat, matlab

    try:
        content = loadmat(path, appendmat=False, simplify_cells=True)
    except NotImplementedError:
        raise ValueError("MATLAB's -v7.3 format is not read; save it with -v7") from None
    except (matlab.MatReadError, OSError, IndexError, TypeError, zlib.error) as error:
        raise ValueError(f"it is not a MATLAB file, or is damaged: {error}") from None
    content = {key: value for key, value in content.items() if not key.startswith("__")}
    objects = [key for key, value in content.items() if isinstance(value, matlab.MatlabOpaque)]
    arrays = {key: x for key, x in content.items() if isinstance(x, np.ndarray) and x.size > 1}
    numeric = {key: x for key, x in arrays.items() if x.dtype.kind in "biuf"}
    if objects and not (name and find_name(name, numeric)):
        others = f", or give --sheet to choose one of {list(numeric)}" if numeric else ""
        raise ValueError(f"{_OBJECTS}{others}")
    shapes = {x.shape for x in numeric.values()}
    if not name and len(shapes) == 1 and len(shape := shapes.pop()) == 1:
        used = [
            key
            for key, x in arrays.items()
            if key in numeric or (key != "names" and x.shape == shape and _is_text(x))
        ]
        records = np.rec.fromarrays([arrays[key] for key in used], names=used)
        table = from_array(records, max_rows)
    else:
        key = choose({key: key for key in numeric}, name, "variable")
        matrix, names = numeric[key], np.atleast_1d(content.get("names", []))
        fits = matrix.ndim == 2 and len(names) == matrix.shape[1] and _is_text(names)
        table = from_array(matrix, max_rows, list(map(_label, names)) if fits else None)
        used = [key, "names"] if fits else [key]
    if unused := [key for key in content if key not in used]:
        table.notes.append(f"Variables that were not read: {listed(unused)}.")
    return table


def _is_text(array: np.ndarray) -> bool:
    """MATLAB's empty text arrives as an empty array."""
    return all(isinstance(each, str) or np.size(each) == 0 for each in array.flat)


def from_array(array: np.ndarray, max_rows: int, names: list[str] | None = None) -> Table:
    if array.ndim not in (1, 2) or (array.dtype.kind not in "biuf" and not array.dtype.names):
        raise ValueError(
            f"it must hold rows of real numbers, not {array.dtype} of shape {array.shape}"
        )
    if len(array) > max_rows:
        raise ValueError(
            f"it has {len(array):,} rows, and the limit is {max_rows:,}; rows are samples"
        )
    frame = pd.DataFrame(array, pd.RangeIndex(1, len(array) + 1), copy=False)
    if not array.dtype.names:
        frame.columns = names or default_names(frame.shape[1])
        return Table(frame.astype(float))
    numbers = frame.select_dtypes(["number", "bool"], exclude="complex")
    text = frame.drop(columns=numbers.columns).map(_label).astype(object)
    return Table(numbers.astype(float), text.mask(text == "", None), order=list(frame))


def _label(value: Any) -> str:
    value = value.decode(errors="replace") if isinstance(value, bytes) else value
    return str(value).strip() if np.size(value) else ""
