"""A private likeness of the model's folder, in which one worker's runs write their scratch files.

It begins as links to the user's files. Python says when it is about to write, so a link can then
give way to a copy. A program or a native library does not, so before one runs, the files are copied
as far as a limit allows. That happens once for each worker. After each run, what it wrote is taken
out, and the likeness is as it was.
"""

import contextlib
import dataclasses
import itertools
import os
import shutil
import stat
from collections.abc import Iterable, Iterator

from plomfx.runs.watching.dependencies import (
    STORE_NAME,
    file_digest,
    is_within,
    stamp,
    was_appended_to,
)
from plomfx.runs.watching.solvers import stem

#: A worker copies the smallest files, up to this size in all.
COPIED_BYTES = 200e6
#: It looks for them in subfolders until it has seen this many.
COPIED_FILES = 2000
#: A file that a program is likely to write is copied up to this size, if there is room.
NAMED_BYTES = 1e9
#: Each folder that a program is told of has those limits anew, up to this many times in all.
_MOST_LIMITS = 3
_LINKS_IN_A_PARENT = 500
_COMPARED_BYTES = 1_000_000
#: What marks a folder as no part of a model: another study's, or an environment.
_FOREIGN = (STORE_NAME, "pyvenv.cfg", "conda-meta")


@dataclasses.dataclass
class _Entry:
    #: The file that it stands for, and that file's stamp when it was copied.
    origin: str
    origin_stamp: object
    made: os.stat_result
    folder: str
    is_link: bool


