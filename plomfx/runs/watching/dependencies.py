"""The files, programs and packages that a model depends on, and their digests."""

import ast
import fnmatch
import functools
import glob
import hashlib
import importlib.metadata
import math
import os
import re
import shutil
import site
import stat
import sys
import sysconfig
import warnings
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import ModuleType

from plomfx.runs.identity.bytecode import Reads, code_reads
from plomfx.runs.watching.trace import LISTING, PACKAGE, PROGRAM, VARIABLE

MISSING = "missing"
STORE_NAME = "runs.sqlite"
#: Of a file that a program is given, this much is searched for the names of others.
_SEARCHED_BYTES = 1_000_000
_MOST_NAMED_FILES = 500
_SYSTEM = ("/dev", "/proc", "/sys", "/etc", "/usr/lib", "/usr/share", "/lib", "/lib64")
#: Shells and the like are no part of a model, and change with each update of the system.
_TOOLS = {
    *("sh", "bash", "dash", "zsh", "env", "timeout", "setsid", "nohup", "nice", "time", "sleep"),
    *("cat", "cp", "mv", "rm", "ln", "ls", "mkdir", "touch", "echo", "printf", "test", "kill"),
    *("sed", "awk", "grep", "head", "tail", "tee", "cut", "tr", "true", "false", "dirname", "pwd"),
    *("python", "python3", "mpiexec", "mpirun", "srun"),
}
_LOGS = (".log", ".err")
#: Files that signal something to a job, and hold nothing of a model.
_SIGNALS = (".lock", ".lck", ".flag", ".pid", ".done", ".stop", ".tmp")
_WORD = re.compile(r"""[^\s"'`,;:=()<>|&{}\[\]$\0]+""")
_QUOTED = re.compile(r""""([^"\n\0]{1,300})"|'([^'\n\0]{1,300})'""")
_REDIRECTION = re.compile(r""">\s*("[^"\n]*"|'[^'\n]*'|[^\s;|&]+)""")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    folders = [*map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib"))]
    folders += [*site.getsitepackages(), site.getusersitepackages(), *_SYSTEM]
    folders += [os.path.join(sys.prefix, name) for name in ("lib", "share", "conda-meta", "etc")]
    folders += [os.path.expanduser("~/.cache"), str(Path(__file__).parents[2])]
    # Of a cache folder that the user chose, only FFCx's part is sure to hold none of their files.
    folders += [os.path.join(x, "fenics") for x in [os.environ.get("XDG_CACHE_HOME")] if x]
    return tuple({x + os.sep for each in folders for x in (each, os.path.realpath(each))})


def is_installed(path: str) -> bool:
    """Whether a file belongs to the system, a package or a cache, and so not to the user."""
    if path.startswith("/dev/shm/"):
        return False
    return (path + os.sep).startswith(_installed_folders()) or any(
        f"{os.sep}{name}{os.sep}" in path for name in ("__pycache__", "site-packages")
    )


def is_users_module(module: ModuleType | None) -> bool:
    """Whether code is known by what it says. The rest is known by its package's version."""
    members = getattr(module, "__dict__", {})
    if module is None or members.get("__name__") == "__main__":
        return True
    if path := members.get("__file__") or next(iter(members.get("__path__", ())), None):
        return not is_installed(os.path.abspath(path))
    return members.get("__spec__") is None and "." not in members.get("__name__", "")


@functools.cache
def package_version(module: str) -> str | None:
    """Return the version of the package with this top module, unless it is Python's or plomfx."""
    if module in sys.stdlib_module_names or module == "plomfx":
        return None
    try:
        return _version(module)
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return ", ".join(map(_version, sorted(set(_distributions().get(module, ()))))) or None


def _version(name: str) -> str:
    """A package that pip took from a folder or a repository can change under one version."""
    found, version = importlib.metadata.distribution(name), importlib.metadata.version(name)
    if not found.read_text("direct_url.json") or "conda" in (found.read_text("INSTALLER") or ""):
        return version
    hashes = [x.hash.value for x in found.files or () if x.hash and x.suffix in (".py", ".so")]
    return f"{version} ({_short(sorted(hashes))})"


_distributions = functools.cache(importlib.metadata.packages_distributions)


def stamp(path: str) -> tuple[int, int, int, int] | None:
    """Return what changes when a file or a folder is written, or None if there is none."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_mode


def input_digest(key: str, most_bytes: float = math.inf) -> str:
    """Return the digest of a file, or of any other input of a run."""
    kind, _, name = key.partition(" ")
    if f"{kind} " == PACKAGE:
        return package_version(name) or MISSING
    if f"{kind} " == VARIABLE:
        return _short(os.environ.get(name))
    if f"{kind} " == LISTING:
        names = {*map(os.path.basename, glob.glob(name, recursive=True))} - {"__pycache__"}
        return _short(sorted(names)) if names else MISSING
    return file_digest(shutil.which(name) or "" if f"{kind} " == PROGRAM else key, most_bytes)


def file_digest(path: str, most_bytes: float = math.inf) -> str:
    """Return a digest of a file's content, or of a folder's. Python's comments do not count.

    A file over ``most_bytes`` is not read, and is known by its time and its size.
    """
    found = stamp(path)
    # Closing any handle on a run store would release its lock.
    if found is None or os.path.basename(path).startswith(STORE_NAME):
        return MISSING
    if stat.S_ISDIR(found[3]):
        listed = Path(path).rglob("*")
        files = sorted(str(x) for x in listed if not {"__pycache__", ".plomfx"} & {*x.parts})
        return _short(
            [(x[len(path) :], file_digest(x, most_bytes)) for x in files if os.path.isfile(x)]
        )
    if not stat.S_ISREG(found[3]) or not os.access(path, os.R_OK):
        return MISSING
    return _short(found[::2]) if found[2] > most_bytes else _content_digest(path, found)


@functools.lru_cache(100_000)
def _content_digest(path: str, _stamp: object) -> str:
    if path.endswith(".py") and (tree := _parsed(path)):
        for node in ast.walk(tree):
            if isinstance(body := getattr(node, "body", None), list):
                body[:] = [x for x in body if not _is_idle(x)]
        # Unlike its tree, the text of a program is the same in each version of Python.
        return _short(ast.unparse(tree))
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def was_appended_to(path: str, size: int, digest: str) -> bool:
    """Whether a file has only grown since it had this size and digest, as a log does."""
    if not os.path.isfile(path) or os.path.getsize(path) <= size:
        return False
    with open(path, "rb") as file:
        return size >= _SEARCHED_BYTES or hashlib.sha256(file.read(size)).hexdigest()[:16] == digest


def _is_idle(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Pass) or (
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    )


def _parsed(path: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(Path(path).read_bytes())
    except (SyntaxError, ValueError, OSError, RecursionError):
        return None


def _short(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def matches(pattern: str, paths: Iterable[str]) -> bool:
    return any(fnmatch.fnmatch(path, pattern.replace("**/", "*")) for path in paths)


def is_tool(path: str) -> bool:
    name = re.sub(r"[\d.]+$", "", os.path.basename(path))
    return name in _TOOLS and os.path.basename(os.path.dirname(path)) == "bin"


def is_solver(word: str) -> bool:
    """Whether a word of a command could name a program on the PATH that computes something."""
    return word not in _TOOLS and re.fullmatch(r"[^\W\d][\w.+-]{1,60}", word) is not None


def source_reads(path: str) -> Reads:
    """Return the names, the imports and the texts of a Python file."""
    try:
        tree = _parsed(path) if path.endswith(".py") else None
        return code_reads(compile(tree, path, "exec", dont_inherit=True)) if tree else Reads()
    except SyntaxError:
        return Reads()


def environment_variables(reads: Reads) -> set[str]:
    """Return the texts of some code that may name a variable of the environment."""
    if not reads.names & {"environ", "getenv"}:
        return set()
    return {text for text in reads.texts if text.isidentifier() and text.isupper()}


def files_in_texts(
    reads: Reads, folders: Iterable[str], own: Collection[str] = ()
) -> Iterator[str]:
    """Yield the files that texts in a model name, which a native library may read unseen.

    If the model asks whether files exist, those that do not are yielded too.
    """
    folders = list(dict.fromkeys(folders))
    optional = reads.names & {"exists", "is_file", "isfile"}
    texts = [text for text in reads.texts if 0 < len(text) < 1000 and "\0" not in text]
    for text in sorted(text for text in texts if not text.endswith(_LOGS)):
        paths = [os.path.normpath(os.path.join(x, os.path.expanduser(text))) for x in folders]
        found = [path for path in paths if os.path.isfile(path) and os.path.getsize(path)]
        # A script knows its own name, and that is no reason to count all that is in it.
        found = [path for path in found if not (os.path.isabs(text) and path in own)]
        if optional and not found and may_be_optional(text):
            found = paths
        yield from (path for path in found if not is_installed(path))


def may_be_optional(name: str) -> bool:
    """Whether this looks like the name of a file of data."""
    is_name = re.fullmatch(r"[\w/. +=-]*\w\.[A-Za-z]\w{0,4}", name) is not None
    return is_name and not name.endswith(_LOGS + _SIGNALS)


def words_of(text: str) -> set[str]:
    """Return what could be a path in a command, a script or a deck, but not where output goes."""
    text = _VARIABLE.sub(lambda x: os.environ.get(x[1], " "), _REDIRECTION.sub(" ", text))
    words = {*_WORD.findall(text), *(a or b for a, b in _QUOTED.findall(text))}
    return {word for word in words if not word.lstrip("+-.")[:1].isdigit() or "/" in word}


def folders_named(words: Iterable[str]) -> list[str]:
    """Return the folders that a script may change to, or put before a name."""
    paths = sorted(os.path.expanduser(word) for word in words if word.startswith(("/", "~")))
    return [x for x in paths if x.strip("/") and os.path.isdir(x) and not is_installed(x)][:10]


def files_named(words: Iterable[str], folders: Iterable[str]) -> Iterator[str]:
    """Yield the files that words name, in any of some folders."""
    folders = list(dict.fromkeys(folders))
    for word in (word for word in words if not word.endswith(_LOGS)):
        # What follows "$HERE" in "$HERE/load.txt" looks like an absolute path.
        for name in {os.path.expanduser(word), word.lstrip("/")}:
            for path in {os.path.join(folder, name) for folder in folders}:
                if os.path.isfile(path) and not is_installed(path := os.path.abspath(path)):
                    yield path


def files_reached(starts: Iterable[str], folder: str) -> tuple[set[str], set[str]]:
    """Return the files and the programs that some files name, and those that these name in turn.

    Args:
        folder: Where the program that reads them runs.
    """
    queue, programs = list(dict.fromkeys(starts)), set[str]()
    files = set(queue)
    for path in queue:
        words, commands = _mentions(path, stamp(path))
        folders = [folder, os.path.dirname(path), *folders_named(words)]
        found = {x for x in files_named(words, folders) if not is_tool(x)}
        for name in filter(is_solver, commands - programs):
            if program := shutil.which(name):
                programs.add(name)
                queue += (
                    [] if is_installed(program) or is_within(program, sys.prefix) else [program]
                )
        for each in sorted(found - files)[: max(0, _MOST_NAMED_FILES - len(files))]:
            files.add(each)
            queue.append(each)
    return files, programs


@functools.lru_cache(1000)
def _mentions(path: str, _stamp: object) -> tuple[set[str], set[str]]:
    """Return the paths that a file may name, and the programs that it may start."""
    if path.endswith(".py"):
        reads = source_reads(path)
        modules = {name.strip(".").replace(".", "/") for name in reads.imports}
        words = {x + end for x in modules for end in (".py", "/__init__.py")} | reads.texts
        starts = "subprocess" in reads.imports or "system" in reads.names
        commands = {x.split()[0] for x in reads.texts if x.strip()} if starts else set()
        return {x for x in words if "\0" not in x}, {x for x in commands if x.isidentifier()}
    if not os.path.isfile(path) or os.path.basename(path).startswith(STORE_NAME):
        return set(), set()
    try:
        with open(path, "rb") as file:
            content = file.read(_SEARCHED_BYTES)
    except OSError:
        return set(), set()
    if b"\0" in content:
        return set(), set()
    text = os.fsdecode(content)
    if content.startswith(b"#!") or path.endswith((".sh", ".bash")):
        words = words_of(re.sub(r"(?m)(^|\s)#.*", " ", text))
        return words, {word for word in words if "/" not in word}
    return {word for word in words_of(text) if "." in word or "/" in word}, set()
