"""A program that a run starts: making room for it, and noting the files that it is told of."""

import os
import shutil
from typing import Any

from plomfx.runs.watching import dependencies
from plomfx.runs.watching.dependencies import file_digest, is_installed, is_within, stamp
from plomfx.runs.watching.run_files import RunFiles
from plomfx.runs.watching.solvers import Solve, is_housekeeping, stem
from plomfx.runs.watching.trace import PROGRAM
from plomfx.runs.watching.workspace import Workspace


def starting(files: RunFiles, command: Any, folder: Any = None, environment: Any = None) -> None:
    """A program is about to start, which may read whatever it is told of."""
    if folder is None or not os.path.isabs(folder):
        files.enter()
    folder, is_inside = files.locate(folder or os.curdir)
    if is_installed(folder):
        return
    arguments = [command] if isinstance(command, str | bytes | os.PathLike) else command
    words = {x for each in map(os.fsdecode, arguments) for x in dependencies.words_of(each)}
    words |= {x for x in map(os.fsdecode, arguments) if "\0" not in x}
    files.words |= words
    texts = " ".join(map(os.fsdecode, arguments)).replace(">", " ")
    files.solve = Solve()
    if not is_housekeeping(texts):
        files.solve = files.awaited = files.awaited or files.solve
        files.solve.stems |= {*map(stem, [*words, *files.written, *files.trace.products])} - {""}
    files.scratch.guard_programs(environment)
    if files.workspace:
        _prepare_workspace(files, files.workspace, dependencies.words_of(texts), folder, is_inside)
    _note_named(files, words, folder, is_inside, environment)
    files.programs += 1


def _prepare_workspace(
    files: RunFiles, workspace: Workspace, words: set[str], folder: str, is_inside: bool
) -> None:
    absolute = [x for x in words if os.path.isabs(x) and x != workspace.home]
    if not is_inside and is_within(workspace.home, folder):
        absolute += [path for path, size in files.written.items() if size is None]
    files.trace.confused = next(filter(workspace.is_made, absolute), files.trace.confused)
    stems = set(map(stem, [*files.written, *(words if is_inside else ())])) - {""}
    named = [os.path.normpath(os.path.join(folder, x)) for x in words if "/" in x[1:]]
    inside = [os.path.dirname(x) for x in named if is_within(x, workspace.home)]
    inside += [x for x in named if os.path.isfile(x) and x not in absolute]
    workspace.protect([folder, *inside, *workspace.links_named(stems)] if is_inside else [])
    for path in files.trace.products:
        workspace.update(path)
    if not files.scratch.first_run:
        files.before_programs.append(workspace.survey()[0])


def _note_named(
    files: RunFiles, words: set[str], folder: str, is_inside: bool, environment: Any
) -> None:
    trace, root = files.trace, files.workspace.root if files.workspace else ""
    folders = [folder, *dependencies.folders_named(words)]
    found = {*dependencies.files_named(words | {f"{x}.py" for x in words}, folders)}
    found = {path for path in found if not dependencies.is_tool(path)}
    search = (environment or os.environ).get("PATH")
    programs = {word for word in words if dependencies.is_solver(word)}
    found |= {x for x in (shutil.which(name, path=search) for name in programs) if x}
    data = [path for path in trace.read if not path.endswith(".py")]
    written = [root + path for path in files.written] + list(trace.products)
    starts = sorted(x for x in {*found, *data, *written} if os.path.isabs(x))
    reached, others = dependencies.files_reached(starts, folder)
    for name in programs | others:
        if program := shutil.which(name):
            trace.named[PROGRAM + name] = file_digest(program, files.site.most_bytes)
            reached.discard(program)
    for path in {files.locate(x)[0] for x in reached} - {
        *files.written,
        *trace.products,
        *trace.read,
    }:
        if not files.is_ignored(path) and os.path.isfile(path):
            trace.named.setdefault(path, file_digest(path, files.site.most_bytes))
            files.stamps.setdefault(path, stamp(path))
            if is_inside and is_within(path, folder) and path not in words:
                trace.relative.add(path)
                if files.workspace and files.workspace.is_shared(path):
                    files.workspace.protect([path])
