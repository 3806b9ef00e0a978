"""A whole study file, and messages about mistakes in it."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from plomfx.expressions import with_numbers, words_in
from plomfx.io.names import find_name
from plomfx.runs.run import ONLY_NUMBERS
from plomfx.runs.store import check_names
from plomfx.solver_names import SolverName, check_solver
from plomfx.studies.user.formulas import Formulas
from plomfx.studies.user.schema.arrays import ModelArray, PartArray, any_output, with_abscissae
from plomfx.studies.user.schema.by_case import case_by_case, mixed_cases
from plomfx.studies.user.schema.loading import MAX_CASES, Load, Support, case_names, check_spellings
from plomfx.studies.user.schema.maps import Maps, switched
from plomfx.studies.user.schema.materials import Material
from plomfx.studies.user.schema.model import Model
from plomfx.studies.user.schema.outputs import Output
from plomfx.studies.user.schema.places import NamedPlaces
from plomfx.studies.user.schema.tables import (
    TOP_LEVEL_KEYS,
    Count,
    Number,
    Texts,
    TomlTable,
    listed,
)
from plomfx.studies.user.schema.units import units_of_part, units_of_quantities, with_expressions
from plomfx.studies.user.schema.variables import Variable, variable_keys
from plomfx.units import Units

MAX_BYTES = 1_000_000
#: The abscissa of a part's values along a line.
DISTANCE = "distance along the line"
_TABLES_OF_NAMES = ("outputs", "materials", "random")
_UNFINISHED = {"is_finished": False}


def _triple(given: Any) -> Any:
    if not isinstance(given, list) or len(given) != 3:
        raise ValueError('write each pair in brackets of its own: [["load", "angle", 0.4]]')
    return given


class StudyFile(TomlTable):
    title: Annotated[str, Field(max_length=200)] = ""
    units: dict[str, Annotated[str, Field(max_length=30)]] = {}
    minimize: Texts = []
    maximize: Texts = []
    constraints: Texts = []
    statistics: Texts = []
    realizations: Count | None = None
    correlations: list[Annotated[tuple[str, str, Number], pydantic.BeforeValidator(_triple)]] = []
    rules: Texts = []
    keep_relations: bool = True
    budget: Count = 200
    batch_size: Count | None = None
    method: Literal["sequential", "plom"] = "sequential"
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    variables: dict[str, Annotated[Variable, pydantic.BeforeValidator(variable_keys)]] = {}
    random: dict[str, dict[str, Any]] = {}
    model: Model
    cheap_model: Model | None = None
    places: NamedPlaces = {}
    materials: dict[str, Material] = {}
    supports: Annotated[list[Support], pydantic.BeforeValidator(listed)] = []
    loads: Annotated[list[Load], pydantic.BeforeValidator(listed)] = []
    #: Those that are single numbers. The others are moved to ``arrays``.
    outputs: dict[str, Annotated[Output, pydantic.WrapValidator(any_output)]] = {}
    maps: Annotated[Maps | None, pydantic.BeforeValidator(switched)] = Maps()
    _arrays: dict[str, PartArray | ModelArray] = {}

    @classmethod
    def unfinished(cls, given: dict[str, Any]) -> Self:
        """Read a part that may still lack its materials, supports, loads or outputs."""
        return cls.model_validate(given, context=_UNFINISHED)

    @pydantic.model_validator(mode="after")
    def _with_arrays_apart(self) -> Self:
        arrays = {k: x for k, x in self.outputs.items() if isinstance(x, PartArray | ModelArray)}
        self._arrays = with_abscissae(arrays)
        self.outputs = {name: x for name, x in self.outputs.items() if name not in arrays}
        for name, x in self.model_arrays.items():
            if self.model.kind not in ("command", "python") or (x.source and self.model.python):
                raise ValueError(
                    f"outputs.{name}: file, column, every and array are only for a command, and "
                    "over and mesh for a command or a Python function"
                )
        for name, field in self.part_arrays.items():
            if field.rule == "furthest" and field.takes_any_case and len(self.cases) > 1:
                raise ValueError(
                    f"outputs.{name}: its worst load case may have either sign, so its mean would "
                    f'mix the two. Name a case, as in case = "{self.cases[0]}"'
                    + ', or give take = "max" or "min"'
                    * (not field.is_whole)
                )
        for name, text in self.expressions.items():
            for word in words_in(text):
                self.check_is_number(word, f"outputs.{name}: ")
        return self

    def check_is_number(self, name: str, key: str = "") -> None:
        """Refuse the name of an array where a statistic or an expression needs a number."""
        names = [*self.variables, *self.random, *self.model.parameters, *self.outputs]
        if find_name(name, [*names, *self.model.patterns, *self.arrays]) in self.arrays:
            raise ValueError(f"{key}{name!r} is an array; {ONLY_NUMBERS}")

    @property
    def arrays(self) -> dict[str, PartArray | ModelArray]:
        """The outputs that are arrays."""
        return self._arrays

    @property
    def part_arrays(self) -> dict[str, PartArray]:
        return {name: x for name, x in self._arrays.items() if isinstance(x, PartArray)}

    @property
    def model_arrays(self) -> dict[str, ModelArray]:
        return {name: x for name, x in self._arrays.items() if isinstance(x, ModelArray)}

    @pydantic.model_validator(mode="after")
    def _has_its_part(self, how: pydantic.ValidationInfo) -> Self:
        if how.context == _UNFINISHED:
            return self
        is_part = any(model and model.geometry for model in (self.model, self.cheap_model))
        is_moved = any(support.displacement for support in self.supports)
        headings = {
            "materials": "[materials.NAME]",
            "supports": "[[supports]]",
            "loads": "[[loads]]",
        }
        for key, heading in headings.items():
            if bool(getattr(self, key) or (key == "loads" and is_moved)) != is_part:
                raise ValueError(
                    f"a model with a geometry needs {key}, and this file has no {heading}"
                    if is_part
                    else f"{heading} is only for a model with a geometry"
                )
        if (len(self.outputs) + len(self.part_arrays) > len(self.expressions)) != is_part:
            raise ValueError(
                "a model with a geometry needs outputs with a quantity, under [outputs]"
                if is_part
                else "a model without a geometry has only outputs that are an expression, or an "
                "array of its own"
            )
        return self

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        kinds = {model.kind for model in (self.model, self.cheap_model) if model}
        if self.maps and "maps" in self.model_fields_set and not self.model.geometry:
            raise ValueError("only a model with a geometry has maps")
        if self.places and "geometry" not in kinds:
            raise ValueError("only a model with a geometry has places")
        if "table" in kinds and self.outputs:
            raise ValueError("a table of runs has no [outputs]; give each output a column")
        if "table" in kinds and self.statistics:
            raise ValueError("a table of runs takes no statistics but those of the problem")
        check_spellings("loads", self.loads)
        check_spellings("supports", self.supports)
        if len(self.cases) > MAX_CASES:
            raise ValueError(f"it has more than the limit of {MAX_CASES} load cases")
        if "table" in kinds and (self.random or self.cheap_model):
            raise ValueError("a table of runs has neither random inputs nor a cheap model")
        if self.cheap_model and self.cheap_model.ranks != self.model.ranks:
            raise ValueError("model and cheap_model must have the same ranks")
        inputs = [*self.variables, *self.random]
        for model in filter(None, (self.model, self.cheap_model)):
            own = self.outputs if model.geometry else [*model.patterns, *self.expressions]
            check_names([*inputs, *own, *self.arrays])
            for name in (name for name in model.parameters if name in (*inputs, *self.outputs)):
                raise ValueError(f"the name {name!r} is used twice")
            self.formulas(model)
            for name, x in () if model.geometry else self.outputs.items():
                if not x.quantity and (x.case or x.take):
                    raise ValueError(f"outputs.{name}: only a model with a geometry has load cases")
        return self

    @property
    def has_maps(self) -> bool:
        return bool(self.model.geometry and self.maps and not self.is_deterministic)

    @property
    def expressions(self) -> dict[str, str]:
        """The text of each output that is an expression."""
        return {name: x.expression for name, x in self.outputs.items() if x.expression is not None}

    def formulas(self, model: Model) -> Formulas:
        """Read the expressions. Where a model's outputs are not listed, any word may be one."""
        names, texts = [*self.variables, *self.random, *model.parameters], self.expressions
        if model.geometry:
            outputs = self.every_output
            names += outputs
            texts = {k: str(x.expression) for k, x in outputs.items() if not x.quantity}
        elif not model.patterns:
            names += [word for text in texts.values() for word in words_in(text)]
        return Formulas.read(texts, [*names, *model.patterns], self.labels)

    @property
    def every_output(self) -> dict[str, Output]:
        """The outputs, and those of single load cases that the expressions among them need."""
        return case_by_case(self.outputs, self._as_written.expressions, self.cases)

    @property
    def case_notices(self) -> list[str]:
        return mixed_cases(self.outputs, self._as_written.expressions) if self.cases[1:] else []

    @property
    def _as_written(self) -> Formulas:
        names = [*self.variables, *self.random, *self.outputs]
        names += [x for model in (self.model, self.cheap_model) if model for x in model.parameters]
        return Formulas.read(self.expressions, names, self.labels)

    def rests_on(self, name: str) -> list[str]:
        """Return those of ``every_output`` with a quantity that an output is, or is made of."""
        used = self.formulas(self.model).rests_on(name)
        outputs = self.every_output if self.model.geometry else self.outputs
        return [each for each in outputs if each in used]

    @pydantic.model_validator(mode="after")
    def _consistent_units(self) -> Self:
        _ = self.named_units
        return self

    @property
    def named_units(self) -> Units:
        """The units of the inputs and the outputs."""
        if not self.units:
            return Units()
        units = Units(self.units)
        if self.materials:
            cheap = self.cheap_model.parameters if self.cheap_model else {}
            inputs = dict.fromkeys([*self.variables, *self.random, *self.model.parameters, *cheap])
            tables = self.model_dump(include={"model", "materials", "supports", "loads"})
            outputs = self.every_output | self.part_arrays
            tables["outputs"] = {name: x.model_dump() for name, x in outputs.items()}
            units = units_of_part(self.units, inputs, tables)
            if any(x.along for x in self.part_arrays.values()):
                units[DISTANCE] = units_of_quantities(self.units).of("length")
        statements = [*self.minimize, *self.constraints, *self.statistics]
        return with_expressions(units, self.formulas(self.model).expressions, statements)

    def unit_of(self, name: str) -> str:
        """Return the unit of a quantity such as "stress", or of an input or an output, or ""."""
        return units_of_quantities(self.units).of(name) or self.named_units.of(name)

    @property
    def cases(self) -> list[str]:
        """The names of the load cases. A study without any has the one case ""."""
        return case_names([*self.loads, *self.supports])

    @property
    def space(self) -> dict[str, Any]:
        """The variables and the rules, as ``DesignProblem`` takes them."""
        every = self.variables.items()
        return {
            "bounds": {name: (x.low, x.high) for name, x in every if x.choices is None},
            "integers": [name for name, x in every if x.integer],
            "log": [name for name, x in every if x.log],
            "choices": {name: x.choices for name, x in every if x.choices is not None},
            "steps": {name: x.step for name, x in every if x.step},
            "rules": [with_numbers(x, self.model.parameters, self.variables) for x in self.rules],
        }

    @property
    def labels(self) -> dict[str, list[str]]:
        """The values of each variable that is a choice of texts."""
        return {name: x for name, x in self.space["choices"].items() if isinstance(x[0], str)}

    @property
    def is_deterministic(self) -> bool:
        """Whether it is a part with neither a random input nor a random material."""
        return self.model.kind == "geometry" and not (self.random or self.has_random_material)

    @property
    def has_random_material(self) -> bool:
        return any(any(x.dispersions) for x in self.materials.values())

    @property
    def ruled_parameters(self) -> list[str]:
        """The parameters that the rules name."""
        given, names = self.model.parameters, [*self.variables, *self.model.parameters]
        return [
            name
            for name in given
            if any(with_numbers(rule, {name: 0}, names) != rule for rule in self.rules)
        ]

    @property
    def paths(self) -> list[str]:
        """The files and folders that its models name."""
        return self.model.paths + (self.cheap_model.paths if self.cheap_model else [])

    def with_solver(self, solver: SolverName) -> Self:
        """Return the same study, with this solver for each of its finite-element models."""
        check_solver(solver)
        models = {
            key: model.model_copy(update={"solver": solver})
            for key, model in (("model", self.model), ("cheap_model", self.cheap_model))
            if model and model.kind == "geometry"
        }
        if not models:
            raise ValueError(
                f"a solver can be chosen only for the finite elements of a geometry, and [model] "
                f"has {self.model.kind!r} instead"
            )
        return self.model_copy(update=models)


