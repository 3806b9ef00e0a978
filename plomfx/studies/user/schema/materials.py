"""The keys of [materials]."""

from typing import Annotated, Self

import pydantic

from plomfx.studies.user.schema.tables import (
    Number,
    TomlTable,
    Value,
    listed,
)


class Material(TomlTable):
    young: Value | None = None
    poisson: Value | None = None
    stiffness: list[list[Number]] | None = None
    density: Value | None = None
    dispersion: Value = 0.0
    correlation_length: Annotated[list[Value], pydantic.BeforeValidator(listed)] = []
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
