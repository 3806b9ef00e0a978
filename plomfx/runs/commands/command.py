"""An external program as a simulator: templates in, a folder for each run, results out."""

import itertools
import re
import shutil
import signal
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from plomfx.runs.commands.arrays import ArraySource, read_arrays
from plomfx.runs.commands.program import Finished, check_log, check_room, run_program
from plomfx.runs.commands.readings import read_outputs
from plomfx.runs.commands.templates import Template, encoding_of
from plomfx.runs.folders import LOG_NAME, check_run_folders, new_run_folder
from plomfx.runs.run import Inputs, Run
from plomfx.runs.simulator import SimulationError

#: Code follows such an option, as in sh -c and perl -e.
_CODE_OPTION = re.compile(r"-[a-zA-Z]*[ceES]|--(command|eval|wrap|split-string)")
#: These put their arguments together as a line for a shell.
_JOINING_PROGRAMS = {"ssh", "rsh", "su", "watch", "parallel", "pdsh", "bsub"}


@dataclass(frozen=True)
class Command:
    """Runs a program, never through a shell, in the folder ``folder``/NUMBER.

    Args:
        arguments: The program and its arguments.
        source: The folder that holds the ``templates`` and the other ``files``, which are copied.
        results: What the program writes: JSON, or lines of a name and a number. By default, what
            it prints on standard output.
        patterns: Or else, for each output, a regular expression whose last match's group is it.
        integers: The inputs to write as whole numbers, even if they are given as floats.
        arrays: Where each output that is an array is found.
        lies_on: What arrays lie on, as any simulator may declare it.

    Arguments and templates may hold ``{{ name }}`` for each input. Unless an input has that name,
    ``{{ seed }}`` is a whole number that is drawn for each realization. Text that a script could
    take for code is refused, unless it is an argument of its own.
    """

    arguments: Sequence[str]
    source: Path
    folder: Path
    templates: Sequence[str] = ()
    files: Sequence[str] = ()
    results: str = LOG_NAME
    patterns: Mapping[str, str] = field(default_factory=dict)
    integers: Collection[str] = field(default=(), repr=False)
    arrays: Mapping[str, ArraySource] = field(default_factory=dict, repr=False)
    lies_on: Mapping[str, Any] = field(default_factory=dict, repr=False)
    takes_run: ClassVar[bool] = True

    def check(self, inputs: Inputs) -> set[str]:
        """Name any mistake that needs no run to find, and return the inputs that are used."""
        for name in (*self.templates, *self.files, *self._result_files):
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise ValueError(f"{name} must be a path inside the folder, without '..'")
        check_run_folders(self.folder)
        program, copied = self.arguments[0], [*self.templates, *self.files]
        if Path(program) not in map(Path, copied) and not shutil.which(program):
            raise ValueError(f"the program {program!r} is neither on the PATH nor among the files")
        every = {name: x.every for name, x in self.arrays.items() if x.every is not None}
        for name, pattern in {**self.patterns, **every}.items():
            if re.compile(pattern).groups != 1:
                raise ValueError(f"the pattern of {name!r} needs one group in brackets: {pattern}")
        for name in self.files:
            if self.folder.resolve().is_relative_to((self.source / name).resolve()):
                raise ValueError(f"{name} cannot be copied, since the runs' folders are inside it")
        values, used = {"seed": 1, **self._typed(inputs)}, set()
        for template in [*self._arguments(), *self._templates()]:
            template.check(values)
            used |= template.inputs(values)
        return used

    def check_resolution(self, low: Inputs, high: Inputs) -> None:
        """Name a format that would hide from the solver the difference between these inputs."""
        for template in [*self._arguments(), *self._templates()]:
            template.check_resolution(*({"seed": 1, **self._typed(x)} for x in (low, high)))

    def __call__(self, inputs: Inputs, rng: np.random.Generator, run: Run) -> dict[str, Any]:
        arguments, templates, values = self._arguments(), self._templates(), self._typed(inputs)
        if "seed" not in values and any(
            "seed" in each.text and "seed" in each.inputs([*values, "seed"])
            for each in (*arguments, *templates)
        ):
            values["seed"] = int(rng.integers(2**31))
        folder = new_run_folder(self.folder, run.number)
        print(f"Its files and its {LOG_NAME} are in {folder}", flush=True)
        self._copy_files(folder)
        for template in templates:
            path = folder / template.label
            path.chmod(path.stat().st_mode | 0o200)
            template.write(path, values)
        words = [each.fill(values) for each in arguments]
        finished = run_program(words, folder, keep_output=LOG_NAME in self._result_files)
        check_room(folder)
        # A script may end with status 0 after its solver has failed.
        if finished.says_disk_is_full:
            check_log(folder)
        try:
            return self._outputs(finished, folder)
        except ValueError as error:
            check_log(folder)
            tail = finished.tail.decode(errors="replace").replace("\0", "")
            raise SimulationError(f"{error}\n{tail}".rstrip()) from None

    def _arguments(self) -> list[Template]:
        """An argument is data, unless it is the program, or the one before says that it is code."""
        words = list(self.arguments)
        joins = any(Path(word).name in _JOINING_PROGRAMS for word in words)
        return [Template(words[0])] + [
            Template(word, is_data=not (joins or _CODE_OPTION.fullmatch(before)))
            for before, word in itertools.pairwise(words)
        ]

    def _templates(self) -> list[Template]:
        return [Template.read(self.source, name) for name in self.templates]

    def _typed(self, inputs: Inputs) -> dict[str, float | str]:
        return {
            name: round(x) if name in self.integers and not isinstance(x, str) else x
            for name, x in inputs.items()
        }

    def _copy_files(self, folder: Path) -> None:
        for name in (*self.files, *self.templates):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if (self.source / name).is_dir():
                _copy_folder(self.source / name, folder / name)
            else:
                shutil.copy(self.source / name, folder / name)
        # An old result among the copied files must not pass for this run's.
        for name in self._result_files - {*self.templates, LOG_NAME}:
            (folder / name).unlink(missing_ok=True)

    @property
    def _result_files(self) -> set[str]:
        return {self.results, *(x.file for x in self.arrays.values() if x.file)}

    def _outputs(self, finished: Finished, folder: Path) -> dict[str, Any]:
        if finished.status < 0:
            raise ValueError(f"{self.arguments[0]} was ended: {signal.strsignal(-finished.status)}")
        if finished.status:
            raise ValueError(f"{self.arguments[0]} ended with status {finished.status}")
        for name in sorted(self._result_files - {LOG_NAME}):
            if not (folder / name).is_file():
                raise ValueError(f"it wrote no {name}")
        arrays = self._arrays(finished, folder) if self.arrays else {}
        whole = {x.file or self.results for x in self.arrays.values() if x.every is None}
        if self.results in whole and not self.patterns:
            return arrays
        return self._numbers(finished, folder) | arrays

    def _arrays(self, finished: Finished, folder: Path) -> dict[str, np.ndarray]:
        with tempfile.TemporaryDirectory() as scratch:
            # The log has what it printed on standard error too.
            (printed := Path(scratch, "what it printed")).write_bytes(finished.output)
            paths = {x: printed if x == LOG_NAME else folder / x for x in self._result_files}
            return read_arrays(self.arrays, lambda file: paths[file or self.results])

    def _numbers(self, finished: Finished, folder: Path) -> dict[str, Any]:
        place, content = "what it printed", finished.output
        if self.results != LOG_NAME:
            place, content = self.results, (folder / self.results).read_bytes()
        try:
            text = content.decode(encoding_of(content), "replace")
            outputs = read_outputs(text, self.patterns, self.results.lower().endswith(".json"))
        except ValueError as error:
            raise ValueError(f"in {place}, {error}") from None
        if not (outputs or self.arrays) and finished.errors and self.results == LOG_NAME:
            raise ValueError("it printed no outputs; standard error is read only on its own")
        return outputs


def _copy_folder(source: Path, target: Path) -> None:
    """Unlike ``shutil.copytree``, this keeps the error's number, which tells a full disk."""
    target.mkdir(exist_ok=True)
    for path in source.iterdir():
        (_copy_folder if path.is_dir() else shutil.copy2)(path, target / path.name)
