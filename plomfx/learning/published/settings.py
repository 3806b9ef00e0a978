"""The settings that only the published sampler has, and their checks."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from plomfx.io.names import unknown_name
from plomfx.learning.published.normalization import KINDS
from plomfx.learning.reduction import SCALINGS

PAPER = "paper"
#: Their values when they are not given.
UNSET: dict[str, Any] = {
    "method": "auto",
    "scaling": None,
    "jump": None,
    "damping": None,
    "step": None,
    "draws": None,
    "normalize": False,
    "normalize_tolerance": None,
}
SCALING, NORMALIZE_TOLERANCE = "range", 0.02
#: The partition at the level of the highest τ, with no tests.
HIGHEST_TAU = "tau"
#: These may be lists, with an entry for each group of the partition.
PER_GROUP = (
    "bandwidth",
    "kernel_width",
    "jump",
    "basis_size",
    "damping",
    "step",
    "burn_in",
    "spacing",
    "draws",
)


def is_published(settings: Mapping[str, Any]) -> bool:
    """Return whether the parameters of :class:`plomfx.PLoM` ask for the paper, and check them."""
    _require_among("method", settings["method"], ["auto", PAPER])
    if settings["method"] != PAPER:
        for name in (x for x, unset in UNSET.items() if np.any(settings[x] != unset)):
            raise ValueError(f"{name} is a setting of the published sampler; set method to 'paper'")
        return False
    if settings["scaling"] is not None:
        _require_among("scaling", settings["scaling"], SCALINGS)
    if isinstance(settings["partition"], str):
        _require_among("partition", settings["partition"], [HIGHEST_TAU])
    for own in by_group(settings):
        _check(own)
    return True


def by_group(settings: Mapping[str, Any], groups: int | None = None) -> list[dict[str, Any]]:
    """Return each group's settings. Without their number, there are as many as a list has."""
    lists = {
        x: settings[x] for x in PER_GROUP if isinstance(settings[x], list | tuple | np.ndarray)
    }
    groups = groups or max([1, *map(len, lists.values())])
    for name in (x for x in lists if len(lists[x]) != groups):
        raise ValueError(
            f"{name} takes one value, or one for each group of the partition, which has {groups}: "
            f"{lists[name]!r}"
        )
    return [{**settings, **{name: x[i] for name, x in lists.items()}} for i in range(groups)]


def _check(settings: Mapping[str, Any]) -> None:
    limits = {"jump": 1, "damping": np.inf, "step": np.inf, "normalize_tolerance": 1}
    for name, limit in limits.items():
        value = settings[name]
        is_number = isinstance(value, int | float | np.number)
        if value is not None and not (is_number and 0 < value < limit):
            raise ValueError(f"{name} must be a number in (0, {limit}) or None: {value!r}")
    if settings["draws"] == 1 and settings["spacing"] is not None:
        raise ValueError("spacing needs more draws than 1 from each chain")
    if settings["jump"] is not None and settings["kernel_width"] is not None:
        raise ValueError("the jump chooses the kernel width, so give only one of them")
    if not normalization_kind(settings) and settings["normalize_tolerance"] is not None:
        raise ValueError("normalize_tolerance needs normalize")


def normalization_kind(settings: Mapping[str, Any]) -> str | None:
    kind = settings["normalize"]
    if isinstance(kind, bool | np.bool_):
        return "variances" if kind else None
    _require_among("normalization", kind, KINDS)
    return kind


def _require_among(what: str, name: Any, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        raise ValueError(unknown_name(what, name, known))
