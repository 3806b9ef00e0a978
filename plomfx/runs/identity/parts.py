"""Comparing a simulator's parts with a store's, apart from what running has done to them."""

import re
from typing import Any

from plomfx.runs.identity.caches import loaded_values
from plomfx.runs.identity.fingerprint import Fingerprint
from plomfx.runs.identity.layouts import LayoutChanges, class_digests
from plomfx.runs.watching.trace import PACKAGE, VARIABLE

_VALUES_REMEMBERED = 8


class Parts:
    def __init__(self, found: Fingerprint, is_stored: bool) -> None:
        self._found = found.add_variables()
        #: The names of what cannot be compared.
        self.unknown = [*map(label, found.closed)]
        #: The values that runs have left in the simulator, and the parts that each run alters.
        self._left: dict[str, list[str | None]] = {}
        self._state = set(found.unresolved)
        #: Of a list or a dict that grows, the items that it had before, as a count and a digest.
        self._beginnings: dict[str, list[Any]] = {}
        #: What loaders had cached before the first run, with the values that runs made of it.
        self._loaded = {x: [y] for x, y in loaded_values(found).items()} if is_stored else {}
        self._after_first_run: Fingerprint | None = None

    def as_setting(self) -> dict[str, Any]:
        return {
            "parts": self._found.parts,
            "classes": class_digests(self._found),
            "left": self._left,
            "beginnings": self._beginnings,
            "loaded": dict(self._loaded),
            "state": sorted(self._state),
        }

    def changes(self, stored: dict[str, Any]) -> list[str]:
        """Take over what a store knows of the simulator, and return the names of what differs."""
        self._left, self._beginnings = dict(stored["left"]), dict(stored.get("beginnings", {}))
        self._state |= set(stored["state"])
        layouts = LayoutChanges(self._found, stored)
        self.unknown += [
            f"some of {label(x)} (which plomfx has rearranged)" for x in layouts.uncertain
        ]
        changes = self._changed_parts(stored["parts"], layouts)
        now, self._loaded = self._loaded, dict(stored.get("loaded", {}))
        for key, digests in self._loaded.items():
            name = f"what {label(key.rpartition(' ')[0])} has loaded"
            if key not in now:
                self.unknown.append(name)
            elif now[key][0] not in digests:
                changes.append(name)
                self._loaded[key] = now[key]
        return changes

    def forget_values(self) -> None:
        """Forget what runs have left in the simulator, which has been edited since."""
        self._left, self._beginnings = {}, {}

    def _changed_parts(self, stored: dict[str, str], layouts: LayoutChanges) -> list[str]:
        now, changed = self._found.parts, {}
        for path in [*now, *(stored.keys() - now.keys())]:
            old, new = stored.get(path), now.get(path)
            if old == new or path in self._state or new in self._left.get(path, ()):
                continue
            if layouts.explains(path):
                continue
            is_added_or_gone = old is None or new is None
            if is_added_or_gone and (path.startswith(PACKAGE) or self._is_in_state(path)):
                continue
            if is_added_or_gone and path.startswith(VARIABLE):
                # The shell may have had it already, or it may be a switch.
                self.unknown.append(label(path))
            else:
                changed[path] = old, new
        for path, (count, digest) in self._beginnings.items():
            if self._found.beginning(path, count) not in (digest, None):
                changed[path] = "#", "#"
        # What a changed part has gained or lost needs no mention of its own.
        altered = {path: x for path, x in changed.items() if None not in x} or changed
        return [
            label(path) + (f" (from {old} to {new})" if _is_shown(old, new) else "")
            for path, (old, new) in altered.items()
        ]

    def _is_in_state(self, path: str) -> bool:
        return any(
            path.startswith((f"{x}[", f"{x}.")) or (x.endswith(":") and path.startswith(x))
            for x in self._state
        )

    def note_first_run(self) -> None:
        """The simulator has been called in this process, for the first time in this study."""
        self._after_first_run = self._found.again()

    def _note_growth(self, path: str, last: Fingerprint) -> None:
        """If runs only add to a list or a dict, what it had at the start is still the model's."""
        start = self._found
        count = 0 if path in self._state else start.lengths.get(path, 0)
        if count and start.parts.get(path) == last.beginning(path, count):
            self._beginnings[path] = [count, start.parts[path]]

    def note_state(self) -> None:
        """Note what running the simulator has done to it, which is no change of the model.

        A part that took a new value may have that, or its first. One that went on taking new
        values, or growing, may have any. An array that was only written into is not of that kind,
        since the rest of it may be a load.
        """
        start, last = self._found, self._found.again()
        first = self._after_first_run or last
        for path in first.parts.keys() | last.parts.keys():
            is_replaced = first.values.get(path) is not last.values.get(path)
            differs = path in first.parts and first.parts[path] != last.parts.get(path)
            if (differs and is_replaced) or last.lengths.get(path, 0) > first.lengths.get(
                path, 1e99
            ):
                self._note_growth(path, last)
                self._state.add(path)
        for path in start.parts.keys() | last.parts.keys():
            values = [start.parts.get(path), last.parts.get(path)]
            if values[0] != values[1] and path not in self._state:
                if None in values and self._is_in_state(path):
                    continue
                known = [*dict.fromkeys([*self._left.get(path, []), *values])]
                self._left[path] = known[:1] + known[1:][-_VALUES_REMEMBERED:]
        for key, digest in loaded_values(last).items() if self._loaded else ():
            if key in self._loaded and digest not in self._loaded[key]:
                self._loaded[key] = [self._loaded[key][0], digest]


def _is_shown(*values: str | None) -> bool:
    return all(value and value[0] not in "#=" and len(value) < 200 for value in values)


def label(path: str) -> str:
    """Return a part's path as the user would write it."""
    if path.startswith(PACKAGE):
        return f"the version of {path.removeprefix(PACKAGE)}"
    if path.startswith(VARIABLE):
        return f"the environment {path}"
    path = re.sub(r"\.(__func__|__self__|__wrapped__|func|fget)\b", "", path)
    return re.sub(r"^([\w.]+):", r"\1.", path).removeprefix(":")
