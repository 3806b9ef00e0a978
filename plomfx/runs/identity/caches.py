"""What cached loaders hold. A file that one read before the study is never opened by a run."""

import gc
import hashlib
import re
from collections.abc import Iterator
from typing import Any

from plomfx.runs.identity.fingerprint import Fingerprint

_READER = re.compile(r"open\w*|read\w*|\w*load(txt|mat)?|genfromtxt|fromfile|parse|File|connect")
_MOST_ENTRIES = 200


def loaded_values(found: Fingerprint) -> dict[str, str]:
    """Return a digest of each value in the caches of a simulator's functions that read files."""
    digests = {}
    for path, cache in found.caches.items():
        if 0 < cache.cache_info().currsize <= _MOST_ENTRIES and any(
            map(_READER.fullmatch, Fingerprint(cache, digests=False).reads.names)
        ):
            for key, value in cache_entries(cache):
                digests[f"{path} {_digest(key, found)}"] = _digest(value, found)
    return digests


def cache_entries(cache: Any) -> Iterator[tuple[Any, Any]]:
    """Only the garbage collector sees them. A cache with a limit lists them first, in threes."""
    held, info = gc.get_referents(cache), cache.cache_info()
    if info.maxsize is None:
        yield from next(x for x in held if type(x) is dict and x is not vars(cache)).items()
    else:
        yield from zip(held[1 : 3 * info.currsize : 3], held[2::3], strict=False)


def _digest(value: Any, found: Fingerprint) -> str:
    parts = Fingerprint([value], found.folders).parts
    return hashlib.sha256(ascii(sorted(parts.items())).encode()).hexdigest()[:16]
