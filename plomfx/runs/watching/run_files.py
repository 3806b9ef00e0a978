"""The dealings of one run with files and programs: where they go, and what they show."""

import errno
import fnmatch
import os
import shutil
import time
from pathlib import Path
from typing import Any

from plomfx.runs.commands.program import check_room
from plomfx.runs.watching import dependencies
from plomfx.runs.watching.dependencies import MISSING, file_digest, is_installed, is_within, stamp
from plomfx.runs.watching.scratch import Scratch, scratch_for
from plomfx.runs.watching.solvers import Solve, is_housekeeping, may_be_result, stem
from plomfx.runs.watching.trace import LISTING, PROGRAM, Site, Trace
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
        self._awaited: Solve | None = None
        self.solve = Solve()
        #: The old results that the run is not to read, and the inputs that programs have edited.
        self._hidden, self._edited = set[str](), set[str]()
        #: What Python wrote in the workspace, with the size before, if it only appended.
        self._written: dict[str, int | None] = {}
        #: The folders and temporary files that the run made outside the workspace.
        self._made = set[str]()
        #: The stamps of the files that programs were told of, and the words of their commands.
        self._stamps: dict[str, tuple[int, ...] | None] = {}
        self._words = set[str]()
        #: For each program of a worker's first run, the files that were written before it.
        self._before_programs: list[list[str]] = []
        self._failed = self._is_repeated = False

    def enter(self, is_unseen: bool = False) -> None:
        self.is_unseen |= is_unseen
        if self.workspace is None and not self.is_pinned:
            self.workspace = self.scratch.workspace(os.getcwd(), self.is_unseen)
            os.chdir(self.workspace.root + self.workspace.home)

    def end_loading(self) -> None:
        self.is_pinned, self.programs, self._awaited = self.site.in_place, 0, None
        self.scratch.note_loading(self.trace)
        self.scratch.release()

    def _locate(self, given: Any) -> tuple[str, bool]:
        """Return the user's path for one that the run gave, and whether it is in the workspace."""
        path = os.path.abspath(os.fsdecode(given))
        users = self.workspace and self.workspace.users_path(path)
        return users or path, bool(users)

    def _is_ignored(self, path: str) -> bool:
        if is_installed(path) or is_within(path, self.site.runs):
            return True
        return any(is_within(path, each) for each in self._made)

    def opened(self, given: Any, mode: str | None, flags: int, caller: str) -> None:
        if not flags & _WRITING or (flags & os.O_RDWR and not flags & (os.O_TRUNC | os.O_EXCL)):
            self.read(given, must_exist=mode is None or bool(flags & os.O_CREAT))
        if flags & _WRITING and not os.path.isdir(given):
            is_log = bool(flags & os.O_APPEND) and not flags & os.O_RDWR
            self.write(given, not flags & os.O_TRUNC, is_log)
            path, is_inside = self._locate(given)
            if is_log and is_inside and caller == "logging" and self.workspace:
                # A logger keeps its file open from run to run.
                self._written.pop(path, None)
                self.workspace.share(path)
                self.trace.products.add(path)

    def read(self, given: Any, must_exist: bool = False) -> None:
        (path, is_inside), trace, workspace = self._locate(given), self.trace, self.workspace
        if self._awaited and os.path.isfile(given) and not path.endswith((".py", ".pyc")):
            self._read_after(self._awaited, given, path, is_inside)
        if self._is_ignored(path):
            return
        if workspace and workspace.is_made(path):
            if not is_inside:
                trace.confused = path
            elif self._written.get(path, 0) is not None:
                if path not in trace.results and self._is_edited(workspace, path):
                    self._edited.add(path)
                self._written.pop(path, None)
                trace.results.add(path)
            return
        if workspace and is_inside and workspace.is_set_up(path):
            return
        found = stamp(path)
        if (found is None and must_exist) or os.path.isdir(path):
            return
        could_be_written = bool(self.programs or self.is_unseen)
        if path in trace.products or self._is_new(found):
            if path not in trace.products:
                trace.presumed.add(path)
                trace.confused = path if is_inside and self._written else trace.confused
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
        if (workspace and workspace.is_made(path)) or self._is_new(found):
            is_pythons = path in self._written or path in self.trace.products - self.trace.presumed
            solve.is_heard = True
            if not is_pythons and may_be_result(os.fsdecode(given)):
                self._awaited = None
        elif path in self._hidden:
            raise FileNotFoundError(errno.ENOENT, _OLD_RESULT, os.fspath(given))
        elif not (
            path in self.trace.read
            or path in self.trace.products
            or self._is_ignored(path)
            or (workspace and workspace.is_set_up(path))
        ):
            solve.old_files.add(path)

    def _is_edited(self, workspace: Workspace, path: str) -> bool:
        """Whether a program has made a file out of the user's, and not written it anew."""
        name = os.path.basename(path)
        patterns = (os.path.basename(word) for word in self._words if "*" in word)
        is_named = path in self.trace.named or any(fnmatch.fnmatch(name, x) for x in patterns)
        return (is_named and workspace.was_read(path)) or workspace.was_appended_to(path)

    def looked_for(self, given: Any) -> None:
        """The model asks whether a file exists, so an optional one is an input even in absence."""
        path, is_inside = self._locate(given)
        is_relative = is_inside or not os.path.isabs(given)
        if (
            (is_relative or is_within(path, self.site.home))
            and dependencies.may_be_optional(os.path.basename(path))
            and not (self._is_ignored(path) or os.path.isdir(path) or path in self._written)
        ):
            if path not in self.trace.named:
                self.trace.named[path] = file_digest(path, self.site.most_bytes)
            self.trace.relative.update([path] if is_relative else [])

    def linked(self, source: str) -> None:
        """Writing to a link that the run makes must not reach the user's file either."""
        self.read(source, must_exist=True)
        path, is_inside = self._locate(source)
        if is_inside and self.workspace and os.path.isfile(path):
            self.workspace.protect([path])

    def _is_new(self, found: tuple[int, ...] | None) -> bool:
        since = max(self.started - _TICK_NANOSECONDS, self.site.started)
        return found is not None and since <= found[0] <= time.time_ns()

    def write(self, given: Any, keep_content: bool | None = True, is_log: bool = False) -> None:
        if not os.path.isabs(given):
            self.enter()
        path, is_inside = self._locate(given)
        if is_inside and self.workspace:
            if is_log and path not in self._written and not self.workspace.is_made(path):
                self.workspace.allow_writing(path, True)
                self._written[path] = (stamp(self.workspace.root + path) or (0, 0, 0))[2]
            elif not is_log:
                self.workspace.allow_writing(path, keep_content)
                self._written[path] = None
        elif not self._is_ignored(path):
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
        path, is_inside = self._locate(given)
        if is_inside and self.workspace:
            self.workspace.allow_writing(path, True)
        elif is_temporary or (os.path.basename(path).isdecimal() and not os.path.lexists(path)):
            self._made.add(path)

    def removed_tree(self, given: Any) -> None:
        self.write(given, None)
        path, is_inside = self._locate(given)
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
        path, is_inside = self._locate(given)
        if is_inside and self.workspace:
            self.workspace.protect([path])

    def listed(self, pattern: str) -> None:
        path, is_inside = self._locate(pattern)
        if is_inside and self.workspace:
            # A walk through the folders would not follow links to them.
            self.workspace.protect()
        folder, last = os.path.split(path)
        is_home = folder in (self.site.home, self.workspace.home if self.workspace else self.origin)
        if not self._is_ignored(path) and not (is_home and last == "*"):
            self.trace.named[LISTING + path] = dependencies.input_digest(LISTING + path)
            if is_inside or not os.path.isabs(pattern):
                self.trace.relative.add(LISTING + path)

    def imported(self, given: str) -> None:
        path = self._locate(given)[0]
        if os.path.isfile(path) and not self._is_ignored(path) and path not in self.trace.products:
            self.scratch.note_module(path, self.workspace.home if self.workspace else os.getcwd())

    def starting(self, command: Any, folder: Any = None, environment: Any = None) -> None:
        """A program is about to start, which may read whatever it is told of."""
        if folder is None or not os.path.isabs(folder):
            self.enter()
        folder, is_inside = self._locate(folder or os.curdir)
        if is_installed(folder):
            return
        arguments = [command] if isinstance(command, str | bytes | os.PathLike) else command
        words = {x for each in map(os.fsdecode, arguments) for x in dependencies.words_of(each)}
        words |= {x for x in map(os.fsdecode, arguments) if "\0" not in x}
        self._words |= words
        texts = " ".join(map(os.fsdecode, arguments)).replace(">", " ")
        self.solve = Solve()
        if not is_housekeeping(texts):
            self.solve = self._awaited = self._awaited or self.solve
            self.solve.stems |= {*map(stem, [*words, *self._written, *self.trace.products])} - {""}
        self.scratch.guard_programs(environment)
        if self.workspace:
            self._prepare_workspace(self.workspace, dependencies.words_of(texts), folder, is_inside)
        self._note_named(words, folder, is_inside, environment)
        self.programs += 1

    def _prepare_workspace(
        self, workspace: Workspace, words: set[str], folder: str, is_inside: bool
    ) -> None:
        absolute = [x for x in words if os.path.isabs(x) and x != workspace.home]
        if not is_inside and is_within(workspace.home, folder):
            absolute += [path for path, size in self._written.items() if size is None]
        self.trace.confused = next(filter(workspace.is_made, absolute), self.trace.confused)
        stems = set(map(stem, [*self._written, *(words if is_inside else ())])) - {""}
        named = [os.path.normpath(os.path.join(folder, x)) for x in words if "/" in x[1:]]
        inside = [os.path.dirname(x) for x in named if is_within(x, workspace.home)]
        inside += [x for x in named if os.path.isfile(x) and x not in absolute]
        workspace.protect([folder, *inside, *workspace.links_named(stems)] if is_inside else [])
        for path in self.trace.products:
            workspace.update(path)
        if not self.scratch.first_run:
            self._before_programs.append(workspace.survey()[0])

    def _note_named(self, words: set[str], folder: str, is_inside: bool, environment: Any) -> None:
        trace, root = self.trace, self.workspace.root if self.workspace else ""
        folders = [folder, *dependencies.folders_named(words)]
        found = {*dependencies.files_named(words | {f"{x}.py" for x in words}, folders)}
        found = {path for path in found if not dependencies.is_tool(path)}
        search = (environment or os.environ).get("PATH")
        programs = {word for word in words if dependencies.is_solver(word)}
        found |= {x for x in (shutil.which(name, path=search) for name in programs) if x}
        data = [path for path in trace.read if not path.endswith(".py")]
        written = [root + path for path in self._written] + list(trace.products)
        starts = sorted(x for x in {*found, *data, *written} if os.path.isabs(x))
        files, others = dependencies.files_reached(starts, folder)
        for name in programs | others:
            if program := shutil.which(name):
                trace.named[PROGRAM + name] = file_digest(program, self.site.most_bytes)
                files.discard(program)
        for path in {self._locate(x)[0] for x in files} - {
            *self._written,
            *trace.products,
            *trace.read,
        }:
            if not self._is_ignored(path) and os.path.isfile(path):
                trace.named.setdefault(path, file_digest(path, self.site.most_bytes))
                self._stamps.setdefault(path, stamp(path))
                if is_inside and is_within(path, folder) and path not in words:
                    trace.relative.add(path)
                    if self.workspace and self.workspace.is_shared(path):
                        self.workspace.protect([path])

    def should_repeat(self, failed: bool) -> bool:
        """A model may write a file in its first run only, such as a mesh, and remember that.

        If the next run fails, it is given those files, but none that could be a solver's result.
        """
        self._failed, first, workspace = failed, self.scratch.first_run, self.workspace
        if not failed:
            return self._hide_old_results()
        if workspace:
            # A solver that finds the disk full fails like any other, whatever the design.
            check_room(Path(workspace.root))
        if self._is_repeated or not first or self.scratch.is_self_contained:
            return False
        if workspace is None and os.getcwd() == first.home:
            self.enter()
        if not (workspace := self.workspace) or workspace.home != first.home:
            return False
        kept = first.set_up_for(self.programs)
        missing = {x: kept[x] for x in kept if x not in self._written and not workspace.is_made(x)}
        if not missing or any(map(workspace.is_set_up, missing)):
            return False
        self._is_repeated, self.trace = True, Trace(began=self.started)
        self._start_again(missing)
        return True

    def _hide_old_results(self) -> bool:
        """If the run took an old file for its solver's result, it is repeated without that file."""
        if not (self._awaited and self._awaited.old_files):
            return False
        written = self.workspace.survey()[0] if self.workspace else []
        if not (old := self._awaited.old_results(set(written) - self._written.keys())):
            return False
        self._hidden |= old
        self.trace.leftovers -= old
        for path in old:
            self.trace.read.pop(path, None)
        self._start_again({})
        return True

    def _start_again(self, set_up: dict[str, str]) -> None:
        if workspace := self.workspace:
            os.chdir(self.origin)
            workspace.survey()
            workspace.reset()
            for path, origin in set_up.items():
                workspace.set_up(path, origin)
            self.workspace, self.is_pinned = None, False
            if os.getcwd() == workspace.home:
                self.enter()
        self.programs, self._awaited, self._written, self._before_programs = 0, None, {}, []

    def finish(self, is_interrupted: bool) -> Trace:
        trace = self.trace
        try:
            self.scratch.end_guarding(is_interrupted)
            if self.workspace:
                os.chdir(self.origin)
                self._clear(self.workspace, is_interrupted)
            self.scratch.add_modules(trace)
            for path in trace.named.keys() - trace.products:
                self._note_if_changed(path)
            trace.ended = time.time_ns()
        finally:
            self.scratch.release()
        return trace

    def _note_if_changed(self, path: str) -> None:
        """A file that a program rewrote outside the workspace may be scratch that runs share."""
        trace, found = self.trace, stamp(path)
        if found == (before := self._stamps.get(path, found)) and not self._is_new(found):
            return
        trace.presumed.add(path)
        trace.products.add(path)
        if before and found != before:
            if not dependencies.was_appended_to(path, before[2], trace.named[path]):
                trace.read_back.add(path)
        elif path in trace.relative and self.workspace and self.workspace.is_shared(path):
            trace.read_back.add(path)

    def _clear(self, workspace: Workspace, is_interrupted: bool) -> None:
        """Take out what the run wrote, and note what programs read."""
        trace, scratch = self.trace, self.scratch
        is_active = self._written or self.programs or trace.results or self._failed
        if not scratch.is_survey_due(bool(is_active)):
            return
        with scratch.timing():
            written, read = workspace.survey(scratch.is_thorough)
            for path in written:
                is_anew = path in self._written or path in trace.results
                if path in self._edited or (not is_anew and workspace.was_read(path)):
                    read.append(path)
                else:
                    trace.named.pop(path, None)
            for path in read:
                if os.path.isfile(path) and not self._is_ignored(path) and path not in trace.read:
                    trace.named.setdefault(path, workspace.digest(path, self.site.most_bytes))
                    trace.relative.add(path)
        logs = {x: size for x in written if (size := self._written.get(x)) is not None}
        stems = set(map(stem, [*self._words, *self._stamps]))
        for path, size in logs.items():
            if stem(path) not in stems:
                scratch.append_log(workspace.root + path, size, path)
                trace.products.add(path)
                written.remove(path)
        trace.scratch = scratch.keep(workspace, written, self.number)
        if not is_interrupted:
            by_python = [*self._written] if self.programs else written
            scratch.note_run(workspace, trace, self._failed, by_python, self._before_programs)
        if self._is_repeated and self._failed:
            workspace.forget_set_up()
        with scratch.timing():
            workspace.reset()
        for path, digest in [*trace.read.items()]:
            if digest == MISSING and path in trace.scratch:
                del trace.read[path]
