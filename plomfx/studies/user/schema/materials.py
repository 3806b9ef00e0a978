"""The keys of [materials]."""

from typing import Annotated, Any, Self

import pydantic
from pydantic import Field

from plomfx.fields.correlations import CORRELATIONS
from plomfx.fields.symmetry import SYMMETRIES
from plomfx.studies.user.schema.tables import Axis, TomlTable, Value, listed, one_of, written

_AXIAL = ("E1", "E2", "nu12", "G12")
#: The engineering constants. ν_ij is −ε_j / ε_i under a stress along i.
CONSTANTS = ("E1", "E2", "E3", "nu12", "nu13", "nu23", "G12", "G13", "G23")
_NINE = ", ".join(CONSTANTS)
#: Each kind of material, with the sets of keys that can state it.
_KINDS = {
    "isotropic": [{"young", "poisson"}],
    "anisotropic": [{"stiffness"}],
    "lamina": [{*_AXIAL}],
    "transversely isotropic": [{*_AXIAL, "nu23"}, {*_AXIAL, "G23"}],
    "orthotropic": [{*CONSTANTS}],
}
_DISPERSIONS = ("young_dispersion", "dispersion", "class_dispersion")

Components = Annotated[list[Value], Field(min_length=2, max_length=3)]


class Orientation(TomlTable):
    """The material's axes: ``first`` and ``second`` in a ``frame``, and then a turn."""

    frame: Annotated[str, one_of(("global", "cylindrical", "spherical"), "frame")] = "global"
    origin: Components | None = None
    axis: Components | None = None
    radius: Value | None = None
    first: Components | None = None
    second: Components | None = None
    degrees: Value = 0.0
    about: Axis = 3

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        unused = {"global": ("axis", "origin", "radius"), "spherical": ("axis",)}
        for key in (key for key in unused.get(self.frame, ()) if getattr(self, key) is not None):
            raise ValueError(
                f'{key} needs frame = "cylindrical"' + ' or "spherical"' * (key != "axis")
            )
        if self.second and not self.first:
            raise ValueError("second needs first, the direction of the material's axis 1")
        is_in_plane = self.first is None or len(self.first) == 2 or self.first[2] == 0
        if not (is_in_plane or self.second):
            raise ValueError(
                "where first leaves the plane of the axes 1 and 2, give second too: the direction "
                "of the material's axis 2"
            )
        return self

    def describe(self) -> str:
        origin = written(self.origin) if self.origin else "the origin"
        phrases = {
            "global": [],
            "cylindrical": [
                f"radial, hoop and axial about {written(self.axis or [0, 0, 1])} through {origin}"
            ],
            "spherical": [f"radial, polar and azimuthal about {origin}"],
        }[self.frame]
        if self.first:
            phrases.append(f"1 along {written(self.first)}" + " in those" * bool(phrases))
        if self.second:
            phrases.append(f"2 towards {written(self.second)}")
        if self.degrees or not phrases:
            phrases.append(f"turned by {written(self.degrees)} degrees about axis {self.about}")
        return "axes " + ", ".join(phrases)


