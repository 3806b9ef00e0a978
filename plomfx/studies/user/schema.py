"""The keys of a study file, and messages about mistakes in it."""

import math
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from plomfx.expressions import with_numbers
from plomfx.io.names import find_name, unknown_name
from plomfx.runs.store import check_names
from plomfx.solver_names import SolverName, check_solver

MAX_BYTES = 1_000_000

Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Positive = Annotated[Number, Field(gt=0)]
Count = Annotated[int, Field(ge=1, strict=True)]
Axis = Literal[1, 2, 3]


def _value(given: Any) -> float | str:
    if (
        isinstance(given, bool)
        or not isinstance(given, int | float | str)
        or given in (math.inf, -math.inf)
        or given != given
    ):
        raise ValueError("should be a number, or the name of a variable or a random input")
    return given if isinstance(given, str) else float(given)


def _listed(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


#: A number, or an expression of the variables, the parameters and the random inputs.
Value = Annotated[Any, pydantic.AfterValidator(_value)]
Vector = Annotated[list[Value], Field(min_length=3, max_length=3)]
Texts = Annotated[list[str], pydantic.BeforeValidator(_listed)]


class TomlTable(pydantic.BaseModel):
    """A table of the file. Its keys may have any letter case."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError(f"should be a table with the keys {', '.join(cls.model_fields)}")
        found = {}
        for key, value in given.items():
            if (name := find_name(key.replace("-", "_"), cls.model_fields)) is None:
                if key in StudyFile.model_fields:
                    raise ValueError(f"{key!r} must stand above the first [table] of the file")
                raise ValueError(unknown_name("key", key, cls.model_fields))
            if name in found:
                raise ValueError(f"the key {name!r} is given twice")
            found[name] = value
        return found

    def exactly_one(self, *keys: str) -> Self:
        if sum(getattr(self, key) is not None for key in keys) != 1:
            raise ValueError(f"give exactly one of {', '.join(keys)}")
        return self


class Variable(TomlTable):
    low: Number | None = None
    high: Number | None = None
    integer: bool = False
    log: bool = False
    step: Positive | None = None
    choices: list[Any] | None = None

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        if self.choices is not None:
            for key in sorted(self.model_fields_set - {"choices", "log"}):
                raise ValueError(f"the key {key!r} does not go with 'choices'")
        for key in ("low", "high") if self.choices is None else ():
            if getattr(self, key) is None:
                raise ValueError(f"the key {key} is missing; give low and high, or choices")
        return self


def _pair(given: Any) -> Any:
    if isinstance(given, dict):
        return given
    if isinstance(given, str | bool):
        return {"choices": [given]}
    if isinstance(given, int | float):
        return {"low": given, "high": given, "integer": isinstance(given, int)}
    if not isinstance(given, list) or len(given) != 2 or any(isinstance(x, str) for x in given):
        raise ValueError(
            "should be [low, high], one fixed value, { low = 1, high = 9, integer = true } or "
            "{ choices = [...] }"
        )
    return {"low": given[0], "high": given[1]}


class Material(TomlTable):
    young: Value | None = None
    poisson: Value | None = None
    stiffness: list[list[Number]] | None = None
    density: Value | None = None
    dispersion: Value = 0.0
    correlation_length: Annotated[list[Value], pydantic.BeforeValidator(_listed)] = []
    correlation: str = "sinc2"
    symmetry: str | None = None
    class_dispersion: Value = 0.0

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        self.exactly_one("young", "stiffness").exactly_one("poisson", "stiffness")
        if self.stiffness is not None and [len(row) for row in self.stiffness] != [6] * 6:
            raise ValueError("stiffness must have 6 rows of 6 numbers")
        if bool(self.dispersion or self.class_dispersion) > (
            len(self.correlation_length) in (1, 3)
        ):
            raise ValueError("a random material needs a correlation_length: one number or three")
        return self


class Support(TomlTable):
    on: str
    hold: Annotated[list[Axis], Field(min_length=1)] = [1, 2, 3]


class Load(TomlTable):
    on: str | None = None
    force: Vector | None = None
    traction: Vector | None = None
    pressure: Value | None = None
    body_force: Vector | None = None
    acceleration: Vector | None = None

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        self.exactly_one("force", "traction", "pressure", "body_force", "acceleration")
        if self.on is None and not (self.body_force or self.acceleration):
            raise ValueError("the key 'on' must name the surface that is loaded")
        return self


class Output(TomlTable):
    quantity: Literal["displacement", "compliance", "mass", "stress", "von_mises"]
    on: str | None = None
    component: Annotated[str, pydantic.BeforeValidator(lambda given: str(given))] | None = None
    smooth: Annotated[Number, Field(ge=1)] | None = None

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        components: dict[str, list[str | None]] = {
            "stress": ["11", "22", "33", "23", "13", "12"],
            "displacement": [None, "1", "2", "3"],
        }
        if self.component not in (allowed := components.get(self.quantity, [None])):
            choices = ", ".join(filter(None, allowed))
            raise ValueError(
                f"component must be one of {choices}"
                if choices
                else f"{self.quantity} has no component"
            )
        if self.smooth and self.quantity not in ("stress", "von_mises"):
            raise ValueError("only a stress can be smooth")
        return self


class Model(TomlTable):
    geometry: str | None = None
    python: str | None = None
    command: Annotated[list[str], Field(min_length=1)] | None = None
    table: str | None = None
    parameters: dict[str, Number] = {}
    timeout: Positive | None = None
    ranks: Count = 1
    solver: SolverName = "auto"
    files: Texts = []
    templates: Texts = []
    results: str | None = None
    patterns: dict[str, str] = {}
    _whole_parameters: list[str] = []

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _note_whole_parameters(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        model = validate(given)
        if model.parameters and isinstance(given, dict):
            written = given[find_name("parameters", given)]
            model._whole_parameters = [name for name, x in written.items() if isinstance(x, int)]
        return model

    @property
    def whole_parameters(self) -> list[str]:
        """Those that the file writes as whole numbers."""
        return self._whole_parameters

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        self.exactly_one(*_KEYS_OF_KINDS)
        for key in sorted(self.model_fields_set - {self.kind, *_KEYS_OF_KINDS[self.kind]}):
            raise ValueError(f"the key {key!r} does not go with {self.kind!r}")
        if self.ranks > 1 and self.timeout:
            raise ValueError("a solve on several ranks cannot have a timeout")
        for name, pattern in self.patterns.items():
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(
                    f"the pattern of {name!r} is no regular expression: {error}"
                ) from None
        return self

    @property
    def paths(self) -> list[str]:
        """The files and folders that it names, relative to the study file."""
        script = (self.python or "").partition(":")[0]
        return list(filter(None, [self.geometry, self.table, script, *self.files, *self.templates]))

    @property
    def kind(self) -> str:
        return next(kind for kind in _KEYS_OF_KINDS if getattr(self, kind) is not None)


_KEYS_OF_KINDS = {
    "geometry": ("parameters", "timeout", "ranks", "solver"),
    "python": ("parameters", "timeout", "files"),
    "command": ("parameters", "timeout", "files", "templates", "results", "patterns"),
    "table": (),
}


class StudyFile(TomlTable):
    minimize: Texts = []
    maximize: Texts = []
    constraints: Texts = []
    rules: Texts = []
    keep_relations: bool = True
    budget: Count = 200
    batch_size: Count | None = None
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    variables: dict[str, Annotated[Variable, pydantic.BeforeValidator(_pair)]] = {}
    random: dict[str, dict[str, Any]] = {}
    model: Model
    cheap_model: Model | None = None
    materials: dict[str, Material] = {}
    supports: Annotated[list[Support], pydantic.BeforeValidator(_listed)] = []
    loads: Annotated[list[Load], pydantic.BeforeValidator(_listed)] = []
    outputs: dict[str, Output] = {}

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        kinds = {model.kind for model in (self.model, self.cheap_model) if model}
        for key in ("materials", "supports", "loads", "outputs"):
            if bool(getattr(self, key)) != ("geometry" in kinds):
                raise ValueError(f"a model with a geometry needs {key}, and no other has them")
        if "table" in kinds and (self.random or self.cheap_model):
            raise ValueError("a table of runs has neither random inputs nor a cheap model")
        if self.cheap_model and self.cheap_model.ranks != self.model.ranks:
            raise ValueError("model and cheap_model must have the same ranks")
        inputs = [*self.variables, *self.random]
        for model in filter(None, (self.model, self.cheap_model)):
            check_names([*inputs, *(self.outputs if model.geometry else model.patterns)])
            for name in (name for name in model.parameters if name in (*inputs, *self.outputs)):
                raise ValueError(f"the name {name!r} is used twice")
        return self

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


def read_study_file(path: Path) -> StudyFile:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError("it is larger than the limit of 1 MB")
    try:
        return StudyFile.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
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
    if error["type"] != "value_error":
        text = f"{text}, not {error['input']!r:.60}"
    return f"{key}: {text}" if key else text
