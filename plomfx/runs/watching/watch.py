"""Watching a run through Python's audit events: what it reads, writes and starts.

A run that does none of these costs nothing more. One that writes is moved into a workspace first.
"""

import contextlib
import functools
import inspect
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from plomfx.runs.watching import ending, programs
from plomfx.runs.watching.dependencies import is_installed, is_users_module
from plomfx.runs.watching.run_files import RunFiles
from plomfx.runs.watching.scratch import scratch_for
from plomfx.runs.watching.trace import Site, Trace

#: These list folders for ends of their own.
_LISTERS = ("importlib", "_frozen_importlib", "glob", "shutil", "tempfile", "pkgutil")
#: Code with one of these names reads what a program prints.
_HEARING = {"stdout", "communicate", "check_output", "getoutput", "getstatusoutput", "popen"}
#: The numbers that ``sys.monitoring`` leaves to others than debuggers and profilers.
_MONITORS = (3, 4)

_active: "Watch | None" = None
#: ``is_watched`` is true in a run's own thread, and in those that it starts, but not in plomfx's.
_thread = threading.local()


class Watch:
    """The context of one run. Afterwards, ``trace`` is what it did, or None for nothing."""

    def __init__(self, site: Site, number: int) -> None:
        self.site, self.number = site, number
        self.trace: Trace | None = None
        self._files: RunFiles | None = None

    def __enter__(self) -> "Watch":
        global _active
        _listen()
        _active, _thread.is_watched, self.started = self, True, time.time_ns()
        self._system, os.system = os.system, functools.partial(_system, os.system)
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        global _active
        _active, _thread.is_watched, os.system = None, False, self._system
        if self._files:
            self.trace = ending.finish(self._files, is_interrupted=kind is not None)
        if self.site.is_stored:
            scratch_for(self.site).count_run()

    @property
    def files(self) -> RunFiles:
        if self._files is None:
            self._files = RunFiles(self.site, self.number, self.started)
        return self._files

    def should_repeat(self, failed: bool) -> bool:
        """Take note of how the run ended, and return whether it is worth another attempt."""
        if not (self._files or failed):
            return False
        with unwatched():
            return ending.should_repeat(self.files, failed)


def current_watch() -> Watch | None:
    return _active


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """Leave what this thread does in the block out of the run's trace."""
    before, _thread.is_watched = getattr(_thread, "is_watched", None), False
    try:
        yield
    finally:
        _thread.is_watched = before


def enter_workspace() -> None:
    """Move the run from the current folder to a likeness of it, for code that may write unseen."""
    if _active:
        with unwatched():
            files = _active.files
            if not (files.workspace and files.workspace.users_path(os.getcwd())):
                files.workspace, files.is_pinned = None, files.site.in_place
            files.enter(is_unseen=True)


@contextlib.contextmanager
def loading_model() -> Iterator[None]:
    """Leave the block in the user's folder. What it writes there is for all runs."""
    if _active is None:
        yield
        return
    with unwatched():
        files = _active.files
    files.is_pinned = True
    try:
        yield
    finally:
        with unwatched():
            files.end_loading()


@functools.cache
def _listen() -> None:
    # The first call writes a file while it holds a lock, which a handler would wait for.
    tempfile.gettempdir()
    sys.addaudithook(_on_event)
    if sys.version_info >= (3, 12):
        _listen_for_questions()


def _listen_for_questions() -> None:
    """Asking whether a file exists raises no audit event."""
    monitoring, start = sys.monitoring, sys.monitoring.events.PY_START
    if tool := next((x for x in _MONITORS if monitoring.get_tool(x) is None), None):
        monitoring.use_tool_id(tool, "plomfx")
        monitoring.register_callback(tool, start, _on_question)
        for function in filter(
            inspect.isfunction, (os.path.exists, os.path.isfile, Path.exists, Path.is_file)
        ):
            monitoring.set_local_events(tool, function.__code__, start)


def _on_question(code: CodeType, _: int) -> None:
    if _active and _active.site.is_stored and getattr(_thread, "is_watched", True):
        frame = sys._getframe(1)
        module = frame.f_back and sys.modules.get(frame.f_back.f_globals.get("__name__", ""))
        if is_users_module(module):
            _on_event("exists", (frame.f_locals[code.co_varnames[0]],))


def _system(system: Callable[[Any], int], command: Any) -> int:
    """Stands for ``os.system`` during a run, since no event tells how the command ended."""
    status = system(command)
    _on_event("system ended", (status,))
    return status


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _active is None or event not in _HANDLERS:
        return
    is_watched = getattr(_thread, "is_watched", None)
    if is_watched is None:
        is_watched = hasattr(threading.current_thread(), "_is_of_a_run")
    if is_watched:
        with unwatched(), _lock:
            if watch := _active:
                _HANDLERS[event](watch, *arguments)


def _caller(above: int = 0) -> str:
    """Return the package of the code that raised the event, or of the code that called that."""
    frame = sys._getframe(3)
    for _ in range(above):
        frame = frame.f_back or frame
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_path(given: Any, descriptor: int | None = None) -> bool:
    """A path that is relative to an open folder says nothing here."""
    if not isinstance(given, str | bytes | os.PathLike) or "\0" in os.fsdecode(given):
        return False
    return descriptor in (None, -1) and not is_installed(os.path.abspath(os.fsdecode(given)))


