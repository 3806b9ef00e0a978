"""How a study file names a place of its part."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

import pydantic
from pydantic import Field

from plomfx.io.names import find_name
from plomfx.studies.user.schema.tables import TomlTable, Value, Vector, listed, written

_EQUATION = re.compile(r"\s*([xyz]|x[123])\s*==?\s*([^=\s].*?)\s*", re.IGNORECASE | re.DOTALL)
MAX_MEMBERS = 1000


def _joined(items: Sequence[object]) -> str:
    *most, last = map(str, items)
    return " and ".join(filter(None, [", ".join(most), last]))


class Plane(TomlTable):
    point: Vector
    normal: Vector

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _from_equation(cls, given: Any, validate: Any) -> Any:
        if not isinstance(given, str):
            return validate(given)
        if not (found := _EQUATION.fullmatch(given)):
            raise ValueError(
                f'should be like "x = 0", or {{ point = [...], normal = [...] }}, not {given!r:.60}'
            )
        axis = "xyz123".index(found[1][-1].lower()) % 3
        point: list[float | str] = [0, 0, 0]
        point[axis] = (
            float(found[2]) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)", found[2]) else found[2]
        )
        return validate({"point": point, "normal": [float(x == axis) for x in range(3)]})

    def __str__(self) -> str:
        if [x for x in self.normal if x] == [1] and self.normal.index(1) < len(self.point):
            axis = self.normal.index(1)
            return f"the plane {'xyz'[axis]} = {written(self.point[axis])}"
        return f"the plane through {written(self.point)} with the normal {written(self.normal)}"


class Cylinder(TomlTable):
    radius: Value | None = None
    #: A point on its axis, and the direction of that.
    point: Vector | None = None
    axis: Vector | None = None

    def __str__(self) -> str:
        parts = {"of radius": self.radius, "along": self.axis, "through": self.point}
        words = (f"{name} {written(x)}" for name, x in parts.items() if x is not None)
        return " ".join(["the cylinder", *words])


def _face(given: Any) -> Any:
    if isinstance(given, bool) or not isinstance(given, int | str | dict | Selection):
        raise ValueError(f"should be the number of a face, a name or a table, not {given!r:.60}")
    return given if isinstance(given, int) else _place(given)


def _side(given: Any, validate: Any) -> Any:
    return given if given in (math.inf, -math.inf) else validate(given)


def _place(given: Any) -> Any:
    if isinstance(given, str | Selection):
        return given
    if isinstance(given, dict):
        return Selection.model_validate(given)
    if isinstance(given, bool) or not isinstance(given, int | list) or given == []:
        raise ValueError(
            'should be a name, the number of a face, a table such as { plane = "x = 0" }, or a '
            "list of them"
        )
    if all(type(each) is int for each in listed(given)):
        return Selection.model_validate({"face": given})
    return Selection.model_validate({"places": given})


#: What `on` takes: a name, or a ``Selection``. ``str`` of it is the name of its set in the mesh.
Place = Annotated[Any, pydantic.AfterValidator(_place)]
_Corner = Annotated[
    list[Annotated[Value, pydantic.WrapValidator(_side)]], Field(min_length=2, max_length=3)
]
_Faces = Annotated[
    list[Annotated[Any, pydantic.AfterValidator(_face)]],
    pydantic.BeforeValidator(listed),
    Field(min_length=1, max_length=MAX_MEMBERS),
]


class Selection(TomlTable):
    """A place by its shape: what all of its keys have in common."""

    face: _Faces | None = None
    cylinder: Cylinder | None = None
    plane: Plane | None = None
    #: Where two places meet, or three.
    edge: Annotated[list[Place], Field(min_length=2, max_length=3)] | None = None
    box: Annotated[list[_Corner], Field(min_length=2, max_length=2)] | None = None
    point: Vector | None = None
    #: All of several places.
    places: Annotated[list[Place], Field(min_length=1, max_length=MAX_MEMBERS)] | None = None

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        keys = self.model_fields_set
        if not keys:
            raise ValueError("give a face, a cylinder, a plane, an edge, a box or a point")
        for key, partners in {"point": (), "places": (), "edge": ("box", "plane")}.items():
            for other in sorted(keys - {key, *partners}) if key in keys else ():
                raise ValueError(f"the key {other!r} does not go with {key!r}")
        return self

    def __str__(self) -> str:
        if self.places:
            return " with ".join(map(str, self.places)) + " alone" * (len(self.places) == 1)
        parts = [str(each) for each in (self.cylinder, self.plane) if each]
        if self.face:
            faces = _joined([f"({x})" if isinstance(x, Selection) else repr(x) for x in self.face])
            parts.insert(0, f"face{'s' * (len(self.face) > 1)} {faces}")
        if self.edge:
            parts.insert(
                0, f"the {'edge' if len(self.edge) == 2 else 'corner'} of {_joined(self.edge)}"
            )
        if self.box:
            parts.append("the box from {} to {}".format(*map(written, self.box)))
        return f"the point {written(self.point)}" if self.point else " in ".join(parts)

    @property
    def members(self) -> list[Any]:
        """The places and the names that it is made of."""
        faces = [x for x in self.face or () if not isinstance(x, int)]
        return faces + (self.edge or self.places or [])

    def values(self) -> Iterator[float | str]:
        """Give its numbers, and those of its members."""
        vectors = [*(self.box or ()), self.point]
        if self.plane:
            vectors += [self.plane.point, self.plane.normal]
        if self.cylinder:
            vectors += [self.cylinder.point, self.cylinder.axis, [self.cylinder.radius]]
        yield from (value for vector in vectors for value in vector or () if value is not None)
        for member in self.members:
            yield from member.values() if isinstance(member, Selection) else ()


def _names_in(place: Any) -> Iterator[str]:
    for member in place.members if isinstance(place, Selection) else ():
        yield from _names_in(member)
    yield from [place] if isinstance(place, str) else ()


def _in_order(places: dict[str, Any]) -> dict[str, Any]:
    names = list(places)
    for index, (name, place) in enumerate(places.items()):
        if name.strip().lower() in ("all", "*"):
            raise ValueError(f"{name!r} means the whole body; choose another name")
        for other in filter(None, (find_name(each, names) for each in _names_in(place))):
            if names.index(other) >= index:
                raise ValueError(f"{name} refers to {other!r}, which does not stand above it")
    return places


#: The table [places].
NamedPlaces = Annotated[dict[str, Place], Field(max_length=200), pydantic.AfterValidator(_in_order)]


class LocalSize(TomlTable):
    on: Place
    size: Value
