"""The keys of [maps]. They alter no output, so they are no part of a model's identity."""

from typing import Annotated, Any, Self

import pydantic
from pydantic import Field

from plomfx.studies.user.schema.outputs import Output
from plomfx.studies.user.schema.tables import Number, TomlTable, Value, listed

MAX_QUANTILES, MAX_QUANTITIES = 5, 24


class Mapped(Output):
    """A field, named as for an output, with a level whose probability is to be mapped too."""

    level: Value = None

    @pydantic.model_validator(mode="after")
    def _covers_the_body(self) -> Self:
        if not self.is_field:
            raise ValueError("a map needs a displacement, a stress or a strain as its quantity")
        if self.on is not None or self.at or self.smooth or self.take == "mean":
            raise ValueError('a map covers the body, so it has no on, at, smooth or take = "mean"')
        return self


def _tables(given: Any) -> Any:
    return [{"quantity": x} if isinstance(x, str) else x for x in listed(given)]


class Maps(TomlTable):
    quantile: Annotated[
        list[Annotated[Number, Field(gt=0, lt=1)]],
        pydantic.BeforeValidator(listed),
        Field(max_length=MAX_QUANTILES),
    ] = []
    #: Of the von Mises stress.
    level: Value = None
    quantities: Annotated[
        list[Mapped], pydantic.BeforeValidator(_tables), Field(max_length=MAX_QUANTITIES)
    ] = []

    @property
    def stated(self) -> dict[str, Mapped]:
        """The fields that it names, by their keys in the file."""
        found = {f"maps.quantities[{k}]": x for k, x in enumerate(self.quantities, 1)}
        if self.level is None:
            return found
        return {"maps": Mapped(quantity="von_mises", level=self.level)} | found


def switched(given: Any) -> Any:
    """``true`` is the default table, and ``false`` is none."""
    return ({} if given else None) if isinstance(given, bool) else given
