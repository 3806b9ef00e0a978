"""What a stored folder must know of a part beside its tables, so that no runs are mixed."""

import contextlib
from collections.abc import Iterable

from plomfx.fem.physics.pressure import MOST_ORDINARY_POISSON
from plomfx.studies.user.part.model import FiniteElementModel
from plomfx.studies.user.values import Evaluator, Inputs


def part_sources(model: FiniteElementModel, extremes: Iterable[Inputs]) -> dict[str, str]:
    """Name what its defaults have chosen. ``extremes`` are inputs as far out as runs may have."""
    setting, shape = model.setting(model.typical), model.shape
    formulation = list(model.formulation)
    if model.has_pressure or _may_be_rubber(model, extremes):
        formulation.append("its pressure is an unknown")
    moved = shape.moved_numbers(setting)
    sources = {
        f"the formulation of the elements (order = 1 in [{model.key}] keeps linear cells)": (
            formulation
        ),
        "the order or the sizes of the geometry's cells": shape.defaults_used(setting),
        # The first release averaged across interfaces.
        "the averaging of stresses": ["within each material"] * model.spans_materials,
        "what the faces' numbers mean at the middle of the bounds": [
            f"{number} for {other}" for number, other in moved.items()
        ],
    }
    return {name: ", ".join(phrases) for name, phrases in sources.items() if phrases}


def _may_be_rubber(model: FiniteElementModel, extremes: Iterable[Inputs]) -> bool:
    ratios = [x.poisson for x in model.content.materials.values() if isinstance(x.poisson, str)]
    if not ratios or getattr(model.content, model.key).plane == "stress":
        return False
    evaluator = Evaluator(model.content.labels)
    for inputs in extremes:
        with contextlib.suppress(ValueError):
            if any(evaluator.number(x, inputs) > MOST_ORDINARY_POISSON for x in ratios):
                return True
    return False
