"""The keys of those [outputs] that are arrays."""

import re
from typing import Annotated, Any, Self

import pydantic
from pydantic import Field

from plomfx.io.listing import ORDERS
from plomfx.runs.commands.arrays import ArraySource
from plomfx.studies.user.schema.outputs import Output
from plomfx.studies.user.schema.tables import Count, Number, TomlTable, Vector, one_of, written

#: The usual and the largest number of points along a line.
POINTS, MAX_POINTS = 50, 500


class PartArray(Output):
    """A field's values: at all nodes of its place, along a line, or at some points."""

    along: Annotated[list[Vector], Field(min_length=2, max_length=MAX_POINTS)] | None = None
    points: Annotated[Count, Field(ge=2, le=MAX_POINTS)] | None = None
    #: The file's ``at``, where that is a list of points.
    at_points: Annotated[list[Vector], Field(max_length=MAX_POINTS)] | None = None

    @pydantic.model_validator(mode="after")
    def _is_of_a_field(self) -> Self:
        if not self.is_field:
            raise ValueError(
                'take = "all", along and a list of points need a displacement, a stress or a '
                "strain as their quantity"
            )
        if self.at or self.smooth or self.take == "mean" or (self.along and self.at_points):
            raise ValueError('give only one of at, along, smooth, take = "mean" and take = "all"')
        if self.points and not self.along:
            raise ValueError("points is the number of points on a line, so it needs along")
        return self

    @property
    def is_peak(self) -> bool:
        return False

    @property
    def is_whole(self) -> bool:
        return not (self.along or self.at_points)

    def describe(self) -> str:
        where = "at every node"
        if self.along:
            where = (
                f"at {self.points or POINTS} points from {' to '.join(map(written, self.along))}"
            )
        elif self.at_points:
            where = f"at {', '.join(map(written, self.at_points))}"
        return f"{super().describe()}, {where}"


def _abscissa(given: Any) -> Any:
    """Pydantic would name a mistake once for each form."""
    rows = [*given.values()] if isinstance(given, dict) else [given]
    is_row = len(rows) == 1 and isinstance(rows[0], list)
    if not (type(given) in (str, int) or (is_row and {*map(type, rows[0])} <= {int, float})):
        raise ValueError(
            "should be the name of an array, or its values, as in { time = [0, 1, 2] }"
        )
    return given


class ModelArray(TomlTable):
    """Where a command's array is, and what that or a function's array lies on."""

    file: str | None = None
    column: str | Count | Annotated[list[str | Count], Field(min_length=1)] | None = None
    under: str | None = None
    every: str | None = None
    array: str | None = None
    over: Annotated[
        str | Count | list[Number] | dict[str, list[Number]] | None,
        pydantic.BeforeValidator(_abscissa),
    ] = None
    mesh: str | None = None
    order: Annotated[str, one_of(ORDERS, "order")] | None = None

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        _ = self.source
        if sum(x is not None for x in (self.over, self.mesh, self.array)) > 1:
            raise ValueError("it lies on one thing, so give only one of over, mesh and array")
        if self.order and not self.mesh:
            raise ValueError("order is that of a mesh's nodes or cells, so it needs mesh")
        if isinstance(self.over, int) and not self.is_of_table:
            raise ValueError("over can be the number of a column only for an array in a table")
        for key in ("every", "under"):
            try:
                re.compile(getattr(self, key) or "")
            except re.error as error:
                raise ValueError(f"{key} is no regular expression: {error}") from None
        return self

    @property
    def source(self) -> ArraySource | None:
        """None if the model returns it by itself."""
        keys = self.model_dump(exclude={"over", "mesh", "order"}, exclude_none=True)
        return ArraySource(**keys) if keys else None

    @property
    def is_of_table(self) -> bool:
        is_whole = self.file and not (self.every or self.array or self.file.endswith(".npy"))
        return bool(is_whole or self.column or self.under)


def any_output(given: Any, validate: pydantic.ValidatorFunctionWrapHandler) -> Any:
    """Read a table of [outputs] as the kind that its keys show."""
    keys = {key.strip().lower(): x for key, x in given.items()} if isinstance(given, dict) else {}
    if keys.keys() & ModelArray.model_fields and not keys.keys() & {"quantity", "expression"}:
        return ModelArray.model_validate(given)
    if isinstance(at := keys.get("at"), list) and at and isinstance(at[0], list):
        keys["at_points"] = keys.pop("at")
    if str(keys.get("take")).strip().lower() == "all":
        del keys["take"]
    elif not keys.keys() & {"along", "points", "at_points"}:
        return validate(given)
    return PartArray.model_validate(keys)


def with_abscissae(arrays: dict[str, Any]) -> dict[str, Any]:
    """Add an array for each column that is an abscissa, and that is not an output already."""
    wanted = {
        name: ((x.file, x.under), x.over)
        for name, x in arrays.items()
        if isinstance(x, ModelArray) and x.is_of_table and isinstance(x.over, str | int)
        if x.over not in arrays
    }
    found = dict(arrays)
    for name, ((file, under), column) in wanted.items():
        own = f"column {column}" if isinstance(column, int) else column
        if any(other != (file, under) and same == column for other, same in wanted.values()):
            own += f" in {file or 'the results'}" + f" under {under}" * bool(under)
        found[own] = ModelArray(file=file, under=under, column=column)
        found[name] = arrays[name].model_copy(update={"over": own})
    return found
