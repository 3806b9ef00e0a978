"""What a report says of the study itself: its model, its inputs and its files."""

import hashlib
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from plomfx.design.space import DesignSpace, as_written
from plomfx.io.names import listed
from plomfx.report import Section
from plomfx.report.answer import range_of
from plomfx.studies.user import schema
from plomfx.studies.user.models import StudyModel
from plomfx.studies.user.part.maps.plan import Maps

_MOST_FILES = 20


@dataclass(frozen=True)
class Subject:
    path: Path
    content: schema.StudyFile
    #: The SHA-256 of the study file, as it was when it was read.
    digest: str
    #: A table of runs has none.
    model: StudyModel | None
    maps: Maps | None = None

    @property
    def is_part(self) -> bool:
        return self.content.model.kind == "geometry"

    @property
    def other_randomness(self) -> str:
        """What may scatter besides the named inputs, or "" if nothing does."""
        if not self.is_part:
            return "other randomness"
        return "random material" * self.content.has_random_material

    def inputs_sections(self, with_variables: bool) -> list[Section]:
        """List the variables, the random inputs and the parameters. A part states itself apart."""
        content, units, rows = self.content, self.content.named_units, {}
        space = DesignSpace.of(**content.space)
        for each in space.variables if with_variables else ():
            value = as_written(each.label(each.low))
            rows[each.name] = ("variable", range_of(each)) if each.count > 1 else ("fixed", value)
        phrases = self.model.random.describe() if self.model else {}
        rows |= {name: ("random", phrase) for name, phrase in phrases.items()}
        rows |= {name: ("fixed", as_written(x)) for name, x in content.model.parameters.items()}
        table = pd.DataFrame(list(rows.values()), [*map(units.heading, rows)], ["kind", "values"])
        remarks = [self._dependence()] if len(phrases) > 1 else []
        if space.rules and with_variables:
            remarks.append(f"Designs obey the rules: {'; '.join(x.text for x in space.rules)}.")
        if content.cheap_model:
            remarks.append(f"The cheap model is {_described(content.cheap_model)}.")
        items = [table] * bool(rows) + remarks
        if not self.is_part:
            return [Section("The model", [f"It is {_described(content.model)}.", *items])]
        return [Section("The inputs", items)] if items else []

    def facts(self) -> dict[str, object]:
        """Return each file that the study names or its model reads, with its digest."""
        home = self.path.parent
        named = [*(home / x for x in self.content.paths), *(self.model.files if self.model else ())]
        found = (x for path in named for x in [path, *sorted(path.rglob("*"))] if x.is_file())
        files = list(dict.fromkeys(os.path.relpath(x, home) for x in found))
        digests = {self.path.name: self.digest}
        digests |= {name: _digest(home / name) for name in files[:_MOST_FILES]}
        facts: dict[str, object] = {f"file {name}": f"SHA-256 {x}" for name, x in digests.items()}
        return facts | ({"more files": listed(files[_MOST_FILES:])} if files[_MOST_FILES:] else {})

    def _dependence(self) -> str:
        assert self.model is not None
        pairs = [f"{a} and {b}, {x:g}" for a, b, x in self.model.random.correlations]
        if not pairs:
            return "The random inputs are independent."
        others = " Other pairs are independent." * (len(self.model.random) > 2)
        return f"Pearson's correlations: {'; '.join(pairs)}.{others}"


def _described(model: schema.Model) -> str:
    if model.table:
        return f"the table of runs {model.table}"
    if model.command:
        text = f"the command {shlex.join(model.command)}"
        text += f", with the inputs written into {listed(model.templates)}" * bool(model.templates)
        return f"{text}. Its outputs are read from {model.results or 'what it prints'}"
    if model.python:
        name, _, function = model.python.partition(":")
        return f"the Python function {function or 'simulate'} in {name}"
    settings = model.model_dump(exclude={"geometry", "timeout", "ranks"}, exclude_defaults=True)
    settings = settings.pop("parameters", {}) | settings
    values = (f"{key} = {as_written(x)}" for key, x in settings.items())
    return ", ".join([str(model.geometry), *values])


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
