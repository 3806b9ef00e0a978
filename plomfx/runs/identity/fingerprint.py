"""A simulator as named parts: its code, and all that the code can read in memory."""

import collections
import contextlib
import importlib
import importlib.util
import inspect
import itertools
import os
import re
import sys
import types
from collections.abc import Mapping
from typing import Any

from plomfx.runs.identity.bytecode import Reads, code_digest, code_reads
from plomfx.runs.identity.environment import variables_set
from plomfx.runs.identity.values import Container, ValueWalk
from plomfx.runs.simulator import declared_identity, is_built_in
from plomfx.runs.watching.dependencies import is_users_module
from plomfx.runs.watching.trace import PACKAGE, VARIABLE
from plomfx.runs.wrappers import Wrapper

ROOT = "simulate"
_SPECIAL_METHODS = re.compile(r"__(?!repr__|str__|annotate)\w+__")
#: Python reports each file that these write. Native code in other packages may write unseen.
_TRANSPARENT = {"numpy", "scipy", "pandas", "numba", "sklearn", "sympy", "matplotlib", "plomfx"}
_OPAQUE = {"ctypes", "_ctypes", "sqlite3", "_sqlite3", "subprocess", "multiprocessing", "dbm"}
_OPAQUE |= {"concurrent", "shelve", "plomfx.io", "plomfx.fem"}
#: These ask for the current folder, or write from native code.
_OPAQUE_NAMES = {"getcwd", "cwd", "resolve", "absolute", "abspath", "realpath"}
_OPAQUE_NAMES |= {"to_hdf", "HDFStore", "to_parquet", "to_feather", "mmwrite"}


