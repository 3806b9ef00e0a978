"""From a study file's [model] to a simulator, with every check that needs no solve."""

import itertools
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from plomfx.io import read_field_mesh
from plomfx.io.names import find_name
from plomfx.runs import Command, Run, SimulationError, realization_rng, team_for
from plomfx.runs.folders import check_run_folders
from plomfx.studies.user import schema
from plomfx.studies.user.formulas import WithExpressions
from plomfx.studies.user.function import PythonFunction
from plomfx.studies.user.inputs import WithInputs, whole_inputs
from plomfx.studies.user.part.linearity import DISTORTION
from plomfx.studies.user.random_inputs import RandomInputs

#: The array in which each run of a part records where its outputs were found.
PLACES = "(places)"


@dataclass(frozen=True)
class StudyModel(WithInputs):
    """A study file's model. A store knows it by its tables, its files and what its runs read."""

    #: The study file's folder, and the files that the model is known to use before any run.
    home: Path = Path()
    files: Sequence[Path] = ()
    #: The key of [model] that names it, such as "geometry".
    kind: str = ""
    #: How its solves differ from those that a mesh's file asks for.
    notices: Sequence[str] = ()
    lies_on: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, design: Mapping[str, float], rng: np.random.Generator, run: Run) -> Any:
        if self.kind != "geometry":
            return super().__call__(design, rng, run)
        try:
            outputs, part = super().__call__(design, rng, run), self.model
            return outputs | {PLACES: part.places, DISTORTION: np.array([part.distortion])}
        except ValueError as error:
            # A part runs no code of the user's, so a traceback would tell them nothing.
            raise SimulationError(str(error)) from error

    def inputs_of(
        self, design: Mapping[str, Any], seed: int, realization: int, mirrored: bool = False
    ) -> tuple[dict[str, Any], np.random.Generator]:
        """Return the inputs and the generator that the model had in one run."""
        rng = realization_rng(seed, realization, mirrored)
        return {**self.parameters, **design, **self.random.draw(design, rng)}, rng


