"""The keys of [outputs]."""

from typing import Annotated, Any, Literal, NamedTuple, Self

import pydantic
from pydantic import Field

from plomfx.studies.user.schema.loading import Case
from plomfx.studies.user.schema.materials import Orientation
from plomfx.studies.user.schema.places import Place
from plomfx.studies.user.schema.tables import Number, TomlTable, Vector, one_of, written


class _Quantity(NamedTuple):
    #: Its name in a sentence.
    noun: str
    #: The keys that it takes, besides `on`, and what `component` may be. None is to leave it out.
    keys: tuple[str, ...] = ()
    components: tuple[str | None, ...] = (None,)


_AXES, _PAIRS = (None, "1", "2", "3"), ("11", "22", "33", "23", "13", "12")
_OF_FIELDS = ("case", "take", "at")
_QUANTITIES = {
    "displacement": _Quantity("displacement", (*_OF_FIELDS, "orientation"), _AXES),
    "stress": _Quantity("stress", (*_OF_FIELDS, "orientation", "smooth"), _PAIRS),
    "strain": _Quantity("strain", (*_OF_FIELDS, "orientation"), _PAIRS),
    "von_mises": _Quantity("von Mises stress", (*_OF_FIELDS, "smooth")),
    "tresca": _Quantity("Tresca stress", (*_OF_FIELDS, "smooth")),
    "principal_stress": _Quantity("principal stress", _OF_FIELDS, _AXES),
    "reaction": _Quantity("reaction", ("case", "take", "orientation"), _AXES),
    "reaction_moment": _Quantity("moment of the reaction", ("case", "take", "about"), _AXES),
    "compliance": _Quantity("compliance", ("case",)),
    "mass": _Quantity("mass"),
    "volume": _Quantity("volume"),
}


def _orientation(given: Any, validate: pydantic.ValidatorFunctionWrapHandler) -> Any:
    """A word is "material", or the frame of a table that has no other key."""
    if isinstance(given, str) and given.strip().lower() == "material":
        return "material"
    return validate(
        Orientation.model_validate({"frame": given} if isinstance(given, str) else given)
    )


class Output(TomlTable):
    quantity: Annotated[str, one_of(_QUANTITIES, "quantity")] | None = None
    on: Place | None = None
    component: Annotated[str, pydantic.BeforeValidator(lambda given: str(given))] | None = None
    smooth: Annotated[Number, Field(ge=1)] | None = None
    at: Vector | None = None
    take: Annotated[str, one_of(("max", "min", "mean"), "choice")] | None = None
    case: Case | None = None
    orientation: Annotated[
        Orientation | Literal["material"] | None, pydantic.WrapValidator(_orientation)
    ] = None
    about: Vector | None = None
    expression: str | None = None

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        self.exactly_one("quantity", "expression")
        given = [key for key in Output.model_fields if getattr(self, key) is not None]
        if self.quantity is None:
            for key in (key for key in given if key not in ("expression", "case", "take")):
                raise ValueError(f"an expression has no {key!r}; give it to the outputs in it")
            if self.take == "mean":
                raise ValueError('an expression takes the "max" or the "min" of the load cases')
            return self
        _, keys, components = _QUANTITIES[self.quantity]
        if self.component not in components:
            choices = ", ".join(filter(None, components))
            raise ValueError(
                f"component must be one of {choices}"
                if choices
                else f"{self.quantity} has no component"
            )
        if self.smooth and "smooth" not in keys:
            raise ValueError("only a stress can be smooth: von_mises, tresca, or stress")
        for key in (key for key in given if key not in ("quantity", "on", "component", *keys)):
            raise ValueError(f"the key {key!r} does not go with {self.quantity}")
        if self.smooth and (self.at or self.take):
            raise ValueError("smooth is a mean over a region, so it has neither at nor take")
        if self.take == "mean" and (self.at or not self.is_field):
            raise ValueError(
                'this has one value in each load case, so take is "max" or "min", of the cases'
            )
        if self.orientation and not self.component:
            raise ValueError("orientation gives the axes of a component, so give component too")
        if self.orientation == "material" and not self.is_field:
            raise ValueError("a reaction has no material; state its orientation")
        return self

    @property
    def is_field(self) -> bool:
        """Whether its quantity has a value at each point of the body."""
        return self.quantity is not None and "at" in _QUANTITIES[self.quantity].keys

    @property
    def takes_any_case(self) -> bool:
        """Whether its quantity depends on the loads, and it names no load case."""
        return not self.case and bool(self.quantity and "case" in _QUANTITIES[self.quantity].keys)

    @property
    def is_peak(self) -> bool:
        """Whether it is a field's extreme, which may be anywhere in its place."""
        return self.is_field and not (self.at or self.smooth or self.take == "mean")

    @property
    def rule(self) -> str:
        """Which of many values is the worst: "max", "min", or that "furthest" from zero.

        "size" is the last, without its sign.
        """
        if self.take in ("max", "min"):
            return self.take
        if self.quantity == "principal_stress":
            return "min" if self.component == "3" else "max"
        if not self.component:
            return "max"
        return "size" if self.is_peak or self.smooth else "furthest"

    @property
    def noun(self) -> str:
        """Such as "stress 22" or "third principal stress"."""
        if self.quantity is None:
            return str(self.expression)
        noun = _QUANTITIES[self.quantity].noun
        if self.quantity == "principal_stress":
            return f"{('first', 'second', 'third')[int(self.component or 1) - 1]} {noun}"
        return f"{noun} {self.component or ''}".strip()

    def describe(self) -> str:
        """Return a phrase for a report, such as "the largest von Mises stress on fillet"."""
        if self.quantity is None:
            if self.take and not self.case:
                return (
                    f"{self.noun}, the {'least' if self.take == 'min' else 'largest'} of the cases"
                )
            return self.noun + f", in the case {self.case}" * bool(self.case)
        words = {"max": "largest", "min": "least", "size": "largest size of the"}
        phrases = ["the", self.noun]
        if self.smooth:
            phrases.insert(1, f"{self.smooth:g}-norm mean of the")
        elif self.is_peak or self.take:
            phrases.insert(1, "mean" if self.take == "mean" else words[self.rule])
        if self.at:
            phrases.append(f"at {written(self.at)}")
        if self.on is not None:
            phrases.append(f"{'in' if self.at else 'on'} {self.on}")
        if self.about:
            phrases.append(f"about {written(self.about)}")
        text = " ".join(phrases)
        if isinstance(self.orientation, Orientation):
            text += f", in {self.orientation.describe()}"
        elif self.orientation:
            text += ", in the material's axes"
        return text + (f", in the case {self.case}" if self.case else "")
