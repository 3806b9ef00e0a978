"""Where a part is worst off, in a run that stands for the statistic that limits it."""

from pathlib import Path

from plomfx.report import Section
from plomfx.studies.user.models import StudyModel
from plomfx.studies.user.part.fields import fields_section
from plomfx.studies.user.shown import Shown


def hot_spot_sections(model: StudyModel, shown: Shown, path: Path | None) -> list[Section]:
    if shown.runs.empty or model.ranks > 1 or path is None:
        return []
    inputs, rng = model.inputs_of(
        shown.design, shown.result.seed, shown.runs["realization"].iloc[0]
    )
    return [fields_section(model.model, inputs, rng, path)]
