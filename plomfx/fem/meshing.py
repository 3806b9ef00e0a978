"""Meshes from gmsh models."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gmsh

from plomfx.io import Mesh, read_mesh


@contextmanager
def gmsh_model() -> Iterator[None]:
    """Start an empty, silent gmsh model, and leave any of the caller's own as it was."""
    started_here = not gmsh.isInitialized()
    if started_here:
        gmsh.initialize(readConfigFiles=False, interruptible=False)
        gmsh.option.setNumber("General.Terminal", 0)
    gmsh.model.add("plomfx")
    try:
        yield
    finally:
        gmsh.model.remove()
        if started_here:
            gmsh.finalize()


def generated_mesh() -> Mesh:
    """Mesh the current model. Without physical volumes, all of it is the region "body"."""
    model = gmsh.model
    if not model.getPhysicalGroups(3):
        model.addPhysicalGroup(3, [tag for _, tag in model.getEntities(3)], name="body")
    model.mesh.generate(3)
    for option, value in {"Binary": 1, "MshFileVersion": 4.1, "SaveAll": 0}.items():
        gmsh.option.setNumber(f"Mesh.{option}", value)
    with tempfile.TemporaryDirectory() as folder:
        gmsh.write(str(path := Path(folder, "model.msh")))
        return read_mesh(path)