class Workspace:
    """The folder ``home`` and those above it, under ``root``. Methods take the user's paths."""

    def __init__(self, home: str, root: str, left_alone: str) -> None:
        self.home, self.root, self._left_alone = home, root, left_alone
        self.is_protected = False
        self._entries: dict[str, _Entry] = {}
        #: The folders that are not links, each with the stamp of the user's.
        self._folders: dict[str, object] = {}
        self._entered, self._altered = set[str](), list[str]()
        self._copied = 0.0
        os.makedirs(root + home)
        self._fill(folder := home)
        while folder != (folder := os.path.dirname(folder)):
            self._fill(folder, _LINKS_IN_A_PARENT)

    def users_path(self, path: str) -> str | None:
        """Return the path that one in the workspace stands for, or None if it is outside."""
        return path[len(self.root) :] if path.startswith(self.root + os.sep) else None

    def is_made(self, path: str) -> bool:
        """Whether the file is there, and a run wrote it."""
        if (found := self._look(path)) is None:
            return False
        if entry := self._entries.get(path):
            return _has_changed(entry, found)
        return path not in self._folders and not any(map(self._is_link, _parents(path)))

    def is_shared(self, path: str) -> bool:
        """Whether writing here would reach the user's file."""
        return any(map(self._is_link, [path, *_parents(path)]))

    def is_set_up(self, path: str) -> bool:
        return path in self._entries and self._entries[path].origin != path

    def allow_writing(self, path: str, keep_content: bool | None) -> None:
        """Make sure that writing here leaves the user's files alone.

        Args:
            keep_content: None for a file that is to be removed or replaced, as a link can be.
        """
        for parent in reversed(list(_parents(path))):
            self._open(parent)
        if keep_content is not None and self._is_link(path) and os.path.isfile(path):
            self._copy(path) if keep_content else os.unlink(self.root + path)

    def allow_removal(self, folder: str) -> None:
        """Put an empty folder in place of a link to one."""
        self.allow_writing(folder, False)
        if self._is_link(folder) and os.path.isdir(folder):
            os.unlink(self.root + folder)
            os.mkdir(self.root + folder)

    def protect(self, paths: Iterable[str] = ()) -> None:
        """Copy the small files, and these ``paths``, since a program may write to any."""
        for path in paths:
            if os.path.isfile(path) and self._is_link(path):
                room = shutil.disk_usage(self.root).free / (2 * (os.cpu_count() or 1))
                if os.path.getsize(path) > min(NAMED_BYTES, room):
                    continue
            self.allow_writing(path, True)
            self._open(path)
            if path in self._folders and is_within(path, self.home):
                self._copy_smallest(path)
        self._copy_smallest(self.home)
        self.is_protected = True

    def _copy_smallest(self, top: str) -> None:
        """Copy from a folder and its subfolders, once, as far as the limits allow."""
        if top in self._entered or (
            top != self.home and self._copied > _MOST_LIMITS * COPIED_BYTES
        ):
            return
        files, folders = list[tuple[int, str]](), [top]
        for folder in folders:
            names = _names(folder, COPIED_FILES + 1 if folder != top else None)
            if folder != top and len(files) + len(folders) + len(names) > COPIED_FILES:
                continue
            self._open(folder)
            for path in (os.path.join(folder, name) for name in names):
                if (found := stamp(path)) and stat.S_ISREG(found[3]):
                    files.append((found[2], path))
                elif found and stat.S_ISDIR(found[3]) and not self._is_foreign(path):
                    folders.append(path)
        self._entered.add(top)
        total = 0
        for size, path in sorted(files)[:COPIED_FILES]:
            if (total := total + size) <= COPIED_BYTES and self._is_link(path):
                self._copy(path)
                self._copied += max(size, COPIED_BYTES / COPIED_FILES)

    def links_named(self, stems: set[str]) -> list[str]:
        """Return the files in ``home`` that are still links, and start like one of ``stems``."""
        return [
            path
            for path, entry in self._entries.items()
            if entry.is_link and entry.folder == self.home and stem(path) in stems
        ]

    def set_up(self, path: str, origin: str) -> None:
        """Give every run a copy of a file that an earlier one wrote."""
        self.allow_writing(path, False)
        for folder in reversed(list(_parents(path))):
            if not os.path.isdir(self.root + folder):
                os.mkdir(self.root + folder)
                self._folders[folder] = stamp(folder)
        self._copy(path, origin)

    def forget_set_up(self) -> None:
        for path in [path for path in self._entries if self.is_set_up(path)]:
            self.refresh(path)

    def share(self, path: str) -> None:
        """Let all runs write to the user's file."""
        _remove(self.root + path)
        self._link(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)

    def digest(self, path: str, most_bytes: float) -> str:
        """Return the digest of the user's file as runs have had it."""
        entry = self._entries[path]
        if entry.is_link or stamp(path) == entry.origin_stamp or self.is_made(path):
            return file_digest(path, most_bytes)
        return file_digest(self.root + path, most_bytes)

    def update(self, path: str) -> None:
        """Refresh an entry, or a folder above it, if the user's has changed or is new."""
        path = next((x for x in (path, *_parents(path)) if os.path.dirname(x) in self._folders), "")
        if entry := self._entries.get(path):
            is_old = (
                not entry.is_link and entry.origin == path and stamp(path) != entry.origin_stamp
            )
            if is_old and self._look(path) and not self.is_made(path):
                self.refresh(path)
        elif path and self._look(path) is None:
            self.refresh(path)

    def refresh(self, path: str) -> None:
        """Make one entry like the user's file as it is now."""
        if os.path.dirname(path) not in self._folders or path in self._folders:
            return
        entry = self._entries.pop(path, None)
        _remove(self.root + path)
        if not os.path.lexists(path) or (entry and entry.origin != path):
            return
        was_copy = entry and not entry.is_link
        is_small = entry is None and self.is_protected and _is_small(path)
        self._link(path)
        if (was_copy or is_small) and os.path.isfile(path):
            self._copy(path)

    def follow_changes(self) -> None:
        """Take over what has changed among the user's files."""
        for path, entry in list(self._entries.items()):
            if not entry.is_link and entry.origin == path and stamp(path) != entry.origin_stamp:
                self.refresh(path)
        for folder, known in list(self._folders.items()):
            if len(folder) >= len(self.home) and (now := stamp(folder)) != known:
                self._folders[folder] = now
                for name in {*_names(folder)} ^ {*_names(self.root + folder)}:
                    path = os.path.join(folder, name)
                    if not self.is_set_up(path) and not self.is_made(path):
                        self.refresh(path)

    def survey(self, with_parents: bool = False) -> tuple[list[str], list[str]]:
        """Return the files that runs have written since the last reset, and those that were read.

        Reading shows in a file's time of access, on file systems that keep it. The links in the
        folders above ``home`` are many and seldom used, so they count only ``with_parents``.
        """
        written, read, self._altered = [], [], []
        for path, entry in self._watched_entries(with_parents):
            if (found := self._look(path)) is None or _has_changed(entry, found):
                self._altered.append(path)
                written += self._files_in(path)
            elif found.st_atime_ns != entry.made.st_atime_ns and entry.origin == path:
                read.append(path)
        for folder in self._touched_folders():
            for name in _names(self.root + folder):
                path = os.path.join(folder, name)
                if path not in self._entries and path not in self._folders:
                    written += self._files_in(path)
        return written, read

    def was_read(self, path: str) -> bool:
        """Whether a file that has been written may have been read first, as by ``sed -i``."""
        entry, found = self._entries.get(path), self._look(path)
        if entry is None or found is None or entry.origin != path:
            return False
        return (found.st_ino, found.st_atime_ns) != (entry.made.st_ino, entry.made.st_atime_ns)

    def was_appended_to(self, path: str) -> bool:
        """Whether a file that has been written is the user's, with more at its end."""
        entry = self._entries.get(path)
        if entry is None or entry.is_link or not 0 < entry.made.st_size < _COMPARED_BYTES:
            return False
        return was_appended_to(self.root + path, entry.made.st_size, file_digest(path))

    def reset(self) -> None:
        """After a survey, remove all that runs wrote, and put back what they changed or removed."""
        for folder in sorted(self._touched_folders()):
            if os.path.islink(self.root + folder) or os.path.isfile(self.root + folder):
                os.unlink(self.root + folder)
            os.makedirs(self.root + folder, exist_ok=True)
        for path in self._altered:
            self.refresh(path)
        for folder in self._touched_folders():
            for path in (os.path.join(folder, x) for x in _names(self.root + folder)):
                if path not in self._entries and path not in self._folders:
                    _remove(self.root + path)
            os.utime(self.root + folder, ns=(0, 0))

    def _watched_entries(self, with_parents: bool) -> Iterator[tuple[str, _Entry]]:
        """Until a program has run, only Python can have touched a link, and so its folder."""
        touched = set(self._touched_folders())
        for path, entry in self._entries.items():
            is_near = with_parents or path.startswith(self.home)
            if not entry.is_link or (self.is_protected and is_near) or entry.folder in touched:
                yield path, entry

    def _touched_folders(self) -> list[str]:
        """A reset sets each folder's time to zero, so that even the quickest change shows."""
        return [x for x in self._folders if (found := self._look(x)) is None or found.st_mtime_ns]

    def _files_in(self, path: str) -> list[str]:
        if os.path.islink(own := self.root + path) or not os.path.isdir(own):
            return [path] if os.path.islink(own) or os.path.isfile(own) else []
        return [x for name in _names(own) for x in self._files_in(os.path.join(path, name))]

    def _look(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(self.root + path)
        except OSError:
            return None

    def _is_link(self, path: str) -> bool:
        if (entry := self._entries.get(path)) is None or not entry.is_link:
            return False
        return (found := self._look(path)) is not None and not _has_changed(entry, found)

    def _is_foreign(self, folder: str) -> bool:
        if os.path.basename(folder).startswith(".") or folder == self._left_alone:
            return True
        return os.path.islink(folder) or any(os.path.exists(f"{folder}/{x}") for x in _FOREIGN)

    def _open(self, folder: str) -> None:
        """Put a folder of links in place of a link to a folder."""
        if self._is_link(folder) and os.path.isdir(folder):
            del self._entries[folder]
            os.unlink(self.root + folder)
            os.mkdir(self.root + folder)
            self._fill(folder)

    def _fill(self, folder: str, most: int | None = None) -> None:
        self._folders[folder] = stamp(folder)
        for path in (os.path.join(folder, name) for name in _names(folder, most)):
            if path not in self._folders:
                self._link(path)
        os.utime(self.root + folder, ns=(0, 0))

    def _link(self, path: str) -> None:
        os.symlink(path, self.root + path)
        os.utime(self.root + path, ns=(0, 0), follow_symlinks=False)
        self._entries[path] = _Entry(
            path, None, os.lstat(self.root + path), os.path.dirname(path), True
        )

    def _copy(self, path: str, origin: str | None = None) -> None:
        own, origin = self.root + path, origin or path
        found = stamp(origin)
        if found is None or not os.access(origin, os.R_OK) or _is_program(origin):
            return
        _remove(own)
        shutil.copy(origin, own)
        # No write can leave the copy this old, and the first read will move its time of access.
        os.utime(own, ns=(0, max(0, found[0] - 1000)))
        self._entries[path] = _Entry(origin, found, os.lstat(own), os.path.dirname(path), False)


def _has_changed(entry: _Entry, found: os.stat_result) -> bool:
    made = entry.made
    return (found.st_mtime_ns, found.st_size, found.st_ino) != (
        made.st_mtime_ns,
        made.st_size,
        made.st_ino,
    )


def _is_small(path: str) -> bool:
    return (
        (found := stamp(path)) is not None
        and found[2] <= COPIED_BYTES / COPIED_FILES
        and os.path.isfile(path)
    )


def _is_program(path: str) -> bool:
    """A compiled program stays a link, as it finds its libraries by its own place.

    So does a run store, since closing any handle on that would release its lock.
    """
    if os.path.basename(path).startswith(STORE_NAME):
        return True
    if not (os.path.isfile(path) and os.access(path, os.X_OK | os.R_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(4) in (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def _names(folder: str, most: int | None = None) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return [x.name for x in itertools.islice(entries, most) if x.name != "__pycache__"]
    return []


def _parents(path: str) -> Iterator[str]:
    while path != (path := os.path.dirname(path)):
        yield path


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)
