"""Comparing a simulator with a store of the first release, which has a name and some digests."""

import hashlib
import os
from pathlib import Path
from typing import Any

from plomfx.runs.simulator import Traits, describe_simulator
from plomfx.runs.store import RunStore

#: The setting in which such a store has its digests.
SOURCES = "sources"


def changed_sources(store: RunStore, simulate: Any, folder: str) -> list[str]:
    """Return what has changed, by that release's own comparison. ``folder`` is the model's."""
    changes, before = [], store.settings["simulator"]
    if before != (now := describe_simulator(simulate)):
        changes.append(f"the simulator (from {before} to {now})")
    sources, stored = Traits.of(simulate).sources, store.settings.get(SOURCES, {})
    # A source that it did not know names a default that has changed since.
    changes += [name for name in sources if stored and name not in stored]
    for name, digest in stored.items():
        if digest != (sources[name] if name in sources else _first_digest(Path(folder, name))):
            changes.append(name)
    return changes


def _first_digest(path: Path) -> str:
    """Return the digest by which the first release knew a file or a folder."""
    digest = hashlib.sha256()
    for each in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if each.is_file():
            with open(each, "rb") as file:
                content = hashlib.file_digest(file, "sha256").digest()
            digest.update(os.fsencode(each.relative_to(path)) + content)
    return digest.hexdigest()
