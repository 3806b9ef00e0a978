"""The keys of [variables]."""

from typing import Any, Self

import pydantic

from plomfx.studies.user.schema.tables import (
    Number,
    Positive,
    TomlTable,
)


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


def variable_keys(given: Any) -> Any:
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
