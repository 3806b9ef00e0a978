"""The keys of [model] and [cheap_model]."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from plomfx.io.lengths import known_unit
from plomfx.io.names import find_name
from plomfx.solver_names import SolverName
from plomfx.studies.user.schema.places import LocalSize
from plomfx.studies.user.schema.tables import (
    Count,
    Number,
    Positive,
    Texts,
    TomlTable,
    Value,
    listed,
)


def _word(given: Any) -> Any:
    return given.strip().lower() if isinstance(given, str) else given


class Model(TomlTable):
    geometry: str | None = None
    python: str | None = None
    command: Annotated[list[str], Field(min_length=1)] | None = None
    table: str | None = None
    parameters: dict[str, Number] = {}
    timeout: Positive | None = None
    ranks: Count = 1
    solver: SolverName = "auto"
    order: Annotated[int, Field(ge=1, le=2)] | None = None
    length_unit: Annotated[str, pydantic.AfterValidator(known_unit)] | None = None
    bonding_tolerance: Positive | None = None
    round_facets: bool = True
    mesh_size: Value | None = None
    cells_per_circle: Annotated[Number, Field(ge=0)] | None = None
    local_sizes: Annotated[list[LocalSize], pydantic.BeforeValidator(listed)] = []
    mesh_check: bool = True
    plane: Annotated[Literal["stress", "strain"], pydantic.BeforeValidator(_word)] | None = None
    thickness: Value | None = None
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
        if self.thickness is not None and not self.plane:
            raise ValueError('a thickness needs plane = "stress" or plane = "strain"')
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


#: The keys that a fixed mesh has no use for.
MESHING_KEYS = ("length_unit", "bonding_tolerance", "mesh_size", "cells_per_circle", "local_sizes")
_KEYS_OF_KINDS = {
    "geometry": (
        *("parameters", "timeout", "ranks", "solver", "order", "mesh_check", "plane", "thickness"),
        "round_facets",
        *MESHING_KEYS,
    ),
    "python": ("parameters", "timeout", "files"),
    "command": ("parameters", "timeout", "files", "templates", "results", "patterns"),
    "table": (),
}
