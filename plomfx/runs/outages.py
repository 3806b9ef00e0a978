"""Telling an outage, such as a lost licence or a full disk, from designs that cannot be solved."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable

from plomfx.runs.run import Outcome, Run
from plomfx.runs.simulator import SimulationError
from plomfx.runs.store import RunStore

#: After this many failures in a row, a run that succeeded is tried again.
STREAK = 10
#: A study that is about to end does so after this many.
LAST_STREAK = 3


class Outages:
    """Watches the runs as they end. A study's cheap and full models each have their own streak."""

    def __init__(self) -> None:
        self._streaks: dict[int, list[int]] = defaultdict(list)
        self._successes: dict[int, Run] = {}
        self._patience = STREAK

    def note(self, run: Run, outcome: Outcome) -> None:
        model = run.fidelity
        if outcome.failure:
            self._streaks[model].append(run.number)
        else:
            self._successes[model] = run
            self._streaks[model].clear()

    @property
    def suspected(self) -> bool:
        return self.longest_streak >= self._patience

    @property
    def longest_streak(self) -> int:
        return max(map(len, self._streaks.values()), default=0)

    def check(self, store: RunStore, attempt: Callable[[Run], Outcome], workers: int) -> None:
        """Repeat a run that succeeded. If it now fails, take the streak back and stop the study."""
        model, streak = max(self._streaks.items(), key=lambda item: len(item[1]))
        self._streaks[model] = []
        if good := self._successes.get(model) or store.latest_success(model):
            # A new number keeps the files of the good run from being replaced.
            again = dataclasses.replace(good, number=store.planned())
            if failure := attempt(again).failure:
                # Runs end out of order, so the outage may have struck some before the streak.
                earliest = min(streak) - 2 * (workers - 1)
                store.take_back(number for number in store.failures() if number >= earliest)
                raise SimulationError(
                    f"{len(streak)} runs in a row failed, and so does {good}, which succeeded "
                    "before. So the designs are not the cause, and these failures are not kept. "
                    "Once the cause is mended, a study with a folder resumes with the same "
                    f"command. The cause: {failure}"
                )
        # Where many designs do fail, checking should not cost a run in every ten.
        self._patience *= 2
