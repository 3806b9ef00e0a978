"""What stands between a finished run and the store: the checks that it is the model's own."""

import dataclasses
import os
import shutil
import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from plomfx.runs.folders import withdraw_results
from plomfx.runs.identity.comparison import Identity
from plomfx.runs.run import Outcome, Run
from plomfx.runs.store import RunStore
from plomfx.runs.watching.scratch import scratch_for
from plomfx.runs.watching.trace import SharedFile, Trace

#: The setting that holds the outputs that some run did not keep.
LEFT_OUT = "left out"


class Ledger:
    def __init__(self, store: RunStore, identity: Identity) -> None:
        self.store, self.identity, self.site = store, identity, identity.site
        #: The runs that read back each file outside their folders, with their times.
        self._readers: dict[str, list[tuple[int, int, int]]] = {}
        #: The files that solvers write, and the runs that read one that no solver wrote.
        self._results = set[str]()
        self._leftovers: dict[str, list[Run]] = {}
        #: With no study folder, how many runs wrote each file, and where the first is kept.
        self._writers, self._kept = Counter[str](), dict[str, str]()
        self._warn(store.settings.get(LEFT_OUT, {}))

    def __enter__(self) -> None:
        self.store.site, self.store.review = self.site, self.review
        if self.site.is_stored:
            self.store.on_planning = self._withdraw_results
        scratch_for(self.site).after_first_run = self.identity.parts.note_first_run

    def __exit__(self, *_: object) -> None:
        if not self.site.is_stored:
            self._hand_over_files()
        elif scratch_for(self.site).runs:
            self.identity.note_state(self.store)

    def _withdraw_results(self) -> None:
        """If the study were stopped now, earlier results would pass for those of all its runs."""
        self.store.on_planning = bool
        withdraw_results(os.path.dirname(self.site.runs))

    def review(self, run: Run, outcome: Outcome) -> Outcome:
        """Return the outcome that is to be stored. Raise if there must be none."""
        if trace := outcome.trace:
            self._check_sharing(run, trace)
        try:
            self.identity.accept(trace)
        finally:
            self.identity.save(self.store)
        known = self.store.settings.get(LEFT_OUT, {})
        if outcome.left_out and (
            new := {x: y for x, y in outcome.left_out.items() if x not in known}
        ):
            self.store.remember(LEFT_OUT, known | new)
            self._warn(new)
        if not trace:
            return outcome
        if not self.site.is_stored:
            self._writers.update(trace.scratch.keys())
            self._kept |= {path: place for path, place in trace.scratch.items() if place}
        return self._check_leftovers(run, outcome, trace)

    def _warn(self, left_out: Mapping[str, str]) -> None:
        if left_out:
            names = ", ".join(f"{name!r} ({kind})" for name, kind in left_out.items())
            message = f"in some or all runs, these outputs were left out: {names}"
            warnings.warn(message, stacklevel=2)

    def _check_sharing(self, run: Run, trace: Trace) -> None:
        if self.store.site and self.store.site.in_place:
            return
        for path in trace.read_back:
            readers = self._readers.setdefault(path, [])
            others = [
                x for x, began, ended in readers if ended > trace.began and trace.ended > began
            ]
            readers[:] = [*readers[-999:], (run.number, trace.began, trace.ended)]
            if others:
                self.store.reopen(others)
                raise SharedFile(path)

    def _check_leftovers(self, run: Run, outcome: Outcome, trace: Trace) -> Outcome:
        """A solver that ends without a word can leave the result of a trial by hand in place."""
        for path in trace.results & self._leftovers.keys():
            for earlier in self._leftovers.pop(path):
                self.store.reopen([earlier.number])
                self.store.write(earlier, Outcome({}, 0.0, _not_written(path)))
        self._results |= {path for path in trace.results if os.path.exists(path)}
        for path in trace.leftovers - trace.scratch.keys():
            if path in self._results:
                return dataclasses.replace(outcome, failure=outcome.failure or _not_written(path))
            self._leftovers.setdefault(path, []).append(run)
        return outcome

    def _hand_over_files(self) -> None:
        """With no study folder, a file that only one run wrote goes where the run put it."""
        for path, place in self._kept.items():
            if self._writers[path] == 1 and not os.path.lexists(path):
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(place, path)
        shutil.rmtree(self.site.runs, ignore_errors=True)


def _not_written(path: str) -> str:
    return f"it read an old {os.path.basename(path)}, which its solver writes in other runs"