class Material(TomlTable):
    young: Value | None = None
    poisson: Value | None = None
    stiffness: list[list[Value]] | None = None
    E1: Value | None = None
    E2: Value | None = None
    E3: Value | None = None
    nu12: Value | None = None
    nu13: Value | None = None
    nu23: Value | None = None
    G12: Value | None = None
    G13: Value | None = None
    G23: Value | None = None
    orientation: Orientation | None = None
    density: Value | None = None
    young_dispersion: Value = 0.0
    coupon: Components | None = None
    dispersion: Value = 0.0
    correlation_length: Annotated[
        list[Value], pydantic.BeforeValidator(listed), Field(max_length=3)
    ] = []
    correlation: Annotated[str, one_of(CORRELATIONS, "correlation")] = "sinc2"
    smoothness: Value | None = None
    spectrum_uncertainty: Value = 0.0
    symmetry: Annotated[str, one_of(SYMMETRIES, "symmetry")] | None = None
    class_dispersion: Value = 0.0
    lower: Value | None = None
    upper: Value | None = None

    @pydantic.field_validator("young", "poisson", mode="before")
    @classmethod
    def _not_several(cls, given: Any) -> Any:
        if isinstance(given, list):
            raise ValueError(f"should be one value; an orthotropic material has {_NINE}")
        return given

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.kind:
            given = self._elastic_keys
            missing = [key for key in CONSTANTS if key not in given]
            raise ValueError(
                "give exactly one of: young and poisson; E1, E2, nu12, G12 and nu23 or G23, for "
                f"fibres along axis 1; all of {_NINE}; or stiffness"
                + f". Of the nine, {', '.join(missing)} would be missing"
                * (0 < len(missing) < 5)
            )
        if self.stiffness is not None and [len(row) for row in self.stiffness] != [6] * 6:
            raise ValueError("stiffness must have 6 rows of 6 numbers")
        if self.young_dispersion and (self.dispersion or self.class_dispersion):
            raise ValueError(
                "young_dispersion sets dispersion and class_dispersion; leave them out"
            )
        if self.coupon and "young_dispersion" not in self.model_fields_set:
            raise ValueError("coupon needs young_dispersion, the scatter between such coupons")
        if self.smoothness is not None and self.correlation != "matern":
            raise ValueError('smoothness needs correlation = "matern"')
        if any(self.dispersions) and not self.correlation_length:
            raise ValueError(
                "a random material needs a correlation_length: one number, or one for each axis. "
                'For one random modulus in the whole part, write young = "E" and put E in [random]'
            )
        return self

    @property
    def kind(self) -> str:
        """Such as "orthotropic". A "lamina" has only the constants of its plane."""
        return next((kind for kind, sets in _KINDS.items() if self._elastic_keys in sets), "")

    @property
    def dispersions(self) -> list[Value]:
        """The values that make it a random field, unless all are zero."""
        return [getattr(self, key) for key in _DISPERSIONS]

    @property
    def _elastic_keys(self) -> set[str]:
        keys = ("young", "poisson", "stiffness", *CONSTANTS)
        return {key for key in keys if getattr(self, key) is not None}

    def describe(self) -> str:
        """Return a phrase for a report."""
        symbols = {"young": "E", "poisson": "ν"} | {x: x.replace("nu", "ν") for x in CONSTANTS}
        constants = [
            f"{symbol} = {written(value)}"
            for key, symbol in symbols.items()
            if (value := getattr(self, key)) is not None
        ]
        if self.stiffness:
            constants = [
                f"C{i + 1}{j + 1} = {written(value)}"
                for i, row in enumerate(self.stiffness)
                for j, value in enumerate(row)
                if value and i <= j
            ]
        phrases = [f"{self.kind}, {', '.join(constants)}"]
        if self.orientation:
            phrases.append(self.orientation.describe())
        if self.density is not None:
            phrases.append(f"density {written(self.density)}")
        if any(self.dispersions):
            phrases.append(self._describe_field())
        return "; ".join(phrases)

    def _describe_field(self) -> str:
        symmetry = (self.symmetry or "").replace("_", " ")
        where = f"between coupons of {written(self.coupon)}" if self.coupon else "at each point"
        texts = {
            "young_dispersion": "a coefficient of variation of {} in Young's modulus {where}",
            "dispersion": "a dispersion of {}",
            "class_dispersion": f"a dispersion of {{}} within the {symmetry} class",
            "correlation_length": f"a correlation length of {{}} ({self.correlation})",
            "smoothness": "a smoothness of {}",
            "spectrum_uncertainty": "a spectrum uncertain by {}",
            "lower": "at least {} times the mean",
            "upper": "at most {} times the mean",
        }
        kept = f" that stays {symmetry}" if symmetry and self.young_dispersion else ""
        return f"a random field{kept}, with " + ", ".join(
            text.format(written(value), where=where)
            for key, text in texts.items()
            if (value := getattr(self, key))
        )
