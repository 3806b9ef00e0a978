"""Pickling a simulator that has caches. What they hold and cannot be sent is built again."""

import copy
import functools
import io
import pickle
import sys
from collections.abc import Callable, Mapping
from typing import Any

import cloudpickle

from plomfx.runs.identity.caches import cache_entries


def pickled(simulate: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(simulate)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools._lru_cache_wrapper) and not _is_importable(value):
            # A key is the tuple of the arguments, or else the only one.
            known = {
                key if isinstance(key, tuple) else (key,): result
                for key, result in cache_entries(value)
                if _can_pickle((key, result))
            }
            return _cached, (value.__wrapped__, value.cache_parameters(), known)
        if names := _properties_to_rebuild(value):
            bare = copy.copy(value)
            for name in names:
                del vars(bare)[name]
            return bare.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return super().reducer_override(value)


def _is_importable(function: Any) -> bool:
    found = None if function.__module__ == "__main__" else sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is function


def _cached(
    function: Callable[..., Any], parameters: Mapping[str, Any], known: Mapping[Any, Any]
) -> Any:
    """Return a cached function that gives the results that it had in the sender's process."""

    @functools.wraps(function)
    def recall(*arguments: Any, **options: Any) -> Any:
        is_known = not options and arguments in known
        return known[arguments] if is_known else function(*arguments, **options)

    return functools.lru_cache(**parameters)(recall)


def _properties_to_rebuild(value: Any) -> list[str]:
    kind = type(value)
    if isinstance(value, type) or kind.__getstate__ is not object.__getstate__:
        return []
    return [
        name
        for name, held in list(getattr(value, "__dict__", {}).items())
        if isinstance(getattr(kind, name, None), functools.cached_property)
        and not _can_pickle(held)
    ]


def _can_pickle(value: Any) -> bool:
    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True
