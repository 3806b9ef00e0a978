"""What one process keeps for a study from run to run: its workspaces, its locks and its guard."""

import atexit
import contextlib
import dataclasses
import errno
import fcntl
import glob
import hashlib
import importlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from plomfx.runs.executors.guard import Guard
from plomfx.runs.folders import new_run_folder
from plomfx.runs.watching import dependencies
from plomfx.runs.watching.dependencies import input_digest, is_within
from plomfx.runs.watching.trace import PACKAGE, VARIABLE, Site, Trace
from plomfx.runs.watching.workspace import Workspace

#: Where runs write nothing, looking for their files takes at most this share of the time.
_IDLE_SHARE = 0.02
#: The first runs of a worker are always looked at.
_SURVEYED_RUNS = 3

_scratches: dict[str, "Scratch"] = {}
#: Is told when a run starts to wait, which its time limit does not count, and when it goes on.
on_waiting: Callable[[bool], object] = bool


@dataclasses.dataclass(frozen=True)
class FirstRun:
    """The files of a worker's first run that wrote any, and where they are kept."""

    home: str
    kept: dict[str, str]
    by_python: list[str]
    before_programs: list[list[str]]

    def set_up_for(self, programs: int) -> dict[str, str]:
        """Return those that a run with this many programs cannot expect from one of them."""
        skipped = len(self.before_programs) - programs
        paths = self.before_programs[skipped] if 0 <= skipped < len(self.before_programs) else []
        paths = list(self.kept) if programs == 0 else paths
        return {path: self.kept[path] for path in {*paths, *self.by_python} & self.kept.keys()}


