"""Taking values apart: numbers, collections, arrays and objects, each with its digest."""

import abc
import argparse
import collections
import copyreg
import dataclasses
import enum
import functools
import hashlib
import inspect
import itertools
import numbers
import os
import sys
import types
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from plomfx.runs.identity import libraries
from plomfx.runs.identity.bytecode import Reads
from plomfx.runs.watching.dependencies import is_users_module, package_version
from plomfx.runs.watching.trace import PACKAGE

#: A dict with more keys than this is one part.
_MOST_KEYS = 200
_DEEPEST = 60
_PLAIN = (type(None), bool, int, float, complex)
_KNOWN_BY_REPR = ("datetime", "decimal", "fractions", "pandas._libs", "pandas.api.typing")


@dataclasses.dataclass(eq=False)
class Container:
    """A module, class, object or dict, of which only the members that the code names count."""

    #: The path of each member that does not count so far, and its value, by its name.
    waiting: dict[str, tuple[str, Any]]
    #: The names that the code knows it by. Without one, any member may be read.
    names: set[str | None]
    parent: "Container | None"
    kind: str


class ValueWalk(abc.ABC):
    """Visits a value and all that it holds. Where that is code, a subclass goes on."""

    def __init__(self, folders: tuple[str, ...], digests: bool) -> None:
        #: A number as it is written, and a digest of anything else.
        self.parts: dict[str, str] = {}
        #: The length of each list, set and dict.
        self.lengths: dict[str, int] = {}
        #: What each part is a digest of.
        self.values: dict[str, Any] = {}
        #: The objects that the code uses, and that show nothing of what they hold.
        self.closed: list[str] = []
        #: The objects of plomfx's own classes, each before those that it holds.
        self.own_objects: dict[str, Any] = {}
        #: The functions under ``functools.cache`` or ``lru_cache``.
        self.caches: dict[str, Any] = {}
        self.reads = Reads()
        self.packages: set[str] = set()
        self._folders, self._digests, self._depth = list(folders), digests, 0
        self._seen: dict[int, tuple[str, Any]] = {}
        self._containers: dict[int, Container] = {}

    @abc.abstractmethod
    def _simulator(self, path: str, simulate: Any) -> None: ...

    @abc.abstractmethod
    def _module(self, module: types.ModuleType, name: str | None, parent: Any) -> str: ...

    @abc.abstractmethod
    def _class(self, path: str, kind: type, name: str | None, parent: Container | None) -> str: ...

    @abc.abstractmethod
    def _function(self, path: str, function: types.FunctionType) -> str: ...

    @abc.abstractmethod
    def _is_whole(self, container: Container) -> bool: ...

    def _visit(
        self, path: str, value: Any, name: str | None = None, parent: Container | None = None
    ) -> None:
        """Add a value's parts. ``name`` is how the code refers to it, if it does."""
        self.values[path] = value
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            value = value.item()
        if type(value) in _PLAIN or type(value) in (str, bytes) or isinstance(value, PurePath):
            self.parts[path] = self._scalar(value)
        elif id(value) in self._seen and not isinstance(value, tuple | frozenset):
            if container := self._containers.get(id(value)):
                container.names.add(None if parent and self._is_whole(parent) else name)
            self.parts[path] = f"= {self._seen[id(value)][0]}"
        elif self._depth < _DEEPEST:
            self._seen[id(value)] = path, value
            self._depth += 1
            try:
                self.parts[path] = self._compound(path, value, name, parent)
            except Exception:
                # Looking into an object runs its code, which may refuse, as a closed file's does.
                self.parts[path] = type(value).__name__
            finally:
                self._depth -= 1

    def _scalar(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return hex(value) if isinstance(value, int) and abs(value) > 1e30 else repr(value)
        if not isinstance(value, bytes):
            self.reads.texts.add(value := str(value))
            for folder in sorted(self._folders, key=len, reverse=True):
                if folder != os.sep and (value + os.sep).startswith(folder + os.sep):
                    return self._digest(f"./{value[len(folder) :]}")
        return self._digest(value)

    def _digest(self, content: Any) -> str:
        if not self._digests:
            return ""
        data = content if isinstance(content, bytes | np.ndarray) else ascii(content).encode()
        return "#" + hashlib.sha256(data).hexdigest()[:16]  # type: ignore[arg-type]

    def _compound(self, path: str, value: Any, name: str | None, parent: Container | None) -> str:
        """Visit what a value holds, and return what is left to say of the value itself."""
        kind = type(value)
        if isinstance(value, types.ModuleType):
            return self._module(value, name, parent)
        if isinstance(value, type):
            return self._class(path, value, name, parent)
        if kind is types.FunctionType:
            return self._function(path, value)
        if kind is types.MethodType:
            self._visit(path + ".__func__", value.__func__)
            self._visit(path + ".__self__", value.__self__, "self")
        elif isinstance(value, functools.partial):
            self._simulator(path + ".func", value.func)
            for key, each in [*enumerate(value.args), *sorted(value.keywords.items())]:
                self._visit(f"{path}.{key}", each)
        elif isinstance(value, property | functools.cached_property):
            for part in ("fget", "fset", "func"):
                self._visit(f"{path}.{part}", getattr(value, part, None))
        elif kind is dict and len(value) <= _MOST_KEYS and all(type(x) is str for x in value):
            self.lengths[path] = len(value)
            members = {key: (f"{path}[{key!r}]", each) for key, each in value.items()}
            self._containers[id(value)] = Container(members, {name}, parent, "dict")
        elif isinstance(value, Mapping | list | tuple | set | frozenset | collections.deque):
            return self._collection(path, value)
        elif isinstance(value, np.ndarray | pd.DataFrame | pd.Series | pd.Index):
            return self._array(path, value)
        elif isinstance(value, enum.Enum):
            self._visit(path + ".value", value.value)
            self._visit(kind.__name__, kind)
            return value.name
        else:
            return self._object(path, value, name, parent)
        return kind.__name__

    def _collection(self, path: str, value: Any) -> str:
        if value is os.environ:
            self.reads.names.add("environ")
            return ""
        self.lengths[path] = len(value)
        if isinstance(value, collections.defaultdict):
            self._visit(path + ".default_factory", value.default_factory)
        if self._is_users(type(value)):
            self._visit(type(value).__name__, type(value))
            self._visit(path + ".__dict__", getattr(value, "__dict__", None))
        if not self._digests and isinstance(value, Mapping) and not isinstance(value, dict):
            return ""
        members = value.items() if isinstance(value, Mapping) else value
        items = list(itertools.islice(members, None if self._digests else _MOST_KEYS))
        if _is_plain(items):
            listed = [*map(repr, items)]
        else:
            listed = [self._as_one(path, each) for each in items]
        return self._digest(sorted(listed) if isinstance(value, set | frozenset) else listed)

    def _as_one(self, path: str, value: Any) -> str:
        """Return one digest of a value. Its functions and objects stay parts of their own."""
        if type(value) in _PLAIN or isinstance(value, str | bytes | PurePath):
            return self._scalar(value)
        if isinstance(value, np.generic):
            return repr(value.item())
        if type(value).__module__.startswith(_KNOWN_BY_REPR):
            return repr(value)
        if type(value) in (list, tuple, dict) and self._depth < _DEEPEST:
            if id(value) in self._seen and self._seen[id(value)][0] == "":
                return "itself"
            before, self._seen[id(value)] = self._seen.get(id(value)), ("", value)
            self._depth += 1
            items = list(value.items()) if isinstance(value, dict) else value
            items = items if self._digests else items[:_MOST_KEYS]
            found = self._digest(
                items if _is_plain(items) else [self._as_one(path, x) for x in items]
            )
            self._depth -= 1
            self._seen.pop(id(value)) if before is None else self._seen.update({id(value): before})
            return found
        if type(value) is np.ndarray:
            return self._array(path, value)
        count = self.lengths[path + "[]"] = self.lengths.get(path + "[]", 0) + 1
        self._visit(item := f"{path}[{count - 1}]", value)
        return self.parts.get(item, "")

    def _array(self, path: str, value: Any) -> str:
        if isinstance(value, pd.DataFrame):
            columns = [value.index, value.columns, *(x.to_numpy() for _, x in value.items())]
            return self._digest([self._array(path, each) for each in columns])
        if isinstance(value, pd.Series):
            return self._digest([self._array(path, x) for x in (value.index, value.to_numpy())])
        if isinstance(value, np.ma.MaskedArray):
            return self._digest([self._array(path, x) for x in (value.data, value.mask)])
        array = np.asarray(value)
        if not self._digests and array.size > _MOST_KEYS:
            return ""
        if array.dtype.hasobject or array.dtype.kind == "U":
            content = self._as_one(path, array.tolist())
        else:
            content = self._digest(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        return self._digest((array.shape, array.dtype.descr, content))

    def _object(self, path: str, value: Any, name: str | None, parent: Container | None) -> str:
        kind = type(value)
        attributes = getattr(value, "__dict__", None)
        attributes = dict(attributes) if isinstance(attributes, Mapping) else {}
        if kind in (types.SimpleNamespace, argparse.Namespace):
            members = {key: (f"{path}.{key}", each) for key, each in attributes.items()}
            self._containers[id(value)] = Container(members, {name}, parent, "object")
            return kind.__name__
        if self._is_users(kind):
            self._visit(kind.__name__, kind, kind.__name__)
            if self._has_library_base(kind):
                name = None
            for slot, member in inspect.getmembers_static(kind, inspect.ismemberdescriptor):
                if not slot.startswith("__") and hasattr(value, slot):
                    attributes[slot] = member.__get__(value)
            members = {
                key: (f"{path}.{key}", each)
                for key, each in attributes.items()
                if not isinstance(getattr(kind, key, None), functools.cached_property)
            }
            self._containers[id(value)] = Container(members, {name, "self"}, parent, "object")
            if container := self._containers.get(id(kind)):
                container.names.add(name)
            return self._digest(
                str(value) if isinstance(value, numbers.Number | str) else kind.__name__
            )
        module = getattr(value, "__module__", None) if callable(value) else None
        self._package(module if isinstance(module, str) else kind.__module__)
        if kind.__name__ == "fortran":
            self.packages.add("ctypes")
        if (content := libraries.essence(value)) is not None:
            return self._digest((kind.__name__, self._as_one(path, content)))
        if (function := libraries.wrapped_function(value)) is not None:
            self._visit(f"{path}.__wrapped__", function)
            if isinstance(value, functools._lru_cache_wrapper):
                self.caches[path] = value
            options = attributes.get("targetoptions", {})
            return self._digest((kind.__name__, bool(options.get("fastmath"))))
        return self._library_object(path, value, attributes, is_named=name is not None)

    def _library_object(
        self, path: str, value: Any, attributes: dict[str, Any], is_named: bool
    ) -> str:
        """An object of a library is known by what it would pickle."""
        kind = type(value)
        if kind.__module__.startswith("plomfx."):
            self.own_objects[path] = value
        elif not self._digests:
            held = [getattr(value, "__self__", None), *filter(callable, attributes.values())]
            return self._as_one(path, held)
        try:
            registered = copyreg.dispatch_table.get(kind)
            reduced: Any = registered(value) if registered else value.__reduce_ex__(4)
        except Exception:
            # A mesh or a solver in native code shows only its arrays and its public attributes.
            public = {key: x for key, x in attributes.items() if not key.startswith("_")}
            reduced = (None, (), public | libraries.native_content(value))
            if is_named and not reduced[2]:
                self.closed.append(path)
        if isinstance(reduced, str):
            return reduced
        _, arguments, state = (*reduced, None)[:3]
        if isinstance(state, dict):
            for key in sorted(state.keys() - _outside_model(kind), key=str):
                is_cache = isinstance(getattr(kind, str(key), None), functools.cached_property)
                if not is_cache and not (key.startswith("_") and "random_state" in key):
                    self._visit(f"{path}.{key}", state[key])
            state = None
        arguments = tuple(x for x in arguments if x is not kind)
        return self._digest((kind.__name__, self._as_one(path, (arguments, state))))

    def _texts(self, text: object) -> None:
        if isinstance(text, str):
            self.reads.texts.add(text)

    def _has_library_base(self, kind: type) -> bool:
        return any(not self._is_users(base) for base in kind.__mro__ if _has_behaviour(base))

    def _is_users(self, kind: type) -> bool:
        return is_users_module(sys.modules.get(kind.__module__))

    def _package(self, module: str) -> None:
        self.packages.add(module)
        if self._digests and (version := package_version(top := module.partition(".")[0])):
            self.parts[PACKAGE + top] = version
        if module in sys.modules and is_users_module(sys.modules[module]):
            self._texts(getattr(sys.modules[module], "__file__", None))


def _outside_model(kind: type) -> set[str]:
    """Return the attributes of one of plomfx's own classes that alter no output, such as a solver.

    A class lists them in ``outside_model``, and a dataclass may instead not compare them.
    """
    if not kind.__module__.startswith("plomfx."):
        return set()
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return {*getattr(kind, "outside_model", ()), *(x.name for x in fields if not x.compare)}


def _is_plain(items: Sequence[Any]) -> bool:
    """Whether these are all numbers. So many texts are data too, and no names of files."""
    return {*map(type, items)} <= ({*_PLAIN, str} if len(items) > 10 * _MOST_KEYS else {*_PLAIN})


def _has_behaviour(kind: type) -> bool:
    return kind.__module__ not in ("abc", "typing") and kind is not object
