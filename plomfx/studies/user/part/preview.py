"""A page that shows a part before any solve, however little of its study file is written."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from plomfx.design.space import DesignSpace
from plomfx.io import writing_into
from plomfx.io.names import listed
from plomfx.io.ownership import check_replaceable
from plomfx.report import Section, write_page
from plomfx.runs import is_coordinator
from plomfx.runs.run import describe_design
from plomfx.studies.user import schema
from plomfx.studies.user.designs import completed
from plomfx.studies.user.mistakes import at_key
from plomfx.studies.user.part import statement
from plomfx.studies.user.part.drawing import Drawing
from plomfx.studies.user.part.model import FiniteElementModel
from plomfx.studies.user.random_inputs import RandomInputs

PAGE = "preview.html"
_MOST_PRINTED, _MOST_LISTED, _MOST_NAMES = 40, 2000, 30
#: What of a study file a part's shape alone needs not.
_PROBLEM = ("places", "materials", "supports", "loads", "outputs")


@dataclass(frozen=True)
class Preview:
    #: Sentences on the part and its mesh.
    summary: str
    #: A row for each face, by its number.
    faces: pd.DataFrame
    #: What keeps the study from running, other than tables that it lacks, or "".
    mistake: str

    def __str__(self) -> str:
        rows = [f"{number:>4}  {text}" for number, text in self.faces["shape"].items()]
        if len(rows) > _MOST_PRINTED:
            rows[_MOST_PRINTED:] = [f"and {len(rows) - _MOST_PRINTED:,} more"]
        return "\n".join([self.summary, "Faces:", *rows])


def write_preview(path: Path, folder: Path, design: Mapping[str, Any]) -> Preview:
    """Write the page of a study file, or of a geometry or a mesh alone.

    A mistake in the places, the supports or the loads leaves the faces to be drawn, since those
    are what it takes to mend it.
    """
    check_replaceable(folder, [PAGE])
    with at_key(path.name):
        content = _content(path)
        space = DesignSpace.of(**content.space)
        middle, design = completed(space, [{}, design])
        random = RandomInputs(content, middle)
        typical, inputs = (random.typical(content.model.parameters, x) for x in (middle, design))
        geometry = path.absolute().parent / str(content.model.geometry)
        model, drawing, mistake = _as_far_as_it_goes(geometry, content, typical, inputs)
    summary = statement.mesh_sentences(model, drawing)
    if design:
        summary += f" The design is {describe_design(design, content.named_units)}."
    result = Preview(summary, _faces(drawing), mistake and f"{path.name}: {mistake}")
    if is_coordinator():
        sections = _sections(drawing, result)
        notices = [*filter(None, [result.mistake]), *model.notices]
        with writing_into(folder) as new:
            subtitle = f"plomfx preview {path.name}"
            write_page(new / PAGE, content.title or path.name, sections, notices, subtitle)
    return result


def _content(path: Path) -> schema.StudyFile:
    if path.suffix.lower() != ".toml":
        return schema.StudyFile.unfinished({"model": {"geometry": path.name}})
    content = schema.read_study_file(path, is_finished=False)
    if not content.model.geometry:
        raise ValueError(f"only a geometry can be drawn, and [model] has {content.model.kind!r}")
    return content


def _as_far_as_it_goes(
    geometry: Path, content: schema.StudyFile, typical: Mapping[str, Any], inputs: Mapping[str, Any]
) -> tuple[FiniteElementModel, Drawing, str]:
    """Try the whole model, then its places alone, and then its shape alone."""
    model, mistake = FiniteElementModel(geometry, content, typical), ""
    if content.materials and content.supports:
        try:
            model.check(inputs)
            return model, statement.drawing_of(model, inputs, model.body(inputs)), ""
        except ValueError as error:
            mistake = str(error)
    try:
        drawing = statement.drawing_of(model, inputs, None)
        _ = [*drawing.loading_layers(), drawing.materials_layer()]
    except ValueError as error:
        empty = {key: type(getattr(content, key))() for key in _PROBLEM}
        empty["model"] = content.model.model_copy(update={"local_sizes": []})
        model = FiniteElementModel(geometry, content.model_copy(update=empty), typical)
        drawing, mistake = statement.drawing_of(model, inputs, None), mistake or str(error)
    model.notices = drawing.mesh.notices
    for notice in model.notices:
        warnings.warn(notice, stacklevel=3)
    return model, drawing, mistake


def _faces(drawing: Drawing) -> pd.DataFrame:
    measure = "area" if drawing.mesh.dimension == 3 else "length"
    rows = {
        face.number: (face.describe() + ", inside" * (not face.is_outer), f"{face.area:.4g}")
        for face in drawing.faces
    }
    return pd.DataFrame(list(rows.values()), list(rows), ["shape", measure])


def _sections(drawing: Drawing, result: Preview) -> list[Section]:
    content, source = drawing.setting.content, drawing.mesh.source
    caption = 'The faces. Name one as on = 3, or by its shape, as in on = { plane = "x = 0" }.'
    sections = [
        Section("The part", [result.summary, drawing.picture([drawing.faces_layer()], caption)])
    ]
    layers = [*drawing.loading_layers()] if content.supports or content.loads else []
    layers += [drawing.materials_layer()] if len(content.materials) > 1 else []
    pictures = [drawing.picture(layers, statement.LOADING_CAPTION)] if layers else []
    if items := [*pictures, *statement.tables(drawing.setting)]:
        sections.append(Section("The model", items))
    sets = {
        "Regions": source.regions,
        "Surfaces": source.surfaces,
        "Sets of nodes": source.node_sets,
    }
    names = [f"{kind}: {listed(list(own), _MOST_NAMES)}." for kind, own in sets.items() if own]
    return [*sections, Section("Faces and names", [*names, result.faces.head(_MOST_LISTED)])]
