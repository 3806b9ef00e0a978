"""A study as a plain function that asks for runs. Replaying it on the same folder resumes it."""

import dataclasses
import itertools
import os
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from plomfx.runs.executors.mpi import is_coordinator
from plomfx.runs.identity.comparison import Identity
from plomfx.runs.identity.fingerprint import Fingerprint
from plomfx.runs.identity.ledger import Ledger
from plomfx.runs.lies_on import read_layouts
from plomfx.runs.progress import Progress
from plomfx.runs.run import Inputs
from plomfx.runs.simulator import Traits
from plomfx.runs.store import WEIGHT, Arrays, RunStore, check_names, users_table
from plomfx.runs.store.plans import encode_inputs, for_each_run
from plomfx.runs.streams import choose_seed
from plomfx.runs.tallies.tally import Tally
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
        designs: Sequence[Inputs],
        realizations: Iterable[int],
        required: Sequence[str] = (),
        *,
        strict: bool = True,
        fidelities: ArrayLike = 0,
        weights: ArrayLike = 1.0,
    ) -> pd.DataFrame:
        """Return a row for each design with its realization, running those not yet stored.

        ``required`` and ``strict`` are as for :meth:`Workers.complete`. There is one fidelity and
        one weight for all the runs, or one for each. A stored run takes the weight given here,
        or their sum if it is asked for twice.
        """
        if (count := len(designs)) > MAX_RUNS:
            raise ValueError(f"{count:,} runs are more than the limit of {MAX_RUNS:,}")
        check_names([*{name for design in designs for name in design}, *set(required)])
        levels = for_each_run(count, fidelities, "fidelity", int)
        shares = for_each_run(count, weights, "weight", float)
        keys = list(zip(encode_inputs(designs), map(int, realizations), levels, strict=True))
        known, first = self.store.numbers(stage), self.store.planned()
        if new := {key: row for row, key in enumerate(keys) if key not in known}:
            self.store.plan(
                stage,
                [designs[row] for row in new.values()],
                [realization for _, realization, _ in new],
                fidelities=[levels[row] for row in new.values()],
                weights=[shares[row] for row in new.values()],
            )
            known |= zip(new, itertools.count(first))
        total = self.store.planned()
        with Progress(total, total - self.store.pending_count(), show=self.show_progress) as bar:
            bar.stage = stage
            self.workers.complete(self.store, required, bar, strict=strict)
        numbers = [known[key] for key in keys]
        runs = self.store.finished()
        if numbers != list(range(len(runs))):
            runs = runs.iloc[numbers].reset_index(drop=True)
        if not np.array_equal(runs[WEIGHT], shares):
            self.store.reweigh(pd.Series(shares).groupby(numbers).sum().to_dict())
            runs[WEIGHT] = shares
        return users_table(runs)

    def arrays(self, runs: pd.DataFrame) -> Arrays:
        """Return those outputs of these runs that are arrays."""
        return self.store.arrays(runs["run"].tolist())

    def failures(self, runs: pd.DataFrame) -> dict[int, str]:
        """Return the cause and the log of each of these runs that failed, by its number."""
        logs = self.store.failures()
        return {number: logs[number] for number in runs["run"] if number in logs} if logs else {}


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
    tally: Tally | None = None,
) -> T:
    """Call ``job`` on the coordinator, and give every rank its result.

    A folder that was made with another model, seed or ``settings`` is refused. By default the
    seed is the folder's, or else a new one. A ``tally`` adds up the arrays that the runs offer.
    """
    # Every rank reads the traits, since one may be a property that they work out together.
    proposed, traits = choose_seed(seed), Traits.of(simulate)
    known = {**(settings or {})} | ({} if seed is None else {"seed": proposed})

    def study(pool: Workers) -> T:
        home = os.getcwd()
        found = Fingerprint(simulate, (home,), digests=folder is not None)
        layouts = read_layouts(traits.lies_on)
        site = _site(home, folder, found.writes_unseen, traits.ranks > 1)
        with RunStore.open(folder, known, proposed) as store:
            identity = Identity(simulate, site, found, folder)
            identity.check(store)
            store.declare(layouts, traits.recorded_inputs)
            with Ledger(store, identity):
                campaign = Campaign(store, pool, progress)
                if tally is None:
                    return _keeping_runs_apart(job, campaign)
                with tally.following(store, folder):
                    result = _keeping_runs_apart(job, campaign)
                    tally.complete(result, pool, progress)
                return result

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
