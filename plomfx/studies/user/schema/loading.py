"""The keys of [[supports]] and [[loads]]."""

from typing import Annotated, Self

import pydantic
from pydantic import Field

from plomfx.studies.user.schema.places import Place
from plomfx.studies.user.schema.tables import (
    Axis,
    TomlTable,
    Value,
    Vector,
)


class Support(TomlTable):
    on: Place
    hold: Annotated[list[Axis], Field(min_length=1)] = [1, 2, 3]


class Load(TomlTable):
    on: Place | None = None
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
