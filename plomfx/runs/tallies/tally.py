"""Adding up the arrays that a study's runs offer, so that each run counts exactly once."""

import hashlib
import json
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plomfx.io.ownership import DIGESTS
from plomfx.runs.progress import Progress
from plomfx.runs.run import Inputs, Outcome, Run
from plomfx.runs.store import RunStore, succeeded
from plomfx.runs.tallies.offers import Offer
from plomfx.runs.tallies.totals import Totals
from plomfx.runs.watching.watch import unwatched
from plomfx.runs.workers import DRAWS, Workers

#: From a run's offer, and its inputs and outputs by name, to whether it happened at each entry.
Event = Callable[[Offer, Mapping[str, Any]], np.ndarray]

#: A folder keeps this many files of totals: a search may return to a design that it has left.
_MOST_FILES = 3
#: The time between two saves is at least this many seconds, and this many times that of a save.
_SAVE_SECONDS, _SAVE_RATIO = 5.0, 50


class _Mixed(Exception):
    """Two runs at one design have different frames."""


class Tally:
    """Follows a study, and ends with the ``totals`` of the runs that its result rests on.

    A run is added once the store has it, and the totals are saved now and then with the list of
    their runs. Whatever they lack in the end, as after a kill, is solved again. So the store
    alone decides which runs count.

    Args:
        arrays: The names of the arrays that each run offers.
        events: What to count, each under a text that states it in full.
        follows: Tells the runs that may come to count, before they are made.
        chosen: From the study's result to the rows of its table of runs that count.
    """

    def __init__(
        self,
        arrays: Collection[str],
        events: Mapping[str, Event],
        follows: Callable[[Run], bool],
        chosen: Callable[[Any], pd.DataFrame],
    ) -> None:
        self.arrays, self.events, self.follows, self.chosen = arrays, events, follows, chosen
        self.totals = Totals()
        #: How many of the chosen runs are not in the totals, since they failed.
        self.missing = 0
        #: Whether the chosen runs have different frames, so that there are no totals.
        self.is_mixed = False
        #: Whether a run has just given the totals' frame, and not only a file.
        self._is_confirmed = False
        self._folder: Path | None = None
        self._name, self._is_unsaved, self._next_save = "", False, 0.0

    @contextmanager
    def following(self, store: RunStore, folder: str | Path | None) -> Iterator[None]:
        """Add the runs that are stored within the block. However that ends, save the totals."""
        self._store, store.is_tallied, store.on_stored = store, self.follows, self._on_stored
        if folder is not None:
            self._folder = Path(folder, DIGESTS, "tallies").absolute()
        try:
            yield
        finally:
            self._save()

    def complete(self, result: Any, workers: Workers, show_progress: bool) -> None:
        """Make the totals those of the chosen runs. A model that draws nothing has none."""
        rows = self.chosen(result)
        numbers = set(rows[succeeded(rows)].drop_duplicates("realization")["run"])
        wanted = {x: y for x, y in self._store.successes().items() if x in numbers}
        if len(wanted) < 2 or self._store.settings.get(DRAWS) is False:
            self._open("")
            return
        name = _name_of(next(iter(wanted.values()))[0].design)
        self._open(name)
        if not self.totals.runs.keys() <= numbers:
            # The totals of more runs stay as they are, for a later question.
            more = self.totals
            self._open(f"{name}-fewer")
            if more.is_exact or not self.totals.runs.keys() <= numbers:
                self._adopt(more, wanted)
        failed = set[int]()
        with suppress(_Mixed):
            while not self.is_mixed and (lacking := numbers - self.totals.runs.keys() - failed):
                again = {number: wanted[number] for number in sorted(lacking)}
                failed |= self._solve_again(again, workers, show_progress)
        self.missing = rows["realization"].nunique() - len(self.totals.runs)

    def _solve_again(
        self, stored: Mapping[int, tuple[Run, Outcome]], workers: Workers, show_progress: bool
    ) -> set[int]:
        """Return the runs that gave no arrays this time."""
        failed = set[int]()

        def record(run: Run, outcome: Outcome) -> None:
            if not self._add_solved(*stored[run.number], outcome.offer):
                failed.add(run.number)
            progress.advance()

        with Progress(len(stored), show=show_progress) as progress:
            progress.stage = "fields of stored runs"
            workers.execute([run for run, _ in stored.values()], (), record)
        return failed

    def _on_stored(self, run: Run, outcome: Outcome) -> None:
        if outcome.offer and outcome.drew:
            self._open(_name_of(run.design))
            if run.number in self.totals.runs:
                self._adopt(self.totals, self._store.successes())
            with suppress(_Mixed):
                self._add_solved(run, outcome, outcome.offer)

    def _add_solved(self, run: Run, stored: Outcome, offer: Offer | None) -> bool:
        """A new frame, as from another release of a mesher, displaces the totals of a file."""
        if offer is None or not all(np.isfinite(x).all() for x in offer.arrays.values()):
            return False
        if not self.totals.has_frame(offer.frame):
            self.totals, self._is_unsaved, self.is_mixed = Totals(), False, self._is_confirmed
        if self.is_mixed:
            raise _Mixed
        self._add(run, stored, offer)
        self._is_confirmed = True
        return True

    def _add(self, run: Run, stored: Outcome, offer: Offer) -> None:
        offer = Offer(offer.frame, {x: offer.arrays[x].astype(np.float32) for x in self.arrays})
        events = {x: event(offer, run.design | stored.outputs) for x, event in self.events.items()}
        # Totals that an interruption leaves half changed must not be saved.
        self._is_unsaved = False
        self.totals.add(run.number, stored.seconds, offer, events)
        self._is_unsaved = True
        if time.monotonic() > self._next_save:
            self._save()

    def _open(self, name: str) -> None:
        if name != self._name:
            self._save()
            self._name, self.totals, self.is_mixed = name, Totals(), False
            self._is_confirmed = False
            self._next_save = time.monotonic() + _SAVE_SECONDS
            if name and self._folder:
                with unwatched():
                    saved = Totals.load(self._folder / f"{name}.npz")
                self._adopt(saved, self._store.successes())

    def _adopt(self, old: Totals, stored: Mapping[int, tuple[Run, Outcome]]) -> None:
        """Go on from as much of some totals as is true of these runs, arrays and events."""
        self.totals, self._is_unsaved, self._is_confirmed = Totals(), False, False
        if not old.sketches.keys() >= set(self.arrays):
            return
        valid = {x for x in old.runs.keys() & stored.keys() if old.runs[x] == stored[x][1].seconds}
        if len(valid) == len(old.runs) and old.hits.keys() >= self.events.keys():
            sketches = {name: old.sketches[name] for name in self.arrays}
            hits = {name: old.hits[name] for name in self.events}
            self.totals = Totals(old.runs, old.frame, sketches, hits)
        elif old.is_exact:
            for number, offer in old.offers():
                if number in valid:
                    self._add(*stored[number], offer)

    def _save(self) -> None:
        if not (self._is_unsaved and self._folder):
            return
        start, self._is_unsaved = time.monotonic(), False
        self._folder.mkdir(parents=True, exist_ok=True)
        with unwatched():
            self.totals.save(self._folder / f"{self._name}.npz")
            files = sorted(self._folder.glob("*.npz"), key=lambda x: -x.stat().st_mtime_ns)
            # A hidden one was being written when a study was killed.
            kept = [x for x in files if not x.name.startswith(".")][:_MOST_FILES]
            for path in set(files).difference(kept):
                path.unlink()
        end = time.monotonic()
        self._next_save = end + max(_SAVE_SECONDS, _SAVE_RATIO * (end - start))


def _name_of(design: Inputs) -> str:
    return hashlib.sha256(json.dumps(design, sort_keys=True).encode()).hexdigest()[:16]