def _on_open(watch: Watch, path: Any, mode: str | None, flags: int) -> None:
    # Tracebacks and warnings quote lines of code through linecache. Those are no input.
    if _is_path(path) and "linecache" not in (_caller(), _caller(1)):
        watch.files.opened(path, mode, flags, _caller())


def _on_rename(watch: Watch, source: Any, target: Any, *descriptors: int) -> None:
    if _is_path(source, descriptors[0]) and _is_path(target, descriptors[1]):
        watch.files.write(source)
        watch.files.write(target, None)


def _on_link(watch: Watch, source: Any, target: Any, *descriptors: int) -> None:
    if _is_path(target, descriptors[-1]):
        watch.files.write(target, True)
        if _is_path(source):
            is_symbolic = len(descriptors) == 1
            folder = os.path.dirname(os.fsdecode(target)) if is_symbolic else ""
            watch.files.linked(os.path.join(folder, os.fsdecode(source)))


def _on_program(watch: Watch, _: Any, *arguments: Any) -> None:
    programs.starting(watch.files, *arguments)
    frame = sys._getframe(2)
    if isinstance(process := frame.f_locals.get("self"), subprocess.Popen):
        while frame.f_back and frame.f_globals.get("__name__") in ("subprocess", "os"):
            frame = frame.f_back
        is_heard = process.stdout is not None and not _HEARING.isdisjoint(frame.f_code.co_names)
        watch.files.solve.is_heard |= is_heard
        watch.files.solve.processes.append(process)


def _on_status(watch: Watch, status: int) -> None:
    watch.files.solve.has_failed |= status != 0


def _on_listing(watch: Watch, folder: Any) -> None:
    folder = os.curdir if folder is None else folder
    is_glob = sys._getframe(2).f_code.co_name == "_scandir"
    if _is_path(folder) and not is_glob and not _caller().startswith(_LISTERS):
        watch.files.listed(os.path.join(os.fsdecode(folder), "*"))


def _on_glob(watch: Watch, pattern: Any, _: bool, root: Any, descriptor: int | None) -> None:
    if _is_path(pattern, descriptor):
        watch.files.listed(os.path.join(os.fsdecode(root or ""), os.fsdecode(pattern)))


def _on_load(watch: Watch, path: Any) -> None:
    if isinstance(path, str) and not path.startswith("<") and _is_path(path):
        watch.files.imported(path)


def _on_database(watch: Watch, path: Any) -> None:
    if _is_path(path) and os.fsdecode(path) not in ("", ":memory:"):
        watch.files.read(os.fsdecode(path).removeprefix("file:").partition("?")[0], True)


def _on_thread(_: Watch, function: Any, *__: Any) -> None:
    if isinstance(thread := getattr(function, "__self__", None), threading.Thread):
        vars(thread)["_is_of_a_run"] = True


def _if_path(method: Callable[..., None], *more: Any, descriptor: int = 0) -> Callable[..., None]:
    """Return a handler of an event whose first argument is a path."""

    def handle(watch: Watch, *arguments: Any) -> None:
        if _is_path(arguments[0], arguments[descriptor] if descriptor else None):
            method(watch.files, arguments[0], *more)

    return handle


_lock = threading.RLock()
_HANDLERS: dict[str, Callable[..., None]] = {
    "open": _on_open,
    "os.rename": _on_rename,
    "os.link": _on_link,
    "os.symlink": _on_link,
    "os.remove": _if_path(RunFiles.write, None, descriptor=1),
    "os.rmdir": _if_path(RunFiles.opened_folder, descriptor=1),
    "os.truncate": _if_path(RunFiles.write),
    "os.chmod": _if_path(RunFiles.write, descriptor=2),
    "os.mkdir": _if_path(RunFiles.made, False, descriptor=2),
    "tempfile.mkdtemp": _if_path(RunFiles.made, True),
    "tempfile.mkstemp": _if_path(RunFiles.made, True),
    "shutil.rmtree": _if_path(RunFiles.removed_tree, descriptor=1),
    "os.chdir": lambda watch, path: watch.files.changed_folder(path),
    "os.listdir": _on_listing,
    "os.scandir": _on_listing,
    "glob.glob/2": _on_glob,
    "pathlib.Path.glob": lambda watch, path, x: _on_glob(watch, x, False, path, None),
    "pathlib.Path.rglob": lambda watch, path, x: _on_glob(watch, f"**/{x}", True, path, None),
    "exec": lambda watch, code: _on_load(watch, getattr(code, "co_filename", None)),
    "import": lambda watch, _, path, *__: _on_load(watch, path),
    "ctypes.dlopen": _on_load,
    "sqlite3.connect": _on_database,
    "subprocess.Popen": _on_program,
    "os.system": lambda watch, command: programs.starting(watch.files, command),
    "system ended": _on_status,
    "exists": _if_path(RunFiles.looked_for),
    "os.posix_spawn": lambda watch, _, command, x: programs.starting(watch.files, command, None, x),
    "os.fork": lambda watch: watch.files.enter(is_unseen=True),
    "_thread.start_new_thread": _on_thread,
    "_thread.start_joinable_thread": _on_thread,
}


def _leave_forked_child_alone() -> None:
    global _active
    _active = None


os.register_at_fork(after_in_child=_leave_forked_child_alone)
