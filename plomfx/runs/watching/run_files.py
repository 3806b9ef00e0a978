"""What one run reads and writes: where each file goes, and what it shows of the model."""

import errno
import fnmatch
import os
import time
from typing import Any

from plomfx.runs.watching import dependencies
from plomfx.runs.watching.dependencies import file_digest, is_installed, is_within, stamp
from plomfx.runs.watching.scratch import Scratch, scratch_for
from plomfx.runs.watching.solvers import Solve, may_be_result
from plomfx.runs.watching.trace import LISTING, Site, Trace
from plomfx.runs.watching.workspace import Workspace

_WRITING = os.O_WRONLY | os.O_RDWR
#: A file's time can be this far behind the clock.
_TICK_NANOSECONDS = 10_000_000
_OLD_RESULT = (
    "The solver gave no result, and this file is older than the run (if it is data, read it before "
    "the solver starts)"
)


class RunFiles:
    """Each method is told of something that the run is about to do."""

    def __init__(self, site: Site, number: int, started: int) -> None:
        self.site, self.number, self.started = site, number, started
        self.scratch: Scratch = scratch_for(site)
        self.trace, self.origin = Trace(began=started), os.getcwd()
        self.workspace: Workspace | None = None
        #: Whether the run is where it has to stay, as after a change to an absolute folder.
        self.is_pinned, self.is_unseen = site.in_place, site.writes_unseen
        self.programs = 0
        #: The solve that has yet to give a result, and the one that the latest program is part of.
        self.awaited: Solve | None = None
        self.solve = Solve()
        #: The old results that the run is not to read, and the inputs that programs have edited.
        self.hidden, self.edited = set[str](), set[str]()
        #: What Python wrote in the workspace, with the size before, if it only appended.
        self.written: dict[str, int | None] = {}
        #: The folders and temporary files that the run made outside the workspace.
        self._made = set[str]()
        #: The stamps of the files that programs were told of, and the words of their commands.
        self.stamps: dict[str, tuple[int, ...] | None] = {}
        self.words = set[str]()
        #: For each program of a worker's first run, the files that were written before it.
        self.before_programs: list[list[str]] = []
        self.has_failed = self.is_repeated = False

    def enter(self, is_unseen: bool = False) -> None:
        self.is_unseen |= is_unseen
        if self.workspace is None and not self.is_pinned:
            self.workspace = self.scratch.workspace(os.getcwd(), self.is_unseen)
            os.chdir(self.workspace.root + self.workspace.home)

    def end_loading(self) -> None:
        self.is_pinned, self.programs, self.awaited = self.site.in_place, 0, None
        self.scratch.note_loading(self.trace)
        self.scratch.release()

    def locate(self, given: Any) -> tuple[str, bool]:
        """Return the user's path for one that the run gave, and whether it is in the workspace."""
        path = os.path.abspath(os.fsdecode(given))
        users = self.workspace and self.workspace.users_path(path)
        return users or path, bool(users)

    def is_ignored(self, path: str) -> bool:
        if is_installed(path) or is_within(path, self.site.runs):
            return True
        return any(is_within(path, each) for each in self._made)

    def opened(self, given: Any, mode: str | None, flags: int, caller: str) -> None:
        if not flags & _WRITING or (flags & os.O_RDWR and not flags & (os.O_TRUNC | os.O_EXCL)):
            self.read(given, must_exist=mode is None or bool(flags & os.O_CREAT))
        if flags & _WRITING and not os.path.isdir(given):
            is_log = bool(flags & os.O_APPEND) and not flags & os.O_RDWR
            self.write(given, not flags & os.O_TRUNC, is_log)
            path, is_inside = self.locate(given)
            if is_log and is_inside and caller == "logging" and self.workspace:
                # A logger keeps its file open from run to run.
                self.written.pop(path, None)
                self.workspace.share(path)
                self.trace.products.add(path)

    def read(self, given: Any, must_exist: bool = False) -> None:
        (path, is_inside), trace, workspace = self.locate(given), self.trace, self.workspace
        if self.awaited and os.path.isfile(given) and not path.endswith((".py", ".pyc")):
            self._read_after(self.awaited, given, path, is_inside)
        if self.is_ignored(path):
            return
        if workspace and workspace.is_made(path):
            if not is_inside:
                trace.confused = path
            elif self.written.get(path, 0) is not None:
                if path not in trace.results and self._is_edited(workspace, path):
                    self.edited.add(path)
                self.written.pop(path, None)
                trace.results.add(path)
            return
        if workspace and is_inside and workspace.is_set_up(path):
            return
        found = stamp(path)
        if (found is None and must_exist) or os.path.isdir(path):
            return
        could_be_written = bool(self.programs or self.is_unseen)
        if path in trace.products or self.is_new(found):
            if path not in trace.products:
                trace.presumed.add(path)
                trace.confused = path if is_inside and self.written else trace.confused
            trace.products.add(path)
            trace.read_back.add(path)
        else:
            if path not in trace.read:
                trace.read[path] = file_digest(path, self.site.most_bytes)
            trace.leftovers.update([path] if is_inside and could_be_written and found else [])
        if is_inside or not os.path.isabs(given):
            trace.relative.add(path)
        if workspace and is_inside:
            workspace.update(path)

    def _read_after(self, solve: Solve, given: Any, path: str, is_inside: bool) -> None:
        workspace, found = self.workspace if is_inside else None, stamp(given)
        if (workspace and workspace.is_made(path)) or self.is_new(found):
            is_pythons = path in self.written or path in self.trace.products - self.trace.presumed
            solve.is_heard = True
            if not is_pythons and may_be_result(os.fsdecode(given)):
                self.awaited = None
        elif path in self.hidden:
            raise FileNotFoundError(errno.ENOENT, _OLD_RESULT, os.fspath(given))
        elif not (
            path in self.trace.read
            or path in self.trace.products
            or self.is_ignored(path)
            or (workspace and workspace.is_set_up(path))
        ):
            solve.old_files.add(path)

    def _is_edited(self, workspace: Workspace, path: str) -> bool:
        """Whether a program has made a file out of the user's, and not written it anew."""
        name = os.path.basename(path)
        patterns = (os.path.basename(word) for word in self.words if "*" in word)
        is_named = path in self.trace.named or any(fnmatch.fnmatch(name, x) for x in patterns)
        return (is_named and workspace.was_read(path)) or workspace.was_appended_to(path)

    def looked_for(self, given: Any) -> None:
        """The model asks whether a file exists, so an optional one is an input even in absence."""
        path, is_inside = self.locate(given)
        is_relative = is_inside or not os.path.isabs(given)
        if (
            (is_relative or is_within(path, self.site.home))
            and dependencies.may_be_optional(os.path.basename(path))
            and not (self.is_ignored(path) or os.path.isdir(path) or path in self.written)
        ):
            if path not in self.trace.named:
                self.trace.named[path] = file_digest(path, self.site.most_bytes)
            self.trace.relative.update([path] if is_relative else [])

    def linked(self, source: str) -> None:
        """Writing to a link that the run makes must not reach the user's file either."""
        self.read(source, must_exist=True)
        path, is_inside = self.locate(source)
        if is_inside and self.workspace and os.path.isfile(path):
            self.workspace.protect([path])

    def is_new(self, found: tuple[int, ...] | None) -> bool:
        since = max(self.started - _TICK_NANOSECONDS, self.site.started)
        return found is not None and since <= found[0] <= time.time_ns()

    def write(self, given: Any, keep_content: bool | None = True, is_log: bool = False) -> None:
        if not os.path.isabs(given):
            self.enter()
        path, is_inside = self.locate(given)
        if is_inside and self.workspace:
            if is_log and path not in self.written and not self.workspace.is_made(path):
                self.workspace.allow_writing(path, True)
                self.written[path] = (stamp(self.workspace.root + path) or (0, 0, 0))[2]
            elif not is_log:
                self.workspace.allow_writing(path, keep_content)
                self.written[path] = None
        elif not self.is_ignored(path):
            if not is_log and not self.site.in_place:
                try:
                    self.scratch.claim(path)
                except OSError:
                    self.trace.confused = path
                self.trace.began = self.trace.began if self.programs else time.time_ns()
            self.trace.products.add(path)

    def made(self, given: Any, is_temporary: bool) -> None:
        """A folder or a temporary file is about to be made."""
        if not os.path.isabs(given):
            self.enter()
        path, is_inside = self.locate(given)
        if is_inside and self.workspace:
            self.workspace.allow_writing(path, True)
        elif is_temporary or (os.path.basename(path).isdecimal() and not os.path.lexists(path)):
            self._made.add(path)

    def removed_tree(self, given: Any) -> None:
        self.write(given, None)
        path, is_inside = self.locate(given)
        if is_inside and self.workspace:
            self.workspace.allow_removal(path)

    def changed_folder(self, given: Any) -> None:
        if isinstance(given, int) or os.path.isabs(given):
            self.is_pinned = True
        else:
            self.opened_folder(given)

    def opened_folder(self, given: Any) -> None:
        """The run is about to enter a folder or to remove it, which a link would not stand for."""
        if not os.path.isabs(given):
            self.enter()
        path, is_inside = self.locate(given)
        if is_inside and self.workspace:
            self.workspace.protect([path])

    def listed(self, pattern: str) -> None:
        path, is_inside = self.locate(pattern)
        if is_inside and self.workspace:
            # A walk through the folders would not follow links to them.
            self.workspace.protect()
        folder, last = os.path.split(path)
        is_home = folder in (self.site.home, self.workspace.home if self.workspace else self.origin)
        if not self.is_ignored(path) and not (is_home and last == "*"):
            self.trace.named[LISTING + path] = dependencies.input_digest(LISTING + path)
            if is_inside or not os.path.isabs(pattern):
                self.trace.relative.add(LISTING + path)

    def imported(self, given: str) -> None:
        path = self.locate(given)[0]
        if os.path.isfile(path) and not self.is_ignored(path) and path not in self.trace.products:
            self.scratch.note_module(path, self.workspace.home if self.workspace else os.getcwd())
