"""What a report says of a part: its geometry, mesh, materials, supports, loads and outputs."""

from collections.abc import Iterator

import pandas as pd

from plomfx import fem
from plomfx.report import Picture, Section
from plomfx.studies.user import schema
from plomfx.studies.user.part.drawing import Drawing, tagged
from plomfx.studies.user.part.loads import forces_of_load
from plomfx.studies.user.part.model import FiniteElementModel
from plomfx.studies.user.part.setting import Setting
from plomfx.studies.user.part.supports import SupportedBody
from plomfx.studies.user.values import Inputs

LOADING_CAPTION = "The supports and the loads, with each random input at its median."


def model_section(model: FiniteElementModel, inputs: Inputs) -> Section:
    drawing = drawing_of(model, inputs, model.body(inputs))
    layers = [*drawing.loading_layers(), drawing.faces_layer()]
    layers += [drawing.materials_layer()] if len(model.content.materials) > 1 else []
    items: list[str | pd.DataFrame | Picture] = [
        mesh_sentences(model, drawing),
        drawing.picture(layers, LOADING_CAPTION),
        *tables(drawing.setting),
    ]
    return Section("The model", items)


def drawing_of(model: FiniteElementModel, inputs: Inputs, body: SupportedBody | None) -> Drawing:
    """Without a body, the loads have no arrows."""
    setting = model.setting(inputs)
    if body is None:
        return Drawing(
            setting, fem.TaggedMesh(model.shape.mesh(setting)), model.shape.faces(setting)
        )
    forces = [forces_of_load(body, setting, k) for k in range(len(model.content.loads))]
    return Drawing(setting, body.mesh, model.shape.faces(setting), forces)


def mesh_sentences(model: FiniteElementModel, drawing: Drawing) -> str:
    setting, mesh = drawing.setting, drawing.mesh
    analysis = "static, linear elasticity with small displacements"
    if setting.model.plane:
        analysis += f", in plane {setting.model.plane}"
    if setting.model.plane or mesh.dimension == 2:
        analysis += f", with a thickness of {setting.thickness:.6g}"
        analysis += f" {setting.content.unit_of('length')}".rstrip()
    unknowns = len(mesh.source_nodes) * mesh.dimension
    return f"{model.shape.describe(setting)} The analysis is {analysis}, on {unknowns:,} unknowns."


def tables(setting: Setting) -> Iterator[pd.DataFrame | str]:
    """Give the materials, the supports and loads, and the outputs, as far as the file has them."""
    content, units = setting.content, setting.content.named_units
    if content.materials:
        described = {name: x.describe() for name, x in content.materials.items()}
        yield pd.DataFrame({"material": described})
    rows = {
        name: (_where(table.on, content), table.describe(), table.case or "all")
        for name, _, table in tagged(content)
    }
    if rows:
        loading = pd.DataFrame(list(rows.values()), list(rows), ["on", "support or load", "case"])
        yield loading if content.cases != [""] else loading.drop(columns="case")
    if outputs := content.outputs | content.part_arrays:
        yield pd.DataFrame(
            {"output": {units.heading(name): x.describe() for name, x in outputs.items()}}
        )
    named = {x: content.unit_of(x) for x in ("length", "force", "stress", "moment", "mass")}
    if phrases := [f"{name} in {unit}" for name, unit in named.items() if unit]:
        yield f"Units: {', '.join(phrases)}."


def _where(place: schema.Place | None, content: schema.StudyFile) -> str:
    if place is None:
        return "the whole body"
    stated = content.places.get(str(place))
    return str(place) if stated is None else f"{place}: {stated}"
