"""Telling what a new release has changed inside plomfx's own objects from what a user has.

A user's model may hold a mesh, a body or a field. Its parts are then that object's attributes,
which are plomfx's to add, rename and remove.
"""

import dataclasses
import inspect
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from plomfx.runs.identity.fingerprint import Fingerprint
from plomfx.runs.watching.dependencies import file_digest


def class_digests(found: Fingerprint) -> dict[str, str]:
    """Return, for the class of each such object, a digest of the file that defines it."""
    kinds = {type(x).__name__: type(x) for x in found.own_objects.values()}
    return {name: file_digest(inspect.getfile(kind)) for name, kind in kinds.items()}


class LayoutChanges:
    """The parts of a model that differ from a store's only because plomfx's classes do.

    An object counts as rebuilt if its class has other code and other attributes than before. Of
    such an object, only the public attributes that both releases have can be compared.
    """

    def __init__(self, found: Fingerprint, stored: Mapping[str, Any]) -> None:
        self._old, self._new = stored["parts"], found.parts
        #: The rebuilt objects, and those of them that have lost more than can be compared.
        self._rebuilt, self.uncertain = set[str](), list[str]()
        self._skipped = set[str]()
        old_names, new_names = _attributes(self._old), _attributes(self._new)
        digests = class_digests(found)
        for path, value in found.own_objects.items():
            kind, old, new = type(value).__name__, old_names[path], new_names[path]
            is_same_class = self._old.get(path) == self._new.get(path)
            is_inner = path.rpartition(".")[0] in self._rebuilt
            is_edited = stored.get("classes", {}).get(kind) != digests[kind]
            if path not in self._old or self.explains(path):
                continue
            if is_edited and old != new and (is_same_class or is_inner):
                self._note_rebuilt(path, value, old, new)

    def _note_rebuilt(self, path: str, value: Any, old: set[str], new: set[str]) -> None:
        self._rebuilt.add(path)
        settings = _new_settings(value, new - old)
        skipped = (old ^ new) - {name for name, is_default in settings.items() if not is_default}
        if (old ^ new) != settings.keys():
            skipped |= {name for name in old & new if name.startswith("_")}
            if not any(path.startswith(f"{outer}.") for outer in self.uncertain):
                self.uncertain.append(path)
        self._skipped |= {f"{path}.{name}" for name in skipped}

    def explains(self, path: str) -> bool:
        """Return whether a difference in this part is no sign of another model."""
        if not self._rebuilt:
            return False
        if path == (self._old.get(path) or self._new.get(path)):
            # A library's enumeration is a part of its own, which says no more than its name.
            return True
        outer = [path[: end.start()] for end in re.finditer(r"[.\[]|$", path)]
        if path in self._rebuilt or not self._skipped.isdisjoint(outer):
            return True
        # What is reached in two ways has its parts under the first, and that may be another now.
        places = (parts.get(x, "") for x in outer for parts in (self._old, self._new))
        return any(x.startswith("= ") for x in places) and not self._rebuilt.isdisjoint(outer)


def _attributes(parts: Mapping[str, str]) -> dict[str, set[str]]:
    names = defaultdict(set)
    for owner, _, name in (path.rpartition(".") for path in parts):
        if name.isidentifier():
            names[owner].add(name)
    return names


def _new_settings(value: Any, added: set[str]) -> dict[str, bool]:
    """Return whether each field that a dataclass has gained is left at its default."""
    found = {}
    for field in dataclasses.fields(value) if dataclasses.is_dataclass(value) else ():
        factory = field.default_factory
        default = field.default if factory is dataclasses.MISSING else factory()
        if field.name in added and field.init and default is not dataclasses.MISSING:
            found[field.name] = repr(getattr(value, field.name)) == repr(default)
    return found
