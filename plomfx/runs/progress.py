"""Progress with the time left: a bar on a terminal, and occasional lines in a log."""

import datetime
from time import monotonic
from typing import Self

import rich.console
import rich.progress

_LOG_INTERVAL_SECONDS = 10.0


class Progress:
    """Counts towards ``total`` units of work, of which ``done`` were finished earlier."""

    def __init__(self, total: int, done: int = 0, *, unit: str = "runs", show: bool = True) -> None:
        self.total, self.done, self.unit, self.stage = total, done, unit, ""
        self._first, self._start = done, monotonic()
        self._logged = self._start
        self._console = rich.console.Console(stderr=True, quiet=not show)
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=total, completed=done)

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def advance(self, count: int = 1) -> None:
        self.done += count
        now = monotonic()
        if self._bar.disable and now - self._logged <= _LOG_INTERVAL_SECONDS:
            return
        pace = (now - self._start) / max(self.done - self._first, 1)
        left = datetime.timedelta(seconds=round(pace * (self.total - self.done)))
        text = f"{self.stage} {self.done:,}/{self.total:,} {self.unit}, about {left} left".strip()
        self._bar.update(self._task, completed=self.done, description=text)
        if self._bar.disable:
            self._logged = now
            self._console.print(text, markup=False, highlight=False)
