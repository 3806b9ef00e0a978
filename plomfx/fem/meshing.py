"""Meshes from gmsh models."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gmsh
import numpy as np

from plomfx.fem.scripts.client import default_options
from plomfx.fem.scripts.model import ModelMesh, complete_mesh, model_mesh
from plomfx.fem.scripts.server import option_values
from plomfx.io import Mesh
from plomfx.io.gmsh_cells import gmsh_mesh

_OPTION = re.compile(r"^((?:General|Geometry|Mesh)\.[\w.]+) = (.)(?!.*read-only)", re.MULTILINE)


@contextmanager
def gmsh_model() -> Iterator[None]:
    """Start an empty, silent gmsh model, and leave the caller's own models and options alone."""
    with _default_options() if gmsh.isInitialized() else _session():
        gmsh.model.add("plomfx")
        try:
            yield
        finally:
            gmsh.model.remove()


def generated_mesh() -> Mesh:
    """Mesh the current model, unless it has its cells already.

    Without physical volumes, all of it is the region "body".
    """
    complete_mesh()
    return as_mesh(model_mesh())


def as_mesh(model: ModelMesh) -> Mesh:
    ends = np.cumsum([count * size for _, count, size, _ in model.blocks], dtype=int)
    elements = (
        (kind, nodes.reshape(count, size), dict.fromkeys(groups, np.arange(count)))
        for (kind, count, size, groups), nodes in zip(
            model.blocks, np.split(model.cell_nodes, ends), strict=False
        )
    )
    names = {(dimension, n): name.encode() for dimension, n, name in model.names}
    return gmsh_mesh(model.node_tags, model.points, elements, names)


@contextmanager
def _session() -> Iterator[None]:
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.option.setNumber("General.Terminal", 0)
    try:
        yield
    finally:
        gmsh.finalize()


@contextmanager
def _default_options() -> Iterator[None]:
    """All of gmsh's models share its options. Its own restoreDefaults deletes the user's files."""
    current, terminal = gmsh.model.getCurrent(), gmsh.option.getNumber("General.Terminal")
    bounds = gmsh.model.getBoundingBox(-1, -1) if gmsh.model.getEntities() else (-1,) * 3 + (1,) * 3
    changed = _changed_options()
    theirs = option_values(changed) | {"General.Terminal": terminal}
    _set_options(default_options(changed) | {"General.Terminal": 0})
    try:
        yield
    finally:
        # Default sizes and tolerances follow the extent of the model that was synchronized last.
        gmsh.model.add("plomfx")
        gmsh.model.geo.addPoint(*bounds[:3])
        gmsh.model.geo.addPoint(*bounds[3:])
        gmsh.model.geo.synchronize()
        gmsh.model.remove()
        _set_options(default_options(_changed_options()) | theirs)
        gmsh.model.setCurrent(current)


def _changed_options() -> dict[str, str]:
    """Return the kind of each option that differs from its default. Only a file lists them."""
    gmsh.option.setNumber("General.Terminal", 0)
    with tempfile.TemporaryDirectory() as folder:
        gmsh.write(str(path := Path(folder, "changed.opt")))
        found = _OPTION.findall(path.read_text(errors="replace"))
    return {name: {'"': "String", "{": "Color"}.get(start, "Number") for name, start in found}


def _set_options(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if isinstance(value, str):
            gmsh.option.setString(name, value)
        elif isinstance(value, int | float):
            gmsh.option.setNumber(name, value)
        else:
            gmsh.option.setColor(name, *value)
