"""Sorting what a simulator returns into numbers, arrays, and what a run does not keep."""

import numbers
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from plomfx.runs.lies_on import is_shared

#: The most bytes of arrays that one run keeps.
RUN_ARRAY_BYTES = 10**8


class LeftOut(str):
    """In place of an output that is not kept, what it is: "the text 'ok'", "a dict" and so on."""


def sort_outputs(
    returned: Mapping[Any, Any], array_bytes: int
) -> tuple[dict[str, float], dict[str, np.ndarray], dict[str, LeftOut]]:
    """Return the single numbers, the arrays of numbers, and what the other outputs are.

    The smallest arrays are kept, as far as they fit in ``array_bytes``. What they lie on is stored
    only once, so it takes none of them.
    """
    outputs, others, shared = {}, {}, {}
    for name, value in returned.items():
        if type(value) is float or _is_number(value):
            outputs[str(name)] = float(value)
        elif isinstance(value, np.ndarray) and is_shared(str(name)):
            shared[name] = value
        else:
            others[str(name)] = value
    if not others:
        return outputs, {}, {}
    kept, left_out, room = {}, {}, array_bytes
    for name, value in sorted(others.items(), key=lambda item: _entries(item[1])):
        array = _as_array(value) if _entries(value) <= room else None
        if array is not None and array.nbytes <= room:
            kept[name], room = array, room - array.nbytes
        elif array is not None or _entries(value) > room:
            limit = f"beyond the {array_bytes / 1e6:.3g} MB that each run may keep"
            left_out[name] = LeftOut(f"{kind_of(value)}, {limit}")
        else:
            left_out[name] = kind_of(value)
    return outputs, {name: kept[name] for name in others if name in kept} | shared, left_out


def kind_of(value: object) -> LeftOut:
    if isinstance(value, LeftOut):
        return value
    if value is None or isinstance(value, str):
        return LeftOut("None" if value is None else f"the text {value!r:.40}")
    if isinstance(value, np.ndarray) and value.ndim:
        return LeftOut(f"an array of shape {value.shape}")
    return LeftOut(f"a {type(value).__name__}")


def _is_number(value: object) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.ndim == 0 and value.dtype.kind in "biuf"
    return isinstance(value, numbers.Real | Decimal)


def _entries(value: object, depth: int = 0) -> int:
    """Return how many entries a value has if it is an array, without making one of it."""
    if isinstance(value, list | tuple):
        return len(value) * (max(_entries(value[0], depth + 1), 1) if value and depth < 64 else 1)
    return int(value.size) if isinstance(value, np.ndarray | pd.Series | pd.DataFrame) else 0


def _as_array(value: object) -> np.ndarray | None:
    """Return a copy, since a simulator may fill the same array in each run."""
    if not isinstance(value, list | tuple | np.ndarray | pd.Series | pd.DataFrame):
        return None
    try:
        array = np.array(_unmasked(value))
    except Exception:
        # The rows differ in length, or an item's own code refuses.
        return None
    return array if array.ndim and array.dtype.kind in "biufc" else None


def _unmasked(value: Any) -> Any:
    """Put NaN in the place of masked entries, which ``np.array`` would uncover."""
    if np.ma.is_masked(value):
        return np.where(value.mask, np.nan, value.data)
    if isinstance(value, list | tuple) and value and np.ndim(value[0]):
        return [_unmasked(item) for item in value]
    return value
