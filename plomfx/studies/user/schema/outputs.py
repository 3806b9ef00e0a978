"""The keys of [outputs]."""

from typing import Annotated, Literal, Self

import pydantic
from pydantic import Field

from plomfx.studies.user.schema.places import Place
from plomfx.studies.user.schema.tables import (
    Number,
    TomlTable,
)


class Output(TomlTable):
    quantity: Literal["displacement", "compliance", "mass", "stress", "von_mises"]
    on: Place | None = None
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
