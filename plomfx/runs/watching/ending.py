"""The end of a run: whether its files call for another attempt, and clearing them away."""

import os
import time
from pathlib import Path

from plomfx.runs.commands.program import check_room
from plomfx.runs.watching import dependencies
from plomfx.runs.watching.dependencies import MISSING, stamp
from plomfx.runs.watching.run_files import RunFiles
from plomfx.runs.watching.solvers import stem
from plomfx.runs.watching.trace import Trace
from plomfx.runs.watching.workspace import Workspace


def should_repeat(files: RunFiles, failed: bool) -> bool:
    """A model may write a file in its first run only, such as a mesh, and remember that.

    If the next run fails, it is given those files, but none that could be a solver's result.
    """
    files.has_failed, first, workspace = failed, files.scratch.first_run, files.workspace
    if not failed:
        return _hide_old_results(files)
    if workspace:
        # A solver that finds the disk full fails like any other, whatever the design.
        check_room(Path(workspace.root))
    if files.is_repeated or not first or files.scratch.is_self_contained:
        return False
    if workspace is None and os.getcwd() == first.home:
        files.enter()
    if not (workspace := files.workspace) or workspace.home != first.home:
        return False
    kept = first.set_up_for(files.programs)
    missing = {x: kept[x] for x in kept if x not in files.written and not workspace.is_made(x)}
    if not missing or any(map(workspace.is_set_up, missing)):
        return False
    files.is_repeated, files.trace = True, Trace(began=files.started)
    _start_again(files, missing)
    return True


def _hide_old_results(files: RunFiles) -> bool:
    """If the run took an old file for its solver's result, it is repeated without that file."""
    if not (files.awaited and files.awaited.old_files):
        return False
    written = files.workspace.survey()[0] if files.workspace else []
    if not (old := files.awaited.old_results(set(written) - files.written.keys())):
        return False
    files.hidden |= old
    files.trace.leftovers -= old
    for path in old:
        files.trace.read.pop(path, None)
    _start_again(files, {})
    return True


def _start_again(files: RunFiles, set_up: dict[str, str]) -> None:
    if workspace := files.workspace:
        os.chdir(files.origin)
        workspace.survey()
        workspace.reset()
        for path, origin in set_up.items():
            workspace.set_up(path, origin)
        files.workspace, files.is_pinned = None, False
        if os.getcwd() == workspace.home:
            files.enter()
    files.programs, files.awaited, files.written, files.before_programs = 0, None, {}, []


def finish(files: RunFiles, is_interrupted: bool) -> Trace:
    trace = files.trace
    try:
        files.scratch.end_guarding(is_interrupted)
        if files.workspace:
            os.chdir(files.origin)
            _clear(files, files.workspace, is_interrupted)
        files.scratch.add_modules(trace)
        for path in trace.named.keys() - trace.products:
            _note_if_changed(files, path)
        trace.ended = time.time_ns()
    finally:
        files.scratch.release()
    return trace


def _note_if_changed(files: RunFiles, path: str) -> None:
    """A file that a program rewrote outside the workspace may be scratch that runs share."""
    trace, found = files.trace, stamp(path)
    if found == (before := files.stamps.get(path, found)) and not files.is_new(found):
        return
    trace.presumed.add(path)
    trace.products.add(path)
    if before and found != before:
        if not dependencies.was_appended_to(path, before[2], trace.named[path]):
            trace.read_back.add(path)
    elif path in trace.relative and files.workspace and files.workspace.is_shared(path):
        trace.read_back.add(path)


def _clear(files: RunFiles, workspace: Workspace, is_interrupted: bool) -> None:
    """Take out what the run wrote, and note what programs read."""
    trace, scratch = files.trace, files.scratch
    is_active = files.written or files.programs or trace.results or files.has_failed
    if not scratch.is_survey_due(bool(is_active)):
        return
    with scratch.timing():
        written, read = workspace.survey(scratch.is_thorough)
        for path in written:
            is_anew = path in files.written or path in trace.results
            if path in files.edited or (not is_anew and workspace.was_read(path)):
                read.append(path)
            else:
                trace.named.pop(path, None)
        for path in read:
            if os.path.isfile(path) and not files.is_ignored(path) and path not in trace.read:
                trace.named.setdefault(path, workspace.digest(path, files.site.most_bytes))
                trace.relative.add(path)
    logs = {x: size for x in written if (size := files.written.get(x)) is not None}
    stems = set(map(stem, [*files.words, *files.stamps]))
    for path, size in logs.items():
        if stem(path) not in stems:
            scratch.append_log(workspace.root + path, size, path)
            trace.products.add(path)
            written.remove(path)
    trace.scratch = scratch.keep(workspace, written, files.number)
    if not is_interrupted:
        by_python = [*files.written] if files.programs else written
        scratch.note_run(workspace, trace, files.has_failed, by_python, files.before_programs)
    if files.is_repeated and files.has_failed:
        workspace.forget_set_up()
    with scratch.timing():
        workspace.reset()
    for path, digest in [*trace.read.items()]:
        if digest == MISSING and path in trace.scratch:
            del trace.read[path]
