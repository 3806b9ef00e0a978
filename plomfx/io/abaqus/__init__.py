"""The mesh and the sets of an Abaqus or CalculiX input file, with the file's own numbering."""

from pathlib import Path

import numpy as np
import pandas as pd

from plomfx.io.abaqus.assembly import assemble
from plomfx.io.abaqus.cards import read_cards
from plomfx.io.abaqus.model import Model
from plomfx.io.abaqus.sets import named_sets
from plomfx.io.abaqus.structure import differences
from plomfx.io.field_mesh import FieldMesh
from plomfx.io.listing import Listing
from plomfx.io.mesh import Mesh


def read_abaqus(path: Path) -> Mesh:
    scopes = assemble(read_cards(path)[0])
    model = Model(scopes)
    sets, faults = named_sets(scopes, model)
    omitted, notices = differences(scopes, model)
    node_labels, node_instances = model.labels_and_instances(model.nodes)
    cell_labels, cell_instances = model.labels_and_instances(model.elements[: model.cell_count])
    return Mesh(
        model.points,
        [(str(group.type.cell), group.nodes) for group in model.cell_groups],
        node_labels,
        cell_labels,
        sets["region"],
        sets["surface"],
        sets["nodes"],
        omitted=omitted,
        notices=notices,
        faulty_sets=faults,
        node_instances=node_instances,
        cell_instances=cell_instances,
    )


def list_abaqus(path: Path) -> Listing:
    """The numbers rise from one instance to the next."""
    model = Model(scopes := assemble(read_cards(path)[0]))
    elements = (each for scope in scopes for each in scope.elements)
    numbers = np.concatenate([x.numbers for x in elements if x.type.dimension == model.dimension])
    mesh = FieldMesh.of((model.points, [(x.type.cell, x.nodes) for x in model.cell_groups]))
    cells = model.elements.get_indexer(pd.Index(numbers))
    return Listing(mesh.with_cells(cells), model.nodes.to_numpy(), numbers)


def included_files(path: Path) -> list[Path]:
    """Return an input file and all that it includes."""
    return read_cards(path)[1]
