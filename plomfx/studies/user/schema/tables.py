"""The kinds of value in a study file, and what all of its tables share."""

import math
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from plomfx.io.names import find_name, look_up, unknown_name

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


def listed(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


def one_of(words: Collection[str], kind: str) -> pydantic.AfterValidator:
    """Accept these words in any letter case, and with spaces for underscores."""
    spelt = {word: word for word in words}
    return pydantic.AfterValidator(lambda given: look_up(spelt, given.replace(" ", "_"), kind))


def written(value: Any) -> str:
    """Return a value or a vector, as a sentence shows it."""
    if isinstance(value, list):
        return f"({', '.join(map(written, value))})" if len(value) > 1 else written(value[0])
    return value if isinstance(value, str) else f"{value:.12g}"


#: A number, or an expression of the variables, the parameters and the random inputs.
Value = Annotated[Any, pydantic.AfterValidator(_value)]
#: Three components, or two for a plane body.
Vector = Annotated[list[Value], Field(min_length=2, max_length=3)]
Texts = Annotated[list[str], pydantic.BeforeValidator(listed)]

#: TOML gives a key to the table above it, so these may stray into any. ``file`` lists them.
TOP_LEVEL_KEYS: set[str] = set()
#: The keys that some usual symbols and words stand for.
_MEANT = {
    **dict.fromkeys(("e", "modulus", "elastic_modulus", "youngs_modulus"), "young"),
    **dict.fromkeys(("nu", "ν", "poissons_ratio"), "poisson"),
    **dict.fromkeys(("rho", "ρ"), "density"),
}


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
                if key in TOP_LEVEL_KEYS:
                    raise ValueError(f"{key!r} must stand above the first [table] of the file")
                raise ValueError(unknown_name("key", key, cls.model_fields, _MEANT))
            if name in found:
                raise ValueError(f"the key {name!r} is given twice")
            found[name] = value
        return found

    def exactly_one(self, *keys: str) -> Self:
        if sum(getattr(self, key) is not None for key in keys) != 1:
            raise ValueError(f"give exactly one of {', '.join(keys)}")
        return self