class Fingerprint(ValueWalk):
    """The parts of a simulator, each under a path such as ``simulate.settings['load']``.

    Args:
        folders: Paths inside these are known by their last names, so that a project can be moved.
        digests: Without them, only what the simulator uses is found, and no array is read.
    """

    def __init__(self, simulate: Any, folders: tuple[str, ...] = (), digests: bool = True) -> None:
        super().__init__(folders, digests)
        #: The code that comes from each of the user's modules, by its file.
        self.imported_code: dict[str, list[types.CodeType]] = collections.defaultdict(list)
        self.is_study_file = False
        #: The paths of modules that a function imports, and that cannot be found before it runs.
        self.unresolved: set[str] = set()
        #: The user's modules, with the global variables that count.
        self.modules: dict[str, dict[str, Any]] = collections.defaultdict(dict)
        #: Files that the simulator declares, and the folder of its own file.
        self.files: list[str] = []
        self.folder: str | None = None
        self._scopes: dict[int, dict[str, Any]] = {}
        self._main: object = None
        self._simulate, self.folders = simulate, folders
        self._simulator(ROOT, simulate)
        while self._follow_names():
            pass
        if digests:
            self._add_orders()

    def add_variables(self) -> "Fingerprint":
        """Add the environment variables that the user's code has set, if the model may see them."""
        may_see = self.writes_unseen or self.reads.names & {"environ", "getenv", "system", "popen"}
        if may_see and self._digests and self._main is not None:
            for name, value in variables_set().items():
                self.values[VARIABLE + name] = value
                self.parts[VARIABLE + name] = self._scalar(value)
        return self

    def _add_orders(self) -> None:
        """The order of a dict counts if the code may go through it."""
        is_listed = self.reads.names & {"keys", "values", "items", "popitem"}
        for key, container in self._containers.items():
            is_passed = None in container.names or container.names & self.reads.whole
            if container.kind == "dict" and (
                is_passed or (is_listed and self._is_whole(container))
            ):
                path, value = self._seen[key]
                self.parts[path] = self._digest(list(value))

    def again(self) -> "Fingerprint":
        """Return the fingerprint of the simulator as it is now."""
        return Fingerprint(self._simulate, self.folders).add_variables()

    def beginning(self, path: str, count: int) -> str | None:
        """Return the digest that a list or a dict would have, with only its first items."""
        value = self.values.get(path)
        if not isinstance(value, list | dict) or len(value) < count:
            return None
        items = list(itertools.islice(value.items() if isinstance(value, dict) else value, count))
        return Fingerprint(items, tuple(self._folders)).parts[ROOT]

    @property
    def own_files(self) -> list[str]:
        """The files of its code."""
        return [scope.get("__file__", "") for scope in self._scopes.values()]

    @property
    def is_built_in(self) -> bool:
        """Whether it has none of the user's code or files."""
        return self._main is None and not self.is_study_file

    @property
    def writes_unseen(self) -> bool:
        """Whether the simulator could write a file, or ask for its folder, with no audit event."""
        tops = {name.partition(".")[0] for name in self.packages}
        tops |= {".".join(name.split(".")[:2]) for name in self.packages} & _OPAQUE
        foreign = tops - _TRANSPARENT - (sys.stdlib_module_names - _OPAQUE)
        through_plomfx = "plomfx" in self.packages and self.reads.names & {"io", "fem"}
        return bool(foreign or through_plomfx or self.reads.names & _OPAQUE_NAMES)

    def _simulator(self, path: str, simulate: Any) -> None:
        """plomfx's own simulators are known by their settings, and its wrappers not at all."""
        if not is_built_in(simulate) or not hasattr(simulate, "description"):
            self._declared(path, simulate)
            self._visit(path, simulate, ROOT)
        elif hasattr(simulate, "home"):
            self._declared(path, simulate)
            self.folder, self.is_study_file = os.path.abspath(simulate.home), True
            self.files += map(os.path.abspath, simulate.files)
        elif inner := _models_in(simulate):
            for name, model in inner.items():
                self._simulator(path if len(inner) == 1 else f"{path}.{name}", model)
        else:
            self._declared(path, simulate)

    def _declared(self, path: str, simulate: Any) -> None:
        description, sources = declared_identity(simulate)
        if description is not None:
            self.parts[f"{path}.description"] = description
        self.parts |= {str(name): self._digest(x) for name, x in sources.items()}

    def _module(self, module: types.ModuleType, name: str | None, parent: Any) -> str:
        if not is_users_module(module) or not str(vars(module).get("__file__") or ".py").endswith(
            ".py"
        ):
            self._package(module.__name__)
            return module.__name__
        members = {
            key: (self._global_path(vars(module), key), each)
            for key, each in vars(module).items()
            if not key.startswith("__")
        }
        self._containers[id(module)] = Container(members, {name}, parent, module.__name__)
        self._scopes[id(vars(module))] = vars(module)
        return module.__name__

    def _class(self, path: str, kind: type, name: str | None, parent: Container | None) -> str:
        if type(kind).__module__.startswith("numba") and hasattr(kind, "class_type"):
            return self._as_one(path, kind.class_type.methods)
        if not self._is_users(kind):
            self._package(kind.__module__)
            return kind.__qualname__
        members, names = {}, {name, "self", "cls"}
        for number, base in enumerate(kind.__bases__):
            self._visit(f"{path}.__bases__[{number}]", base, "self")
        if self._has_library_base(kind):
            names.add(None)
        for key, member in vars(kind).items():
            is_code = isinstance(member, types.FunctionType | staticmethod | classmethod)
            if (is_code and _SPECIAL_METHODS.fullmatch(key)) or isinstance(member, property):
                self._visit(f"{path}.{key}", member)
            elif not key.startswith(("__", "_abc_")) and not inspect.ismemberdescriptor(member):
                members[key] = f"{path}.{key}", member
        self._containers[id(kind)] = Container(members, names, parent, "class")
        return "class"

    def _function(self, path: str, function: types.FunctionType) -> str:
        code, scope = function.__code__, function.__globals__
        module = sys.modules.get(scope.get("__name__", ""))
        is_users = getattr(module, "__dict__", None) is not scope or is_users_module(module)
        if is_users and self._main is None and not code.co_filename.startswith("<frozen"):
            self._main = scope
            if isinstance(file := scope.get("__file__"), str):
                self.folder = os.path.dirname(os.path.abspath(file))
                self._folders.append(self.folder)
        reads = code_reads(code) if is_users else Reads(names=set(code.co_freevars))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):
                if name != "__class__" and _is_read(name, cell.cell_contents, reads):
                    self._visit(f"{path}.{name}", cell.cell_contents, name if is_users else None)
        if not is_users:
            self._package(scope["__name__"])
            return function.__qualname__
        self.reads.add(reads)
        self.parts[PACKAGE + "Python"] = "{}.{}".format(*sys.version_info)
        if scope.get("__name__") != "__main__" and code.co_filename == scope.get("__file__"):
            self.imported_code[code.co_filename].append(code)
        self._scopes[id(scope)] = scope
        parameters = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(parameters, reversed(function.__defaults__ or ()), strict=False))
        for name, value in (defaults | (function.__kwdefaults__ or {})).items():
            if name in reads.locals or _is_read(name, value, reads) or "locals" in reads.names:
                self._visit(f"{path}.{name}", value, name)
        for name in sorted(reads.globals & scope.keys() - {"__name__", "__doc__"}):
            if _is_read(name, scope[name], reads):
                self._global(scope, name)
        for name in sorted(reads.imports):
            self._import(name, scope)
        members = {x: (f"{path}.{x}", y) for x, y in vars(function).items() if x[:2] != "__"}
        self._containers[id(function)] = Container(members, set(), None, "function")
        if code.co_argcount and "." in code.co_qualname.rpartition(">.")[2]:
            # A method's first parameter is its object, whatever it is called.
            self.reads.whole |= {"self"} if code.co_varnames[0] in reads.whole else set()
        return "#" + code_digest(code) if self._digests else ""

    def _global_path(self, scope: dict[str, Any], name: str) -> str:
        return f"{'' if scope is self._main else scope.get('__name__', '')}:{name}"

    def _global(self, scope: dict[str, Any], name: str) -> None:
        if (path := self._global_path(scope, name)) not in self.parts or self.parts[path][
            :1
        ] == "=":
            self.parts[path] = ""
            self._visit(path, scope[name], name)
            self.modules[scope.get("__name__", "")][name] = scope[name]

    def _import(self, name: str, scope: dict[str, Any]) -> None:
        """Follow an import inside a function. A package is not loaded for that."""
        try:
            name = importlib.util.resolve_name(name, scope.get("__package__"))
            top = name.partition(".")[0]
            found = None if top in sys.modules else importlib.util.find_spec(top)
            module: Any = sys.modules.get(top) or (found and importlib.util.module_from_spec(found))
            if module is None:
                self.unresolved.add(f"{top}:")
            elif not is_users_module(module):
                self._package(name)
            elif id(module := importlib.import_module(name)) not in self._seen:
                self._seen[id(module)] = name, module
                self._module(module, name.rpartition(".")[2], None)
        except Exception:
            # It names a member and not a module, or else the run will report the error.
            return

    def _is_whole(self, container: Container) -> bool:
        """Whether any member may be read, by code that does not name it."""
        names = container.names
        if None in names or names & self.reads.whole or "__dict__" in self.reads.names:
            return container.kind != "function"
        if container.kind == "dict" and names & self.reads.owners:
            return True
        return container.parent is not None and self._is_whole(container.parent)

    def _follow_names(self) -> bool:
        """Visit the members that the code found so far can read. Return whether there were any."""
        before = len(self.parts), len(self.reads.names)
        for container in list(self._containers.values()):
            is_whole = self._is_whole(container)
            is_module = container.kind not in ("dict", "object", "class", "function")
            for name in sorted(container.waiting):
                path, value = container.waiting[name]
                if is_whole or _is_read(name, value, self.reads):
                    del container.waiting[name]
                    if not is_module:
                        # What a class holds is not handed on with its objects.
                        is_apart = container.kind == "class" and callable(value)
                        self._visit(path, value, name, None if is_apart else container)
                    elif path not in self.parts:
                        self._visit(path, value, name, container)
                        self.modules[container.kind][name] = value
        if self.reads.globals & {"eval", "exec", "globals"}:
            words = set(re.findall(r"[^\W\d]\w*", " ".join(self.reads.texts)))
            self.reads.names |= words
            self.reads.whole |= words
            for scope in list(self._scopes.values()):
                for name in sorted(x for x in scope if _is_made_of(x, words)):
                    self._global(scope, name)
        return before != (len(self.parts), len(self.reads.names))


def _models_in(simulate: Any) -> Mapping[str, Any]:
    if isinstance(simulate, Wrapper):
        return simulate.models
    return {name: x for name, x in vars(simulate).items() if callable(x)}


def _is_read(name: str, value: Any, reads: Reads) -> bool:
    return name in reads.names or (name in reads.appended and type(value) is not list)


def _is_made_of(name: str, words: set[str]) -> bool:
    """Whether code could put a name together from these words and numbers, as in f"load_{i}"."""
    pieces = [x + r"\w*" * x.endswith("_") for x in words if x in name and x.strip("_")]
    pattern = rf"[\d_]*(?:(?:{'|'.join(pieces)})[\d_]*){{1,3}}"
    is_hidden = name.startswith("_")
    return name in words or bool(pieces and not is_hidden and re.fullmatch(pattern, name))
