"""The reports of a user's study."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from plomfx.design import Front, Propagation, Result
from plomfx.io import writing_into
from plomfx.report import (
    Section,
    optimization_sections,
    propagation_sections,
    write_page,
    write_report,
)
from plomfx.runs import succeeded
from plomfx.studies.user.models import StudyModel


def write_optimization(
    result: Result | Front, model: StudyModel | None, name: str, folder: Path
) -> None:
    with writing_into(folder) as new:
        if model is None or isinstance(result, Front):
            return write_report(result, new / "report.html", name, model.notices if model else ())
        answer, *others = optimization_sections(result)
        fields = _fields(model, result.design, result.runs, result.seed, new / "optimum.vtu")
        write_page(new / "report.html", name, [answer, *fields, *others], model.notices)


def write_propagation(result: Propagation, model: StudyModel, name: str, folder: Path) -> None:
    *first, last = propagation_sections(result)
    with writing_into(folder) as new:
        fields = _fields(model, result.designs[0], result.runs, result.seed, new / "fields.vtu")
        write_page(new / "report.html", name, [*first, *fields, last], model.notices)


def _fields(
    model: StudyModel, design: Mapping[str, float], runs: pd.DataFrame, seed: int, path: Path
) -> list[Section]:
    """Solve one of the design's runs again, and draw it."""
    own = runs[succeeded(runs) & (runs[list(design)] == pd.Series(design)).all(axis=1)]
    if model.kind != "geometry" or own.empty:
        return []
    if model.ranks > 1:
        return [
            Section("Fields", ["A model that ranks share is not drawn. Use ranks = 1 for that."])
        ]
    # Only this kind of model needs DOLFINx and PyVista to be installed.
    from plomfx.studies.user.part.fields import fields_section

    inputs, rng = model.inputs_of(design, seed, own["realization"].iloc[0])
    return [fields_section(model.model, inputs, rng, path)]