class Scratch:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.first_run: FirstRun | None = None
        #: Whether a later run has succeeded, and so shown what the runs need of the first.
        self.is_self_contained = False
        #: Called when the study ends.
        self.closers: list[Callable[[], object]] = []
        #: How many runs this process has made, and what is called after the first.
        self.runs = 0
        self.after_first_run: Callable[[], object] = bool
        self._workspaces: dict[str, Workspace] = {}
        self._loaded, self._guessed, self._imports = Trace(), set[str](), set[str]()
        self._kept_names = set[str]()
        self._guard: Guard | None = None
        self._locks: int | None = None
        self._surveys, self._cost, self._surveyed, self._is_writing = 0, 0.0, 0.0, False
        self._following_cost, self._followed = 0.0, 0.0
        #: Whether there is time, after this run, to look at the whole workspace.
        self.is_thorough = True

    def count_run(self) -> None:
        self.runs += 1
        if self.runs == 1:
            self.after_first_run()

    def workspace(self, home: str, is_unseen: bool) -> Workspace:
        """Return the likeness of a folder, as it is now."""
        start = time.monotonic()
        if (workspace := self._workspaces.get(home)) is None:
            _remove_abandoned()
            root = os.path.realpath(tempfile.mkdtemp(prefix=_prefix(os.getpid())))
            self.closers.append(lambda: _discard(root))
            workspace = self._workspaces[home] = Workspace(home, root, self.site.runs)
        elif (start - self._followed) * _IDLE_SHARE > self._following_cost:
            workspace.follow_changes()
            self._followed = time.monotonic()
            self._following_cost = self._followed - start
        if is_unseen and not workspace.is_protected:
            with _off_the_clock():
                workspace.protect()
        return workspace

    def is_survey_due(self, is_active: bool) -> bool:
        """Whether to look at the workspace after this run, which would slow a quick model down."""
        is_time = (time.monotonic() - self._surveyed) * _IDLE_SHARE > self._cost
        self.is_thorough = is_time or self._surveys < _SURVEYED_RUNS
        if is_active or self._is_writing or self.is_thorough:
            self._surveys, self._cost = self._surveys + 1, 0.0
            return True
        return False

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        self._surveyed = time.monotonic()
        self._cost += self._surveyed - start

    def keep(self, workspace: Workspace, paths: list[str], number: int) -> dict[str, str | None]:
        """Move a run's files to its folder. With no study folder, only new names are kept."""
        self._is_writing |= bool(paths)
        kept = dict[str, str | None].fromkeys(paths)
        if not self.site.is_stored:
            paths = [path for path in paths if path not in self._kept_names]
            self._kept_names.update(paths)
        try:
            folder = new_run_folder(Path(self.site.runs), number) if paths else Path()
        except OSError as error:
            if self.site.is_stored or error.errno not in (errno.EACCES, errno.EROFS):
                raise
            return kept
        for path in paths:
            kept[path] = _move(workspace.root + path, folder, os.path.relpath(path, workspace.home))
        return kept

    def note_run(
        self,
        workspace: Workspace,
        trace: Trace,
        failed: bool,
        by_python: list[str],
        before_programs: list[list[str]],
    ) -> None:
        if self.first_run:
            self.is_self_contained |= not failed
        elif kept := {path: place for path, place in trace.scratch.items() if place}:
            self.first_run = FirstRun(workspace.home, kept, by_python, before_programs)

    def append_log(self, private: str, start: int, path: str) -> None:
        """Add to the user's log what a run added to its copy."""
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(private, "rb") as source, open(path, "ab") as log:
            source.seek(start)
            log.write(source.read())

    def note_module(self, path: str, folder: str) -> None:
        """A module is loaded once, and is an input of this run and of all later ones."""
        self._loaded.read[path] = input_digest(path, self.site.most_bytes)
        reads = dependencies.source_reads(path)
        folders = [folder, os.path.dirname(path)]
        self._guessed.update(dependencies.files_in_texts(reads, folders))
        if self.site.is_stored:
            self._guessed.update(VARIABLE + x for x in dependencies.environment_variables(reads))
            tops = {name.partition(".")[0] for name in reads.imports}
            self._imports |= tops - sys.stdlib_module_names - {"plomfx"}

    def note_loading(self, trace: Trace) -> None:
        """What a module read as it was loaded stays in memory too."""
        self._loaded.read |= trace.read
        self._loaded.relative |= trace.relative
        self._guessed -= trace.read.keys()

    def add_modules(self, trace: Trace) -> None:
        for name in self._imports & sys.modules.keys():
            self._imports.remove(name)
            if not dependencies.is_users_module(sys.modules[name]):
                self._loaded.read[PACKAGE + name] = input_digest(PACKAGE + name)
        self._guessed -= {*trace.scratch, *trace.products, *self._loaded.read}
        trace.read = self._loaded.read | trace.read
        trace.relative |= self._loaded.relative
        for key in self._guessed - trace.read.keys() - trace.named.keys():
            if not is_within(key, self.site.runs):
                trace.named[key] = input_digest(key, self.site.most_bytes)

    def claim(self, path: str) -> None:
        """Wait until no other run on this machine has written a file, and hold it for this one.

        Raises OSError if two runs would wait for each other.
        """
        if self._locks is None:
            name = os.path.join(tempfile.gettempdir(), f"plomfx-locks-{os.getuid()}")
            self._locks = os.open(name, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        digest = hashlib.sha256(os.fsencode(os.path.realpath(path))).digest()
        byte = int.from_bytes(digest[:7])
        try:
            fcntl.lockf(self._locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except (BlockingIOError, PermissionError):
            with _off_the_clock():
                fcntl.lockf(self._locks, fcntl.LOCK_EX, 1, byte)

    def release(self) -> None:
        if self._locks is not None:
            os.close(self._locks)
            self._locks = None

    def guard_programs(self, environment: object) -> None:
        """See to it that the programs of this run end if the study is stopped or killed."""
        if any(name.startswith(Guard.PREFIX) for name in os.environ):
            return
        if self._guard is None:
            self._guard = Guard()
            self._guard.add_folders(workspaces_of(os.getpid()))
        # Only programs that start during a run get the mark.
        os.environ[self._guard.mark] = "1"
        if isinstance(environment, dict):
            environment[self._guard.mark] = "1"

    def end_guarding(self, is_interrupted: bool) -> None:
        if self._guard:
            os.environ.pop(self._guard.mark, None)
            if is_interrupted:
                self._guard.close()
                self._guard = None

    def close(self) -> None:
        if self._guard:
            self._guard.close(dismiss=True)
        for closer in self.closers:
            closer()


@contextlib.contextmanager
def _off_the_clock() -> Iterator[None]:
    on_waiting(True)
    try:
        yield
    finally:
        on_waiting(False)


def scratch_for(site: Site) -> Scratch:
    if site.name not in _scratches:
        _scratches[site.name] = Scratch(site)
    _scratches[site.name].site = site
    return _scratches[site.name]


@atexit.register
def close_scratches(others: frozenset[str] = frozenset()) -> None:
    """End this process's part in each study, but for those named."""
    for name in _scratches.keys() - others:
        _scratches.pop(name).close()


def open_scratches() -> frozenset[str]:
    return frozenset(_scratches)


def workspaces_of(process: int | str) -> str:
    """Return the pattern that the folders of a process's workspaces match."""
    return os.path.join(glob.escape(tempfile.gettempdir()), _prefix(process) + "*")


def salvage(process: int, site: Site, number: int, since: int) -> None:
    """Keep what a killed process wrote from a time on, and remove its workspaces."""
    for root in glob.glob(workspaces_of(process)):
        files = [Path(x, name) for x, _, names in os.walk(root) for name in names]
        new = [x for x in files if not x.is_symlink() and x.stat().st_mtime_ns >= since]
        if new and site.is_stored:
            folder, common = new_run_folder(Path(site.runs), number), os.path.commonpath(new)
            for path in new:
                _move(str(path), folder, os.path.relpath(path, common if new[1:] else path.parent))
    remove_workspaces(process)


def remove_workspaces(process: int) -> None:
    for root in glob.glob(workspaces_of(process)):
        shutil.rmtree(root, ignore_errors=True)


def _discard(root: str) -> None:
    """Remove a workspace, and forget the modules that a relative ``sys.path`` found in it."""
    shutil.rmtree(root, ignore_errors=True)
    if any(not os.path.isabs(entry) for entry in sys.path):
        importlib.invalidate_caches()
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(root):
                del sys.modules[name]


def _move(source: str, folder: Path, name: str) -> str:
    target = folder.joinpath(*("parent" if x == os.pardir else x for x in Path(name).parts))
    target.parent.mkdir(parents=True, exist_ok=True)
    return str(shutil.move(source, target))


def _prefix(process: int | str) -> str:
    return f"plomfx-{os.getuid()}-{os.uname().nodename}-{process}-"


def _remove_abandoned() -> None:
    """Remove the workspaces of processes that were killed, once they are a day old."""
    import psutil

    for root in map(Path, glob.glob(workspaces_of("*"))):
        with contextlib.suppress(OSError, ValueError):
            is_old = time.time() - root.lstat().st_ctime > 86_400
            if is_old and not psutil.pid_exists(int(root.name.split("-")[-2])):
                shutil.rmtree(root)
