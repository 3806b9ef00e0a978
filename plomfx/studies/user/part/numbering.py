"""Refusing a face's number where a change of shape has given it to another face."""

from collections.abc import Collection

from plomfx.fem.places.renumbering import Layout, partners
from plomfx.studies.user.values import Inputs


class Renumbered(ValueError):
    """A face's number means another face than at the typical inputs."""


def check_numbers(
    numbers: Collection[int], name: str, typical: tuple[Layout, Inputs], own: tuple[Layout, Inputs]
) -> None:
    """Each of ``typical`` and ``own`` is the faces of the geometry ``name``, and its constants."""
    now = partners(typical[0], own[0])
    for number in sorted(x for x in numbers if x in typical[0].numbers and now.get(x) != x):
        raise Renumbered(
            f"the faces of {name} change their numbers with its shape: face {number} is "
            f"{_face_at(number, *typical)}, but {_face_at(number, *own)}. Name the place by its "
            "plane, its cylinder or a box, or by a physical group"
        )


def _face_at(number: int, layout: Layout, inputs: Inputs) -> str:
    values = (f"{k} = {x if isinstance(x, str) else format(x, '.4g')}" for k, x in inputs.items())
    faces = dict(zip(layout.numbers, layout.descriptions, strict=True))
    return f"{faces.get(number, 'missing')} at {', '.join(values)}"
