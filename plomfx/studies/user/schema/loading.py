"""The keys of [[supports]] and [[loads]]."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from plomfx.studies.user.schema.places import Place
from plomfx.studies.user.schema.tables import TomlTable, Value, Vector, listed, written

MAX_CASES = 100
#: The keys that state a load, of which each table has one.
_KINDS = (
    *("force", "traction", "pressure", "bearing", "moment"),
    *("body_force", "acceleration", "angular_velocity"),
)


def _hold(given: Any) -> list[int] | str:
    if isinstance(given, str) and given.strip().lower() == "normal":
        return "normal"
    if not (axes := listed(given)) or any(x not in (1, 2, 3) or x is True for x in axes):
        raise ValueError(f'should be axes out of [1, 2, 3], or "normal", not {given!r:.60}')
    return [int(axis) for axis in axes]


def _case(given: Any) -> str:
    if isinstance(given, bool) or not isinstance(given, str | int) or not str(given).strip():
        raise ValueError('should be a name, such as "pull"')
    return str(given).strip()


Case = Annotated[str, pydantic.BeforeValidator(_case)]
#: A vector, or one value where its direction goes without saying.
Values = Annotated[list[Value], pydantic.BeforeValidator(listed), Field(min_length=1, max_length=3)]


class InCase(TomlTable):
    """A support or a load, which acts in one load case or else in all."""

    case: Case | None = None

    def acts_in(self, case: str) -> bool:
        return self.case is None or self.case.casefold() == case.casefold()


def case_names(tables: Iterable[InCase]) -> list[str]:
    """Return each load case as it is first spelt. Without any, there is the one case ""."""
    names: dict[str, str] = {}
    for case in filter(None, (table.case for table in tables)):
        names.setdefault(case.casefold(), case)
    return list(names.values()) or [""]


def check_spellings(key: str, tables: Iterable[InCase]) -> None:
    """Refuse names that may be meant as two load cases, and would be taken as one."""
    names: dict[str, str] = {}
    for number, case in enumerate((table.case for table in tables), 1):
        if case and (first := names.setdefault(case.casefold(), case)) != case:
            raise ValueError(
                f"{key}[{number}].case: {case!r} and {first!r} differ only in their letter case; "
                "spell one load case alike, or give two their own names"
            )


class Support(InCase):
    on: Place
    hold: Annotated[list[int] | Literal["normal"], pydantic.BeforeValidator(_hold)] = [1, 2, 3]
    displacement: Values | None = None

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        if len(self.displacement or ()) == 1 and self.hold != "normal" and len(self.hold) > 1:
            raise ValueError('one value of displacement needs hold = "normal", or one axis')
        return self

    def describe(self) -> str:
        """Say what it does, without its place and its case."""
        if self.hold == "normal":
            along = "along its outward normal" if self.displacement else "along its normal"
        elif len(set(self.hold)) == 3:
            along = "along all axes"
        else:
            along = "along " + " and ".join("xyz"[axis - 1] for axis in sorted(set(self.hold)))
        if self.displacement:
            return f"displacement {written(self.displacement)}, {along}"
        return f"held {along}"


class Load(InCase):
    on: Place | None = None
    force: Vector | None = None
    traction: Vector | None = None
    pressure: Value | None = None
    body_force: Vector | None = None
    acceleration: Vector | None = None
    bearing: Vector | None = None
    moment: Values | None = None
    angular_velocity: Values | None = None
    #: Where a force acts, or a point on the axis of an angular velocity.
    at: Vector | None = None

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        self.exactly_one(*_KINDS)
        if self.on is None and not self.is_on_volume:
            raise ValueError("the key 'on' must name the surface that is loaded")
        if self.at and self.kind not in ("force", "angular_velocity"):
            raise ValueError("the key 'at' goes only with force or angular_velocity")
        return self

    @property
    def kind(self) -> str:
        """The key that states it."""
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)

    @property
    def values(self) -> list[float | str]:
        return listed(getattr(self, self.kind))

    @property
    def is_on_volume(self) -> bool:
        return self.kind in ("body_force", "acceleration", "angular_velocity")

    @property
    def is_total(self) -> bool:
        """Whether it states a resultant, and not a load per area, volume or mass."""
        return self.kind in ("force", "bearing", "moment")

    def describe(self) -> str:
        """Say what it is, without its place and its case."""
        name = {"force": "total force", "bearing": "bearing load"}.get(self.kind, self.kind)
        phrase = f"{name.replace('_', ' ')} {written(self.values)}"
        if self.at:
            phrase += f" {'at' if self.force else 'about an axis through'} {written(self.at)}"
        return phrase
