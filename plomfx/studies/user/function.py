"""A user's Python function as a model. Its file is imported only where it is run."""

import ast
import contextlib
import importlib.util
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from plomfx.runs import CachingSimulator
from plomfx.runs.lies_on import as_arrays
from plomfx.runs.streams import GlobalGenerators
from plomfx.runs.watching.watch import enter_workspace, loading_model


@dataclass(frozen=True)
class PythonFunction(CachingSimulator):
    """``name(inputs, rng)`` of the file at ``path``, called in a likeness of that file's folder."""

    path: Path
    name: str
    calls_users_code: ClassVar[bool] = True

    def files(self) -> list[Path]:
        """Return the file, and the modules in its folder that it imports."""
        found = [self.path]
        for path in found:
            try:
                nodes = list(ast.walk(ast.parse(path.read_bytes(), path.name)))
            except SyntaxError as error:
                raise ValueError(f"{path.name}, line {error.lineno}: {error.msg}") from None
            names = [x.name for node in nodes if isinstance(node, ast.Import) for x in node.names]
            names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
            for top in filter(None, (name.partition(".")[0] for name in names)):
                own = [*self.path.parent.glob(f"{top}.py"), *(self.path.parent / top).rglob("*.py")]
                found += [each for each in sorted(own) if each not in found]
        return found

    @cached_property
    def _function(self) -> Callable[..., Any]:
        sys.path.insert(0, str(self.path.parent))
        # A cached compilation is known by its time in seconds, and can miss a quick edit.
        sys.dont_write_bytecode = True
        specification: Any = importlib.util.spec_from_file_location("plomfx_user_model", self.path)
        module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
        with GlobalGenerators(0):
            specification.loader.exec_module(module)
        if not hasattr(module, self.name):
            raise ValueError(f"{self.path.name} has no function {self.name!r}")
        return getattr(module, self.name)

    @cached_property
    def _lies_on(self) -> dict[str, np.ndarray]:
        return as_arrays(getattr(self._function, "lies_on", {}))

    def __call__(self, inputs: Mapping[str, float], rng: np.random.Generator) -> Any:
        with contextlib.chdir(self.path.parent):
            if "_function" not in vars(self):
                with loading_model():
                    _ = self._function, self._lies_on
            enter_workspace()
            outputs = self._function(inputs, rng)
        if self._lies_on and hasattr(outputs, "items"):
            return dict(outputs.items()) | self._lies_on
        return outputs
