"""What a plan says of its runs, checked and in the form that a store keeps."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plomfx.runs.run import Inputs


def for_each_run(count: int, values: ArrayLike, name: str, kind: type) -> list[Any]:
    """Return a fidelity or a weight for each run, from one for all or one for each."""
    array = np.asarray(values, float)
    if array.shape not in ((), (count,)):
        raise ValueError(f"give one {name} for all {count} runs or one for each, not {array.size}")
    if not (
        np.isfinite(array).all() and (array >= 0).all() and (array.astype(kind) == array).all()
    ):
        raise ValueError(f"a {name} must be a {'whole' if kind is int else 'finite'} number from 0")
    return np.broadcast_to(array.astype(kind), count).tolist()


def encode_inputs(designs: Sequence[Inputs]) -> list[str]:
    """Return each design as JSON, by which a store knows it again."""
    texts, last, text = [], None, ""
    for design in designs:
        if design is not last:
            last, text = design, _encode(dict(design))
        texts.append(text)
    return texts


def _plain(value: object) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return value.item()
    raise ValueError(f"an input must be a number or text, not {value!r:.60}")


_encode = json.JSONEncoder(default=_plain).encode
