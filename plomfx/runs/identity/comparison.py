"""Whether the runs in a store are those of a given simulator, and the ways on if they are not."""

import dataclasses
import json
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from plomfx.runs.executors.mpi import is_coordinator
from plomfx.runs.folders import RESULT_FILES
from plomfx.runs.identity.fingerprint import Fingerprint
from plomfx.runs.identity.first_release import SOURCES, changed_sources
from plomfx.runs.identity.parts import Parts, label
from plomfx.runs.simulator import describe_simulator
from plomfx.runs.store import RunStore
from plomfx.runs.watching import dependencies
from plomfx.runs.watching.dependencies import MISSING, STORE_NAME, input_digest, is_within
from plomfx.runs.watching.trace import (
    LISTING,
    PACKAGE,
    PROGRAM,
    VARIABLE,
    ModelChanged,
    Site,
    Trace,
)

#: The names of settings: the simulator's parts, each of its inputs, and the user's consent.
MODEL, INPUT, KEEP, KEPT = "model", "input ", "keep runs", "kept through"
_MOST_NAMED = 6


def keep_runs(folder: str | Path) -> None:
    """Let the next study in ``folder`` keep its runs, although the model has changed.

    This is for an edit that alters no output. The edited model then becomes the folder's own.
    """
    if is_coordinator() and Path(folder, STORE_NAME).exists():
        with RunStore.open(folder, {}, 0) as store:
            store.remember(KEEP, True)


@dataclasses.dataclass
class _Input:
    digest: str
    #: Whether the path follows the current folder, or else may follow the model's own.
    is_relative: bool = False
    #: Whether a run opened it, and it was not only named.
    is_read: bool = False
    #: Whether a run has left it as it was, which shows that runs do not write it.
    is_confirmed: bool = False
    #: The folder that it follows, as that was.
    base: str = ""


