"""A study as a plain function that asks for runs. Replaying it on the same folder resumes it."""

import dataclasses
import json
import os
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from plomfx.runs.executors.mpi import is_coordinator
from plomfx.runs.identity.comparison import Identity
from plomfx.runs.identity.fingerprint import Fingerprint
from plomfx.runs.identity.ledger import Ledger
from plomfx.runs.names import check_names
from plomfx.runs.progress import Progress
from plomfx.runs.store import RunStore, succeeded
from plomfx.runs.streams import choose_seed
from plomfx.runs.watching.dependencies import STORE_NAME
from plomfx.runs.watching.scratch import close_scratches, open_scratches
from plomfx.runs.watching.trace import SharedFile, Site
from plomfx.runs.workers import Workers, coordinate

T = TypeVar("T")
MAX_RUNS = 1_000_000


@dataclasses.dataclass(frozen=True)
class Campaign:
    store: RunStore
    workers: Workers
    show_progress: bool

    def run(
        self,
        stage: str,
        designs: Sequence[Mapping[str, float]],
        realizations: Iterable[int],
        required: Sequence[str] = (),
        *,
        strict: bool = True,
    ) -> pd.DataFrame:
        """Return a row for each design with its realization, running those not yet stored.

        ``required`` and ``strict`` are as for :meth:`Workers.complete`.
        """
        if len(designs) > MAX_RUNS:
            raise ValueError(f"{len(designs):,} runs are more than the limit of {MAX_RUNS:,}")
        check_names([*{name for design in designs for name in design}, *set(required)])
        pairs = zip(designs, realizations, strict=True)
        keys = [(json.dumps(dict(design)), int(number)) for design, number in pairs]
        known = self.store.numbers(stage)
        if new := [key for key in dict.fromkeys(keys) if key not in known]:
            self.store.plan(stage, [json.loads(design) for design, _ in new], [n for _, n in new])
            known = self.store.numbers(stage)
        total = self.store.planned()
        with Progress(total, total - len(self.store.pending()), show=self.show_progress) as bar:
            bar.stage = stage
            self.workers.complete(self.store, required, bar, strict=strict)
        return self.store.table().iloc[[known[key] for key in keys]].reset_index(drop=True)

    def failures(self, runs: pd.DataFrame) -> dict[int, str]:
        """Return the cause and the log of each of these runs that failed, by its number."""
        logs = self.store.failures()
        return {number: logs[number] for number in runs["run"][~succeeded(runs)]}


def forget_failures(folder: str | Path) -> None:
    """Make a study's failed runs pending again, as after an outage. Resuming then repeats them."""
    if is_coordinator() and Path(folder, STORE_NAME).exists():
        with RunStore.open(folder, {}, 0) as store:
            store.forget_failures()


def run_campaign(
    simulate: Any,
    job: Callable[[Campaign], T],
    *,
    folder: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> T:
    """Call ``job`` on the coordinator, and give every rank its result.

    A folder that was made with another model, seed or ``settings`` is refused. By default the
    seed is the folder's, or else a new one.
    """
    proposed = choose_seed(seed)
    known = {**(settings or {})} | ({} if seed is None else {"seed": proposed})

    def study(pool: Workers) -> T:
        home = os.getcwd()
        found = Fingerprint(simulate, (home,), digests=folder is not None)
        site = _site(home, folder, found.writes_unseen, getattr(simulate, "ranks", 1) > 1)
        with RunStore.open(folder, known, proposed) as store:
            identity = Identity(simulate, site, found, folder)
            identity.check(store)
            with Ledger(store, identity):
                return _keeping_runs_apart(job, Campaign(store, pool, progress))

    others = open_scratches()
    try:
        return coordinate(simulate, study, workers)
    finally:
        close_scratches(others)


def _site(home: str, folder: str | Path | None, writes_unseen: bool, in_place: bool) -> Site:
    name = os.urandom(6).hex()
    runs = f".plomfx-{name}" if folder is None else os.path.join(folder, "runs")
    is_stored = folder is not None
    return Site(
        name, home, time.time_ns(), os.path.abspath(runs), is_stored, writes_unseen, in_place
    )


def _keeping_runs_apart(job: Callable[[Campaign], T], campaign: Campaign) -> T:
    """Where runs cannot have their files to themselves, resume with one run at a time."""
    try:
        return job(campaign)
    except SharedFile as error:
        if campaign.workers.helpers:
            warnings.warn(
                f"every run uses the one file {error}, so they are made one at a time; for all "
                "cores, let the model and its solver name their scratch files by relative paths",
                stacklevel=2,
            )
    store = campaign.store
    store.site = store.site and dataclasses.replace(store.site, in_place=True)
    alone = Workers(campaign.workers.simulate, 0, None)
    return job(dataclasses.replace(campaign, workers=alone))