TOP_LEVEL_KEYS.update(StudyFile.model_fields)


def read_study_file(path: Path, is_finished: bool = True) -> StudyFile:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError("it is larger than the limit of 1 MB")
    try:
        given = tomllib.loads(path.read_text("utf-8-sig"))
        return StudyFile.model_validate(given) if is_finished else StudyFile.unfinished(given)
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"it is not valid TOML: {error}") from None
    except pydantic.ValidationError as error:
        raise ValueError("; ".join(map(_message, error.errors()[:3]))) from None


def _message(error: Any) -> str:
    key = "".join(f"[{x + 1}]" if isinstance(x, int) else f".{x}" for x in error["loc"]).lstrip(".")
    text = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if error["type"] == "missing":
        return f"the key {key} is missing"
    is_entry = len(error["loc"]) == 2 and error["loc"][0] in _TABLES_OF_NAMES
    if (
        is_entry
        and error["loc"][1].lower() in TOP_LEVEL_KEYS
        and not isinstance(error["input"], dict)
    ):
        return f"{key}: {error['loc'][1]!r} must stand above the first [table] of the file"
    if error["type"] in ("too_long", "too_short"):
        bound, count = (
            ("most", "max_length") if "long" in error["type"] else ("least", "min_length")
        )
        count = error["ctx"][count]
        text = f"should have at {bound} {count} item{'s' * (count > 1)}, not {len(error['input'])}"
        if error["loc"][-1] == "box":
            text = "should be two opposite corners, as in [[0, 0, 0], [1, 1, 1]]"
    elif error["type"] != "value_error":
        text = f"{text}, not {error['input']!r:.60}"
    return f"{key}: {text}" if key else text