class Identity:
    """A simulator's parts and inputs, compared with those of a store and kept up to date there."""

    def __init__(self, simulate: Any, site: Site, found: Fingerprint, folder: object) -> None:
        self.simulate, self.site, self.folder, self._found = simulate, site, folder, found
        self.parts = Parts(found, site.is_stored)
        self._model_folder = found.folder or site.home
        self._home = self._model_folder if found.is_study_file else site.home
        self._inputs: dict[str, _Input] = {}
        #: What runs write. It is no input, whatever reads it.
        self._products = set[str]()
        #: Those of them that the model names, and that would be taken for inputs again.
        self._named_products = set[str]()
        #: For each file that changed during a run, when that run ended.
        self._presumed: dict[str, int] = {}
        #: The inputs that no run can report, which are looked at after each.
        self._polled = set[str]()
        #: The settings that are to be written with the next run. None removes one.
        self._unsaved: dict[str, Any] = {}
        #: After a move, an input's other possible place.
        self._twins: dict[str, str] = {}

    def check(self, store: RunStore) -> None:
        """Raise ValueError if the store has runs of another model, unless they are to be kept."""
        stored = store.settings.get(MODEL)
        self._add_declared()
        changes = []
        if stored is not None:
            self._products = set(stored["products"])
            self._named_products = set(self._products)
            changes = [*self.parts.changes(stored), *self._changed_inputs(store)]
        elif "simulator" in store.settings:
            changes = changed_sources(store, self.simulate, self._model_folder)
            if not changes and not self._found.is_built_in and not store.settings.get(KEEP):
                warnings.warn(
                    f"the runs in {self.folder} are from a release that knew less of a model, and "
                    "are taken to be this one's; choose another folder if it has changed",
                    stacklevel=2,
                )
        for key in self._products & self._inputs.keys():
            self._drop(key)
        if stored is not None and not changes and self.parts.unknown:
            warnings.warn(
                f"{_listed(self.parts.unknown)} cannot be compared with that of "
                f"the runs in {self.folder}; choose another folder if it has changed",
                stacklevel=2,
            )
        if changes and not store.settings.get(KEEP):
            verb = "has" if len(set(changes)) == 1 else "have"
            raise ValueError(
                f"{_listed(changes)} {verb} changed since the runs in {self.folder} were made, so "
                f"they may be another model's. {self._ways_on()}"
            )
        if changes:
            self.parts.forget_values()
            message = f"the runs in {self.folder} are kept, with changes to {_listed(changes)}"
            warnings.warn(message, stacklevel=2)
        if self.site.is_stored:
            self._unsaved |= {MODEL: self._model(), "simulator": describe_simulator(self.simulate)}
            self._unsaved |= {SOURCES: None}
        if store.settings.get(KEEP):
            entry = {"runs": store.planned(), "changed": changes}
            self._unsaved |= {KEEP: None, KEPT: [*store.settings.get(KEPT, []), entry]}
            self.save(store)

    def _ways_on(self) -> str:
        keep, anew = f"call plomfx.runs.keep_runs({str(self.folder)!r})", "another folder"
        if self._found.is_study_file:
            keep, anew = f"add --keep-runs, or in Python {keep}", "another folder with -o"
        return (
            f"If that alters no output, keep them: {keep}. To start anew, choose {anew}; "
            "this one stays as it is"
        )

    def _add_declared(self) -> None:
        found, reads = self._found, self._found.reads
        folders, named = [self._home, self._model_folder], list[str]()
        if self.site.is_stored or self.site.writes_unseen:
            named += dependencies.files_in_texts(reads, folders, found.own_files)
        if self.site.is_stored:
            named += [VARIABLE + name for name in dependencies.environment_variables(reads)]
        for key in (*found.files, *named):
            if not self._is_result(key):
                is_relative = key in found.files or (
                    is_within(key, self._home) and self._home != self._model_folder
                )
                digest = input_digest(key, self.site.most_bytes)
                self._add(key, _Input(digest, is_relative, is_confirmed=key in found.files))
        unseen = [*found.files, *(named if self.site.writes_unseen else ())]
        self._polled = {x for x in unseen if x in self._inputs and not x.endswith(".py")}
        self._polled -= {key for key in self._polled if key.startswith(VARIABLE)}

    def _is_result(self, key: str) -> bool:
        folder, name = os.path.split(key)
        is_beside_runs = self.site.is_stored and folder == os.path.dirname(self.site.runs)
        return is_within(key, self.site.runs) or (is_beside_runs and name in RESULT_FILES)

    def _add(self, key: str, known: _Input) -> None:
        base = self._home if known.is_relative else self._model_folder
        self._inputs[key] = dataclasses.replace(known, base=base)
        self._unsaved[_setting(key)] = vars(self._inputs[key])

    def _drop(self, key: str) -> None:
        self._polled.discard(key)
        if self._inputs.pop(key, None):
            self._unsaved[_setting(key)] = None

    def _model(self) -> dict[str, Any]:
        return self.parts.as_setting() | {"products": sorted(self._named_products)}

    def _changed_inputs(self, store: RunStore) -> Iterator[str]:
        for name in [name for name in store.settings if name.startswith(INPUT)]:
            known, key = _Input(**store.settings[name]), json.loads(name.removeprefix(INPUT))
            digests = {x: input_digest(x) for x in self._places(key, known)}
            present = {x: digest for x, digest in digests.items() if digest != MISSING}
            digests = present or dict([next(iter(digests.items()))])
            self._unsaved[name] = None
            for place, digest in digests.items():
                self._add(place, dataclasses.replace(known, digest=digest))
                self._twins.update((place, other) for other in digests if other != place)
                if digest != known.digest and key.startswith(VARIABLE):
                    warnings.warn(
                        f"the model reads {self._name(key)}, which has changed since the runs in "
                        f"{self.folder} were made; if that alters an output, choose another folder",
                        stacklevel=2,
                    )
                elif digest != known.digest:
                    shown = key.startswith(PACKAGE)
                    yield self._name(place) + f" (from {known.digest} to {digest})" * shown

    def _places(self, key: str, known: _Input) -> list[str]:
        """Return where an input may be now. An absolute path may or may not have moved along."""
        kind = LISTING if key.startswith(LISTING) else ""
        if not os.path.isabs(path := key.removeprefix(kind)):
            return [key]
        base = self._home if known.is_relative else self._model_folder
        moved = kind + os.path.normpath(os.path.join(base, os.path.relpath(path, known.base)))
        is_own_module = path.endswith(".py") and known.is_read and is_within(path, known.base)
        if known.is_relative or (is_own_module and os.path.exists(moved)):
            return [moved]
        return list(dict.fromkeys([moved, key] if is_within(path, known.base) else [key, moved]))

    def _name(self, key: str) -> str:
        if key.startswith(LISTING):
            return f"the list of the files {self._name(key.removeprefix(LISTING))}"
        if key.startswith(PROGRAM):
            return f"the {key}"
        if os.path.isabs(key):
            return os.path.relpath(key, self._home) if is_within(key, self._home) else key
        return label(key)

    def accept(self, trace: Trace | None) -> None:
        """Take note of a run's inputs. Raise ModelChanged if one is not as other runs had it."""
        changed = self._note(trace) if trace else []
        for key in list(self._polled):
            known = self._inputs[key]
            if input_digest(key, self.site.most_bytes) == known.digest:
                known.is_confirmed = True
            elif known.is_confirmed:
                changed.append(key)
            else:
                self._note_product(key)
        if changed:
            raise ModelChanged(
                f"{_listed([*map(self._name, changed)])} changed while the study was running, so "
                "it has stopped. "
                + (
                    f"The runs in {self.folder} are from before. {self._ways_on()}"
                    if self.site.is_stored
                    else "Its runs would have been those of two models"
                )
            )

    def _note(self, trace: Trace) -> list[str]:
        """Return the inputs that were edited.

        A file that changed during a run was edited, or else a program wrote it. That shows once
        another run has left it alone, or has changed it too.
        """
        edited = [x for x in trace.presumed if x in self._inputs and self._inputs[x].is_confirmed]
        for key in trace.products.difference(edited):
            if (
                key not in trace.presumed
                or self._presumed.setdefault(key, trace.ended) < trace.began
            ):
                self._note_product(key)
        for key in trace.scratch.keys() & self._inputs.keys():
            is_used = key in trace.read or key in trace.named or key in self._found.files
            is_input = self._inputs[key].is_read and self._inputs[key].digest != MISSING
            if not is_used and (not is_input or key in trace.results):
                self._note_product(key)
        for key, digest in (trace.named | trace.read).items():
            known = self._inputs.get(key)
            if key in self._products or self._is_result(key):
                continue
            if known is None or digest == known.digest:
                before = known or _Input(digest)
                is_read = before.is_read or key in trace.read
                is_relative = key in trace.relative or key in self._found.files
                is_confirmed = key not in trace.presumed
                now = _Input(digest, is_relative, is_read, is_confirmed, before.base)
                if known is None or (is_read, is_confirmed) > (known.is_read, known.is_confirmed):
                    self._add(key, now)
            elif key.startswith(LISTING):
                self._note_product(key)
            elif key not in trace.presumed and not key.startswith(VARIABLE):
                edited.append(key)
            if key in trace.read and key in self._twins:
                self._drop(self._twins.pop(key))
        for key in [x for x in trace.named if x.startswith(LISTING) and x in self._inputs]:
            if dependencies.matches(key.removeprefix(LISTING), trace.products):
                self._note_product(key)
        return edited

    def _note_product(self, key: str) -> None:
        self._products.add(key)
        if key in self._inputs:
            self._drop(key)
            self._named_products.add(key)
            self._unsaved[MODEL] = self._model()

    def save(self, store: RunStore) -> None:
        if self._unsaved and self.site.is_stored:
            gone = [name for name, value in self._unsaved.items() if value is None]
            store.remember_all({x: y for x, y in self._unsaved.items() if y is not None}, gone)
        self._unsaved = {}

    def note_state(self, store: RunStore) -> None:
        """Store what running the simulator has done to it, which is no change of the model."""
        self.parts.note_state()
        if MODEL in store.settings and self._model() != store.settings[MODEL]:
            store.remember(MODEL, self._model())


def _setting(key: str) -> str:
    """As JSON, a file's name can be stored whatever bytes it has."""
    return INPUT + json.dumps(key)


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