def build_model(
    content: schema.StudyFile,
    key: str,
    random: RandomInputs,
    middle: Mapping[str, Any],
    trials: Sequence[Mapping[str, Any]],
    source: Path,
    runs_folder: Path,
    measured: Collection[str],
    ruled: Collection[str],
) -> StudyModel:
    """Return the simulator of the table ``key``.

    Args:
        middle: The design in the middle of the bounds.
        trials: Designs to check a geometry at. One of them must work.
        source: The study file's folder.
        measured: The names that the objectives and the constraints are statistics of.
        ruled: The inputs that rules name. The model need not use those.
    """
    given: schema.Model = getattr(content, key)

    def typical_at(design: Mapping[str, Any]) -> dict[str, Any]:
        return random.typical(given.parameters, design)

    typical = typical_at(middle)
    files = [source / name for name in (*given.files, *given.templates)]
    model: Any
    notices: Sequence[str] = ()
    arrays = content.model_arrays if key == "model" else {}
    read = {name: x.source for name, x in arrays.items() if x.source}
    lies_on = {
        name: x.over or read_field_mesh(source / str(x.mesh), x.order)
        for name, x in arrays.items()
        if x.over or x.mesh
    }
    if given.python:
        name, _, function = given.python.partition(":")
        if not name.endswith(".py"):
            raise ValueError(f'python should be like "model.py:simulate", not {given.python!r}')
        model = PythonFunction(source / name, function or "simulate")
        check_run_folders(runs_folder)
        files, used, known = files + model.files(), set(typical), []
    elif given.command:
        options: dict[str, Any] = {"results": given.results} if given.results else {}
        model = Command(
            given.command,
            source,
            runs_folder,
            given.templates,
            given.files,
            patterns=given.patterns,
            integers=whole_inputs(content, given, random),
            arrays=read,
            **options,
        )
        used = model.check(typical)
        known = list(used)
        ranges = {name: x.ppf([0.25, 0.75]).tolist() for name, x in random.items()}
        ranges |= content.space["bounds"]
        model.check_resolution(
            *(typical | {k: x[end] for k, x in ranges.items()} for end in (0, 1))
        )
        for name, labels in content.space["choices"].items():
            for one, other in itertools.pairwise(labels):
                model.check_resolution(typical | {name: one}, typical | {name: other})
    else:
        # Only this kind of model needs DOLFINx to be installed.
        from plomfx.studies.user.part.arrays import abscissae
        from plomfx.studies.user.part.identity import part_sources
        from plomfx.studies.user.part.model import FiniteElementModel

        model = FiniteElementModel(source / str(given.geometry), content, typical, key)
        if given.ranks > 1:
            model.comm = team_for(given.ranks)
        model.check_fixed_mesh(random, "all runs of a design")
        shaping = {*model.shape.key(model.setting(typical)), *random.used}
        is_shaped = any(name in shaping for name in middle)
        _check_somewhere(lambda x: model.check(typical_at(x)), trials if is_shaped else [middle])
        model.shape.check_numbers(model.setting(typical_at(x)) for x in trials if is_shaped)
        files, used, known = model.shape.files, model.evaluator.used, list(model.shape.constants)
        notices, lies_on = model.notices, abscissae(model.setting(typical), [*middle, *random])
    if content.expressions and not given.geometry:
        model = WithExpressions(model, content.expressions, content.labels)
    used = {*used, *filter(None, (find_name(x, typical) for x in content.formulas(given).names))}
    for name in (name for name in typical if name not in {*used, *ruled, *random.used}):
        close = get_close_matches(name, known, 1)
        hint = f"did you mean {close[0]!r}?" if close else "remove it, or use it there"
        raise ValueError(f"nothing uses {name!r}, in the model or in an expression; {hint}")
    alter_nothing = {"timeout", "ranks", "solver", "mesh_check"}
    tables: dict[str, Any] = {key: given.model_dump(exclude=alter_nothing, exclude_defaults=True)}
    if given.geometry:
        # What counts is how the cells are solved, whether ``order`` or its default chose that.
        tables[key].pop("order", None)
    tables |= content.model_dump(
        include={"random", "places", "materials", "supports", "loads", "outputs"},
        exclude_defaults=True,
    )
    if key == "model" and (read or content.part_arrays):
        # What an array lies on alters no run.
        tables["outputs that are arrays"] = {name: vars(x) for name, x in read.items()} | {
            name: x.model_dump(exclude_defaults=True) for name, x in content.part_arrays.items()
        }
    if random.correlations:
        tables["correlations"] = random.correlations
    sources = {f"[{name}]": json.dumps(table) for name, table in tables.items()}
    sources["the list of tables"] = ", ".join(name for name in tables if name != key)
    if given.geometry:
        sources |= part_sources(model, _extremes(content, random, typical))
    for path in files:
        path.stat()
    return StudyModel(
        model,
        given.parameters,
        random,
        sources,
        given.ranks,
        measured,
        source,
        files,
        given.kind,
        notices,
        lies_on,
    )


def _extremes(
    content: schema.StudyFile, random: RandomInputs, typical: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """Give the inputs with any one or two of them at the ends of their ranges."""
    ranges = {name: law.ppf([1e-4, 1 - 1e-4]).tolist() for name, law in random.items()}
    ranges |= content.space["bounds"] | content.space["choices"]
    ends = [{name: value} for name, values in ranges.items() for value in values]
    for one, other in itertools.combinations_with_replacement(ends, 2):
        yield {**typical, **one, **other}


def _check_somewhere(check: Callable[[Any], None], trials: Sequence[Mapping[str, Any]]) -> None:
    """A shape may be impossible for some designs, so only a mistake at all of them is one."""
    errors = []
    for design in trials:
        try:
            return check(design)
        except ValueError as error:
            errors.append(error)
    raise errors[0]
